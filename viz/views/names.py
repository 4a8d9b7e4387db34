"""Short names for choices. Choices that are shown together never share a name."""

from collections.abc import Iterable, Sequence

from tilescope.kernels.choices.catalog import defaults, spell
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import on_device
from tilescope.kernels.model.devices import Device
from tilescope.viz.wording import words

_BLOCK_TILE, _THREAD_TILE = {"BM", "BN"}, {"TM", "TN"}


def tiles_of(choice: Choice) -> str:
    """Such as "128×128, 16×8": the tiles, and any unusual mapping or layout."""
    parts = [words.sides(*choice.block_tile)]
    if choice.entry.thread_tile:
        parts.append(words.sides(*choice.thread_tile))
    if choice.settings.get("swap"):
        parts.append(_setting(choice, "swap"))
    if "splits" in choice.settings:
        parts.append(_setting(choice, "splits"))
    if choice.settings.get("layout") != defaults(choice.kernel).get("layout"):
        parts.append(_setting(choice, "layout"))
    return ", ".join(parts)


def told_apart(choices: Sequence[Choice]) -> list[str]:
    """Each one's kernel and tiles, and where those are the same, the settings that differ."""
    short_names = [f"{choice.kernel} {tiles_of(choice)}" for choice in choices]
    names = []
    for choice, short in zip(choices, short_names, strict=True):
        namesakes = [one for one, name in zip(choices, short_names, strict=True) if name == short]
        differing = [
            name
            for name, value in choice.items
            if any(other.settings[name] != value for other in namesakes)
        ]
        names.append(", ".join([short, *_settings(choice, differing)]))
    return names


def changes(before: Choice, after: Choice, device: Device) -> str:
    """All that `after` changes, such as "split_k, block 64×128, 8 splits".

    A setting that is not named is as it was or, if only the new kernel has it, at its default.
    """
    unchanged = on_device(choose(after.kernel, after.shape), device).settings | before.settings
    if "splits" not in before.settings:  # it is what the new kernel is for, so it is always named
        unchanged.pop("splits", None)
    changed = [name for name, value in after.items if value != unchanged.get(name)]
    parts = _settings(after, changed)
    if after.kernel != before.kernel:
        parts.insert(0, after.kernel)
    return ", ".join(parts)


def _settings(choice: Choice, names: Iterable[str]) -> list[str]:
    """The two sides of a tile make one phrase."""
    return list(dict.fromkeys(_setting(choice, name) for name in names))


def _setting(choice: Choice, name: str) -> str:
    value = choice.settings[name]
    if name in _BLOCK_TILE:
        return f"block {words.sides(*choice.block_tile)}"
    if name in _THREAD_TILE:
        return f"thread {words.sides(*choice.thread_tile)}"
    match name:
        case "swap":
            return "swapped" if value else "not swapped"
        case "layout":
            return str(value)
        case "BK":
            return f"K step {value}"
        case "LM":
            return f"lanes {words.sides(int(value), 32 // int(value))}"
        case "splits":
            return words.plural(int(value), "split")
        case "stages":
            return words.plural(int(value), "stage")
        case "sms":
            return words.plural(int(value), "SM")
        case "per_sm":
            return f"{value} an SM"
    return f"{name} {spell(value)}"
