"""A built-in kernel's scene, work and counts. Each is traced once, however many viewers ask."""

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.passes import first_passes
from tilescope.kernels.costs.work import Work, work_of_choice
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.scale import count
from tilescope.viz.player.scene import Scene
from tilescope.viz.player.scenes import animate
from tilescope.viz.workers.pool import in_worker_process, shared_cache


@shared_cache(64)
@in_worker_process
def scene_for(choice: Choice, unroll: bool = False) -> Scene:
    return animate(choice, unroll)


@shared_cache(4096)
@in_worker_process
def work_for(choice: Choice) -> Work:
    return work_of_choice(choice)


@shared_cache(256)
@in_worker_process
def passes_for(choice: Choice) -> tuple[tuple[str, int], ...]:
    return first_passes(choice)


@shared_cache(1024)
@in_worker_process
def counts_of(choice: Choice) -> Counts:
    return count(choice)
