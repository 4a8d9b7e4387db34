"""One submission's verdict, for `tilescope check`. It runs in the sandbox."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from tilescope.kernels.costs.model import estimate
from tilescope.kernels.costs.pasted import sampled
from tilescope.kernels.message import sentences
from tilescope.kernels.model.devices import DEVICES
from tilescope.kernels.pasted.diagnose import compile_error, diagnose
from tilescope.kernels.pasted.draft import products_in
from tilescope.kernels.pasted.plan import Plan, Setup
from tilescope.kernels.pasted.sweep import sweep
from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.limits import Budget, StillRunning
from tilescope.kernels.trace.report import Origin
from tilescope.kernels.trace.run import trace
from tilescope.viz.player.scene import Scene, scene_of

MODELLED_AT = cube(4096)
MAX_KERNELS = 8


@dataclass(frozen=True)
class Mark:
    verdict: Literal["pass", "fail", "unreadable"]
    kernel: str | None = None
    shape: Shape | None = None  # the smallest that fails
    kind: str | None = None
    line: int | None = None
    cause: str | None = None
    loads_saved: float | None = None  # the naive kernel's loads of A and B, over this one's
    modelled_ms: float | None = None
    note: str = ""
    is_qualified: bool = False  # a pass whose note limits it, so that the note must be shown
    used_our_grid: bool = False  # a pass for which the submission's own grid was not checked
    origins: tuple[Origin, ...] = ()
    scene: Scene | None = None


def unreadable(refusal: Refusal, kernel: str | None = None) -> Mark:
    return Mark("unreadable", kernel, line=refusal.line, cause=refusal.reason)


def mark(job: Job, has_shape: bool, animate: bool) -> Mark:
    """Every product in the text must pass. Of several that do, the row is the fastest one's."""
    names: Sequence[str | None] = [job.function] if job.function else products_in(job)
    if len(names) > MAX_KERNELS:
        raise Refusal(f"This text has {len(names)} kernels; the limit is {MAX_KERNELS}. Name one.")
    marks = [
        _of_kernel(replace(job, function=name), has_shape, animate) for name in names or [None]
    ]
    worst = min(
        marks,
        key=lambda m: (["fail", "unreadable", "pass"].index(m.verdict), m.modelled_ms or 1e99),
    )
    others = ", ".join(f"{m.kernel} ({m.verdict})" for m in marks if m is not worst)
    return (
        replace(worst, note=sentences(worst.note, f"Also in the file: {others}."))
        if others
        else worst
    )


def _of_kernel(job: Job, has_shape: bool, animate: bool) -> Mark:
    try:
        return _judged(Plan(job), has_shape, animate)
    except WontCompile as refusal:
        return _failed(job.function, None, compile_error(refusal))
    except Refusal as refusal:
        return unreadable(refusal, job.function)


def _failed(kernel: str | None, shape: Shape | None, first: Finding, note: str = "") -> Mark:
    return Mark("fail", kernel, shape, first.kind, first.line, first.message, note=note)


def _judged(plan: Plan, has_shape: bool, animate: bool) -> Mark:
    name, found = plan.job.function, sweep(plan)
    setup = found.setup
    if not found.errors and has_shape:
        setup = plan.at(plan.fitted(plan.job.shape))
        found.errors, found.shape = diagnose(plan, setup)[0].errors, setup.job.shape
    if found.errors:
        made = _failed(name, found.shape, found.errors[0], sentences(*found.about_failure))
        return _with_a_scene(made, plan, setup) if animate and setup else made
    if stuck := found.stuck:
        shape, refusal = stuck
        if not isinstance(refusal, StillRunning):
            raise refusal
        return Mark("fail", name, shape, "endless", refusal.line, refusal.reason)
    note = found.message
    inputs = plan.draft.launch.inputs
    if inputs.is_low_precision:
        note = sentences(
            note, f"A and B are in {inputs.name}, so its time is not comparable with float32's."
        )
    made = Mark(
        "pass",
        name,
        note=note,
        is_qualified=found.is_restricted or inputs.is_low_precision,
        used_our_grid=found.used_our_grid,
    )
    with suppress(Refusal):
        whole = plan.fitted(Shape(*(2 * side for side in plan.cover.tile)))
        loads = trace(
            prepare(plan.at(whole, True).job), budget=Budget()
        ).counts.global_load_elements
        made = replace(made, loads_saved=round(whole.flop / loads, 2))
        if not (large := plan.at(MODELLED_AT)).fault:
            ms = estimate(sampled(prepare(large.job)), DEVICES["h100"]).ms
            made = replace(made, modelled_ms=float(f"{ms:.3g}"))
    return made


def _with_a_scene(made: Mark, plan: Plan, setup: Setup) -> Mark:
    report, run = diagnose(plan, setup, log=True)
    return replace(made, origins=tuple(report.origins), scene=scene_of(run) if run else None)
