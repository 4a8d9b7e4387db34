"""The sets of choices that the pages show, and those that a full recording covers."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.files import Value
from tilescope.kernels.model.devices import Device, lacks
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.tree.types import FLOAT32

TILES = (4, 8, 16, 32)
SWAP_SIZES = (32, 256, 512, 1000, 1024, 2048, 4096, 4097)
TILING_KERNELS = ("flat", "whole_rows", "tiled")
TILING_DEPTHS = (16, 32, 64, 128, 256, 384, 512, 1024, 4096)
LADDER_SIZES = (1000, 2048, 4096, 4097, 8192)
BLOCK_TILES = (
    (32, 32),
    (32, 64),
    (64, 64),
    (64, 128),
    (128, 64),
    (128, 128),
    (128, 256),
    (256, 128),
)
THREAD_TILES = ((4, 1), (16, 1), (4, 4), (8, 4), (8, 8), (16, 4), (8, 16), (16, 8))

# Few tokens through a language model's layer, more of them, a deep sum, and a thin last wave.
SKINNY, DEEP, THIN_WAVE = Shape(64, 4096, 4096), Shape(256, 256, 16384), Shape(2176, 2176, 2048)
OTHER_SHAPES = (
    SKINNY,
    Shape(512, 4096, 4096),
    Shape(2048, 11008, 4096),
    DEEP,
    THIN_WAVE,
)
# The shapes whose fastest choice, among all the kernels, a full recording looks for.
CONTESTED = (
    *map(cube, (512, 1024, 1500, 2048, 2304)),
    *(SKINNY, DEEP, Shape(768, 3072, 768), Shape(4096, 4096, 128)),
    *(Shape(3000, 5000, 777), Shape(8192, 512, 2048), Shape(1536, 11008, 4096)),
)
LIKELY_TILES = ((32, 32, 4, 4), (32, 64, 4, 4), (64, 64, 8, 4), (64, 128, 8, 4), (128, 128, 8, 8))

# The fastest settings found for `pipelined` on an H100, where they beat its defaults.
TUNED: dict[int, dict[str, Value]] = {
    1000: {"BM": 64, "BN": 128, "TM": 8, "TN": 4},
    4097: {"BM": 64, "BN": 128, "TM": 8, "TN": 8},
}


def opening() -> Choice:
    """Where Explore starts: few enough tiles and registers to number them all."""
    return choose("register", cube(512), BM=64, BN=64, BK=8, TM=4, TN=4)


def toy(kernel: str) -> Choice:
    """So small that every number shows. Warp tiles cannot be, so a plainer kernel stands in."""
    if KERNELS[kernel].sharing:
        return choose("tiled_split", cube(4), tile=2)
    if choose(kernel, cube(1)).inputs.needs_matrix_cores:  # one warp, and four instructions
        return choose(kernel, Shape(16, 16, 32), BM=16, BN=16, BK=32, TM=2, TN=4, stages=2)
    if "tile" in KERNELS[kernel].settings:
        return choose(kernel, cube(8), tile=4)
    fours = choose(kernel, cube(8), BM=8, BN=8, BK=4, TM=4, TN=4)
    twos = choose(kernel, Shape(8, 8, 4), BM=4, BN=4, BK=2, TM=2, TN=2)
    return next((choice for choice in (twos, fours) if not choice.problem()), None) or toy(
        "register"
    )


def likely(kernel: str, shape: Shape) -> list[Choice]:
    """A spread of tiles, from many small blocks to a few large ones."""
    tiles = (dict(zip(("BM", "BN", "TM", "TN"), sides, strict=True)) for sides in LIKELY_TILES)
    return [c for tile in tiles if (c := nearest_legal(choose(kernel, shape, **tile), tile))]


def on_device(choice: Choice, device: Device) -> Choice:
    """A kernel that starts one wave must be told how many SMs there are."""
    return choice.changed(sms=device.sms) if "sms" in choice.settings and device.sms else choice


def headline_size(device: Device) -> int:
    """A size whose slowest kernel ends within about a second."""
    return 4096 if (device.sms or 0) >= 64 else 2048


def swap_pair(kernel: str, tile: int, size: int) -> list[Choice]:
    return [choose(kernel, cube(size), tile=tile, swap=swap) for swap in (False, True)]


def tiling_trio(side: int, depth: int) -> list[Choice]:
    return [choose(kernel, Shape(side, side, depth), tile=16) for kernel in TILING_KERNELS]


def all_rungs(shape: Shape) -> dict[str, Choice]:
    rungs = {}
    for kernel in KERNELS.values():
        for suffix, settings in kernel.rungs.items():
            rungs[kernel.name + suffix] = choose(kernel.name, shape, **settings)
        if kernel.name == "pipelined" and shape == cube(shape.M) and shape.M in TUNED:
            rungs["pipelined, tuned"] = choose("pipelined", shape, **TUNED[shape.M])
    return rungs


def ladder(shape: Shape) -> dict[str, Choice]:
    """The rungs that are in float32, and give each tile one block."""
    rungs = all_rungs(shape).items()
    return {
        name: rung
        for name, rung in rungs
        if not (rung.inputs.is_low_precision or rung.entry.sharing)
    }


def heat_map(base: Choice) -> dict[tuple[str, str], Choice]:
    """Legal choices by (row, column) label, `base` among them. Its K step stays as it is."""
    cells: dict[tuple[str, str], Choice | None] = {}
    if base.entry.thread_tile:
        threads, blocks = {*THREAD_TILES, base.thread_tile}, {*BLOCK_TILES, base.block_tile}
        by_area = (sorted(tiles, key=lambda t: (math.prod(t), t)) for tiles in (threads, blocks))
        for (TM, TN), (BM, BN) in itertools.product(*by_area):
            cell = base.changed(BM=BM, BN=BN, TM=TM, TN=TN)
            cells[f"{TM}×{TN}", f"{BM}×{BN}"] = with_any_warp_tile(cell)
    elif "splits" in base.settings:
        shares, sides = sorted({1, 2, 4, 8, base.numbers["splits"]}), {*TILES, base.block_tile[0]}
        for splits, T in itertools.product(shares, sorted(sides)):
            cell = base.changed(tile=T, splits=splits)
            cells[f"{splits} to a tile", f"{T}×{T}"] = None if cell.problem() else cell
    else:
        layouts = SETTINGS["layout"].offered if "layout" in base.settings else ("plain",)
        for swap, layout, T in itertools.product(
            (False, True), layouts, sorted({*TILES, base.block_tile[0]})
        ):
            way = ", ".join(["swapped"] * swap + [str(layout)] * (layout != "plain")) or "plain"
            cell = base.changed(tile=T, swap=swap, **{"layout": layout} if len(layouts) > 1 else {})
            cells[way, f"{T}×{T}"] = None if cell.problem() else cell
    return {labels: choice for labels, choice in cells.items() if choice}


def with_any_warp_tile(choice: Choice) -> Choice | None:
    """The choice, or the nearest that is legal with other lanes, or other blocks on an SM."""
    return nearest_legal(choice, choice.settings.keys() - {"LM", "per_sm"})


def profiled(device: Device) -> list[Choice]:
    shape = cube(headline_size(device))
    rungs = (on_device(rung, device) for rung in all_rungs(shape).values())
    return [*rungs, choose("flat", shape, swap=True)]


def recorded(device: Device, quick: bool = False) -> list[Choice]:
    big = headline_size(device)
    choices = [*profiled(device), *tiling_trio(big, 256), *swap_pair("block2d", 32, big)]
    choices += [choice for size in SWAP_SIZES for choice in swap_pair("flat", 32, size)]
    choices += [choice for tile in TILES for choice in swap_pair("flat", tile, big)]
    choices += [choose("tiled", cube(big), layout=layout) for layout in SETTINGS["layout"].offered]
    choices += [choice for depth in TILING_DEPTHS for choice in tiling_trio(big, depth)]
    choices += [choose("tensor", cube(big), layout=way) for way in ("plain", "padded")]
    choices += [choose("pipelined", DEEP), choose("split_k", DEEP, splits=64)]
    choices.append(choose("warp", cube(big), BK=8))  # as deep a step as `buffered` takes
    choices += [choose(kernel, THIN_WAVE) for kernel in ("pipelined", "stream_k")]
    choices.append(opening())
    if not quick:
        choices += [choose("register", cube(big), BM=T, BN=T, BK=8, TM=8, TN=8) for T in (64, 128)]
        choices += [*all_rungs(opening().shape).values(), *likely("register", opening().shape)]
        for shape in OTHER_SHAPES:
            choices += [*all_rungs(shape).values(), *likely("pipelined", shape)]
        for kernel, tile, size in itertools.product(("flat", "block2d"), TILES, SWAP_SIZES):
            choices += swap_pair(kernel, tile, size)
        for size in LADDER_SIZES:
            choices += [*all_rungs(cube(size)).values(), choose("block2d", cube(size))]
        choices += [choose("tensor", cube(big), stages=n) for n in SETTINGS["stages"].offered]
        for kernel in KERNELS:
            usual = choose(kernel, cube(big))
            for cell in heat_map(usual).values():
                lanes_as_usual = cell.settings.get("LM") == usual.settings.get("LM")
                doubly_odd = (
                    cell.settings.get("swap") and cell.settings.get("layout", "plain") != "plain"
                )
                choices += [cell] * (lanes_as_usual and not doubly_odd)
        best = choose("pipelined", cube(big))
        choices += [
            best.changed(**{name: value})
            for name in ("BK", "LM", "group")
            for value in SETTINGS[name].offered
        ]
        choices.append(choose("whole_rows", Shape(big, big, 256)))
    able = (on_device(c, device) for c in choices if not lacks(device.capability, c.inputs))
    return by_shape(c for c in able if not c.problem())


def by_shape(choices: Iterable[Choice]) -> list[Choice]:
    """So that each reference result is worked out once."""
    return sorted(
        dict.fromkeys(choices), key=lambda c: (c.shape.flop, c.shape, c.inputs != FLOAT32)
    )


def legal_choices(kernel: str, shape: Shape) -> list[Choice]:
    names = KERNELS[kernel].settings
    grid = itertools.product(*(KERNELS[kernel].setting(name).offered for name in names))
    choices = (Choice(kernel, tuple(zip(names, values, strict=True)), shape) for values in grid)
    return [choice for choice in choices if not choice.problem()]


def distance(a: Choice, b: Choice) -> float:
    """Doublings between two choices, plus a half for each thing that differs at all."""
    pairs = [(value, b.settings.get(name)) for name, value in a.items] + list(
        zip(a.shape, b.shape, strict=True)
    )
    return sum(
        0.5 + (abs(math.log2(x / y)) if type(x) is int and type(y) is int and y > 0 else 1)
        for x, y in pairs
        if x != y
    )


def nearest(choice: Choice, among: Iterable[Choice]) -> Choice | None:
    same_kernel = (other for other in among if other.kernel == choice.kernel)
    return min(same_kernel, key=lambda other: distance(choice, other), default=None)


def _variations(choice: Choice, names: Collection[str]) -> Iterator[Choice]:
    menus = [
        dict.fromkeys([value, *choice.entry.setting(name).offered]) if name in names else [value]
        for name, value in choice.items
    ]
    for values in itertools.product(*menus):
        yield replace(choice, items=tuple(zip(choice.settings, values, strict=True)))


def has_legal(choice: Choice, changing: Collection[str]) -> bool:
    return any(not other.problem() for other in _variations(choice, changing))


def nearest_legal(
    choice: Choice,
    kept: Collection[str] = (),
    problem: Callable[[Choice], str | None] = Choice.problem,
) -> Choice | None:
    """The nearest choice with no `problem`, by changing settings other than those `kept`."""
    if not problem(choice):
        return choice
    free = [name for name in choice.settings if name not in kept and SETTINGS[name].gives_way]
    others = sorted(_variations(choice, free), key=lambda other: distance(choice, other))
    return next((other for other in others if not problem(other)), None)


def with_shorter_k(choice: Choice) -> Choice | None:
    """For whole rows that no tile can hold."""
    shorter = [choice.at(choice.shape._replace(K=depth)) for depth in TILING_DEPTHS]
    return nearest(choice, (other for other in shorter if not other.problem()))
