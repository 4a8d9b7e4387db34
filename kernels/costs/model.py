"""The time model: arithmetic on one block's work and a device. docs/time-model.md explains it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tilescope.kernels.costs.waves import Schedule, register_allowance, schedule
from tilescope.kernels.costs.work import Work
from tilescope.kernels.model.access import SECTOR_BYTES
from tilescope.kernels.model.devices import Device, fma_lanes, l2_bytes, mma_peak
from tilescope.kernels.shape import ceil_div

FIT = Path(__file__).with_name("fit.json")
SCHEDULERS = 4  # in an SM; each starts one warp's instruction in a cycle
MATRIX_FLOP = 2 * 16 * 8 * 16
COPIED_BYTES_A_CYCLE = 64  # an SM's link to L2, which only asynchronous copies come near
CACHED_INSTRUCTIONS = 1500  # a longer loop no longer fits the instruction cache
LOCKSTEP_WARPS = 8  # with no more on an SM, its blocks end together, and it takes a full load again
ARITHMETIC, L1, L2, MEMORY = "arithmetic", "L1 and shared memory", "L2 cache", "main memory"
WAITING, LAUNCH = "waiting", "launch"
SCALING, ADDING = "scaling C", "adding to C"  # only where blocks share tiles


@dataclass(frozen=True)
class Costs:
    """The fitted constants. Each is in cycles, unless its name says otherwise."""

    instruction: float  # a multiply-add, a load or a store, for its scheduler
    guard: float  # a test for an edge
    l2_bytes_a_cycle: float  # for one SM
    load_wait: float  # for a tile to come from L2; twice that from main memory
    head_start: float  # the most multiply-adds that the compiler leaves between a load and its use
    next_load_wait: float  # for each load that a warp has in flight
    shared_load_wait: float
    hiding_warps: float  # that an SM needs, for one's waiting to be filled by the others
    code_wait: float  # for each instruction of a loop beyond those cached
    spare_registers: float  # that a thread would like beside its arrays and its loads
    spill_trips: float  # more waits for a tile, times the share of registers that a thread lacks
    spilled_sum: float  # L1's time for a multiply-add whose sum is not in a register
    launch_us: float
    overlap: float  # p, where the resources together take the p-norm of their times


@dataclass(frozen=True)
class Fit:
    costs: Costs
    device: str
    median_error: float  # on shapes that were held out
    within_quarter: float


@cache
def fitted() -> Fit:
    kept = json.loads(FIT.read_bytes())
    return Fit(**{**kept, "costs": Costs(**kept["costs"])})


@dataclass(frozen=True)
class Estimate:
    ms: float
    limits: dict[str, float]  # what each resource of the busiest SM needs by itself, in ms

    @property
    def limit(self) -> str:
        return max(self.limits, key=self.limits.__getitem__)


def estimate(
    work: Work, device: Device, costs: Costs | None = None, plan: Schedule | None = None
) -> Estimate:
    """`plan` is the model's own schedule, for a caller that has it already."""
    costs, plan = costs or fitted().costs, plan or schedule(work, device)
    capability, (M, N, _) = device.capability or (9, 0), work.shape
    cycles_a_ms = device.flops / (2 * fma_lanes(capability) * plan.sms) / 1000
    # An SM has half of L2 near it. By three quarters, nothing stays until it is needed again.
    missed = min(1, max(0, 4 * work.data_bytes / l2_bytes(capability) - 2))
    short = shortage(work, device, costs)

    # Cycles for one warp, then for one block.
    issue = _issue(work, costs, 128 / fma_lanes(capability) + short)  # spills are instructions too
    in_cores = MATRIX_FLOP * SCHEDULERS * plan.sms * cycles_a_ms * 1000 / mma_peak(device)
    issue = max(issue, in_cores * work.matrix_multiplies / work.busy_warps)
    wait = _wait(work, costs, 1 + missed, short)
    passes = work.load_passes + work.store_sectors + work.shared_store_passes
    passes += work.shared_load_passes * work.kept_share
    updates = work.kept_multiplies + 4 * work.matrix_multiplies  # of a lane's sums
    passes += costs.spilled_sum * _spilled_share(work, device, costs) * updates
    from_l2 = work.inputs.bytes * (work.rows + work.columns) * work.depth + 8 * work.cells
    l2_rate = COPIED_BYTES_A_CYCLE if work.copies_ahead else costs.l2_bytes_a_cycle
    # L2 does the adding, after the block's last step, when little is left to overlap it with.
    adding = SECTOR_BYTES * work.atomic_sectors / costs.l2_bytes_a_cycle

    def together(*times: float) -> float:
        return sum(time**costs.overlap for time in times) ** (1 / costs.overlap)

    cycles = dict.fromkeys([ARITHMETIC, L1, L2, WAITING], 0.0)
    full, rest = divmod(plan.busiest, plan.resident)
    if full and rest and plan.resident * work.warps <= LOCKSTEP_WARPS:
        full, rest = full + 1, 0
    for blocks, waves in [(plan.resident, full), (rest, 1)][: 1 + bool(rest)]:
        needs = {
            ARITHMETIC: ceil_div(blocks * work.busy_warps, SCHEDULERS) * issue,
            L1: blocks * passes,
            L2: blocks * from_l2 / l2_rate,
        }
        # While one waits, the others work. A barrier makes a block's warps wait as one.
        takers = blocks * (1 if work.tile_waits else work.busy_warps)
        others = together(*needs.values()) * (takers - 1) / takers
        others *= min(1, blocks * work.busy_warps / costs.hiding_warps)
        for name, time in {**needs, WAITING: wait * wait / (wait + others or 1)}.items():
            cycles[name] += waves * time
    overlapping = {name: cycles[name] / cycles_a_ms for name in (ARITHMETIC, L1, L2)}
    moved = work.data_bytes + 4 * M * N  # C goes both ways
    overlapping[MEMORY] = missed * moved / device.bandwidth * 1000
    in_turn = {WAITING: cycles[WAITING] / cycles_a_ms, LAUNCH: costs.launch_us / 1000}
    if work.earlier_launches:
        one_launch = in_turn[LAUNCH] + 8 * M * N / device.bandwidth * 1000
        in_turn[SCALING] = work.earlier_launches * one_launch
    if adding:
        in_turn[ADDING] = plan.busiest * adding / cycles_a_ms
    return Estimate(together(*overlapping.values()) + sum(in_turn.values()), overlapping | in_turn)


