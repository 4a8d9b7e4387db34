"""How a launch's blocks share the SMs."""

from dataclasses import dataclass

from tilescope.kernels.costs.work import Work
from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.devices import Device
from tilescope.kernels.model.occupancy import MAX_REGISTERS, occupancy
from tilescope.kernels.shape import ceil_div

# What the compiler takes for addresses and counters: with no local array, and beside one.
PLAIN_REGISTERS, EXTRA_REGISTERS = 32, 40


@dataclass(frozen=True)
class Schedule:
    blocks: int
    sms: int
    resident: int  # blocks that fit one SM at once
    binding: tuple[str, ...]  # the budgets that allow no more

    @property
    def waves(self) -> int:
        return ceil_div(self.blocks, self.sms * self.resident)

    @property
    def idle_sms(self) -> int:
        """Those that never get a block."""
        return max(0, self.sms - self.blocks)

    @property
    def busiest(self) -> int:
        """The most blocks that any SM runs."""
        return ceil_div(self.blocks, self.sms)

    @property
    def evenness(self) -> float:
        """The average SM's share of the blocks, against the busiest's."""
        return self.blocks / (self.busiest * self.sms)


def register_allowance(work: Work, device: Device) -> int:
    """The most that a thread can have, if its block and those promised beside it are to fit."""
    warps_a_quarter = ceil_div(work.warps * max(work.promised_blocks, 1), 4)
    each = (device.registers_per_sm or 1 << 16) // 4 // (warps_a_quarter * LANES)
    return max(8, min(MAX_REGISTERS, each // 8 * 8))


def schedule(work: Work, device: Device, registers: int = 0) -> Schedule:
    """`registers` is the compiler's figure for a thread, where there is one."""
    wanted = work.local_words + EXTRA_REGISTERS if work.local_words else PLAIN_REGISTERS
    registers = registers or min(wanted, register_allowance(work, device))
    room = occupancy(device, work.threads, work.shared_bytes, registers)
    return Schedule(work.blocks, device.sms or 1, room.blocks or 1, tuple(room.binding))
