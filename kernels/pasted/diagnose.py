"""Traces a pasted kernel at one shape, and says so if its launch or its binding is the cause."""

from dataclasses import replace

from ..refusal import Refusal, WontCompile
from ..source.job import Job
from ..source.launch import prepare
from ..trace.events import Counts
from ..trace.findings import Finding, FindingKind, Stated
from ..trace.limits import Budget
from ..trace.report import Report, report_of
from ..trace.result import Trace
from ..trace.review import compile_errors_of
from ..trace.run import trace
from ..tree.binding import Dim
from .plan import Plan, Setup


def diagnose(plan: Plan, setup: Setup, log: bool = False) -> tuple[Report, Trace | None]:
    """Traces one launch, and returns its report and its trace.

    The trace is None if the kernel cannot be compiled or launched.
    """
    job, origins = setup.job, plan.origins(setup)

    def untraced(*findings: Finding) -> tuple[Report, None]:
        name, dims = plan.draft.launch.kernel.name, (Dim(*job.block or ()), Dim(*job.grid or ()))
        return Report(name, *dims, False, Counts(), list(findings), origins), None

    if setup.fault:
        kind = FindingKind.UNWRITTEN_OUTPUT if min(job.grid or ()) < 1 else FindingKind.BAD_LAUNCH
        return untraced(Finding(kind, plan.host.line, Stated(setup.fault)))
    launch = prepare(job)
    try:
        run = trace(launch, log=log, check=True, follow=True, budget=Budget())
    except Refusal as refusal:
        if flaws := compile_errors_of(launch):
            return untraced(*flaws)
        if isinstance(refusal, WontCompile):
            return untraced(compile_error(refusal))
        raise
    return replace(report_of(run), origins=origins), run


def errors_at(job: Job, budget: Budget) -> list[Finding]:
    return trace(prepare(job), check=True, count=False, budget=budget).errors


def compile_error(refusal: Refusal) -> Finding:
    return Finding(FindingKind.COMPILE_ERROR, refusal.line or 1, Stated(refusal.reason))


def judged(job: Job, log: bool = False) -> tuple[Report, Trace | None, Plan | None]:
    """Plans a pasted kernel and traces it at the job's shape.

    The trace is None if the kernel cannot be compiled or launched, and the plan is None if a
    compile error stopped the planning.
    """
    try:
        plan = Plan(job)
    except WontCompile as refusal:
        return (
            Report(job.function or "", None, None, False, Counts(), [compile_error(refusal)]),
            None,
            None,
        )
    return *diagnose(plan, plan.at(job.shape), log), plan
