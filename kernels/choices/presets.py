"""The sets of choices that the pages show. A full recording covers exactly these."""

import itertools
import math
from collections.abc import Iterable

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.specialise import Value
from tilescope.kernels.model.devices import Device
from tilescope.kernels.shape import Shape, cube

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

# The fastest settings found for `pipelined` on an H100, where they beat its defaults.
TUNED: dict[int, dict[str, Value]] = {
    1000: {"BM": 64, "BN": 128, "TM": 8, "TN": 4},
    4097: {"BM": 64, "BN": 128, "TM": 8, "TN": 8},
}


def headline_size(device: Device) -> int:
    """A size whose slowest kernel ends within about a second."""
    return 4096 if (device.sms or 0) >= 64 else 2048


def swap_pair(kernel: str, tile: int, size: int) -> list[Choice]:
    return [choose(kernel, cube(size), tile=tile, swap=swap) for swap in (False, True)]


def tiling_trio(side: int, depth: int) -> list[Choice]:
    return [choose(kernel, Shape(side, side, depth), tile=16) for kernel in TILING_KERNELS]


def ladder(shape: Shape) -> dict[str, Choice]:
    rungs = {
        kernel.name + suffix: choose(kernel.name, shape, **settings)
        for kernel in KERNELS.values()
        for suffix, settings in kernel.rungs.items()
    }
    if shape == cube(shape.M) and shape.M in TUNED:
        rungs["pipelined, tuned"] = choose("pipelined", shape, **TUNED[shape.M])
    return rungs


def heat_map(kernel: str, shape: Shape) -> dict[tuple[str, str], Choice]:
    """Legal choices by (row, column) label. The other settings keep their defaults."""
    base = choose(kernel, shape)
    if base.entry.thread_tile:
        cells = {
            (f"{TM}×{TN}", f"{BM}×{BN}"): base.changed(BM=BM, BN=BN, TM=TM, TN=TN)
            for (TM, TN), (BM, BN) in itertools.product(THREAD_TILES, BLOCK_TILES)
        }
    else:
        layouts = SETTINGS["layout"].offered[1:] if "layout" in base.settings else ()
        ways: dict[str, dict[str, Value]] = {"plain": {}, "swapped": {"swap": True}}
        ways |= {str(layout): {"layout": layout} for layout in layouts}
        cells = {
            (way, f"{T}×{T}"): base.changed(tile=T, **ways[way]) for way in ways for T in TILES
        }
    return {labels: choice for labels, choice in cells.items() if not choice.problem()}


def profiled(device: Device) -> list[Choice]:
    shape = cube(headline_size(device))
    return [*ladder(shape).values(), choose("flat", shape, swap=True)]


def recorded(device: Device, quick: bool = False) -> list[Choice]:
    """Grouped by shape, so that each reference result is worked out once."""
    big = headline_size(device)
    choices = [*profiled(device), *tiling_trio(big, 256), *swap_pair("block2d", 32, big)]
    choices += [choice for size in SWAP_SIZES for choice in swap_pair("flat", 32, size)]
    choices += [choice for tile in TILES for choice in swap_pair("flat", tile, big)]
    choices += [choose("tiled", cube(big), layout=layout) for layout in SETTINGS["layout"].offered]
    choices += [choice for depth in TILING_DEPTHS for choice in tiling_trio(big, depth)]
    if not quick:
        for kernel, tile, size in itertools.product(("flat", "block2d"), TILES, SWAP_SIZES):
            choices += swap_pair(kernel, tile, size)
        for size in LADDER_SIZES:
            choices += [*ladder(cube(size)).values(), choose("block2d", cube(size))]
        choices += [choice for kernel in KERNELS for choice in heat_map(kernel, cube(big)).values()]
        best = choose("pipelined", cube(big))
        choices += [
            best.changed(**{name: value})
            for name in ("BK", "LM", "group")
            for value in SETTINGS[name].offered
        ]
        choices.append(choose("whole_rows", Shape(big, big, 256)))
    return sorted(
        (c for c in dict.fromkeys(choices) if not c.problem()),
        key=lambda c: (c.shape.flop, c.shape),
    )


def legal_choices(kernel: str, shape: Shape) -> list[Choice]:
    names = KERNELS[kernel].settings
    grid = itertools.product(*(SETTINGS[name].offered for name in names))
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


def nearest_legal(choice: Choice) -> Choice | None:
    """By changing settings; for whole rows that no tile can hold, by shortening K."""
    found = nearest(choice, legal_choices(choice.kernel, choice.shape))
    shorter = [choice.at(choice.shape._replace(K=depth)) for depth in TILING_DEPTHS]
    return found or nearest(choice, (other for other in shorter if not other.problem()))
