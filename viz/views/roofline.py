"""The roofline in words, tables and a chart, and the measurements to hold it against."""

from kernels.catalog import KERNELS, Choice, choose
from kernels.gpu.timing import Answer
from kernels.model.devices import Device
from kernels.model.drill import figure
from kernels.model.occupancy import MAX_REGISTERS, occupancy
from kernels.model.roofline import NAIVE, Roofline, Tile, square
from kernels.shape import Shape
from viz import charts, words
from viz.timings import Timings, every_source
from viz.views import ladder

STANDARD = {
    "naive": NAIVE,
    **{f"T = {side}": square(side) for side in (16, 32, 64)},
    **{f"{side}×{side} registers": Tile(side, side, 8, 8, 8) for side in (64, 128)},
}


def tile_name(tile: Tile) -> str:
    return (
        f"T = {tile.BM}"
        if tile.BM == tile.BN and tile.accumulators == 1
        else f"{tile.BM}×{tile.BN}"
    )


def tile_of(choice: Choice) -> Tile:
    n = choice.numbers
    if "BM" in n:
        return Tile(n["BM"], n["BN"], n["BK"], n["TM"], n["TN"])
    return NAIVE if choice.kernel in ("flat", "block2d") else square(n["tile"])


def choice_of(tile: Tile, shape: Shape, kernel: str) -> Choice:
    """On `kernel`, the rung that the tile came from, if that can run it."""
    if tile == square(tile.BM):
        return choose("flat", shape) if tile == NAIVE else choose("tiled", shape, tile=tile.BM)
    if "BM" in KERNELS[kernel].settings and not choose(kernel, shape, **vars(tile)).problem():
        return choose(kernel, shape, **vars(tile))
    return choose("register", shape, **vars(tile))


def binding_roof(model: Roofline, tile: Tile) -> str:
    gap = model.under_ridge(tile)
    return f"memory, {words.three(gap)}× under" if gap > 1 else "compute"


def standard_table(model: Roofline) -> list[list[str]]:
    rows = [["Modelled", "FLOP/byte", "Traffic", "× the data", "Threads", "Bound by"]]
    for name, tile in STANDARD.items():
        threads = (
            "any"
            if tile == NAIVE
            else f"{tile.threads:,}" + " ✕" * (tile.threads > model.device.threads_per_block)
        )
        amplification = words.three(model.amplification(tile))
        rows.append(
            [
                name,
                figure(model.intensity(tile)),
                words.size(model.traffic(tile)),
                amplification,
                threads,
                binding_roof(model, tile),
            ]
        )
    return rows


def verdict(model: Roofline, tile: Tile) -> tuple[str, str]:
    """Which roof binds, and whether the tile can be built at all."""
    device, gap = model.device, model.under_ridge(tile)
    headline = (
        f"Memory-bound: {words.three(gap)}× under the ridge"
        if gap > 1
        else "Compute-bound: at or past the ridge"
    )
    fit = occupancy(device, tile.threads, tile.shared_bytes(model.element), tile.registers)
    largest, needed = int(device.threads_per_block**0.5), model.ridge_tile
    if tile.threads > device.threads_per_block:
        fix = (
            "Register blocking gets through."
            if tile.accumulators == 1
            else "Give each thread a larger tile."
        )
        return (
            headline,
            f"The wall: {tile.BM}×{tile.BN} needs {tile.threads:,} threads; a block holds "
            f"{device.threads_per_block:,}. {fix}",
        )
    if tile.registers > MAX_REGISTERS and device.registers_per_sm:
        return (
            headline,
            f"The wall: {tile.accumulators} accumulators do not fit a "
            f"thread's {MAX_REGISTERS} registers.",
        )
    if not fit.blocks:
        return headline, f"The wall: not one block fits in an SM's {' or '.join(fit.binding)}."
    if tile.accumulators == 1 and needed > largest:
        return (
            headline,
            f"One thread per output stops at T = {largest}, but the ridge needs T = {needed}.",
        )
    return (
        headline,
        f"{tile.threads:,} threads, each with {tile.accumulators} of the tile's "
        "outputs: this block can be built.",
    )


