"""Checks a user's kernel, and samples its work for the time model, in a sandboxed process.

The shape to be modelled is too large to trace. So the kernel is checked at a small shape whose
tiles overhang the edges in the same way, and only one block is sampled at the large shape.

A `Job` is a kernel's text with a shape. A `Plan` infers the rest of the launch: `plan.at(shape)`
gives a job with nothing left to infer, and `plan.cover` is the part of C that one block computes.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from ..message import Line, Message, sentences
from ..pasted.blocks import Source
from ..pasted.diagnose import compile_error, diagnose
from ..pasted.plan import Plan
from ..refusal import Refusal, WontCompile
from ..shape import Shape, ceil_div
from ..source.job import Job
from ..source.launch import prepare
from ..trace.findings import Finding
from ..trace.limits import Budget
from ..tree.binding import Launch
from .work import work_of
from .work_record import Work

SAMPLE_STEPS = 40_000  # the tracer's budget for sampling one block, which is about a second
# A side's *period* is the length after which the kernel's tiling repeats along that side.
K_PERIOD = 32  # a multiple of the usual K steps
MAX_COMMON_PERIOD = 64  # with a longer one, a shape of a few periods would be slow to trace
MIN_PERIOD = 4  # for M and N, so that tiny tiles do not give a trivial shape


class Checked(NamedTuple):
    """The outcome of checking a pasted kernel for a modelled time."""

    name: str  # the kernel's
    work: Work | None  # what the time model needs to know, or None if the kernel is wrong
    note: str  # what was checked, or what is wrong
    job: Job  # with its launch filled in, for a GPU to time


def checked(job: Job) -> Checked:
    """Checks and samples the kernel at the job's own shape."""
    try:
        return checked_at(Plan(job), job.shape)
    except WontCompile as refusal:
        return _rejected(job.function or "", job, compile_error(refusal))


def checked_at(plan: Plan, shape: Shape) -> Checked:
    """Traces a small shape that stands in for `shape`. If that passes, samples `shape` itself."""
    name = plan.draft.launch.kernel.name
    setup = plan.at(shape)
    small_shape = with_the_same_edges(plan, shape)
    # A setup has a fault if the launch itself is invalid, which a smaller shape could hide.
    report, _ = diagnose(plan, setup if setup.fault else plan.at(small_shape))
    if report.errors:
        opening = "" if setup.fault else f"At {small_shape}, which has the same edges: "
        return _rejected(name, setup.job, report.errors[0], opening)
    launch = prepare(setup.job)
    _refuse_short_grid(plan, launch)
    note = f"Traced with no error at {small_shape}, which has the same edges."
    if setup.grid_source is Source.OURS:  # Tilescope chose the grid, with a block for each tile
        note += f" No grid was given, so it is {launch.grid}."
    return Checked(name, sampled(launch), note, setup.job)


def _rejected(name: str, job: Job, error: Finding, opening: str = "") -> Checked:
    """Returns the outcome for a wrong kernel, with a note that starts with `opening`."""
    heading = Message(f"{opening}{error.kind}, ", Line(error.line), ":")
    note = sentences(heading, error.message, "A wrong kernel gets no time.")
    return Checked(name, work=None, note=note, job=job)


def _refuse_short_grid(plan: Plan, launch: Launch) -> None:
    """Refuses a grid of a fixed size that covered the small shape, but not the large one."""
    needed = plan.cover.grid(launch.shape)
    # `pitch` is how far apart the blocks start in C, and `strides` whether they loop over tiles.
    has_one_tile_per_block = any(plan.cover.pitch) and not any(plan.strides)
    if has_one_tile_per_block and (launch.grid.x < needed.x or launch.grid.y < needed.y):
        raise Refusal(
            f"A block covers {plan.cover.rows} x {plan.cover.columns} cells of C, so "
            f"{launch.shape} needs a grid of {needed}, but it is {launch.grid}."
        )


def sampled(launch: Launch) -> Work:
    """Samples the first block's work, and corrects it where that block is not typical."""
    work = work_of(launch, budget=Budget(SAMPLE_STEPS))
    M, N, K = launch.shape
    if work.blocks * work.products < 0.9 * M * N * K:
        raise Refusal(
            f"At {launch.shape}, {work.blocks:,} blocks like the first would do too few "
            "multiplications. Either the grid is too small, or the work depends on the block or "
            "on the values, which the model cannot follow."
        )
    tile_cells = work.rows * work.columns
    if work.atomic_sectors and work.blocks * tile_cells > 1.5 * M * N:
        # Several blocks share each tile of C, so a block goes through only a part of K.
        depth = min(K, work.products / tile_cells)
        return replace(work, depth=depth, tiles=max(1, round(work.blocks * depth / K)))
    if tile_cells > 4 * max(work.cells, work.threads):
        # The block strides over C, so it spans many more rows and columns than it uses.
        side = round(work.cells / math.sqrt(work.threads))
        return replace(work, rows=side, columns=side)
    tiles = ceil_div(M, work.rows) * ceil_div(N, work.columns) * launch.grid.z
    if tiles * work.products >= M * N * K:
        # One block for each tile does all the work, so any other blocks end at once.
        return replace(work, blocks=min(work.blocks, tiles))
    return work


def with_the_same_edges(plan: Plan, shape: Shape) -> Shape:
    """Returns a shape of a few tiles and K steps, whose last ones are as ragged as in `shape`.

    Each side keeps its remainder modulo its period. Some kernels rely on which side is longest, so
    the sides also keep their order by length.
    """
    rows, columns, _ = plan.cover.tile
    common_period = math.lcm(rows, columns, K_PERIOD)
    if common_period <= MAX_COMMON_PERIOD:
        periods = [common_period] * 3
        lengths = sorted(set(shape))
        whole_periods = [1 + lengths.index(side) for side in shape]
    else:
        periods = [max(MIN_PERIOD, rows), max(MIN_PERIOD, columns), K_PERIOD]
        whole_periods = [2 if shape.M > shape.N else 1, 2 if shape.N > shape.M else 1, 1]
    small_sides = []
    for side, period, count in zip(shape, periods, whole_periods, strict=True):
        last_part = (side - 1) % period + 1
        small_sides.append(min(side, count * period + last_part))
    # If the kernel has one parameter for several sides, `fitted` makes those sides equal.
    return plan.fitted(Shape(*small_sides))
