"""How L1 serves one warp's first loads of A and B, pass by pass."""

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.retune import retuned
from tilescope.kernels.model.access import lanes_served
from tilescope.kernels.trace.events import Access, Event
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.sampler import Sampler
from tilescope.kernels.trace.threads import Threads


def first_passes(choice: Choice) -> tuple[tuple[str, int], ...]:
    """For each pass, the matrix that it reads and how many lanes it serves."""
    launch, constants = retuned(choice)
    threads = Threads(launch.block, launch.grid, np.zeros(1, np.int64))
    first: dict[str, list[int]] = {}

    def see(event: Event) -> None:
        if type(event) is Access and event.buffer.role in ("A", "B"):
            first.setdefault(
                event.buffer.role, threads.lanes(event.address, event.mask)[0].tolist()
            )

    Sampler(Machine(launch, threads, see), constants).run(1.0, 1.0)
    return tuple((role, count) for role, lanes in first.items() for count in lanes_served(lanes))
