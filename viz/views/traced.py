"""A built-in kernel's scene, work and counts. Each is traced once, however many viewers ask."""

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.passes import first_passes
from tilescope.kernels.costs.work import Work, work_of_choice
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.scale import count
from tilescope.viz.player.scene import Scene
from tilescope.viz.player.scenes import animate
from tilescope.viz.work import elsewhere, once


@once(64)
@elsewhere
def scene_for(choice: Choice, unroll: bool = False) -> Scene:
    return animate(choice, unroll)


@once(4096)
@elsewhere
def work_for(choice: Choice) -> Work:
    return work_of_choice(choice)


@once(256)
@elsewhere
def passes_for(choice: Choice) -> tuple[tuple[str, int], ...]:
    return first_passes(choice)


@once(1024)
@elsewhere
def counts_of(choice: Choice) -> Counts:
    return count(choice)
