"""The card that says whether a pasted kernel is right, and how far that was checked."""

from ....kernels.costs.pasted import Checked, checked_at, with_the_same_edges
from ....kernels.pasted.plan import Plan
from ....kernels.pasted.sweep import Sweep, sweep
from ....kernels.refusal import Refusal
from ....kernels.shape import Shape
from ....kernels.source.job import Job
from ....kernels.trace.report import Report
from ...player.deck import Action, Card
from ...wording import words
from ...wording.surfaces import on_the_page


def sweep_and_check(job: Job, timed_shape: Shape) -> tuple[Sweep, Checked | Refusal | None]:
    """Traces the kernel at awkward shapes, and if it passes, samples its work at `timed_shape`.

    The first step is the *sweep*. The second counts one block's work, for the time model, and its
    refusal is returned, so that the sweep is kept. This runs in the sandbox, a limited process.
    """
    plan = Plan(job)  # gives the kernel's launch at any shape
    swept = sweep(plan, also=with_the_same_edges(plan, timed_shape))
    if swept.shape or swept.stuck:  # a shape broke the kernel, or its trace seemed endless
        return swept, None
    try:
        return swept, checked_at(plan, timed_shape)
    except Refusal as refusal:
        return swept, refusal


def verdict_card(report: Report, shape: Shape, swept: Sweep | Refusal | None) -> Card:
    """`report` is of the trace at `shape`. `swept` is None until the awkward shapes are tried."""
    if report.errors:
        # A folded error repeats the first one, or follows from it.
        causes = sum(not error.is_folded for error in report.errors)
        return Card(
            f"{words.plural(causes, 'error')} at {shape}", note="A kernel with errors gets no time."
        )
    card = Card(f"No error at {shape}")
    if not swept:
        card.note = "Trying awkward shapes…"
        card.busy = True
    elif isinstance(swept, Refusal):
        card.facts.append(f"The awkward shapes were not tried. {on_the_page(swept.reason)}")
    elif swept.shape:  # the smallest shape that breaks the kernel
        return _fails_at_another_shape(shape, swept)
    else:
        if not swept.stuck:
            card.headline = _correct_headline(report, swept)
        card.facts.append(on_the_page(swept.message))
    return card


def _fails_at_another_shape(shape: Shape, swept: Sweep) -> Card:
    error = swept.errors[0]
    card = Card(f"Fails at {swept.shape}", aside=f"but not at {shape}")
    card.reason = f"✕ {error.kind}, line {error.line}."
    card.why = on_the_page(error.message)
    if swept.setup:  # the failing launch is small enough to animate
        changes = {"shape": str(swept.shape), "grid": str(swept.grid or "")}
        card.actions.append(Action(f"Show me {swept.shape}", set=changes))
    return card


def _correct_headline(report: Report, swept: Sweep) -> str:
    # A sweep is whole unless it was cut short, or a shape's trace did not finish.
    headline = "Correct" if swept.is_whole else "Correct where tried"
    if any(finding.severity == "speed" for finding in report.findings):
        headline += ", but could be faster"
    return headline
