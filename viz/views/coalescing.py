"""The swap: both mappings side by side, with their sectors and their times."""

from functools import lru_cache

from kernels.catalog import Choice
from kernels.gpu.timing import Answer
from kernels.offered import SWAP_SIZES, swap_pair
from kernels.shape import Shape
from kernels.trace.scale import count
from viz import charts, words
from viz.player.deck import Bar, Card, Slide, Variant
from viz.player.scenes import animate
from viz.timings import Timings, signed

SMALL = Shape(32, 32, 16)


def offsets(choice: Choice) -> tuple[str, str]:
    """The row's and the column's offset, for labels."""
    T = choice.settings["tile"]
    slow, fast = ("y", "x") if choice.kernel == "block2d" else (f"t // {T}", f"t % {T}")
    return (fast, slow) if choice.settings["swap"] else (slow, fast)


def mapping_label(choice: Choice) -> str:
    row, column = offsets(choice)
    return f"row = {row}" if choice.settings["swap"] else f"col = {column}"


@lru_cache(maxsize=256)
def sectors_per_k(choice: Choice) -> float:
    """What one warp loads of A and B for one k, on average."""
    counts = count(choice)
    # C is read as it is written, so its stores are also its loads.
    sectors = counts.global_load_sectors - counts.global_store_sectors
    return 2 * sectors / (counts.global_load_requests - counts.global_store_requests)


def slowdown(answers: list[Answer]) -> float | None:
    good, swapped = (answer.timing for answer in answers)
    return swapped.ms / good.ms if good and swapped else None


def slide(
    timings: Timings, kernel: str = "flat", tile: int = 32, size: int = 4096, shape: Shape = SMALL
) -> Slide:
    pair = swap_pair(kernel, tile, size)
    answers = [timings.answer(choice) for choice in pair]
    variants = [
        Variant(
            animate(choice.at(shape), unroll=True),
            _card(timings, pair, answers, choice),
            mapping_label(choice),
            offsets(choice),
        )
        for choice in pair
    ]
    return Slide("Which index gets the %?" if kernel == "flat" else "Which index gets x?", variants)


def _card(timings: Timings, pair: list[Choice], answers: list[Answer], shown: Choice) -> Card:
    ratio, sectors = slowdown(answers), [sectors_per_k(choice) for choice in pair]
    if shown.settings["tile"] == 4:
        headline = "Tile 4: both mappings give a warp the same 4 × 4 cells"
    elif ratio is None:
        headline = (
            "Measuring…"
            if any(a.state == "pending" for a in answers)
            else "No time for this choice"
        )
    elif 0.95 < ratio < 1.05:
        headline = "No difference at this size"
    else:
        faster = (ratio > 1) != shown.settings["swap"]
        headline = (
            f"{words.times(max(ratio, 1 / ratio))} {'faster' if faster else 'slower'}, same answer"
        )
    bars = [
        Bar(
            f"{mapping_label(choice)} · {words.three(cost)} sectors per k",
            answer.timing.ms if answer.timing else 0,
            words.outcome(answer, choice.shape),
            choice == shown,
        )
        for choice, answer, cost in zip(pair, answers, sectors, strict=True)
    ]
    return signed(
        Card(headline, f"timed at {words.compact(shown.shape)}", bars, note="Sectors counted."),
        timings,
        answers,
    )


def over_sizes(
    timings: Timings, kernel: str = "flat", tile: int = 32
) -> tuple[str, str, list[Answer]]:
    """The chart of times, the chart of slowdowns, and the answers behind them."""
    lines, ratios, everything = [], [], []
    for size in SWAP_SIZES:
        pair = swap_pair(kernel, tile, size)
        answers = [timings.answer(choice) for choice in pair]
        everything += answers
        lines += [
            (mapping_label(c), size, a.timing.ms)
            for c, a in zip(pair, answers, strict=True)
            if a.timing
        ]
        if ratio := slowdown(answers):
            ratios.append((size, ratio))
    return charts.time_lines(tuple(lines), "M = N = K"), charts.slowdowns(tuple(ratios)), everything


def flat_against_2d(timings: Timings, tile: int = 32, size: int = 4096) -> list[list[str]]:
    rows = [["Block", "Mapping", "Sectors per k", "Time"]]
    for swap in (0, 1):
        for kernel, block in (
            ("flat", f"flat, {tile * tile} threads"),
            ("block2d", f"2D, {tile} × {tile}"),
        ):
            choice = swap_pair(kernel, tile, size)[swap]
            time = words.outcome(timings.answer(choice), choice.shape)
            rows.append([block, mapping_label(choice), words.three(sectors_per_k(choice)), time])
    return rows
