"""Computes occupancy: how many blocks fit on one SM at once, and which budget prevents more.

An SM's budgets are its threads, shared memory, registers and block slots (its cap on blocks).
"""

from dataclasses import dataclass

from ..shape import ceil_div
from .access import LANES
from .devices import KB, Device

MAX_REGISTERS = 255  # for one thread


@dataclass(frozen=True)
class Occupancy:
    """How many blocks each of an SM's budgets allows."""

    limits: dict[str, int | None]  # by the budget's name; None if that budget sets no limit

    @property
    def blocks(self) -> int | None:
        """The number of blocks that fit, or None if no budget sets a limit."""
        return min((limit for limit in self.limits.values() if limit is not None), default=None)

    @property
    def limiting_resources(self) -> list[str]:
        """The names of the budgets that prevent one more block from fitting."""
        if self.blocks is None:
            return []
        return [budget for budget, limit in self.limits.items() if limit == self.blocks]


def reserved_bytes(device: Device) -> int:
    """Returns the shared memory that the driver keeps for each block."""
    return KB if device.capability and device.capability >= (8, 0) else 0


def occupancy(device: Device, threads: int, shared_bytes: int, registers: int) -> Occupancy:
    """Returns the occupancy of a block whose threads each use `registers` registers.

    On an H100, a block of 256 threads fits twice with 128 registers each, and once with 129.
    """
    return Occupancy(
        {
            "threads": _blocks_by_threads(device, threads),
            "shared memory": _blocks_by_shared_memory(device, shared_bytes),
            "registers": _blocks_by_registers(device, threads, registers),
            "block slots": device.blocks_per_sm,
        }
    )


def _blocks_by_threads(device: Device, threads: int) -> int | None:
    if threads > device.threads_per_block:
        return 0
    if device.threads_per_sm is None:
        return None
    return device.threads_per_sm // _round_up(threads, LANES)


def _blocks_by_shared_memory(device: Device, shared_bytes: int) -> int | None:
    if not shared_bytes:
        return None
    if not device.capability:  # a GPU made up for exercises, which does not round its allocations
        return device.shared_per_sm // shared_bytes
    allocation_unit = 128 if device.capability >= (8, 0) else 256
    return device.shared_per_sm // _round_up(shared_bytes + reserved_bytes(device), allocation_unit)


def _blocks_by_registers(device: Device, threads: int, registers: int) -> int | None:
    if not device.registers_per_sm:
        return None
    if registers > MAX_REGISTERS:
        return 0
    # A warp takes its registers in units of 256, from one of the SM's four quarters.
    warps_per_quarter = device.registers_per_sm // 4 // _round_up(registers * LANES, 256)
    return 4 * warps_per_quarter // ceil_div(threads, LANES)


def _round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit
