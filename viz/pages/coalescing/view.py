"""The swap: both mappings side by side, with their sectors and their times."""

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.presets import SWAP_SIZES, swap_pair
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.shape import Shape
from tilescope.viz.player.deck import Bar, Card, Slide, Variant
from tilescope.viz.views import charts
from tilescope.viz.views.timings import Timings, with_provenance
from tilescope.viz.views.traced import counts_of, passes_for, scene_for
from tilescope.viz.wording import words

SMALL = Shape(32, 32, 16)
PASSES_KEY = "Each box is a pass, with the number of lanes that it serves. Passes are counted. "


def mapping_label(choice: Choice) -> str:
    row, column = choice.offsets
    return f"row = {row}" if choice.settings["swap"] else f"col = {column}"


def sectors_per_k(choice: Choice) -> float:
    """What one warp loads of A and B for one k, on average."""
    counts = counts_of(choice)
    # C is read as it is written, so its stores are also its loads.
    sectors = counts.global_load_sectors - counts.global_store_sectors
    return 2 * sectors / (counts.global_load_requests - counts.global_store_requests)


def slowdown(statuses: list[TimingStatus]) -> float | None:
    good, swapped = (status.timing for status in statuses)
    return swapped.ms / good.ms if good and swapped else None


def slide(
    timings: Timings, kernel: str = "flat", tile: int = 32, size: int = 4096, shape: Shape = SMALL
) -> Slide:
    pair = swap_pair(kernel, tile, size)
    statuses = [timings.status(choice) for choice in pair]
    variants = [
        Variant(
            scene_for(choice.at(shape), True),
            _card(timings, pair, statuses, choice, shape),
            mapping_label(choice),
            choice.offsets,
        )
        for choice in pair
    ]
    moved = "the %" if "%" in pair[0].offsets[1] else pair[0].offsets[1]
    return Slide(f"C = A × B on a GPU: which index gets {moved}?", variants)


def _card(
    timings: Timings, pair: list[Choice], statuses: list[TimingStatus], shown: Choice, drawn: Shape
) -> Card:
    ratio, sectors = slowdown(statuses), [sectors_per_k(choice) for choice in pair]
    if shown.settings["tile"] == 4:
        headline = "Tile 4: both mappings give a warp the same 4 × 4 cells"
    elif ratio is None:
        headline = (
            "Measuring…"
            if any(a.state == "pending" for a in statuses)
            else "No time for this choice"
        )
    elif 0.95 < ratio < 1.05:
        headline = "No difference at this size"
    else:
        faster = (ratio > 1) != shown.settings["swap"]
        other = mapping_label(pair[not shown.settings["swap"]])
        headline = (
            f"{words.times(max(ratio, 1 / ratio))} {'faster' if faster else 'slower'} "
            f"than {other}, same answer"
        )
    bars = [
        Bar(
            f"{mapping_label(choice)} · {words.plural(cost, 'sector')}",
            status.timing.ms if status.timing else 0,
            words.outcome(status, choice.shape),
            choice == shown,
        )
        for choice, status, cost in zip(pair, statuses, sectors, strict=True)
    ]
    meaning = "Sectors: 32-byte pieces of memory, counted for one warp and one k."
    in_picture = [sectors_per_k(choice.at(drawn)) for choice in pair]
    if sectors != in_picture or not all(cost.is_integer() for cost in sectors):
        meaning = (
            "Sectors: 32-byte pieces of memory, counted for one k. Here they are the average over "
            f"all warps at {words.compact(shown.shape)}; above, one warp at {words.compact(drawn)}."
        )
    card = Card(headline, f"timed at {words.compact(shown.shape)}", bars, [meaning])
    return with_provenance(card, timings, statuses)


def blocks_card(timings: Timings, size: int, swap: bool) -> Card:
    """The flat block against the 2D one, for one mapping."""
    blocks = {"flat": "flat block", "block2d": "2D block"}
    choices = [swap_pair(kernel, 32, size)[swap] for kernel in blocks]
    statuses = [timings.status(choice) for choice in choices]
    bars = [
        Bar(
            f"{blocks[choice.kernel]}, {mapping_label(choice)}",
            status.timing.ms if status.timing else 0,
            words.outcome(status, choice.shape),
            choice == choices[1],
        )
        for choice, status in zip(choices, statuses, strict=True)
    ]
    ratio = slowdown(statuses)
    headline = f"A 2D block takes {ratio:.2f}× the time of a flat one" if ratio else "No time"
    return with_provenance(Card(headline, f"timed at {size}³", bars), timings, statuses)


def over_sizes(
    timings: Timings, kernel: str = "flat", tile: int = 32
) -> tuple[str, str, list[TimingStatus]]:
    """The chart of times, the chart of slowdowns, and the statuses behind them."""
    lines, ratios, everything = [], [], []
    for size in SWAP_SIZES:
        pair = swap_pair(kernel, tile, size)
        statuses = [timings.status(choice) for choice in pair]
        everything += statuses
        lines += [
            (mapping_label(c), size, a.timing.ms)
            for c, a in zip(pair, statuses, strict=True)
            if a.timing
        ]
        if ratio := slowdown(statuses):
            ratios.append((size, ratio))
    return charts.time_lines(tuple(lines), "M = N = K"), charts.slowdowns(tuple(ratios)), everything


def passes_chart(
    timings: Timings, kernel: str = "flat", tile: int = 32, size: int = 4096
) -> tuple[str, list[TimingStatus]]:
    """Both mappings at this size, and the swap at a size whose rows lie differently."""
    other = swap_pair(kernel, tile, 4096 if size == 4097 else 4097)[1]
    rows, statuses = [], []
    for choice in [*swap_pair(kernel, tile, size), other]:
        statuses.append(status := timings.status(choice))
        passes = passes_for(choice)
        name = f"{mapping_label(choice)}, rows of {choice.shape.K} floats:"
        time = f", {words.duration(status.timing.ms)}" if status.timing else ""
        rows.append((name, words.plural(len(passes), "pass", "passes") + time, passes))
    return charts.l1_passes(tuple(rows)), statuses


def flat_against_2d(timings: Timings, tile: int = 32, size: int = 4096) -> list[list[str]]:
    rows = [["Block", "Mapping", "A warp's average sectors per k", "Time"]]
    for swap in (0, 1):
        for kernel, block in (
            ("flat", f"flat, {tile * tile} threads"),
            ("block2d", f"2D, {tile} × {tile}"),
        ):
            choice = swap_pair(kernel, tile, size)[swap]
            time = words.outcome(timings.status(choice), choice.shape)
            rows.append(
                [block, mapping_label(choice), words.three_digits(sectors_per_k(choice)), time]
            )
    return rows
