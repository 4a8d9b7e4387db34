"""The settings of Explore."""

from typing import NamedTuple

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, defaults, spell
from tilescope.kernels.choices.choice import Choice, choose, parse_choice
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import MAX_TIMED_SIDE, cube, parse_shape
from tilescope.viz.pages.explore import view
from tilescope.viz.pages.explore.menus import LABELS
from tilescope.viz.views.link import Link
from tilescope.viz.views.timed import params_of
from tilescope.viz.views.timings import Timings, big_size

# A link with one of these and no tab names a moment of the block's animation.
PLAYHEAD = ("frame", "thread", "zoom", "panel", "ragged")


class Settings(NamedTuple):
    tab: str
    own: Choice  # which the toy size leaves as it is
    is_toy: bool
    ragged: bool
    pinned: Choice | None

    @property
    def shown(self) -> Choice:
        return _toy(self.own) if self.is_toy else self.own


def read(link: Link, timings: Timings) -> Settings:
    def read_pin(text: str) -> Choice | None:
        # The button says "this", since a change may still be on its way when it is pressed.
        pinned = _choice(link.as_of("pin"), timings) if text == "this" else _parse_pin(text)
        if pinned:
            pinned.check()
        return pinned

    return Settings(
        link.pick("view", view.TABS, "gpu" if link.is_silent_on(PLAYHEAD) else "block"),
        _choice(link, timings),
        link.flag("toy"),
        link.flag("ragged"),
        link.read("pin", read_pin, None, _write_pin),
    )


def _choice(link: Link, timings: Timings) -> Choice:
    if link.is_silent_on(["kernel", "shape", *SETTINGS, *PLAYHEAD]):
        link.kept |= params_of(presets.opening())
    kernel = link.pick("kernel", KERNELS, "pipelined")
    for name in defaults(kernel):  # each kernel comes back as it was left
        if last := link.kept.get(f"{kernel} {name}"):
            link.kept.setdefault(name, last)
    big = cube(big_size(timings))
    settings = tuple(
        (name, link.read(name, KERNELS[kernel].setting(name).parse, value))
        for name, value in presets.on_device(choose(kernel, big), timings.device).items
    )
    usual = big._replace(K=256) if KERNELS[kernel].holds_all_of_k else big
    link.follow("shape", usual)
    choice = Choice(kernel, settings, link.shape("shape", usual, MAX_TIMED_SIDE))
    choice = _made_legal(link, choice) if link.is_answering else choice
    link.kept |= {f"{kernel} {name}": spell(value) for name, value in choice.items}
    return choice


def _made_legal(link: Link, choice: Choice) -> Choice:
    """What the viewer has just chosen stays, and the other settings give way to it."""
    if not (chosen := [name for name in ("kernel", "shape", *choice.settings) if link.asked(name)]):
        return choice
    legal = presets.nearest_legal(choice, chosen) or choice
    if moved := {name: value for name, value in legal.items if value != choice.settings[name]}:
        for name, value in moved.items():
            link.adopt(name, value)
        names = dict.fromkeys({**LABELS, "LM": "warp tile"}.get(name, name) for name in moved)
        link.notices.append(f"{choice.problem()} Changed to suit: {', '.join(names)}.")
    return legal


def _toy(own: Choice) -> Choice:
    toy = presets.toy(own.kernel)
    return toy.changed(**{k: v for k, v in own.items if k in ("swap", "layout")})


def _parse_pin(text: str) -> Choice | None:
    if not text:
        return None
    kernel, _, rest = text.partition(",")
    shape, *pairs = rest.split(",")
    choice = parse_choice(kernel, parse_shape(shape), [pair.partition(":")[::2] for pair in pairs])
    if max(choice.shape) > MAX_TIMED_SIDE:
        raise Refusal(f"Each side can be at most {MAX_TIMED_SIDE:,} here.")
    return choice


def _write_pin(choice: Choice | None) -> str:
    """For example tiled,4096x4096x4096,tile:32,swap:false,layout:plain."""
    if not choice:
        return ""
    pairs = [f"{name}:{spell(value)}" for name, value in choice.items]
    return ",".join([choice.kernel, str(choice.shape), *pairs])
