"""The 4x4 example: no tiles, whole rows and tiles, on numbers that can be followed by hand."""

from dataclasses import replace

import numpy as np

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import DEEP, TILING_DEPTHS, TILING_KERNELS, tiling_trio
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace.run import Inputs, small_integers, trace
from tilescope.viz.pages.tiling.matrices import Numbers
from tilescope.viz.pages.tiling.rounding import rounding_note
from tilescope.viz.player.deck import Action, Bar, Card, Slide, Variant
from tilescope.viz.player.scene import Scene, scene_of
from tilescope.viz.views import charts
from tilescope.viz.views.link import address
from tilescope.viz.views.timed import params_of
from tilescope.viz.views.timings import Timings, big_size, with_provenance
from tilescope.viz.views.traced import counts_of
from tilescope.viz.wording import words
from tilescope.viz.workers.pool import in_worker_process, shared_cache

EXAMPLE = cube(4)
EXAMPLE_A = ((1, 2, 3, 4), (2, 0, 1, 3), (4, 1, 0, 2), (3, 2, 2, 1))
EXAMPLE_B = ((5, 1, 0, 2), (6, 2, 3, 1), (7, 0, 1, 4), (8, 3, 2, 0))
COMPARED_DEPTH = 256  # a K at which whole rows still fit
SPLIT = "tiled_split"


def can_race(kernel: str) -> bool:
    """Whether the page offers to take its second barrier away."""
    return KERNELS[kernel].takes_k_in_steps and kernel != SPLIT


def names(tile: int) -> dict[str, str]:
    return dict(
        zip(TILING_KERNELS, ("No tiles", "Whole rows", f"{tile} × {tile} tiles"), strict=True)
    )


def default_numbers(shape: Shape) -> tuple[Numbers, Numbers]:
    if shape == EXAMPLE:
        return EXAMPLE_A, EXAMPLE_B
    inputs = small_integers(shape)
    return tuple(map(tuple, inputs.A.tolist())), tuple(map(tuple, inputs.B.tolist()))


@shared_cache(64)
@in_worker_process
def _scene(
    choice: Choice, numbers: tuple[Numbers, Numbers], race: bool
) -> tuple[Scene, bool, Numbers]:
    """The traced kernel's scene, whether the trace found a race, and the C that it computed."""
    job = choice.job()
    if race:
        before, barrier, after = job.text.rpartition("cuda.syncthreads()")
        job = replace(job, text=f"{before}# {barrier}{after}")
    inputs = Inputs(np.array(numbers[0]), np.array(numbers[1]), np.zeros(choice.shape[:2]))
    run = trace(prepare(job), inputs, log=True, check=race)
    shown = replace(run, findings=run.errors)
    tile = choice.block_tile if choice.entry.sharing else (1, 1)
    scene = scene_of(shown, 0, finale=True, is_built_in=True, tile=tile)
    return scene, bool(run.errors), tuple(map(tuple, run.C.tolist()))


@shared_cache(256)
def costs(choice: Choice) -> tuple[float, int, float]:
    """Loads per block, bytes of shared memory, and FLOP per byte loaded."""
    loads = counts_of(choice).global_load_elements
    return loads / choice.launch().grid.size, choice.shared_bytes, choice.shape.flop / (4 * loads)


def slide(
    timings: Timings,
    kernel: str = "tiled",
    tile: int = 2,
    shape: Shape = EXAMPLE,
    numbers: tuple[Numbers, Numbers] | None = None,
    race: bool = False,
    timed: bool = True,
) -> Slide:
    choice = choose(kernel, shape, tile=tile)
    numbers = numbers or default_numbers(shape)
    scene, raced, C = _scene(choice, numbers, race)
    steps = -(-shape.K // tile)
    if kernel == SPLIT:
        card = _split_card(choice)
    elif race:
        card = _race_card(raced, steps)
    else:
        card = _card(timings, choice, timed)
    if note := rounding_note(*numbers, C):
        card.facts.append(note)
    if kernel == SPLIT:
        return Slide("Split-K across blocks", [Variant(scene, card)], panel="sums")
    count_word = {1: "one step", 2: "two steps", 3: "three steps"}.get(steps, f"{steps} steps")
    title = (
        f"Split-K inside one block: {count_word}"
        if choice.entry.takes_k_in_steps
        else f"{names(tile)[kernel]}: one dot product at once"
    )
    return Slide(title, [Variant(scene, card)], panel="sums")


def _split_card(split: Choice) -> Card:
    bars = []
    for label, choice in [
        ("Inside one block", choose("tiled", split.shape, tile=split.numbers["tile"])),
        ("Across blocks", split),
    ]:
        blocks, loads = choice.sizes.grid.size, costs(choice)[0]
        text = f"{words.plural(blocks, 'block')} · {words.plural(loads, 'load')} "
        text += "on average" if loads % 1 else "each"
        bars.append(Bar(label, blocks, text, choice == split))
    if bars[0].value == bars[1].value:
        return Card("One K step cannot be split", note="Choose a K larger than the tile.")
    card = Card("Twice the blocks, and two adds to each cell", "counted", bars)
    card.note = "This is what libraries call split-K. It pays when C has too few tiles for the GPU."
    deep = address("explore", **params_of(choose("split_k", DEEP, splits=64)), view="gpu")
    card.actions.append(Action("See it on a whole GPU", href=deep))
    return card


def _race_card(raced: bool, steps: int) -> Card:
    if raced:
        why = "Lockstep gets the right numbers, but a GPU need not, so this kernel gets no time."
        return Card("Without the second barrier: a race", note=why)
    if steps == 1:
        why = "With one K step nothing is overwritten. Choose a K larger than the tile."
    else:
        why = "No thread reads what another one loads. Choose a tile of 2 or more."
    return Card("Without the second barrier: no race here", note=why)


def _card(timings: Timings, shown: Choice, timed: bool) -> Card:
    tile = shown.numbers["tile"]
    each = {kernel: costs(choose(kernel, shown.shape, tile=tile)) for kernel in TILING_KERNELS}
    bars = [
        Bar(
            names(tile)[kernel],
            loads,
            f"{words.plural(loads, 'load')} a block · "
            f"{f'{shared:,} B' if shared else 'nothing'} shared · {intensity:.2g} FLOP/byte",
            kernel == shown.kernel,
        )
        for kernel, (loads, shared, intensity) in each.items()
    ]
    loads = _share(each["tiled"][0] / each["flat"][0], "loads")
    space = _share(each["tiled"][1] / each["whole_rows"][1], "space")
    card = Card(f"Tiles: {loads} no tiles, {space} whole rows", "counted", bars)
    if not timed:
        return card
    trio = tiling_trio(big_size(timings), COMPARED_DEPTH)
    statuses = [timings.status(choice) for choice in trio]
    listed = ", ".join(words.duration(a.timing.ms) if a.timing else "–" for a in statuses)
    card.facts.append(f"In that order at {trio[0].shape.pretty}, tile 16: {listed}.")
    return with_provenance(card, timings, statuses)


def _share(ratio: float, thing: str) -> str:
    if ratio == 1:
        return f"the same {thing} as"
    amount = {0.5: "half", 2: "twice"}.get(
        ratio, f"{ratio:.0%} of" if ratio < 1 else f"{ratio:.3g}×"
    )
    return f"{amount} the {thing} of"


def over_depths(timings: Timings) -> tuple[str, list[list[str]], list[TimingStatus]]:
    """The chart of time over K, a table with the winner, and the statuses behind them."""
    labels = list(names(16).values())
    lines, rows, everything, wall = [], [["K", *labels, "Whole rows need", "Fastest"]], [], None
    for depth in TILING_DEPTHS:
        trio = tiling_trio(big_size(timings), depth)
        statuses = [timings.status(choice) for choice in trio]
        everything += statuses
        ms = {label: a.timing.ms for label, a in zip(labels, statuses, strict=True) if a.timing}
        lines += [(label, depth, time) for label, time in ms.items()]
        cells = [
            words.duration(a.timing.ms) if a.timing else "do not fit" if c.problem() else "–"
            for c, a in zip(trio, statuses, strict=True)
        ]
        needed = trio[1].shared_bytes // 1024
        rows.append([str(depth), *cells, f"{needed} KB", min(ms, key=ms.__getitem__, default="–")])
        wall = wall if trio[1].problem() else (depth, f"whole rows stop fitting after K = {depth}")
    return charts.time_lines(tuple(lines), "K", wall), rows, everything