def shortage(work: Work, device: Device, costs: Costs | None = None) -> float:
    """The registers that a thread lacks, as a share of those that it may have."""
    if not work.local_words:
        return 0
    wanted = work.local_words + work.tile_words + (costs or fitted().costs).spare_registers
    return max(0, wanted / register_allowance(work, device) - 1)


def _spilled_share(work: Work, device: Device, costs: Costs) -> float:
    """Of a thread's sums, which are the last to lose their registers."""
    sums = min(work.local_words, work.all_multiplies / work.busy_warps / work.depth)
    room = max(0, register_allowance(work, device) - costs.spare_registers)
    return 1 - room / sums if sums > room else 0


def _issue(work: Work, costs: Costs, slots_a_multiply: float) -> float:
    plain = slots_a_multiply * work.kept_multiplies + work.kept_share * work.shared_loads
    plain += work.matrix_multiplies + work.shared_stores
    plain += 2 * (work.global_loads + work.global_stores)  # with addresses
    return (costs.instruction * plain + costs.guard * work.guards) / work.busy_warps


def _wait(work: Work, costs: Costs, distance: float, short: float) -> float:
    """If nothing else ran on the SM. `distance` is 1 for data in L2, and 2 for main memory."""
    trip, steps = costs.load_wait * distance, work.tile_waits
    covered = min(work.covering * work.kept_share, costs.head_start * steps)
    loads = costs.next_load_wait * work.global_loads * (1 if steps else distance)
    if not (work.covering or work.copies_ahead):  # with tiles ahead, it reads shared memory ahead
        loads += costs.shared_load_wait * work.shared_loads * work.kept_share
    loop = work.kept_multiplies / work.busy_warps - CACHED_INSTRUCTIONS * steps
    return (
        max(0, steps * trip - covered)
        + steps * trip * costs.spill_trips * short  # with no room for all its loads, it takes turns
        + loads / work.busy_warps
        + trip / 2 * work.edge_waits  # half find their line in L1, where a neighbour left it
        + costs.code_wait * max(0, loop) * (steps > 1)
    )
