"""The 4x4 example: no tiles, whole rows and tiles, on numbers that can be followed by hand."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kernels.catalog import Choice, choose
from kernels.gpu.timing import Answer
from kernels.offered import TILING_DEPTHS, TILING_KERNELS, tiling_trio
from kernels.refusal import Refusal, quoted
from kernels.rules import shared_bytes
from kernels.shape import Shape, cube
from kernels.source.launch import prepare
from kernels.trace.run import Inputs, small_integers, trace
from kernels.trace.scale import count
from viz import charts, words
from viz.player.deck import Bar, Card, Slide, Variant
from viz.player.scene import Scene, scene_of
from viz.timings import Timings, big_size, signed

Numbers = tuple[tuple[float, ...], ...]
EXAMPLE = cube(4)
EXAMPLE_A = ((1, 2, 3, 4), (2, 0, 1, 3), (4, 1, 0, 2), (3, 2, 2, 1))
EXAMPLE_B = ((5, 1, 0, 2), (6, 2, 3, 1), (7, 0, 1, 4), (8, 3, 2, 0))
MAX_NUMBER = 999
COMPARED_DEPTH = 256  # a K at which whole rows still fit


def names(tile: int) -> dict[str, str]:
    return dict(
        zip(TILING_KERNELS, ("No tiles", "Whole rows", f"{tile} × {tile} tiles"), strict=True)
    )


def default_numbers(shape: Shape) -> tuple[Numbers, Numbers]:
    if shape == EXAMPLE:
        return EXAMPLE_A, EXAMPLE_B
    inputs = small_integers(shape)
    return tuple(map(tuple, inputs.A.tolist())), tuple(map(tuple, inputs.B.tolist()))


def write_numbers(numbers: Numbers) -> str:
    return "_".join(",".join(f"{value:g}" for value in row) for row in numbers)


def parse_numbers(text: str, rows: int, columns: int) -> Numbers:
    """As a link writes them: 1,2_3,4."""
    return numbers_from([row.split(",") for row in text.split("_")], rows, columns)


def numbers_from(cells: list[list[str]], rows: int, columns: int) -> Numbers:
    if [len(row) for row in cells] != [columns] * rows:
        raise Refusal(f"It must be {rows} rows of {columns} numbers.")
    return tuple(tuple(map(_number, row)) for row in cells)


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) <= MAX_NUMBER:
        raise Refusal(
            f"Each cell needs a number from -{MAX_NUMBER} to {MAX_NUMBER}, not {quoted(text)}."
        )
    return value


@lru_cache(maxsize=64)
def _scene(choice: Choice, numbers: tuple[Numbers, Numbers], race: bool) -> Scene:
    job = choice.job()
    if race:
        before, barrier, after = job.text.rpartition("cuda.syncthreads()")
        job = replace(job, text=f"{before}# {barrier}{after}")
    inputs = Inputs(np.array(numbers[0]), np.array(numbers[1]), np.zeros(choice.shape[:2]))
    run = trace(prepare(job), inputs, log=True, check=race)
    return scene_of(replace(run, findings=run.errors), single_ks=0)


def costs(choice: Choice) -> tuple[float, int, float]:
    """Loads per block, bytes of shared memory, and FLOP per byte loaded."""
    loads = count(choice).global_load_elements
    shared = shared_bytes(choice.kernel, choice.settings, choice.shape.K)
    return loads / choice.launch().grid.size, shared, choice.shape.flop / (4 * loads)


def slide(
    timings: Timings,
    kernel: str = "tiled",
    tile: int = 2,
    shape: Shape = EXAMPLE,
    numbers: tuple[Numbers, Numbers] | None = None,
    race: bool = False,
) -> Slide:
    choice = choose(kernel, shape, tile=tile)
    scene = _scene(choice, numbers or default_numbers(shape), race)
    steps = -(-shape.K // tile)
    if race:
        why = (
            "Lockstep still gets the right numbers, but a GPU need not, "
            "so this kernel gets no time."
        )
        card = Card(
            "Without the second barrier",
            note=why
            if steps > 1
            else "With one K step nothing is overwritten. Choose a larger K to see the race.",
        )
    else:
        card = _card(timings, choice)
    count_word = {1: "one step", 2: "two steps", 3: "three steps"}.get(steps, f"{steps} steps")
    title = (
        f"Split-K: one dot product, {count_word}"
        if kernel == "tiled"
        else f"{names(tile)[kernel]}: one dot product at once"
    )
    return Slide(title, [Variant(scene, card)], panel="sums")


def _card(timings: Timings, shown: Choice) -> Card:
    tile = shown.numbers["tile"]
    each = {kernel: costs(choose(kernel, shown.shape, tile=tile)) for kernel in TILING_KERNELS}
    bars = [
        Bar(
            names(tile)[kernel],
            loads,
            f"{words.three(loads)} loads a block · "
            f"{f'{shared:,} B' if shared else 'nothing'} shared · {intensity:.2g} FLOP/byte",
            kernel == shown.kernel,
        )
        for kernel, (loads, shared, intensity) in each.items()
    ]
    trio = tiling_trio(big_size(timings), COMPARED_DEPTH)
    answers = [timings.answer(choice) for choice in trio]
    listed = ", ".join(words.duration(a.timing.ms) if a.timing else "–" for a in answers)
    saving, room = each["flat"][0] / each["tiled"][0], each["tiled"][1] / each["whole_rows"][1]
    headline = f"Tiles: {saving:.2g}× fewer loads, in {room:.0%} of the space of whole rows"
    card = Card(
        headline, "counted", bars, [f"In that order at {trio[0].shape.pretty}, tile 16: {listed}."]
    )
    return signed(card, timings, answers)


def over_depths(timings: Timings) -> tuple[str, list[list[str]], list[Answer]]:
    """The chart of time over K, a table with the winner, and the answers behind them."""
    labels = list(names(16).values())
    lines, rows, everything, wall = [], [["K", *labels, "Whole rows need", "Fastest"]], [], None
    for depth in TILING_DEPTHS:
        trio = tiling_trio(big_size(timings), depth)
        answers = [timings.answer(choice) for choice in trio]
        everything += answers
        ms = {label: a.timing.ms for label, a in zip(labels, answers, strict=True) if a.timing}
        lines += [(label, depth, time) for label, time in ms.items()]
        cells = [
            words.duration(a.timing.ms) if a.timing else "do not fit" if c.problem() else "–"
            for c, a in zip(trio, answers, strict=True)
        ]
        needed = shared_bytes("whole_rows", trio[1].settings, depth) // 1024
        rows.append([str(depth), *cells, f"{needed} KB", min(ms, key=ms.__getitem__, default="–")])
        wall = wall if trio[1].problem() else (depth, f"whole rows stop fitting after K = {depth}")
    return charts.time_lines(tuple(lines), "K", wall), rows, everything
