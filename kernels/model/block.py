"""What a block asks of an SM, and what stops it from running.

A tile is only arithmetic. Whatever is said about building one goes through a Block.
"""

import math
from dataclasses import dataclass, replace

from tilescope.kernels.model.devices import Device
from tilescope.kernels.model.occupancy import MAX_REGISTERS, Occupancy, occupancy
from tilescope.kernels.model.roofline import Roofline, Tile, square

NAIVE_THREADS = 256  # any block suits the naive kernel; this is a usual one
THREAD_SIDES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Block:
    threads: int
    shared_bytes: int
    registers: int  # of one thread

    def on(self, device: Device) -> Occupancy:
        return occupancy(device, self.threads, self.shared_bytes, self.registers)


def modelled_block(model: Roofline, tile: Tile) -> Block:
    threads = min(NAIVE_THREADS, model.device.threads_per_block) if tile.is_naive else tile.threads
    return Block(threads, tile.shared_bytes(model.element), tile.registers)


def can_build(model: Roofline, tile: Tile) -> bool:
    block = modelled_block(model, tile)
    return (
        tile.is_filled and block.registers <= MAX_REGISTERS and block.on(model.device).blocks != 0
    )


def largest_square(model: Roofline) -> int:
    """The largest T that can be built at one thread per output, or 0."""
    sides = range(math.isqrt(model.device.threads_per_block), 0, -1)
    return next((side for side in sides if can_build(model, square(side))), 0)


def reblocked(model: Roofline, tile: Tile) -> Tile | None:
    """The same block tile with a thread tile that can be built: the squarest, up to 8 x 8 first."""
    options = [replace(tile, TM=TM, TN=TN) for TM in THREAD_SIDES for TN in THREAD_SIDES]
    options.sort(key=lambda t: (max(t.TM, t.TN) > 8, abs(t.TM - t.TN), -t.accumulators))
    return next((option for option in options if can_build(model, option)), None)