def formulas(model: Roofline, tile: Tile) -> list[list[str]]:
    (M, N, K), e, BM, BN = model.shape, model.element, tile.BM, tile.BN
    work, traffic, intensity = (
        f"{figure(model.shape.flop / 1e9)} GFLOP",
        words.size(model.traffic(tile)),
        model.intensity(tile),
    )
    peak, bandwidth = figure(model.peak / 1e12), figure(model.device.bandwidth / 1e12)
    return [
        ["Modelled", "With these numbers", "Result"],
        ["work = 2MNK", f"2·{M}·{N}·{K}", work],
        [
            f"traffic = {e}K(M⌈N/BN⌉ + N⌈M/BM⌉)",
            f"{e}·{K}·({M}·{-(-N // BN)} + {N}·{-(-M // BM)})",
            traffic,
        ],
        ["intensity = work ÷ traffic", f"{work} ÷ {traffic}", f"{figure(intensity)} FLOP/B"],
        [
            "amplification = traffic ÷ data",
            f"{traffic} ÷ {words.size(model.data_bytes)}",
            f"{words.three(model.amplification(tile))}×",
        ],
        [
            "ridge = peak ÷ bandwidth",
            f"{peak} TFLOP/s ÷ {bandwidth} TB/s",
            f"{figure(model.ridge)} FLOP/B",
        ],
        [
            "roof = min(peak, intensity·bandwidth)",
            f"min({peak}, {figure(intensity)}·{bandwidth})",
            f"{figure(model.roof(intensity) / 1e12)} TFLOP/s",
        ],
    ]


def budgets(model: Roofline, tile: Tile) -> tuple[list[list[str]], str]:
    device, shared = model.device, tile.shared_bytes(model.element)
    fit = occupancy(device, tile.threads, shared, tile.registers)
    lines = {
        "threads": (f"{tile.threads:,}", device.threads_per_sm),
        "shared memory": (
            f"{model.element}·{tile.BK}·({tile.BM}+{tile.BN}) = {shared:,} B",
            device.shared_per_sm,
        ),
        "registers": (f"about {tile.registers} a thread", device.registers_per_sm),
        "block slots": ("1", device.blocks_per_sm),
    }
    rows = [["Budget", "A block needs", "An SM has", "Blocks"]]
    for name, (needs, has) in lines.items():
        allowed = (
            "–"
            if fit.limits[name] is None
            else f"{fit.limits[name]:,}" + " (binds)" * (name in fit.binding)
        )
        rows.append([name, needs, f"{has:,}" if has else "not specified", allowed])
    return rows, f"Blocks an SM: {fit.blocks:,}, limited by {' and '.join(fit.binding)}."


def source_for(device: Device, timings: Timings) -> Timings | None:
    """One GPU's times never go under another's roof."""
    return next(
        (source for source in every_source(timings) if source.device.name == device.name), None
    )


def measured_rungs(model: Roofline, source: Timings | None) -> dict[str, tuple[Choice, Answer]]:
    """None with bf16 or matrix cores: our kernels use neither."""
    if not source or model.element != 4 or model.matrix_cores:
        return {}
    answers = {
        rung: (choice, source.answer(choice)) for rung, choice in ladder.rungs(model.shape).items()
    }
    return {rung: pair for rung, pair in answers.items() if pair[1].timing}


def chart(model: Roofline, tile: Tile | None, rungs: dict[str, tuple[Choice, Answer]]) -> str:
    def point(label: str, one: Tile) -> tuple[str, float, float]:
        return label, model.intensity(one), model.roof(model.intensity(one)) / 1e12

    measured = [
        (rung, model.intensity(tile_of(choice)), words.gflops(choice.shape, answer.timing) / 1e3)
        for rung, (choice, answer) in rungs.items()
        if answer.timing
    ]
    return charts.roofline(
        model.peak / 1e12,
        model.device.bandwidth / 1e12,
        tuple(point(name, one) for name, one in STANDARD.items()),
        (point(tile_name(tile), tile),) if tile else (),
        tuple(measured),
    )


def traffic_table(model: Roofline, rungs: dict[str, tuple[Choice, Answer]]) -> list[list[str]]:
    rows = [["Kernel", "Model, no cache", "Asked of L1", "Read from L2", "Read from HBM", "Time"]]
    for rung, (choice, answer) in rungs.items():
        levels = [answer.counters.get(f"{level}_bytes") for level in ("l1", "l2", "hbm")]
        if answer.timing and None not in levels:
            sizes = [words.size(n or 0) for n in [model.traffic(tile_of(choice)), *levels]]
            rows.append([rung, *sizes, words.duration(answer.timing.ms)])
    return rows


def limits_table(model: Roofline, rungs: dict[str, tuple[Choice, Answer]]) -> list[list[str]]:
    rows = [
        [
            "Kernel",
            "1. Shared memory busy",
            "2. Registers, spills",
            "Blocks an SM",
            "Occupancy",
            "3. FMA pipes busy",
        ]
    ]
    for rung, (choice, answer) in rungs.items():
        if timing := answer.timing:
            shared, warps, fma = (
                f"{answer.counters[name]:.0f}%" if name in answer.counters else "–"
                for name in ("shared_busy_percent", "occupancy_percent", "fma_busy_percent")
            )
            fit = occupancy(
                model.device,
                choice.launch().block.size,
                timing.shared_bytes,
                max(timing.registers, 1),
            )
            rows.append(
                [
                    rung,
                    shared,
                    f"{timing.registers}, {timing.spill_bytes} B",
                    str(fit.blocks),
                    warps,
                    fma,
                ]
            )
    return rows
