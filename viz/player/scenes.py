"""The scenes that the pages play. Each is traced once, and the cache is bounded."""

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.specialise import setting_lines
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.launch import Job
from tilescope.kernels.trace.diagnose import at_shape, diagnose
from tilescope.kernels.trace.report import Report, report_of
from tilescope.kernels.trace.run import small_integers, trace
from tilescope.viz.player.scene import Scene, scene_of


def animate(choice: Choice, unroll: bool = False) -> Scene:
    run = trace(choice.launch(), small_integers(choice.shape), log=True)
    return scene_of(run, single_ks=8, unroll=unroll, settings=setting_lines(run.launch.text))


def small_shape(choice: Choice, ragged: bool = False) -> Shape:
    """A few block tiles and K steps. Rows stay multiples of 16 bytes unless it is ragged."""
    rows, cols, step = choice.tile
    blocks = [1 if side >= 256 else 2 for side in (rows, cols)]
    steps = 3 if step <= 8 else 2
    depth = steps * step if choice.entry.takes_k_in_steps else 16
    M, N = rows * blocks[0], cols * blocks[1]
    if ragged:
        return Shape(
            M - ceil_div(rows, 4) + (rows < 4),
            N - ceil_div(cols, 3) + (cols < 3),
            max(1, depth - 3),
        )
    return Shape(M, N, depth)


def examine(job: Job, timed: Shape) -> tuple[Report, Scene, Job]:
    """Runs in the sandbox. Also gives the job at the shape that would be timed."""
    run = diagnose(job, log=True)
    return report_of(run), scene_of(run), at_shape(job, run, timed)
