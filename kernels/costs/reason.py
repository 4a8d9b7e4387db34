"""Says why a launch takes its time: the fault whose removal the model says would gain most."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tilescope.kernels.costs import model
from tilescope.kernels.costs.model import Estimate, estimate, shortage
from tilescope.kernels.costs.waves import Schedule, register_allowance
from tilescope.kernels.costs.work import Work
from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.devices import Device, mma_peak

WORTH_NAMING, WORTH_ADDING = 0.2, 0.4  # of the time
NEAR_PEAK = 0.66  # cuBLAS reaches about three quarters
WORTH_SPLITTING = 64  # values of k, for one block
LARGE_THREAD_TILE = 128


@dataclass(frozen=True)
class Reason:
    headline: str
    sentence: str  # why, and what to try


def outside_share(work: Work) -> float:
    """Of the multiply-adds that full blocks do, those on zeros past the edge of a matrix."""
    return max(0, 1 - work.shape.flop / 2 / (work.tiles * _padded_products(work)))


def _padded_products(work: Work) -> float:
    """Of a whole tile, less those by alpha and beta."""
    scaled = work.cells * (2 - work.earlier_launches)
    return max(1, work.products * work.shape.K / work.depth - scaled)


def reason_for(work: Work, device: Device, plan: Schedule, time: Estimate) -> Reason:
    faults = [*_in_the_grid(work, plan, time), *_in_the_block(work, device, time)]
    (gain, reason), (next_gain, also), *_ = sorted(faults, key=lambda fault: -fault[0])
    if gain < WORTH_NAMING:
        return _at_the_limit(work, device, plan, time)
    besides = f" Besides, {also.headline[0].lower()}{also.headline[1:]}."
    return replace(reason, sentence=reason.sentence + besides * (next_gain > WORTH_ADDING))


def _in_the_grid(work: Work, plan: Schedule, time: Estimate) -> Iterator[tuple[float, Reason]]:
    running = 1 - time.limits[model.LAUNCH] / time.ms
    unused = 1 - plan.evenness
    if plan.idle_sms:
        blocks = "1 block" if plan.blocks == 1 else f"{plan.blocks} blocks"
        smaller = work.cells > (32 * 32 if work.local_words else 4 * 4)
        can_split = work.depth >= WORTH_SPLITTING and not work.matrix_multiplies
        ways = ["a smaller block tile"] * smaller + ["splitting K across more blocks"] * can_split
        remedy = f"{' or '.join(ways)} makes more" if ways else "there is no more to share out"
        maker = "This" if work.earlier_launches else "C"
        yield (
            running * unused,
            Reason(
                f"{plan.idle_sms} of the {plan.sms} SMs have no work",
                f"{maker} makes only {blocks}, and a block runs on one SM; {remedy}.",
            ),
        )
    elif plan.waves > 1:
        places = plan.sms * plan.resident
        yield (
            running * unused,
            Reason(
                "The last wave is thin",
                f"It has {plan.blocks % places:,} blocks for {places:,} places, and the launch "
                "must wait for them; smaller tiles share out more evenly.",
            ),
        )
    else:
        yield (
            running * unused,
            Reason(
                "The blocks do not share out evenly",
                f"Of {plan.blocks:,} blocks, some SMs get {plan.busiest} and the rest "
                f"{plan.busiest - 1}, so those wait; smaller tiles share out more evenly.",
            ),
        )
    yield (
        running * outside_share(work),
        Reason(
            f"{outside_share(work):.0%} of the work is past an edge",
            "A tile that hangs over the edge of a matrix costs as much as a full one; "
            "smaller tiles, or ones that divide this shape, waste less.",
        ),
    )
    if work.threads < LANES:
        yield (
            running * (1 - work.threads / LANES),
            Reason(
                f"Each warp uses only {work.threads} of its 32 lanes",
                "An instruction takes as long for a part of a warp as for all of it; "
                "give a block at least 32 threads.",
            ),
        )


def _in_the_block(work: Work, device: Device, time: Estimate) -> Iterator[tuple[float, Reason]]:
    def gain(**mended: float) -> float:
        return 1 - estimate(replace(work, **mended), device).ms / time.ms  # type: ignore[arg-type]

    yield gain(load_passes=work.fewest_load_passes), _about_loads(work)
    if work.matrix_multiplies and (work.shape.K % 8 or work.shape.N % 8):
        yield (
            gain(load_passes=0, shared_passes=work.shared_load_passes, guards=0),
            Reason(
                "The tiles come one value at a time",
                "A 16-byte copy needs rows that start on 16 bytes; make N and K multiples of 8.",
            ),
        )
    yield (
        gain(shared_passes=work.shared_passes - work.conflict_passes),
        Reason(
            "Lanes queue at the same banks",
            f"Bank conflicts cause {work.conflict_passes / (work.shared_passes or 1):.0%} of the "
            "passes through shared memory; "
            + (
                "pad or swizzle its rows."
                if work.matrix_multiplies
                else "let neighbouring lanes touch neighbouring words."
            ),
        ),
    )
    yield (
        gain(local_words=1, tile_words=0) if shortage(work, device) else 0,
        Reason(
            "A thread runs out of registers",
            f"It may have {register_allowance(work, device)}, and its sums and loads leave too few "
            "spare, so some are likely to spill to memory; try a smaller tile or K step.",
        ),
    )
    if work.earlier_launches and work.tiles >= (device.sms or 0):
        yield (
            gain(earlier_launches=0),
            Reason(
                "Scaling C first takes long",
                "A launch of its own reads and writes all of C; with so many tiles, a kernel that "
                "gives each one block needs none.",
            ),
        )
    yield (
        gain(atomic_sectors=0),
        Reason(
            "Adding to C takes long",
            f"Each of the {work.blocks:,} blocks adds its sums to C atomically, and those adds "
            "queue at L2; fewer blocks to a tile make fewer.",
        ),
    )
    yield (
        gain(edge_waits=0),
        Reason(
            "Storing C is slow at this shape",
            "Each cell is tested against the edge, so a thread reads and writes them one after "
            "another; try a smaller thread tile, or 16-byte stores.",
        ),
    )


def _about_loads(work: Work) -> Reason:
    loads = work.global_loads or 1
    cost = (
        f"A warp's load takes {work.load_passes / loads:.3g} passes through L1 on average, where "
        f"{work.fewest_load_passes / loads:.2g} would do"
    )
    if work.strided_passes > work.load_passes / 2:
        return Reason(
            "The loads are scattered",
            f"{cost}; let neighbouring lanes read neighbouring addresses.",
        )
    remedy = (
        "a deeper K step or a wider tile" if work.tile_waits else "a block that is 32 cells wide"
    )
    return Reason("Each warp spans several rows", f"{cost}; {remedy} puts more lanes in one row.")


def _at_the_limit(work: Work, device: Device, plan: Schedule, time: Estimate) -> Reason:
    warps = min(plan.resident, plan.busiest) * work.busy_warps
    match time.limit:
        case model.LAUNCH:
            return Reason(
                "Starting the kernel takes longest",
                "A product this small is over almost as soon as it begins; no tile helps much.",
            )
        case model.ARITHMETIC if warps < model.SCHEDULERS:
            return Reason(
                "Too few warps to keep an SM busy",
                f"An SM does arithmetic for four warps at once, and has only {warps} here; "
                "a smaller thread tile makes more.",
            )
        case model.ARITHMETIC:
            return Reason("Arithmetic is the limit", _about_arithmetic(work, device, time))
        case model.L1 if work.shared_passes > work.load_passes:
            return Reason(
                "Shared memory is the limit",
                f"Each pass through it feeds {work.all_multiplies / work.shared_passes:.2g} "
                "multiply-adds; a larger thread tile uses each value that it reads more often.",
            )
        case model.L1:
            return Reason(
                "The L1 cache is the limit",
                f"Each multiply-add costs {work.load_passes / work.all_multiplies:.2g} passes "
                "through it; a thread that owns more cells of C uses each value more often.",
            )
        case model.L2:
            return Reason(
                "The L2 cache is the limit",
                f"Each block reads its own rows of A and columns of B, {work.rows} and "
                f"{work.columns} of them; a larger, squarer tile reads less for each product.",
            )
        case model.MEMORY:
            return Reason(
                "Main memory is the limit",
                "There is so little work for each value that just moving A, B and C takes "
                "longest; no tile helps much.",
            )
    remedy = "a second buffer or a deeper K step" if not work.covering else "a deeper K step"
    return Reason(
        "The warps are waiting for data",
        f"The busiest SM has {warps} at a time, too few to work while others wait; "
        f"try {remedy if work.tile_waits > 1 else 'more cells for each thread'}.",
    )


def _about_arithmetic(work: Work, device: Device, time: Estimate) -> str:
    peak = mma_peak(device) if work.matrix_multiplies else device.flops
    share = work.shape.flop / peak * 1000 / time.ms
    if work.matrix_multiplies:
        return f"The model has it at {share:.0%} of the most that this matrix instruction gives."
    opening = f"The model has it at {share:.0%} of the GPU's peak"
    if share > NEAR_PEAK:
        return f"{opening}, which is near what cuBLAS reaches; little is left to gain."
    unguarded = estimate(replace(work, guards=0, edge_waits=0), device)
    if unguarded.ms < 0.93 * time.ms and outside_share(work) > 0:
        return f"{opening}, as it also tests for edges; a tile that divides the shape need not."
    if time.limits[model.WAITING] > 0.1 * time.ms:
        return f"{opening}, as it also waits for data; more warps on an SM would fill that time."
    if work.local_words < LARGE_THREAD_TILE:
        return f"{opening}, as loads take instructions too; a larger thread tile needs fewer."
    return (
        f"{opening}; the rest goes on loads and on SMs that finish early, so compare other tiles."
    )
