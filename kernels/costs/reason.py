"""Finds why a launch takes its time: the fault whose removal the model says would gain most.

A reason is a cause and never advice. Advice is another choice, modelled and found faster.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

from tilescope.kernels.costs import model
from tilescope.kernels.costs.model import Estimate, estimate, shortage
from tilescope.kernels.costs.waves import Schedule
from tilescope.kernels.costs.work import Work
from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.devices import Device

# Shares of the time that a fault must cost, to be named as the cause or as a second one.
WORTH_NAMING, WORTH_ADDING = 0.2, 0.4


class Cause(Enum):
    # Faults in how the blocks fill the GPU.
    IDLE_SMS = auto()
    THIN_LAST_WAVE = auto()
    UNEVEN_BLOCKS = auto()
    PARTIAL_WARPS = auto()
    # Faults within a block.
    WORK_PAST_AN_EDGE = auto()
    SCATTERED_LOADS = auto()
    WARP_SPANS_ROWS = auto()
    NARROW_COPIES = auto()
    BANK_CONFLICTS = auto()
    REGISTER_SPILLS = auto()
    GUARDED_STORES = auto()
    # The price of sharing a tile between blocks.
    SCALING_C = auto()
    ATOMIC_ADDS = auto()
    # With no large fault, the resource that is needed for longest.
    LAUNCH = auto()
    TOO_FEW_WARPS = auto()
    ARITHMETIC = auto()
    SHARED_MEMORY = auto()
    L1_CACHE = auto()
    L2_CACHE = auto()
    MAIN_MEMORY = auto()
    WAITING = auto()


# For a fault whose time is all in one of an estimate's limits, that limit.
_LIMIT_OF_FAULT = {
    Cause.SCATTERED_LOADS: model.L1,
    Cause.WARP_SPANS_ROWS: model.L1,
    Cause.BANK_CONFLICTS: model.L1,
    Cause.GUARDED_STORES: model.WAITING,
    Cause.SCALING_C: model.SCALING,
    Cause.ATOMIC_ADDS: model.ADDING,
}


@dataclass(frozen=True)
class Reason:
    cause: Cause
    limit: str  # the one of the estimate's limits in which the cause shows
    second_cause: Cause | None = None


def reason_for(work: Work, device: Device, plan: Schedule, time: Estimate) -> Reason:
    gains = _gains_in_the_grid(work, plan, time) | _gains_in_the_block(work, device, time)
    first, second, *_ = sorted(gains, key=gains.__getitem__, reverse=True)
    if gains[first] < WORTH_NAMING:
        return Reason(_cause_at_the_limit(work, plan, time), time.limit)
    limit = _LIMIT_OF_FAULT.get(first, time.limit)
    return Reason(first, limit, second if gains[second] > WORTH_ADDING else None)


def outside_share(work: Work) -> float:
    """The share of the multiply-adds that are on zeros past the edge of a matrix.

    Those that the compiler drops take no time, so they are not counted.
    """
    # A cell is multiplied by alpha, and also by beta unless an earlier launch did that.
    by_alpha_and_beta = work.cells * (2 - work.earlier_launches)
    in_a_tile = max(1, work.products * work.shape.K / work.depth - by_alpha_and_beta)
    useful = work.shape.flop / 2
    return max(0, 1 - useful / (work.tiles * in_a_tile * work.kept_share))


def resident_warps(work: Work, plan: Schedule) -> int:
    """The warps that multiply on the busiest SM at one time."""
    return min(plan.resident, plan.busiest) * work.busy_warps


def _gains_in_the_grid(work: Work, plan: Schedule, time: Estimate) -> dict[Cause, float]:
    """The share of the time that each fault in the launch's geometry wastes."""
    if plan.idle_sms:
        imbalance = Cause.IDLE_SMS
    elif plan.waves > 1:
        imbalance = Cause.THIN_LAST_WAVE
    else:
        imbalance = Cause.UNEVEN_BLOCKS
    # These take as long however the blocks are shared out.
    fixed = sum(time.limits.get(name, 0) for name in (model.LAUNCH, model.SCALING, model.MEMORY))
    reducible = 1 - fixed / time.ms
    return {
        imbalance: reducible * (1 - plan.evenness),
        Cause.PARTIAL_WARPS: reducible * max(0, 1 - work.threads / LANES),
    }


def _gains_in_the_block(work: Work, device: Device, time: Estimate) -> dict[Cause, float]:
    """The share of the time that the model saves when each fault is taken out of the work."""
    is_scattered = work.strided_passes > work.load_passes / 2
    poor_loads = Cause.SCATTERED_LOADS if is_scattered else Cause.WARP_SPANS_ROWS
    inside = 1 - outside_share(work)
    mended = {
        Cause.WORK_PAST_AN_EDGE: replace(
            work,
            kept_share=inside * work.kept_share,
            matrix_multiplies=inside * work.matrix_multiplies,
        ),
        poor_loads: replace(work, load_passes=work.fewest_load_passes),
        Cause.BANK_CONFLICTS: work.without_bank_conflicts(),
        Cause.ATOMIC_ADDS: replace(work, atomic_sectors=0),
        Cause.GUARDED_STORES: replace(work, edge_waits=0),
    }
    if work.matrix_multiplies and (work.shape.K % 8 or work.shape.N % 8):
        mended[Cause.NARROW_COPIES] = replace(work, load_passes=0, shared_store_passes=0, guards=0)
    if shortage(work, device):
        mended[Cause.REGISTER_SPILLS] = replace(work, local_words=1, tile_words=0)
    if work.earlier_launches and work.tiles >= (device.sms or 0):
        mended[Cause.SCALING_C] = replace(work, earlier_launches=0)
    return {cause: 1 - estimate(better, device).ms / time.ms for cause, better in mended.items()}


def _cause_at_the_limit(work: Work, plan: Schedule, time: Estimate) -> Cause:
    if time.limit == model.ARITHMETIC and resident_warps(work, plan) < model.SCHEDULERS:
        return Cause.TOO_FEW_WARPS
    if time.limit == model.L1 and work.shared_passes > work.load_passes:
        return Cause.SHARED_MEMORY
    return {
        model.ARITHMETIC: Cause.ARITHMETIC,
        model.L1: Cause.L1_CACHE,
        model.L2: Cause.L2_CACHE,
        model.MEMORY: Cause.MAIN_MEMORY,
        model.WAITING: Cause.WAITING,
        model.LAUNCH: Cause.LAUNCH,
        model.SCALING: Cause.SCALING_C,
        model.ADDING: Cause.ATOMIC_ADDS,
    }[time.limit]
