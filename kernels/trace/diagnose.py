"""Diagnoses a pasted kernel: one trace, a second opinion on the launch, and awkward shapes."""

import itertools
import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.launch import Job, prepare
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.limits import Budget
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree.binding import Dim

SWEEP_SECONDS = 15.0
RETRY_SECONDS = 0.2  # for each other block or grid that is tried


@dataclass(frozen=True)
class Sweep:
    tried: int
    planned: int
    unfinished: dict[Shape, str]  # and why, smallest first
    shape: Shape | None = None  # the smallest that breaks the kernel
    grid: Dim | None = None
    errors: list[Finding] = field(default_factory=list)

    def __str__(self) -> str:
        said = []
        if self.unfinished:
            (shape, why), *others = self.unfinished.items()
            more = f", nor at {len(others)} more" * bool(others)
            said.append(f"The kernel did not finish at {shape}{more}. {why}")
        if self.shape:
            said.append(f"The smallest awkward shape that breaks this kernel is {self.shape}.")
            return " ".join(said)
        which = "that finished" if self.unfinished else "tried"
        if self.tried:
            said.append(
                f"No error on the {self.tried} awkward shapes {which}, of {self.planned} planned."
            )
        if self.tried + len(self.unfinished) < self.planned:
            said.append(f"The sweep stopped at its limit of {SWEEP_SECONDS:g} s of work.")
        return " ".join(said)


def diagnose(job: Job, log: bool = False) -> Trace:
    run = trace(prepare(job), log=log, check=True, budget=Budget())
    launch, written = run.launch, {role for role, by in run.writers.items() if (by >= 0).any()}
    if "A" in written and "C" not in written:
        A, B, C = (matrix.name for matrix in launch.binding.matrices.values())
        raise Refusal(
            f"The kernel writes `{A}` and never `{C}`, but its arrays are taken as A, B "
            f"and C in that order. Put the output last: ({B}, {C}, {A}).",
            launch.kernel.line,
        )
    if run.errors and launch.binding.grid_is_guessed and (better := _better_grid(job, run)):
        cause = (
            f"the default grid of {launch.grid}, which assumes one "
            f"thread per output with x along the columns: --grid {better} gives no error."
        )
    elif run.errors and (block := _better_block(job, run)):
        cause = (
            f"the block of {launch.block}, which does not match "
            f"the shared tiles: --block {block} gives no error."
        )
    else:
        return run
    first, *others = run.findings
    explained = replace(first, message=f"{first.message} The likely cause is {cause}")
    return replace(run, findings=[explained, *others])


def sweep(job: Job) -> Sweep:
    """Tries ragged and non-square shapes round the kernel's own tile, smallest first."""
    deadline = time.thread_time() + SWEEP_SECONDS
    first = diagnose(job)
    sides = [sorted({1, 2, side, side + 1, 2 * side + 1}) for side in _tile(first)]
    shapes = sorted(map(Shape._make, itertools.product(*sides)), key=lambda s: (s.flop, s))
    tried, unfinished = 0, {}
    for shape in itertools.takewhile(lambda _: time.thread_time() < deadline, shapes):
        # A given grid fits the given shape only, so a shape fails when no likely grid saves it.
        attempt = at_shape(job, first, shape)
        try:
            run = trace(prepare(attempt), check=True, budget=Budget())
        except Refusal as refusal:
            unfinished[shape] = str(refusal)
            continue
        tried += 1
        if run.errors and not _better_grid(attempt, run):
            return Sweep(tried, len(shapes), unfinished, shape, run.launch.grid, run.errors)
    return Sweep(tried, len(shapes), unfinished)


def _tile(run: Trace) -> Shape:
    """What the first block stored of C, and a guess at the K step from the shared arrays."""
    block, (M, N, _) = run.launch.block, run.launch.shape
    rows, cols = np.nonzero(run.writers["C"] // block.size == 0)
    height, width = (int(axis.max()) + 1 if len(axis) else 1 for axis in (rows, cols))
    if block.y > 1:  # the shape may have cut the tile short
        height, width = (
            max(height, block.y) if height == M else height,
            max(width, block.x) if width == N else width,
        )
    steps = [side for b in run.shared if len(b.shape) > 1 for side in b.shape[-2:] if side > 1]
    return Shape(height, width, min(steps, default=min(block.x, 32)))


def _grids(tile: Shape, shape: Shape) -> list[Dim]:
    down, across = ceil_div(shape.M, tile.M), ceil_div(shape.N, tile.N)
    return [Dim(across, down), Dim(down, across), Dim(across * down)]


def at_shape(job: Job, run: Trace, shape: Shape) -> Job:
    """The job at another shape. A given grid grows by the rule that it seems to follow."""
    if not job.grid:
        return replace(job, shape=shape)
    x, y, z = given = Dim(*job.grid)
    pairs = zip(_grids(_tile(run), job.shape), _grids(_tile(run), shape), strict=True)
    grid = next((now._replace(z=z) for was, now in pairs if was == Dim(x, y)), given)
    return replace(job, shape=shape, grid=grid)


def _better_block(job: Job, run: Trace) -> Dim | None:
    side = _tile(run).K
    if not run.shared or job.grid or Dim(side, side) == run.launch.block:
        return None
    return Dim(side, side) if _is_sound(replace(job, block=(side, side))) else None


def _is_sound(job: Job) -> bool:
    try:
        return not trace(prepare(job), check=True, budget=Budget(RETRY_SECONDS)).errors
    except Refusal:
        return False


def _better_grid(job: Job, run: Trace) -> Dim | None:
    launch = run.launch
    block, (M, N, _) = launch.block, job.shape
    side = math.isqrt(block.size)
    tiles = [
        _tile(run),
        Shape(block.x, block.y, 1),
        Shape(block.y, block.x, 1),
        Shape(side, side, 1),
    ]
    grids = [grid for tile in tiles for grid in _grids(tile, job.shape)] + [
        Dim(ceil_div(M * N, block.size))
    ]
    others = dict.fromkeys(grid._replace(z=launch.grid.z) for grid in grids)
    deadline = time.thread_time() + 3 * RETRY_SECONDS
    for grid in itertools.takewhile(lambda _: time.thread_time() < deadline, others):
        if grid != launch.grid and _is_sound(replace(job, grid=grid)):
            return grid
    return None
