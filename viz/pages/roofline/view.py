"""The roofline in words, tables and a chart, and the measurements to hold it against."""

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import nearest_legal
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.block import can_build
from tilescope.kernels.model.devices import (
    DEVICES,
    MATRIX_CORE_GAIN,
    Device,
    lacks,
    matrix_flops,
    short_name,
)
from tilescope.kernels.model.drill import figure
from tilescope.kernels.model.roofline import NAIVE, Roofline, Tile, square
from tilescope.kernels.shape import ceil_div
from tilescope.kernels.tree.types import BF16
from tilescope.viz.pages.roofline.verdict import Subject, against_its_time, gap
from tilescope.viz.player.deck import Action
from tilescope.viz.views import charts, ladder
from tilescope.viz.views.link import address
from tilescope.viz.views.timed import params_of
from tilescope.viz.views.timings import Timings, every_source, provenance
from tilescope.viz.wording import words
from tilescope.viz.wording.words import least_time

STANDARD = {
    "naive": NAIVE,
    **{f"T = {side}": square(side) for side in (16, 32, 64)},
    **{f"{side}×{side} registers": Tile(side, side, 8, 8, 8) for side in (64, 128)},
}


def tile_name(tile: Tile) -> str:
    if tile.is_naive:
        return "naive"
    return (
        f"T = {tile.BM}"
        if tile.BM == tile.BN and tile.accumulators == 1
        else f"{tile.BM}×{tile.BN}"
    )


def tile_of(choice: Choice) -> Tile:
    if choice.entry.thread_tile:
        return Tile(*choice.block_tile, choice.k_step, *choice.thread_tile)
    return square(choice.block_tile[0]) if choice.shared_bytes else NAIVE


def explore_link(model: Roofline, tile: Tile, origin: Choice, device: str) -> Action:
    """Opens this tile in Explore, or says that it opens the nearest that a kernel there has."""
    choice = choice_of(model, tile, origin)
    is_exact = tile_of(choice) == tile and model.suits(choice.inputs)
    # Whatever a link leaves out is filled in from the viewer's last visit, Toy size included.
    href = address("explore", **params_of(choice), toy=False, device=device)
    return Action("Open in Explore" if is_exact else "Nearest in Explore", href=href)


def choice_of(model: Roofline, tile: Tile, origin: Choice) -> Choice:
    """The kernel for this tile and these switches, keeping what it can of `origin`.

    `origin` is the choice that the viewer came from.
    """
    shape = origin.shape
    if model.element == 2 or model.matrix_cores:
        usual = origin if origin.inputs.is_low_precision else choose("tensor", shape)
        exact = usual.changed(**vars(tile))
        return nearest_legal(exact, ("BM", "BN")) or usual
    if tile == tile_of(origin) and not origin.inputs.is_low_precision:
        return origin
    if tile.is_naive:
        return choose("flat", shape)
    if tile == square(tile.BM):
        is_square = origin.entry.takes_k_in_steps and not origin.entry.thread_tile
        return (origin if is_square else choose("tiled", shape)).changed(tile=tile.BM)
    in_registers = choose("register", shape, **vars(tile))
    if origin.inputs.is_low_precision:  # its K step may be too deep for float32
        return nearest_legal(in_registers, ("BM", "BN", "TM", "TN")) or in_registers
    if origin.entry.thread_tile and not origin.changed(**vars(tile)).problem():
        return origin.changed(**vars(tile))
    return in_registers


def device_names(timings: Timings) -> dict[str, str]:
    """Of every device that Roofline offers, by its key in a link."""
    names = {key: short_name(device) for key, device in DEVICES.items()}
    if (key := timed_device(timings)) not in names:
        names[key] = f"{short_name(timings.device)} ({key})"
    return names | {"custom": "Custom"}


def timed_device(timings: Timings) -> str:
    """The `device` in a link for the GPU that these times come from."""
    known = (key for key, device in DEVICES.items() if device.name == timings.device.name)
    return "detected" if timings.is_live else next(known, "recorded")


