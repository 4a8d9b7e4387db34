"""Computes occupancy: how many blocks fit on one SM at once, and which resource prevents more.

An SM's resources are its threads, shared memory, registers and block slots (its cap on blocks). A
`Device` has None for a figure that is not known, and that resource then sets no limit.
"""

from dataclasses import dataclass

from ..shape import ceil_div
from .access import LANES
from .devices import KB, Device

MAX_REGISTERS = 255  # for one thread
SM_PARTITIONS = 4  # an SM's registers are divided among these, and each warp lives in one
REGISTER_ALLOCATION_UNIT = 256  # a warp's registers are rounded up to a multiple of this
AMPERE = (8, 0)  # from this compute capability on, shared memory is allocated differently


@dataclass(frozen=True)
class Occupancy:
    """How many blocks each of an SM's resources allows."""

    limits: dict[str, int | None]  # by the resource's name; None if it sets no limit

    @property
    def blocks(self) -> int | None:
        """The number of blocks that fit, or None if no resource sets a limit."""
        return min((limit for limit in self.limits.values() if limit is not None), default=None)

    @property
    def limiting_resources(self) -> list[str]:
        """The names of the resources that prevent one more block from fitting."""
        if self.blocks is None:
            return []
        return [resource for resource, limit in self.limits.items() if limit == self.blocks]


def reserved_bytes(device: Device) -> int:
    """Returns the shared memory that the driver keeps for each block."""
    return KB if device.capability and device.capability >= AMPERE else 0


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
    allocation_unit = 128 if device.capability >= AMPERE else 256  # in bytes
    return device.shared_per_sm // _round_up(shared_bytes + reserved_bytes(device), allocation_unit)


def _blocks_by_registers(device: Device, threads: int, registers: int) -> int | None:
    if not device.registers_per_sm:
        return None
    if registers > MAX_REGISTERS:
        return 0
    registers_per_warp = _round_up(registers * LANES, REGISTER_ALLOCATION_UNIT)
    warps_per_partition = device.registers_per_sm // SM_PARTITIONS // registers_per_warp
    warps_per_block = ceil_div(threads, LANES)
    return SM_PARTITIONS * warps_per_partition // warps_per_block


def _round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit
