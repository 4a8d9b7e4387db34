"""Finds how many passes the L1 cache needs to serve the first warp's first loads of A and B.

A pass is one cycle's service by L1. A coalesced load takes one, and a scattered load up to 32. The
pages draw the passes to show what coalescing saves.
"""

import numpy as np

from ..choices.choice import Choice
from ..model.access import lanes_served
from ..trace.events import Access, Event
from ..trace.machine import Machine
from ..trace.sampler import Sampler
from ..trace.threads import Threads


def first_passes(choice: Choice) -> tuple[tuple[str, int], ...]:
    """Returns, for each pass, the matrix that it reads ("A" or "B") and how many lanes it serves.

    `choice` is a built-in kernel with its settings and a shape.
    """
    launch, constants = choice.launch_to_sample()  # the kernel's IR, and its constants' values
    only_first_block = np.zeros(1, np.int64)
    threads = Threads(launch.block, launch.grid, only_first_block)
    first_loads: dict[str, list[int]] = {}  # by matrix, the addresses of the first warp's lanes

    def on_event(event: Event) -> None:
        if type(event) is Access and event.buffer.role in ("A", "B"):
            # `lanes` gives a row of 32 addresses for each warp, with -1 for an inactive lane.
            first_warp = threads.lanes(event.address, event.mask)[0]
            first_loads.setdefault(event.buffer.role, first_warp.tolist())

    # This interprets a few iterations of each loop, and calls `on_event` for each memory access.
    Sampler(Machine(launch, threads, on_event), constants).sample()
    passes = []
    for matrix, addresses in first_loads.items():
        for lane_count in lanes_served(addresses):
            passes.append((matrix, lane_count))
    return tuple(passes)
