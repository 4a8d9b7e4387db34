"""How many blocks fit on one SM at once, and which budget stops more."""

from dataclasses import dataclass

from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.devices import KB, Device
from tilescope.kernels.shape import ceil_div

MAX_REGISTERS = 255


@dataclass(frozen=True)
class Occupancy:
    limits: dict[str, int | None]  # the blocks that each budget allows; None if it sets no limit

    @property
    def blocks(self) -> int | None:
        return min((limit for limit in self.limits.values() if limit is not None), default=None)

    @property
    def binding(self) -> list[str]:
        return [name for name, n in self.limits.items() if n is not None and n == self.blocks]


def reserved_bytes(device: Device) -> int:
    """The shared memory that the driver keeps for each block."""
    return KB if device.capability and device.capability >= (8, 0) else 0


def occupancy(device: Device, threads: int, shared_bytes: int, registers: int) -> Occupancy:
    """On an H100, 256 threads with 128 registers each fit twice; with 129, once."""
    warps = ceil_div(threads, LANES)
    by_threads = device.threads_per_sm and device.threads_per_sm // (warps * LANES)
    by_registers = None
    if device.registers_per_sm:
        # A warp takes its registers in units of 256, from one of the SM's four quarters.
        per_quarter = device.registers_per_sm // 4 // _round_up(registers * LANES, 256)
        by_registers = 4 * per_quarter // warps if registers <= MAX_REGISTERS else 0
    reserved = reserved_bytes(device)
    unit = 128 if reserved else 256 if device.capability else 1
    allocated = _round_up(shared_bytes + reserved, unit)
    return Occupancy(
        {
            "threads": by_threads if threads <= device.threads_per_block else 0,
            "shared memory": device.shared_per_sm // allocated if shared_bytes else None,
            "registers": by_registers,
            "block slots": device.blocks_per_sm,
        }
    )


def _round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit
