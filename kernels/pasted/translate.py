"""A pasted Numba kernel, printed as CUDA C. It runs in the sandbox."""

from dataclasses import replace

from ..refusal import Refusal
from ..source.job import Job
from ..source.language import CUDA_C
from ..trace.findings import FindingKind
from .diagnose import judged
from .sweep import sweep


def in_c(job: Job) -> str:
    """Returns the kernel as CUDA C, or refuses if the C would get another verdict.

    The C is read back and judged, since its integers and indices follow other rules than Python's.
    """
    report, run, _ = judged(job)
    if not run or any(error.kind == FindingKind.COMPILE_ERROR for error in report.errors):
        raise Refusal("It must compile and launch first.")
    if run.launch.inputs.needs_matrix_cores:
        raise Refusal(
            "Matrix instructions are traced only in Numba. Explore shows this kernel's C."
        )
    text = CUDA_C.printer(run.launch)
    ours, theirs = _outcome(job), _outcome(replace(job, text=text, function=None))
    if ours != theirs:
        raise Refusal(
            f"It {ours}, but line for line its C {theirs}. The C has no host code and no 2D or "
            "negative indices, and its `/` and `%` round towards zero."
        )
    return text


def _outcome(job: Job) -> str:
    """Returns the kernel's verdict over all the awkward shapes, as the end of a sentence."""
    try:
        report, _, plan = judged(job)
        errors = report.errors or (sweep(plan).errors if plan else [])
    except Refusal:
        return "cannot be traced"
    return f"fails with {errors[0].kind}" if errors else "has no error"
