"""The card that says whether a pasted kernel is right, and how far that was checked."""

from tilescope.kernels.costs.pasted import Checked, checked_at, with_the_same_edges
from tilescope.kernels.pasted.plan import Plan
from tilescope.kernels.pasted.sweep import Sweep, sweep
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.trace.report import Report
from tilescope.viz.player.deck import Action, Card
from tilescope.viz.wording import words
from tilescope.viz.wording.surfaces import on_the_page


def closer_look(job: Job, timed: Shape) -> tuple[Sweep, Checked | Refusal | None]:
    """Runs in the sandbox. Only a kernel that stands the awkward shapes is modelled."""
    plan = Plan(job)
    found = sweep(plan, also=with_the_same_edges(plan, timed))
    if found.shape or found.stuck:
        return found, None
    try:
        return found, checked_at(plan, timed)
    except Refusal as refusal:
        return found, refusal


def verdict_card(report: Report, shape: Shape, swept: Sweep | Refusal | None) -> Card:
    if report.errors:
        causes = sum(not error.is_folded for error in report.errors)
        return Card(
            f"{words.plural(causes, 'error')} at {shape}", note="A kernel with errors gets no time."
        )
    card = Card(f"No error at {shape}")
    if not swept:
        card.note, card.busy = "Trying awkward shapes…", True
    elif isinstance(swept, Refusal):
        card.facts.append(f"The awkward shapes were not tried. {on_the_page(swept.reason)}")
    elif swept.shape:
        first = swept.errors[0]
        card.headline, card.aside = f"Fails at {swept.shape}", f"but not at {shape}"
        card.reason, card.why = (
            f"✕ {first.kind}, line {first.line}.",
            on_the_page(first.message),
        )
        changes = {"shape": str(swept.shape), "grid": str(swept.grid or "")}
        card.actions = [Action(f"Show me {swept.shape}", changes)] * bool(swept.setup)
    elif swept.stuck:
        card.facts.append(on_the_page(swept.message))
    else:
        is_slow = any(finding.severity == "speed" for finding in report.findings)
        card.headline = (
            "Correct" + " where tried" * (not swept.is_whole) + ", but could be faster" * is_slow
        )
        card.facts.append(on_the_page(swept.message))
    return card
