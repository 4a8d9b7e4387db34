"""Judges one submission for `tilescope check`. This runs in the sandbox, a limited process.

A `Plan` works out how to launch the submitted text at any shape, and a `Setup` is one such launch.
`sweep` traces the kernel at many awkward shapes, such as those that its tile does not divide.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from ...kernels.costs.model import estimate
from ...kernels.costs.pasted import sampled
from ...kernels.message import sentences
from ...kernels.model.devices import DEVICES
from ...kernels.pasted.diagnose import compile_error, diagnose
from ...kernels.pasted.draft import products_in
from ...kernels.pasted.plan import Plan, Setup
from ...kernels.pasted.sweep import Sweep, sweep
from ...kernels.refusal import Refusal, WontCompile
from ...kernels.shape import Shape, cube
from ...kernels.source.job import Job
from ...kernels.source.launch import prepare
from ...kernels.trace.findings import Finding
from ...kernels.trace.limits import Budget, StillRunning
from ...kernels.trace.report import SettingSource
from ...kernels.trace.run import trace
from ..player.scene import Scene, scene_of

MODELLED_AT = cube(4096)  # the shape for which a passing kernel's time is modelled
MAX_KERNELS = 8  # in one submission
_WORST_FIRST = ("fail", "unreadable", "pass")


@dataclass(frozen=True)
class Mark:
    """The verdict on a submission, with the cause of a failure or the figures of a pass."""

    verdict: Literal["pass", "fail", "unreadable"]
    kernel: str | None = None
    shape: Shape | None = None  # the smallest that fails
    kind: str | None = None  # a FindingKind, "endless" (a trace never ended) or "interrupted"
    line: int | None = None
    cause: str | None = None
    loads_saved: float | None = None  # the naive kernel's loads of A and B, over this kernel's
    modelled_ms: float | None = None  # on an H100, at MODELLED_AT
    note: str = ""
    is_qualified: bool = False  # a pass whose note limits it, so that the note must be shown
    used_our_grid: bool = False  # a pass for which the submission's own grid was not checked
    origins: tuple[SettingSource, ...] = ()  # where the failing launch's settings came from
    scene: Scene | None = None  # the failing launch's animation


def unreadable(refusal: Refusal, kernel: str | None = None) -> Mark:
    return Mark("unreadable", kernel, line=refusal.line, cause=refusal.reason)


def mark(job: Job, has_shape: bool, animate: bool) -> Mark:
    """Marks every matmul kernel in the text, and returns the worst mark, or else the fastest.

    With `has_shape`, the job's shape is tried besides the awkward ones. With `animate`, a failure
    gets a scene.
    """
    names: Sequence[str | None] = [job.function] if job.function else products_in(job)
    if len(names) > MAX_KERNELS:
        raise Refusal(f"This text has {len(names)} kernels; the limit is {MAX_KERNELS}. Name one.")
    marks = [
        _mark_kernel(replace(job, function=name), has_shape, animate) for name in names or [None]
    ]
    chosen = min(marks, key=_worst_then_fastest)
    others = [f"{other.kernel} ({other.verdict})" for other in marks if other is not chosen]
    if not others:
        return chosen
    return replace(chosen, note=sentences(chosen.note, f"Also in the file: {', '.join(others)}."))


def _worst_then_fastest(kernel_mark: Mark) -> tuple[int, float]:
    return _WORST_FIRST.index(kernel_mark.verdict), kernel_mark.modelled_ms or math.inf


def _mark_kernel(job: Job, has_shape: bool, animate: bool) -> Mark:
    try:
        return _judge(Plan(job), has_shape, animate)
    except WontCompile as refusal:
        return _failure(job.function, shape=None, error=compile_error(refusal))
    except Refusal as refusal:
        return unreadable(refusal, job.function)


def _judge(plan: Plan, has_shape: bool, animate: bool) -> Mark:
    kernel = plan.job.function
    swept = sweep(plan)
    errors = swept.errors
    shape = swept.shape
    setup = swept.setup
    if not errors and has_shape:
        # `fitted` gives the nearest shape that the kernel can take, such as a square one.
        setup = plan.at(plan.fitted(plan.job.shape))
        report, _ = diagnose(plan, setup)
        errors = report.errors
        shape = setup.job.shape
    if errors:
        failure = _failure(kernel, shape, errors[0], sentences(*swept.about_failure))
        return _with_scene(failure, plan, setup) if animate and setup else failure
    if swept.stuck:  # a trace did not finish, and the size of its shape does not explain that
        shape, refusal = swept.stuck
        if not isinstance(refusal, StillRunning):
            raise refusal
        return Mark("fail", kernel, shape, kind="endless", line=refusal.line, cause=refusal.reason)
    return _with_figures(_pass(plan, swept), plan)


def _failure(kernel: str | None, shape: Shape | None, error: Finding, note: str = "") -> Mark:
    return Mark("fail", kernel, shape, error.kind, error.line, error.message, note=note)


def _with_scene(failure: Mark, plan: Plan, setup: Setup) -> Mark:
    report, run = diagnose(plan, setup, log=True)
    return replace(failure, origins=tuple(report.origins), scene=scene_of(run) if run else None)


def _pass(plan: Plan, swept: Sweep) -> Mark:
    note = swept.message
    inputs = plan.draft.launch.inputs  # the element type of A and B
    if inputs.is_low_precision:
        caveat = f"A and B are in {inputs.name}, so its time is not comparable with float32's."
        note = sentences(note, caveat)
    return Mark(
        "pass",
        plan.job.function,
        note=note,
        is_qualified=swept.is_restricted or inputs.is_low_precision,
        used_our_grid=swept.used_our_grid,
    )


def _with_figures(passed: Mark, plan: Plan) -> Mark:
    """Adds the loads saved and then the modelled time, as far as they can be worked out."""
    with suppress(Refusal):
        # Loads are counted at two of the kernel's block tiles each way, and two steps along K.
        shape = plan.fitted(Shape(*(2 * side for side in plan.cover.tile)))
        run = trace(prepare(plan.at(shape, sweeping=True).job), budget=Budget())
        naive_loads = shape.flop  # two loads and two FLOPs for each product
        passed = replace(
            passed, loads_saved=round(naive_loads / run.counts.global_load_elements, 2)
        )
        large = plan.at(MODELLED_AT)
        if not large.fault:  # a fault says why the text's own launch would fail at that shape
            ms = estimate(sampled(prepare(large.job)), DEVICES["h100"]).ms
            passed = replace(passed, modelled_ms=float(f"{ms:.3g}"))
    return passed
