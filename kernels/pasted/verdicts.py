"""What the commands ask of a pasted kernel. Each of these runs in the sandbox."""

from contextlib import suppress
from dataclasses import replace

from ..refusal import Refusal
from ..source.job import Job
from ..trace.findings import FindingKind
from ..trace.limits import Budget
from ..trace.report import Report
from .diagnose import errors_at, judged
from .plan import Plan
from .sweep import Sweep, sweep, with_shape

DEEPER_STEPS = 20_000


def report(job: Job) -> Report:
    """Judges the kernel at the job's shape.

    A missing barrier needs a second K step to show. If the shape has only one, a deeper shape is
    also checked for races.
    """
    found, run, plan = judged(job)
    if not run or not plan or run.errors or not run.shared or plan.cover.step < job.shape.K:
        return found
    deeper = plan.fitted(job.shape._replace(K=job.shape.K + 2 * plan.cover.step))
    with suppress(Refusal):
        errors = errors_at(plan.at(deeper).job, Budget(DEEPER_STEPS))
        if errors and errors[0].kind == FindingKind.RACE:
            return replace(found, findings=[*with_shape(errors[:1], deeper), *found.findings])
    return found


def swept(job: Job) -> Sweep:
    return sweep(Plan(job))


def completed_job(job: Job) -> tuple[str, Job]:
    """Returns the kernel's name, and the job with nothing left to infer, as a GPU needs it."""
    plan = Plan(job)
    if (setup := plan.at(job.shape)).fault:
        raise Refusal(setup.fault, plan.host.line)
    return plan.draft.launch.kernel.name, setup.job
