"""The work of a pasted kernel at a large shape. It runs in the sandbox."""

from dataclasses import replace

from tilescope.kernels.costs.work import Work, work_of
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.launch import Job, prepare
from tilescope.kernels.trace.diagnose import diagnose
from tilescope.kernels.trace.limits import Budget
from tilescope.kernels.tree.binding import Dim

SAMPLE_SECONDS = 0.6
K_PERIOD = 32  # a multiple of the usual K steps


def sampled(job: Job) -> Work:
    """Blocks that lie wholly outside C are taken to end at once."""
    launch = prepare(job)
    work, (M, N, K) = work_of(launch, budget=Budget(SAMPLE_SECONDS)), job.shape
    if work.blocks * work.products < 0.9 * M * N * K:
        raise Refusal(
            f"At {job.shape} the first block's multiplications, times the {work.blocks:,} blocks, "
            "are fewer than the product needs. Either the grid is too small, or the work depends "
            "on the block or on the values, which the model cannot follow."
        )
    tiles = ceil_div(M, work.rows) * ceil_div(N, work.columns) * launch.grid.z
    enough = tiles * work.products >= M * N * K
    return replace(work, blocks=min(work.blocks, tiles)) if enough else work


def checked(job: Job) -> tuple[str, Work | None, str]:
    """The kernel's name, its work unless it is wrong, and what was checked or what is wrong."""
    launch = prepare(job)
    name, work = launch.kernel.name, work_of(launch, budget=Budget(SAMPLE_SECONDS))
    small = _with_the_same_edges(job, launch.block, work)
    if errors := diagnose(small).errors:
        first = errors[0]
        hint = " If a --set value is a size, write it as M, N or K." * bool(job.values)
        note = f"At {small.shape}, which has the same edges: {first.kind}, line {first.line}: "
        return name, None, f"{note}{first.message} A wrong kernel gets no time.{hint}"
    return name, sampled(job), f"Traced with no error at {small.shape}, which has the same edges."


def _with_the_same_edges(job: Job, block: Dim, work: Work) -> Job:
    """Two blocks each way and a few K steps. A grid that was given shrinks with the shape."""
    M, N, K = job.shape
    down, across = ceil_div(M, work.rows), ceil_div(N, work.columns)

    def short(side: int, period: int, is_longer: bool = False) -> int:
        """One more block on the longer side shows a given grid whose x and y are exchanged."""
        return min(side, (1 + (is_longer and bool(job.grid))) * period + (side - 1) % period + 1)

    rows = work.rows if work.rows > 1 or block.y > 1 else 4
    shape = Shape(
        short(M, rows, down > across), short(N, work.columns, across > down), short(K, K_PERIOD)
    )
    if not job.grid or shape == job.shape:
        return replace(job, shape=shape)
    x, y, z = Dim(*job.grid)
    few_down, few_across = ceil_div(shape.M, work.rows), ceil_div(shape.N, work.columns)
    grids = {
        (down * across, 1): (few_down * few_across, 1),
        (down, across): (few_down, few_across),
        (across, down): (few_across, few_down),
    }
    if (x, y) not in grids:
        raise Refusal(
            f"A block covers {work.rows} x {work.columns} cells of C, so {job.shape} needs "
            f"{across} blocks across and {down} down, but the grid is {Dim(x, y, z)}."
        )
    options = [grids[x, y], (few_down, few_across)][: 1 + (down == across and y > 1)]
    jobs = [replace(job, shape=shape, grid=(*grid, z)) for grid in dict.fromkeys(options)]
    return next((one for one in jobs[:-1] if not diagnose(one).errors), jobs[-1])
