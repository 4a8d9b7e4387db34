"""A choice with its time and its reason. A measured time leads; a modelled one looks different."""

from dataclasses import dataclass
from functools import lru_cache

from tilescope.kernels.choices.catalog import defaults, spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.difference import difference
from tilescope.kernels.costs.explain import Explanation, explain
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device, short_name
from tilescope.viz import words
from tilescope.viz.player.deck import Action, Bar, Card, Params
from tilescope.viz.timings import Timings, provenance
from tilescope.viz.views.traced import work_for

SHOWN_LIMITS = 4
FAR_OFF = 1.3


@dataclass(frozen=True)
class Timed:
    choice: Choice
    status: TimingStatus
    why: Explanation

    @property
    def ms(self) -> float:
        return self.status.timing.ms if self.status.timing else self.why.time.ms

    def bar(self, label: str, value: float = 0, note: str = "", current: bool = False) -> Bar:
        change = params_of(self.choice) | {"toy": "false"}
        text = words.duration(self.ms) if self.status.timing else words.roughly(self.ms)
        return Bar(label, value, text, current, not self.status.timing, change, note)


def timed(timings: Timings, choice: Choice, run: bool = True) -> Timed:
    status = timings.status(choice, run)
    registers = status.timing.registers if status.timing else 0
    return Timed(choice, status, _explained(choice, timings.device, registers))


@lru_cache(maxsize=4096)
def _explained(choice: Choice, device: Device, registers: int) -> Explanation:
    return explain(work_for(choice), device, registers)


def params_of(choice: Choice) -> Params:
    settings = {name: spell(value) for name, value in choice.items}
    return {"kernel": choice.kernel, **settings, "shape": str(choice.shape)}


def tiles_of(choice: Choice) -> str:
    block = words.sides(*choice.block_tile)
    settings, parts = choice.settings, [block]
    parts += [words.sides(*choice.thread_tile)] * bool(choice.entry.thread_tile)
    parts += ["swapped"] * bool(settings.get("swap"))
    parts += [words.plural(choice.numbers["splits"], "split")] if "splits" in settings else []
    is_unusual = settings.get("layout") != defaults(choice.kernel).get("layout")
    return ", ".join(parts + [str(settings.get("layout"))] * is_unusual)


def time_card(timings: Timings, status: TimingStatus, why: Explanation, whole: bool = True) -> Card:
    """The `whole` card shows what each resource needs."""
    timing, modelled, is_bf16 = status.timing, why.time.ms, why.work.is_bf16
    if timing:
        headline = f"{words.duration(timing.ms)}: {timing.share:.0%} of cuBLAS"
        headline += " in bf16" * is_bf16
        card = Card(headline, provenance(timings, [status]).removesuffix("."))
        card.note = f"The model gives {words.roughly(modelled)}. {why.trust * whole}"
        if not 1 / FAR_OFF < modelled / timing.ms < FAR_OFF:
            card.note = (
                f"The model gives {words.roughly(modelled)}, so its reason is doubtful here."
            )
    elif status.is_wrong:
        return Card("No time", note=status.note)
    else:
        card = Card(
            words.roughly(modelled) + " in bf16" * is_bf16,
            f"Modelled for {short_name(why.device)}",
            modelled=True,
        )
        card.note = f"{'Not measured.' if status.state == 'missing' else status.note} {why.trust}"
    card.facts += [timings.lack] * bool(timings.lack)
    card.reason, card.why = f"{why.reason.headline}.", why.reason.sentence
    card.busy = status.state == "pending"
    if whole:
        limits = sorted(why.time.limits.items(), key=lambda pair: -pair[1])[:SHOWN_LIMITS]
        card.limits = [
            Bar(name[0].upper() + name[1:], ms, words.roughly(ms), not n, modelled=True)
            for n, (name, ms) in enumerate(limits)
        ]
        if timing:
            kind = "measured" if timings.is_live else "recorded"
            whole_time = "Both launches" if why.work.earlier_launches else "The launch"
            card.limits.append(Bar(f"{whole_time}, {kind}", timing.ms, words.duration(timing.ms)))
        card.actions.append(Action("How it is worked out", href="#the-model"))
    if timings.is_live and status.state in ("done", "failed"):
        card.actions.append(Action("Measure again", {"again": "true"}))
    return card


def pin_card(timings: Timings, pinned: Timed, current: Timed) -> Card:
    alike = pinned.choice.shape == current.choice.shape  # otherwise bars would compare unlike work
    measured = [one.status for one in (pinned, current) if one.status.timing]
    origins = [provenance(timings, measured)] if measured else []
    origins += [f"≈ is modelled for {short_name(current.why.device)}."] * (len(measured) < 2)
    card = Card("Pinned against this choice", note=" ".join(origins))
    for name, one in (("Pinned", pinned), ("This", current)):
        label = (
            f"{name}: {one.choice.kernel} {tiles_of(one.choice)}" + ", bf16" * one.choice.is_bf16
        )
        note = "" if alike else f"at {words.compact(one.choice.shape)}"
        card.choices.append(one.bar(label, one.ms * alike, note, one is current))
    card.why = _main_difference(pinned, current) if alike else "Their shapes differ."
    if pinned.choice.is_bf16 != current.choice.is_bf16:
        card.why = "One has A and B in bf16, on matrix cores: it is less exact than the other."
    card.facts += [timings.lack] * bool(timings.lack)
    return card


def _main_difference(pinned: Timed, current: Timed) -> str:
    if pinned.choice == current.choice:
        return "Now change something, and the main difference shows here."
    measured = pinned.status.timing and current.status.timing
    fast, slow = sorted((pinned, current), key=lambda one: one.ms if measured else one.why.time.ms)
    if measured and slow.ms < 1.03 * fast.ms:
        return "They take about the same time."
    if not (main := difference(slow.why, fast.why)):
        return f"The model {'does not explain this gap' if measured else 'sees little difference'}."
    return f"{'The pinned one' if slow is pinned else 'This one'} {main}."
