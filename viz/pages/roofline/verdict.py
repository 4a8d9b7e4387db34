"""What the Roofline page says of one tile: which roof binds, and whether its block fits an SM."""

from dataclasses import dataclass

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.timing import Timing
from tilescope.kernels.model.access import LANES
from tilescope.kernels.model.block import Block, largest_square, modelled_block, reblocked
from tilescope.kernels.model.occupancy import MAX_REGISTERS, reserved_bytes
from tilescope.kernels.model.roofline import Roofline, Tile, square
from tilescope.kernels.shape import ceil_div
from tilescope.kernels.tree.binding import MAX_SHARED_BYTES
from tilescope.viz.wording import words
from tilescope.viz.wording.words import plural


@dataclass(frozen=True)
class Subject:
    """A tile under a roof. From Explore, also the kernel that has this tile, and maybe its time."""

    model: Roofline
    tile: Tile
    kernel: Choice | None = None
    timing: Timing | None = None

    @property
    def block(self) -> Block:
        if not self.kernel:
            return modelled_block(self.model, self.tile)
        return Block(
            self.kernel.threads,
            self.kernel.shared_bytes,
            max(self.timing.registers, 1) if self.timing else self.tile.registers,
        )


def gap(model: Roofline, tile: Tile) -> str:
    """How far under the ridge, never rounded to 1×."""
    times = words.three_digits(model.under_ridge(tile))
    return "just" if times == "1" else f"{times}×"


def headline(subject: Subject) -> str:
    model, tile = subject.model, subject.tile
    if not model.memory_bound(tile):
        return "Compute-bound: at or past the ridge"
    if _short_by_its_edges(model, tile):
        is_taller, is_wider = tile.BM > model.shape.M, tile.BN > model.shape.N
        if is_taller and is_wider:
            return "Memory-bound: the tile is larger than C"
        if is_taller:
            return "Memory-bound: the tile is taller than C"
        if is_wider:
            return "Memory-bound: the tile is wider than C"
        return "Reaches the ridge, but for its edge tiles"
    return f"Memory-bound: {gap(model, tile)} under the ridge"


def explanation(subject: Subject) -> str:
    model, tile = subject.model, subject.tile
    edges = ""
    if _short_by_its_edges(model, tile):
        ideal, here = model.ideal_intensity(tile), model.intensity(tile)
        edges = (
            f"Whole tiles give {ideal:.4g} FLOP/B; {tile.BM}×{tile.BN} does not divide "
            f"{model.shape.M}×{model.shape.N}, so here it is {here:.4g}. "
        )
    return edges + (wall(subject) or _what_it_is(subject))


def bound(subject: Subject) -> str:
    """The least time, and what it assumes."""
    model, tile = subject.model, subject.tile
    ms = model.least_ms(tile)
    if not model.memory_bound(tile):
        return f"At the peak it would take {words.least_time(ms)}."
    assumed = f"Its least time of {words.least_time(ms)} assumes no cache"
    if subject.timing and subject.timing.ms < ms:
        return f"{assumed}; the real kernel has caches, and beats it."
    return f"{assumed}, so a real GPU can beat it."


def _short_by_its_edges(model: Roofline, tile: Tile) -> bool:
    return model.memory_bound(tile) and not model.under(model.ideal_intensity(tile))


def wall(subject: Subject) -> str | None:
    """Why the block cannot be built, if it cannot."""
    model, tile, block = subject.model, subject.tile, subject.block
    device, name = model.device, f"{tile.BM}×{tile.BN}"
    if not tile.is_filled:
        why = f"thread tiles of {tile.TM}×{tile.TN} do not fill a {name} tile evenly"
    elif block.threads > device.threads_per_block:
        why = (
            f"{'its block' if tile.is_naive else name} needs {plural(block.threads, 'thread')}; "
            f"a block holds {device.threads_per_block:,}"
        )
    elif block.registers > MAX_REGISTERS:
        why = (
            f"{tile.accumulators:,} accumulators need about {block.registers:,} registers; "
            f"past {MAX_REGISTERS}, an NVIDIA thread spills to memory"
        )
    elif (fit := block.on(device)).blocks == 0:
        guess = "by our estimate, " * ("registers" in fit.binding and not subject.timing)
        why = f"{guess}one block needs more {_listed(fit.binding)} than an SM has"
    else:
        problem = subject.kernel.problem() if subject.kernel else None
        return problem and f"The wall: {problem}"
    way = None if tile.is_naive and subject.kernel else reblocked(model, tile)
    if not way or way == tile:
        return f"The wall: {why}."
    if way.accumulators == 1:
        return f"The wall: {why}. One thread per output gets through."
    return f"The wall: {why}. Register blocking at {way.TM}×{way.TN} a thread gets through."


