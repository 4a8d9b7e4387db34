"""How a launch's blocks share the SMs."""

from dataclasses import dataclass

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.work import Work
from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.devices import Device, short_name
from tilescope.kernels.model.occupancy import MAX_REGISTERS, occupancy, reserved_bytes
from tilescope.kernels.refusal import Refusal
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
    """Refuses a block that no SM can hold. `registers` is the compiler's figure, if known."""
    wanted = work.local_words + EXTRA_REGISTERS if work.local_words else PLAIN_REGISTERS
    registers = registers or min(wanted, register_allowance(work, device))
    if problem := _why_no_block_fits(device, work.threads, work.shared_bytes, registers):
        raise Refusal(problem)
    room = occupancy(device, work.threads, work.shared_bytes, registers)
    # Where a recording specifies none of an SM's budgets, it is taken to hold one block.
    resident = 1 if room.blocks is None else room.blocks
    return Schedule(work.blocks, device.sms or 1, resident, tuple(room.binding))


def problem_on(device: Device, choice: Choice) -> str | None:
    """Why this GPU cannot launch the choice, if it cannot."""
    # The compiler keeps to the registers that the block may have, so they never stop a launch.
    return choice.problem() or _why_no_block_fits(device, choice.threads, choice.shared_bytes, 1)


def _why_no_block_fits(
    device: Device, threads: int, shared_bytes: int, registers: int
) -> str | None:
    limits, name = occupancy(device, threads, shared_bytes, registers).limits, short_name(device)
    if limits["shared memory"] == 0:
        most = device.shared_per_sm - reserved_bytes(device)
        return (
            f"A block needs {shared_bytes:,} bytes of shared memory; on the {name} it can have "
            f"{most:,}."
        )
    exhausted = [budget for budget, blocks in limits.items() if blocks == 0]
    if exhausted:
        return f"A block needs more {' and '.join(exhausted)} than an SM of the {name} has."
    return None