def settings_text(choice: Choice | None) -> str:
    return ",".join(f"{name}:{spell(value)}" for name, value in choice.items) if choice else ""


def roofline_link(choice: Choice, timings: Timings) -> str:
    """Opens on the GPU that was timed, with this kernel's own block."""
    tile = tile_of(choice)
    blocking = tile.accumulators > 1
    return address(
        "roofline",
        device=timed_device(timings),
        shape=choice.shape,
        blocking=blocking,
        bf16=choice.inputs == BF16,
        cores=choice.inputs.needs_matrix_cores,
        tile=tile.BM,
        **{name: vars(tile)[name] for name in ("BN", "BK", *("TM", "TN") * blocking)},
        kernel=choice.kernel,
        settings=settings_text(choice),
    )


def standard_table(model: Roofline) -> list[list[str]]:
    rows = [["Modelled", "FLOP/B", "Traffic", "× data", "Least time", "Threads", "Bound by"]]
    for name, tile in STANDARD.items():
        threads = "any" if tile.is_naive else f"{tile.threads:,}"
        rows.append(
            [
                name,
                figure(model.intensity(tile)),
                words.size(model.traffic(tile)),
                words.three_digits(model.amplification(tile)),
                least_time(model.least_ms(tile)),
                threads + " ✕" * (not can_build(model, tile)),
                f"memory, {gap(model, tile)} under" if model.memory_bound(tile) else "compute",
            ]
        )
    return rows


def _work(flop: int) -> str:
    units = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1, ""))
    return next(f"{figure(flop / scale)} {prefix}FLOP" for scale, prefix in units if flop >= scale)


def formulas(model: Roofline, tile: Tile) -> list[list[str]]:
    (M, N, K), e, BM, BN = model.shape, model.element, tile.BM, tile.BN
    work, traffic, intensity = (
        _work(model.shape.flop),
        words.size(model.traffic(tile)),
        model.intensity(tile),
    )
    peak, bandwidth = figure(model.peak / 1e12), figure(model.device.bandwidth / 1e12)
    return [
        ["Modelled", "With these numbers", "Result"],
        ["work = 2MNK", f"2·{M}·{N}·{K}", work],
        [
            f"traffic = {e}K(M⌈N/BN⌉ + N⌈M/BM⌉)",
            f"{e}·{K}·({M}·{ceil_div(N, BN)} + {N}·{ceil_div(M, BM)})",
            traffic,
        ],
        ["intensity = work ÷ traffic", f"{work} ÷ {traffic}", f"{figure(intensity)} FLOP/B"],
        [
            "amplification = traffic ÷ data",
            f"{traffic} ÷ {words.size(model.data_bytes)}",
            f"{words.three_digits(model.amplification(tile))}×",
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
        [
            "least time = max(traffic ÷ bandwidth, work ÷ peak)",
            f"max({least_time(model.memory_ms(tile))}, {least_time(model.compute_ms)})",
            least_time(model.least_ms(tile)),
        ],
    ]


def source_for(device: Device, timings: Timings) -> Timings | None:
    """One GPU's times never go under another's roof."""
    return next(
        (source for source in every_source(timings) if source.device.name == device.name), None
    )


def measured_rungs(
    model: Roofline, source: Timings | None
) -> dict[str, tuple[Choice, TimingStatus]]:
    if not source:
        return {}
    statuses = {
        rung: (choice, source.status(choice))
        for rung, choice in ladder.every_rung(model.shape, source.device).items()
        if model.suits(choice.inputs) and not choice.entry.sharing
    }
    return {rung: pair for rung, pair in statuses.items() if pair[1].timing}


def chart(
    model: Roofline,
    tile: Tile | None,
    rungs: dict[str, tuple[Choice, TimingStatus]],
    named: str = "",
) -> str:
    """`named` is a rung to label, besides the usual three."""

    def point(label: str, one: Tile) -> tuple[str, float, float]:
        return label, model.intensity(one), model.roof(model.intensity(one)) / 1e12

    measured = [
        (rung, model.intensity(tile_of(choice)), words.gflops(choice.shape, status.timing) / 1e3)
        for rung, (choice, status) in rungs.items()
        if status.timing
    ]
    return charts.roofline(
        model.peak / 1e12,
        model.device.bandwidth / 1e12,
        tuple(point(name, one) for name, one in STANDARD.items()),
        (point(tile_name(tile), tile),) if tile else (),
        tuple(measured),
        (named, "flat", "tiled", "pipelined", "tensor"),
    )


def traffic_table(
    model: Roofline, rungs: dict[str, tuple[Choice, TimingStatus]]
) -> list[list[str]]:
    rows = [["Kernel", "Model, no cache", "Asked of L1", "From L2", "From main memory", "Time"]]
    for rung, (choice, status) in rungs.items():
        levels = [status.counters.get(f"{level}_bytes") for level in ("l1", "l2", "hbm")]
        if status.timing and None not in levels:
            sizes = [words.size(n or 0) for n in [model.traffic(tile_of(choice)), *levels]]
            rows.append([rung, *sizes, words.duration(status.timing.ms)])
    return rows


def limits_table(model: Roofline, rungs: dict[str, tuple[Choice, TimingStatus]]) -> list[list[str]]:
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
    for rung, (choice, status) in rungs.items():
        if timing := status.timing:
            shared, warps, fma = (
                f"{status.counters[name]:.0f}%" if name in status.counters else "–"
                for name in ("shared_busy_percent", "occupancy_percent", "fma_busy_percent")
            )
            fit = Subject(model, tile_of(choice), choice, timing).block.on(model.device)
            rows.append(
                [
                    rung,
                    shared,
                    f"{timing.registers}, {timing.spill_bytes} B",
                    "–" if fit.blocks is None else str(fit.blocks),
                    warps,
                    fma,
                ]
            )
    return rows


def matrix_peak(device: Device) -> str:
    if not (own := matrix_flops(device)):
        return f"an assumed {MATRIX_CORE_GAIN}× the peak"
    return f"the matrix cores' 16-bit peak of {own / 1e12:.0f} TFLOP/s"


def plotted(
    model: Roofline, tile: Tile, kernel: Choice | None, timings: Timings
) -> tuple[Subject, str, str]:
    """With its chart, and the key to that. `kernel` is the one that came from Explore."""
    source = source_for(model.device, timings)
    if kernel and (tile_of(kernel) != tile or not model.suits(kernel.inputs)):
        kernel = None
    rungs = measured_rungs(model, source)
    own = source.status(kernel) if source and kernel else None
    if kernel and own and own.timing:  # first, so that it is the one that the chart names
        others = {name: pair for name, pair in rungs.items() if pair[0] != kernel}
        rungs = {kernel.kernel: (kernel, own)} | {
            name + ", default" * (name == kernel.kernel): pair for name, pair in others.items()
        }
    subject = Subject(model, tile, kernel, own.timing if own else None)
    key = (
        "● Modelled with no cache hits"
        + ", in bf16" * (model.element == 2)
        + f", at {matrix_peak(model.device)}" * model.matrix_cores
        + "."
    )
    if source and rungs:
        origin = provenance(source, [status for _, status in rungs.values()])
        key += f" ◆ {origin} {against_its_time(subject)}"
    elif model.matrix_cores != (model.element == 2):
        key += " A measured point needs both bf16 and matrix cores."
    elif model.matrix_cores and (lack := lacks(model.device.capability, BF16)):
        key += f" {lack} The H100 has a measured point."
    elif model.matrix_cores and not source:
        key += " The H100 has a measured point."
    return subject, chart(model, tile, rungs, kernel.kernel if kernel else ""), key
