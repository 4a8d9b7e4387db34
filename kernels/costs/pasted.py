"""The work of a pasted kernel at a large shape. It runs in the sandbox."""

import math
from collections.abc import Callable
from dataclasses import replace

from tilescope.kernels.costs.work import Work, work_of
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.launch import Job, prepare
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.limits import MAX_THREADS, Budget
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree.binding import Dim, Launch

SAMPLE_SECONDS = 1.0
K_PERIOD = 32  # a multiple of the usual K steps
MAX_COMMON_PERIOD = 64
GridRule = Callable[[Shape], tuple[int, ...] | None]


def checked(job: Job) -> tuple[str, Work | None, str]:
    """The kernel's name, its work unless it is wrong, and what was checked or what is wrong."""
    launch = prepare(job)
    name, tile = launch.kernel.name, _tile(launch)
    small, errors = _with_the_same_edges(job.shape, tile), list[Finding]()
    for rule in _grid_rules(job, launch, tile):
        attempt = prepare(replace(job, shape=small, grid=rule(small)))
        if errors and attempt.threads > MAX_THREADS:
            continue
        if not (found := trace(attempt, check=True, budget=Budget()).errors):
            large = prepare(replace(job, grid=job.grid or rule(job.shape)))
            ours = f" No grid was given, so it is {large.grid}." * launch.binding.grid_is_guessed
            note = f"Traced with no error at {small}, which has the same edges.{ours}"
            return name, _sampled(large), note
        errors += found
    first = errors[0]
    hint = " If a --set value is a size, write it as M, N or K." * bool(job.values)
    note = f"At {small}, which has the same edges: {first.kind}, line {first.line}: "
    return name, None, f"{note}{first.message} A wrong kernel gets no time.{hint}"


def _strides_over_c(work: Work) -> bool:
    return work.rows * work.columns > 4 * max(work.cells, work.threads)


def _tile(launch: Launch) -> tuple[int, int]:
    work = work_of(launch, budget=Budget(SAMPLE_SECONDS))
    return (launch.block.y, launch.block.x) if _strides_over_c(work) else (work.rows, work.columns)


def _sampled(launch: Launch) -> Work:
    work, (M, N, K) = work_of(launch, budget=Budget(SAMPLE_SECONDS)), launch.shape
    if work.blocks * work.products < 0.9 * M * N * K:
        raise Refusal(
            f"At {launch.shape}, {work.blocks:,} blocks like the first would do too few "
            "multiplications. Either the grid is too small, or the work depends on the block or "
            "on the values, which the model cannot follow."
        )
    if _strides_over_c(work):  # it reads the rows and columns of one tile after another
        lines = round(work.cells / math.sqrt(work.threads))
        return replace(work, rows=lines, columns=lines)
    tiles = ceil_div(M, work.rows) * ceil_div(N, work.columns) * launch.grid.z
    enough = tiles * work.products >= M * N * K  # and any other blocks end at once
    return replace(work, blocks=min(work.blocks, tiles)) if enough else work


def _with_the_same_edges(shape: Shape, tile: tuple[int, int]) -> Shape:
    """A few tiles and K steps. Some kernels rely on which side is longest, so that stays."""
    common, order = math.lcm(*tile, K_PERIOD), sorted(set(shape))
    if common <= MAX_COMMON_PERIOD:
        periods, tiles = [common] * 3, [2 + order.index(side) for side in shape]
    else:
        periods = [max(4, tile[0]), max(4, tile[1]), K_PERIOD]
        tiles = [2 + (shape.M > shape.N), 2 + (shape.N > shape.M), 2]
    sides = zip(shape, periods, tiles, strict=True)
    return Shape(*(min(side, (n - 1) * each + (side - 1) % each + 1) for side, each, n in sides))


def _grid_rules(job: Job, launch: Launch, tile: tuple[int, int]) -> list[GridRule]:
    """How the grid may follow from the shape. A given one must fit the rule at the real shape."""
    (rows, columns), (x, y, z) = tile, launch.grid
    rules: list[GridRule] = [
        lambda s: (ceil_div(s.N, columns), ceil_div(s.M, rows), z),
        lambda s: (ceil_div(s.M, rows), ceil_div(s.N, columns), z),
        lambda s: (ceil_div(s.M, rows) * ceil_div(s.N, columns), 1, z),
        lambda s: (ceil_div(s.M * s.N, launch.block.size), 1, z),
    ]
    if not job.grid:
        return [lambda s: None, *rules * launch.binding.grid_is_guessed]
    if fitting := [rule for rule in rules if rule(job.shape) == (x, y, z)]:
        return fitting
    if _strides_over_c(work_of(launch, budget=Budget(SAMPLE_SECONDS))):
        return [lambda s: (min(x, 2), min(y, 2), z)]
    raise Refusal(
        f"A block covers {rows} x {columns} cells of C, so {job.shape} needs "
        f"{ceil_div(job.shape.N, columns):,} blocks across and {ceil_div(job.shape.M, rows):,} "
        f"down, but the grid is {Dim(x, y, z)}."
    )
