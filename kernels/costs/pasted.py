"""The work of a pasted kernel at a large shape. It runs in the sandbox."""

import math
from dataclasses import replace
from typing import NamedTuple

from tilescope.kernels.costs.work import Work, work_of
from tilescope.kernels.message import (
    Line,
    Message,
)
from tilescope.kernels.pasted.blocks import Source
from tilescope.kernels.pasted.diagnose import compile_error, diagnose
from tilescope.kernels.pasted.plan import Plan
from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.limits import Budget
from tilescope.kernels.tree.binding import Launch

SAMPLE_SECONDS = 1.0
K_PERIOD = 32  # a multiple of the usual K steps
MAX_COMMON_PERIOD = 64


class Checked(NamedTuple):
    name: str
    work: Work | None  # unless the kernel is wrong
    note: str  # what was checked, or what is wrong
    job: Job  # for a GPU to time


def checked(job: Job) -> Checked:
    try:
        return checked_at(Plan(job), job.shape)
    except WontCompile as refusal:
        return _wrong(job.function or "", job, "", compile_error(refusal))


def checked_at(plan: Plan, shape: Shape) -> Checked:
    large, name = plan.at(shape), plan.draft.launch.kernel.name
    small = with_the_same_edges(plan, shape)
    errors = diagnose(plan, large if large.fault else plan.at(small))[0].errors
    if errors:
        where = "" if large.fault else f"At {small}, which has the same edges: "
        return _wrong(name, large.job, where, errors[0])
    launch, needed = prepare(large.job), plan.cover.grid(shape)
    is_known = any(plan.cover.pitch) and not any(plan.strides)
    if is_known and (launch.grid.x < needed.x or launch.grid.y < needed.y):
        raise Refusal(
            f"A block covers {plan.cover.rows} x {plan.cover.columns} cells of C, so {shape} needs "
            f"a grid of {needed}, but it is {launch.grid}."
        )
    note = f"Traced with no error at {small}, which has the same edges."
    if large.grid_source is Source.OURS:
        note += f" No grid was given, so it is {launch.grid}."
    return Checked(name, sampled(launch), note, large.job)


def _wrong(name: str, job: Job, where: str, first: Finding) -> Checked:
    note = Message(
        f"{where}{first.kind}, ",
        Line(first.line),
        ": ",
        first.message,
        " A wrong kernel gets no time.",
    )
    return Checked(name, None, note, job)


def sampled(launch: Launch) -> Work:
    work, (M, N, K) = work_of(launch, budget=Budget(SAMPLE_SECONDS)), launch.shape
    if work.blocks * work.products < 0.9 * M * N * K:
        raise Refusal(
            f"At {launch.shape}, {work.blocks:,} blocks like the first would do too few "
            "multiplications. Either the grid is too small, or the work depends on the block or "
            "on the values, which the model cannot follow."
        )
    if work.atomic_sectors and work.blocks * work.rows * work.columns > 1.5 * M * N:
        # Blocks share tiles, so this one goes through only a part of K.
        depth = min(K, work.products / (work.rows * work.columns))
        return replace(work, depth=depth, tiles=max(1, round(work.blocks * depth / K)))
    if work.rows * work.columns > 4 * max(work.cells, work.threads):  # it strides over C
        lines = round(work.cells / math.sqrt(work.threads))
        return replace(work, rows=lines, columns=lines)
    tiles = ceil_div(M, work.rows) * ceil_div(N, work.columns) * launch.grid.z
    enough = tiles * work.products >= M * N * K  # and any other blocks end at once
    return replace(work, blocks=min(work.blocks, tiles)) if enough else work


def with_the_same_edges(plan: Plan, shape: Shape) -> Shape:
    """A few tiles and K steps. Some kernels rely on which side is longest, so that stays."""
    tile = plan.cover.tile[:2]
    common, order = math.lcm(*tile, K_PERIOD), sorted(set(shape))
    if common <= MAX_COMMON_PERIOD:
        periods, tiles = [common] * 3, [2 + order.index(side) for side in shape]
    else:
        periods = [max(4, tile[0]), max(4, tile[1]), K_PERIOD]
        tiles = [2 + (shape.M > shape.N), 2 + (shape.N > shape.M), 2]
    sides = zip(shape, periods, tiles, strict=True)
    small = (min(side, (n - 1) * each + (side - 1) % each + 1) for side, each, n in sides)
    return plan.fitted(Shape(*small))