def _what_it_is(subject: Subject) -> str:
    model, tile, block = subject.model, subject.tile, subject.block
    if tile.is_naive and not block.shared_bytes:
        return "The naive kernel: each thread loads its own row and column, with no shared memory."
    if tile.accumulators == 1 and model.memory_bound(tile):
        if model.memory_bound(square(max(model.shape.M, model.shape.N))):
            return "No tile reaches the ridge at this shape: even one as large as C falls short."
        if 0 < (largest := largest_square(model)) < model.ridge_tile and tile == square(tile.BM):
            return (
                f"One thread per output stops at T = {largest}, "
                f"but the ridge needs T = {model.ridge_tile:,}."
            )
    dynamic = model.device.capability and block.shared_bytes > MAX_SHARED_BYTES
    return (
        f"{plural(block.threads, 'thread')}{', each' * (block.threads > 1)} with "
        f"{tile.accumulators} of the tile's outputs: this block can be built"
        + (f", with dynamic shared memory past {MAX_SHARED_BYTES // 1024} KB." if dynamic else ".")
    )


def budgets(subject: Subject) -> list[list[str]]:
    model, tile, block = subject.model, subject.tile, subject.block
    device, fit = model.device, block.on(model.device)
    threads, shared = f"{block.threads:,}", f"{block.shared_bytes:,} B"
    if block.threads > device.threads_per_block:
        threads += f", over its limit of {device.threads_per_block:,}"
    elif block.threads % LANES and device.threads_per_sm:
        threads += f", as {plural(ceil_div(block.threads, LANES), 'whole warp')}"
    if not block.shared_bytes:
        shared = "none"
    else:
        working = f"{model.element}·{tile.BK}·({tile.BM}+{tile.BN}) = " * (not subject.kernel)
        shared = working + shared + " + 1 KB reserved" * bool(reserved_bytes(device))
    registers = f"{'about ' * (not subject.timing)}{block.registers:,} a thread"
    lines = {
        "threads": (threads, device.threads_per_sm),
        "shared memory": (shared, device.shared_per_sm),
        "registers": (registers, device.registers_per_sm),
        "block slots": ("1", device.blocks_per_sm),
    }
    whose = f"A block of {subject.kernel.kernel}" if subject.kernel else "A block"
    rows = [["Budget", f"{whose} needs", "An SM has", "Blocks"]]
    for name, (needs, has) in lines.items():
        limit = fit.limits[name]
        allowed = "–" if limit is None else f"{limit:,}" + " (binds)" * (name in fit.binding)
        amount = f"{has:,}" + " B" * (name == "shared memory") if has else "not specified"
        rows.append([name, needs, amount, allowed])
    return rows


def residents(subject: Subject) -> str:
    """The budgets' outcome, and where their figures come from."""
    fit, tile = subject.block.on(subject.model.device), subject.tile
    if fit.blocks is None:
        outcome = "This device specifies nothing that limits such blocks."
    elif not fit.blocks:
        outcome = "Not one block fits an SM."
    elif wall(subject):
        outcome = f"If it could be built, an SM would hold {plural(fit.blocks, 'block')}."
    else:
        outcome = f"An SM holds {plural(fit.blocks, 'block')}, limited by {_listed(fit.binding)}."
    if subject.kernel:
        registers = "from the compiler" if subject.timing else "estimated"
        return f"{outcome} Shared bytes are counted from the kernel, and registers are {registers}."
    if tile.is_naive:
        return f"{outcome} Its block may have any size."
    return f"{outcome} BK moves shared memory, not intensity."


def against_its_time(subject: Subject) -> str:
    if not subject.kernel or not subject.timing:
        return ""
    ms, least = subject.timing.ms, subject.model.least_ms(subject.tile)
    if ms < least and subject.model.memory_bound(subject.tile):
        return f"This kernel took {words.duration(ms)}, under a least time that assumes no cache."
    return f"This kernel took {words.duration(ms)}."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
