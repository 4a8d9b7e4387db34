"""The scenes that the pages play. Each is traced once, and the cache is bounded."""

from math import prod

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.pasted.diagnose import judged
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.job import Job
from tilescope.kernels.trace.report import Report
from tilescope.kernels.trace.run import small_integers, trace
from tilescope.viz.player.scene import Scene, scene_of


def animate(choice: Choice, unroll: bool = False) -> Scene:
    run = trace(choice.launch(), small_integers(choice.shape), log=True)
    return scene_of(run, single_ks=8, unroll=unroll, is_built_in=True, tile=choice.block_tile)


def scaled_down(choice: Choice, shape: Shape) -> Choice:
    """Where blocks share tiles, two to a tile show how."""
    is_shared = choice.sizes.grid.size != prod(choice.tiles) and choice.k_step < shape.K
    return choice.at(shape).with_blocks_a_tile(1 + is_shared)


def small_shape(choice: Choice, ragged: bool = False) -> Shape:
    """A tile or two each way and a few K steps, with the edges that the choice's shape has."""
    (rows, cols, step), (M, N, K) = choice.tile, choice.shape
    if ragged:
        M, N = 2 * rows - ceil_div(rows, 4) + (rows < 4), 2 * cols - ceil_div(cols, 3) + (cols < 3)
        K = max(1, 3 * step - 3)

    def cut(side: int, tile: int, tiles: int) -> int:
        return min(side, (tiles - 1) * tile + (side - 1) % tile + 1)

    # A second large tile is slow to trace, and only worth it for its edge.
    M, N = (cut(side, t, 2 if t < 128 or side % t else 1) for side, t in [(M, rows), (N, cols)])
    steps = 3 if (step <= 8 or choice.inputs.needs_matrix_cores) and M * N <= 128 * 128 else 2
    if choice.entry.sharing:  # an even number, so that two blocks keep step
        steps = 4 if 3 * step < K and steps > 2 else 2
    depth = cut(K, step, steps) if choice.entry.takes_k_in_steps else min(K, 16)
    return Shape(M, N, depth)


def examine(job: Job) -> tuple[Report, Scene | None]:
    """Runs in the sandbox."""
    report, run, _ = judged(job, log=True)
    return report, scene_of(run) if run else None
