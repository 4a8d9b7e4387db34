"""A pasted kernel as a slide: for Your kernel, a lesson or a notebook."""

from dataclasses import replace

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.costs.explain import explain
from tilescope.kernels.costs.pasted import Checked
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import short_name
from tilescope.kernels.pasted.sandbox import Busy, in_sandbox
from tilescope.kernels.pasted.sweep import Sweep
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.system.child import Lost
from tilescope.kernels.trace.report import Report
from tilescope.viz.pages.your_kernel.verdict import verdict_card
from tilescope.viz.player.deck import Action, Card, Slide, Variant
from tilescope.viz.player.scene import Scene
from tilescope.viz.views.timed import time_card
from tilescope.viz.views.timings import Live, Timings
from tilescope.viz.wording import reasons, words
from tilescope.viz.wording.surfaces import on_the_page
from tilescope.viz.workers.pool import shared_cache

Examined = tuple[Report, Scene | None] | Refusal
Model = Checked | Refusal | None


@shared_cache(24)
def examine(job: Job) -> Examined:
    """A refusal is kept too, unless the fault was the server's."""
    try:
        return in_sandbox("tilescope.viz.player.scenes:examine", job)
    except Lost:
        raise
    except Refusal as refusal:
        return refusal.with_traceback(None)


@shared_cache(24)
def closer_look(job: Job, timed: Shape) -> tuple[Sweep | Refusal, Model]:
    try:
        return in_sandbox(
            "tilescope.viz.pages.your_kernel.verdict:closer_look", job, timed, sweep=True
        )
    except Busy:
        raise  # so that it is not kept
    except Refusal as refusal:
        return refusal.with_traceback(None), None


def has_no_error(examined: Examined) -> bool:
    return not isinstance(examined, Refusal) and not examined[0].errors


def slide(job: Job, examined: Examined, swept: Sweep | Refusal | None) -> Slide:
    if isinstance(examined, Refusal):
        aside = f"line {examined.line}" if examined.line else ""
        notice = Card(on_the_page(examined.reason), aside)
        return Slide("Your kernel", notice=notice, line=examined.line)
    report, scene = examined
    if not scene:
        first = report.errors[0]
        notice = Card(on_the_page(first.message), f"{first.kind}, line {first.line}")
        return Slide("Your kernel", notice=notice, line=first.line)
    return Slide("Your kernel", [Variant(scene, verdict_card(report, job.shape, swept))])


def finished_slide(timings: Timings, job: Job, timed: Shape, breakdown: bool = False) -> Slide:
    """With the verdict and the modelled time, which the page sends after the picture."""
    examined = examine(job)
    swept, model = closer_look(job, timed) if has_no_error(examined) else (None, None)
    made = slide(job, examined, swept)
    if model:
        add_model(made.variants[0], timings, model, timed, breakdown)
    return made


def add_model(
    variant: Variant,
    timings: Timings,
    model: Checked | Refusal,
    timed: Shape,
    breakdown: bool,
    is_timed: bool = False,
) -> None:
    """A line on the verdict's card, or on request the whole card of Explore."""
    card = variant.card
    assert card
    status, where = TimingStatus(state="missing"), words.compact(timed)
    if not isinstance(model, Checked) or not model.work:
        why_not = model.note if isinstance(model, Checked) else model.reason
        card.facts.append(f"No time at {where}. {on_the_page(why_not)}")
        return
    if is_timed and isinstance(timings, Live):
        status = timings.status_of_job(model.job)
    if status.is_wrong:
        return
    try:
        why = explain(model.work, timings.device, status.timing.registers if status.timing else 0)
    except Refusal as does_not_fit:
        card.facts.append(f"No time at {where}. {does_not_fit}")
        return
    card.actions.insert(
        0, Action("Hide why" if breakdown else "Why?", {"why": spell(not breakdown)})
    )
    if breakdown:
        whole = time_card(timings, status, why)
        variant.second = replace(whole, headline=f"{whole.headline} at {where}")
        return
    inputs = ""
    if model.work.inputs.is_low_precision:
        inputs = f" in {model.work.inputs.name}, which is less exact"
    card.facts.append(
        f"Modelled for {short_name(why.device)} at {where}: {words.roughly(why.time.ms)}"
        f"{inputs}. "
        f"{reasons.worded(why).headline}."
    )
