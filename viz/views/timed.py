"""A choice with its time and its reason. A measured time leads; a modelled one looks different."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.difference import difference
from tilescope.kernels.costs.explain import Explanation, explain
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device, short_name
from tilescope.viz.player.deck import Action, Bar, Card, Params
from tilescope.viz.views.names import told_apart
from tilescope.viz.views.timings import Timings, provenance
from tilescope.viz.views.traced import work_for
from tilescope.viz.wording import reasons, words
from tilescope.viz.workers.failures import Failure, attempted
from tilescope.viz.workers.pool import map_in_parallel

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

    @property
    def shown_ms(self) -> float:
        """Rounded as on the screen, so that a gain agrees with the two times beside it."""
        return self.ms if self.status.timing else float(f"{self.ms:.2g}")

    def bar(self, label: str, value: float = 0, note: str = "", current: bool = False) -> Bar:
        change = params_of(self.choice) | {"toy": "false"}
        text = words.duration(self.ms) if self.status.timing else words.roughly(self.ms)
        return Bar(label, value, text, current, not self.status.timing, change, note)


def timed(timings: Timings, choice: Choice, run: bool = True) -> Timed:
    status = timings.status(choice, run)
    registers = status.timing.registers if status.timing else 0
    return Timed(choice, status, _explained(choice, timings.device, registers))


def timed_each(timings: Timings, choices: Iterable[Choice], run: bool) -> list[Timed | Failure]:
    """A choice that cannot be modelled, or whose result is wrong, does not spoil the others."""
    choices = list(choices)
    works = map_in_parallel(lambda choice: attempted(partial(work_for, choice)), choices)
    results = []
    for choice, work in zip(choices, works, strict=True):
        one = work if isinstance(work, Failure) else attempted(partial(timed, timings, choice, run))
        if isinstance(one, Timed) and one.status.is_wrong:
            one = Failure(one.status.note)
        results.append(one)
    return results


@lru_cache(maxsize=4096)
def _explained(choice: Choice, device: Device, registers: int) -> Explanation:
    return explain(work_for(choice), device, registers)


def params_of(choice: Choice) -> Params:
    settings = {name: spell(value) for name, value in choice.items}
    return {"kernel": choice.kernel, **settings, "shape": str(choice.shape)}


def source_of(timings: Timings, status: TimingStatus) -> str:
    """What kind of figure a choice's time is."""
    if not status.timing:
        return "modelled"
    return "measured" if timings.is_live else "recorded"


def sourced_bar(timings: Timings, one: Timed, label: str, note: str, current: bool = False) -> Bar:
    """A row whose time says whether it is measured, recorded or modelled."""
    bar = one.bar(label, 0, note, current)
    bar.text += f" {source_of(timings, one.status)}"
    return bar


def time_card(timings: Timings, status: TimingStatus, why: Explanation, whole: bool = True) -> Card:
    """The `whole` card shows what each resource needs."""
    timing, modelled = status.timing, words.roughly(why.time.ms)
    inputs = words.in_low_precision(why.work.inputs)
    if timing:
        headline = f"{words.duration(timing.ms)}: {words.percent(timing.share)} of cuBLAS{inputs}"
        card = Card(headline, provenance(timings, [status]).removesuffix("."))
        if not 1 / FAR_OFF < why.time.ms / timing.ms < FAR_OFF:
            card.note = f"The model gives {modelled}, so its reason is doubtful here."
        elif whole:
            card.note = f"The model gives {modelled}. {why.trust}"
        else:
            card.note = f"The model gives {modelled}."
    elif status.is_wrong:
        return Card("No time", note=status.note)
    else:
        card = Card(modelled + inputs, f"Modelled for {short_name(why.device)}", modelled=True)
        card.note = f"{'Not measured.' if status.state == 'missing' else status.note} {why.trust}"
    if timings.lack:
        card.facts.append(timings.lack)
    headline, card.why = reasons.worded(why)
    card.reason = f"{headline}."
    card.busy = status.state == "pending"
    if whole:
        card.limits = _limit_bars(why)
        if timing:
            label = f"Total, {source_of(timings, status)}"
            card.limits.append(Bar(label, timing.ms, words.duration(timing.ms)))
        card.actions.append(Action("How it is worked out", href="#the-model"))
    if timings.is_live and status.state in ("done", "failed"):
        card.actions.append(Action("Measure again", {"again": "true"}))
    return card


def _limit_bars(why: Explanation) -> list[Bar]:
    """The longest few. The one in which the cause shows is always among them, and is marked."""
    limits, marked = why.time.limits, why.reason.limit
    shown = sorted(limits, key=limits.__getitem__, reverse=True)[:SHOWN_LIMITS]
    if marked not in shown:
        shown[-1] = marked
    bars = []
    for name in shown:
        label, ms = name[0].upper() + name[1:], limits[name]
        bars.append(Bar(label, ms, words.roughly(ms), current=name == marked, modelled=True))
    return bars


def pin_card(timings: Timings, pinned: Timed, current: Timed) -> Card:
    card = Card("Pinned against this choice")
    for one in (pinned, current):
        if one.status.is_wrong:
            card.why = f"{'The pinned one' if one is pinned else 'This one'}: {one.status.note}"
            return card
    measured = [one.status for one in (pinned, current) if one.status.timing]
    origins = [provenance(timings, measured)] if measured else []
    if len(measured) < 2:
        origins.append(f"≈ is modelled for {short_name(current.why.device)}.")
    card.note = " ".join(origins)
    same_shape = pinned.choice.shape == current.choice.shape
    names = told_apart([pinned.choice, current.choice])
    for role, name, one in zip(("Pinned", "This"), names, (pinned, current), strict=True):
        label = f"{role}: {name}"
        if one.choice.inputs.is_low_precision:
            label += f", {one.choice.inputs.name}"
        if same_shape:
            card.choices.append(one.bar(label, one.ms, "", one is current))
        else:  # bars would compare unlike work
            note = f"at {words.compact(one.choice.shape)}"
            card.choices.append(one.bar(label, 0, note, one is current))
    if pinned.choice.inputs != current.choice.inputs:
        both = pinned.choice.inputs, current.choice.inputs
        rougher = min(both, key=lambda inputs: inputs.significant_bits).name
        card.why = (
            f"One has A and B in {rougher}, on matrix cores: it is less exact than the other."
        )
    elif same_shape:
        card.why = _main_difference(pinned, current)
    else:
        card.why = "Their shapes differ."
    if timings.lack:
        card.facts.append(timings.lack)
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
    subject = "The pinned one" if slow is pinned else "This one"
    return f"{subject} {reasons.worded_difference(main)}."
