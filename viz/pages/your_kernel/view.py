"""Makes the slide of a pasted kernel, for the page Your kernel, a lesson or a notebook.

There are two steps. `examine` traces the kernel at the viewer's shape, which gives the animation.
`sweep_and_check` is slower: it tries awkward shapes, and samples the work for a modelled time.
"""

from dataclasses import replace

from ....kernels.choices.catalog import spell
from ....kernels.costs.explain import explain
from ....kernels.costs.pasted import Checked
from ....kernels.gpu.timing import TimingStatus
from ....kernels.model.devices import short_name
from ....kernels.pasted.sandbox import SandboxBusy, in_sandbox
from ....kernels.pasted.sweep import Sweep
from ....kernels.refusal import Refusal
from ....kernels.shape import Shape
from ....kernels.source.job import Job
from ....kernels.system.child import ChildLost
from ....kernels.trace.report import Report
from ...player.deck import Action, Card, Slide, Variant
from ...player.scene import Scene
from ...views.timed import time_card
from ...views.timings import Live, Timings
from ...wording import reasons, words
from ...wording.surfaces import on_the_page
from ...workers.pool import shared_cache
from .verdict import verdict_card

# A trace's findings and its animation, or why the text could not be traced. There is no scene if
# nothing could be launched.
Examined = tuple[Report, Scene | None] | Refusal


@shared_cache(max_size=24)
def examine(job: Job) -> Examined:
    """Traces the job in the sandbox, a fresh process with limits on memory and processor time.

    A refusal is returned, so that the cache keeps it too.
    """
    try:
        return in_sandbox("tilescope.viz.player.scenes:examine", job)
    except ChildLost:
        raise  # the fault was the server's, so another try may work
    except Refusal as refusal:
        return refusal.with_traceback(None)


@shared_cache(max_size=24)
def sweep_and_check(
    job: Job, timed_shape: Shape
) -> tuple[Sweep | Refusal, Checked | Refusal | None]:
    """Returns the sweep of awkward shapes, and for a kernel that passes, its sampled work."""
    try:
        return in_sandbox(
            "tilescope.viz.pages.your_kernel.verdict:sweep_and_check", job, timed_shape, sweep=True
        )
    except SandboxBusy:
        raise  # so that the cache does not keep it
    except Refusal as refusal:
        return refusal.with_traceback(None), None


def has_no_error(examined: Examined) -> bool:
    if isinstance(examined, Refusal):
        return False
    report, _ = examined
    return not report.errors


def verdict_slide(job: Job, examined: Examined, swept: Sweep | Refusal | None) -> Slide:
    """Returns the animation with its verdict, or a notice if the kernel could not be traced."""
    if isinstance(examined, Refusal):
        aside = f"line {examined.line}" if examined.line else ""
        notice = Card(on_the_page(examined.reason), aside)
        return Slide("Your kernel", notice=notice, line=examined.line)
    report, scene = examined
    if not scene:
        error = report.errors[0]
        notice = Card(on_the_page(error.message), f"{error.kind}, line {error.line}")
        return Slide("Your kernel", notice=notice, line=error.line)
    return Slide("Your kernel", [Variant(scene, verdict_card(report, job.shape, swept))])


def finished_slide(
    timings: Timings, job: Job, timed_shape: Shape, breakdown: bool = False
) -> Slide:
    """Runs `examine` and `sweep_and_check`, and returns the slide with its verdict and time."""
    examined = examine(job)
    if not has_no_error(examined):
        return verdict_slide(job, examined, swept=None)
    swept, checked = sweep_and_check(job, timed_shape)
    slide = verdict_slide(job, examined, swept)
    if checked:
        add_modelled_time(slide.variants[0], timings, checked, timed_shape, breakdown=breakdown)
    return slide


def add_modelled_time(
    variant: Variant,
    timings: Timings,
    checked: Checked | Refusal,
    timed_shape: Shape,
    *,
    breakdown: bool,
    is_measured: bool = False,
) -> None:
    """Adds one line to the verdict's card, or with `breakdown` a card of each resource's time.

    `is_measured` says that the GPU was asked to time the kernel, which gives its register count.
    """
    card = variant.card
    assert card
    where = words.short_shape(timed_shape)
    if not isinstance(checked, Checked) or not checked.work:
        why_not = checked.note if isinstance(checked, Checked) else checked.reason
        card.facts.append(f"No time at {where}. {on_the_page(why_not)}")
        return
    status = TimingStatus(state="missing")
    if is_measured and isinstance(timings, Live):
        status = timings.status_of_job(checked.job)
    if status.is_wrong:  # on the GPU, the kernel computed a wrong product
        return
    registers = status.timing.registers if status.timing else 0  # 0 means not known
    try:
        why = explain(checked.work, timings.device, registers)
    except Refusal as does_not_fit:
        card.facts.append(f"No time at {where}. {does_not_fit}")
        return
    toggle = Action("Hide why" if breakdown else "Why?", set={"why": spell(not breakdown)})
    card.actions.insert(0, toggle)
    if breakdown:
        second = time_card(timings, status, why)
        variant.second_card = replace(second, headline=f"{second.headline} at {where}")
        return
    time = words.modelled_duration(why.time.ms)
    if checked.work.inputs.is_low_precision:
        time += f" in {checked.work.inputs.name}, which is less exact"
    card.facts.append(
        f"Modelled for {short_name(why.device)} at {where}: {time}. {reasons.worded(why).headline}."
    )
