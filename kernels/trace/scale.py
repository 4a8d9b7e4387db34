"""Exact counts for a launch of any size, from at most two small ones.

In a built-in kernel, one more period of rows or columns adds the same blocks again, with the same
alignment. So one block of each edge and alignment class is traced, and weighted by how many there
are. One more period of K adds the same steps again, so two depths give a straight line.
"""

import math
from collections import Counter
from dataclasses import asdict
from functools import lru_cache

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.model.access import LINE_BYTES, SECTOR_BYTES, Ints
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.run import count_accesses
from tilescope.kernels.trace.runs import Runs, runs_of


@lru_cache(maxsize=512)
def count(choice: Choice) -> Counts:
    choice.check()
    choice = choice.in_plain_order()  # the weights go by position
    # In elements. What an asynchronous copy counts depends on where lines start too.
    sector = (
        LINE_BYTES if choice.inputs.needs_matrix_cores else SECTOR_BYTES
    ) // choice.inputs.bytes
    (few_rows, down), (few_cols, across) = _both_ways(choice.shape, choice.block_tile, sector)
    weights, total = _weights(down, across), Counter[str]()
    for depth, weight in _depths(choice.shape.K, choice.tile.K, sector):
        small = choice.at(Shape(few_rows, few_cols, depth)).with_blocks_a_tile(1).launch()
        total.update(asdict(count_accesses(small, weights * weight)))
    counts = Counts(**total)
    if choice.entry.sharing:  # the loads are the same, but each of a tile's blocks adds to it
        adds = count_accesses(small, _sharers(runs_of(choice), down, across))
        counts.global_store_requests = adds.global_store_requests
        counts.global_store_sectors = adds.global_store_sectors
    for n, earlier in enumerate(choice.launch().earlier):  # with a thread for each cell
        tile = earlier.block.y, earlier.block.x
        (few_rows, down), (few_cols, across) = _both_ways(choice.shape, tile, sector)
        small = choice.at(Shape(few_rows, few_cols, 1)).launch().earlier[n]
        counts += count_accesses(small, _weights(down, across))
    return counts


def _both_ways(shape: Shape, tile: tuple[int, int], sector: int) -> list[tuple[int, Ints]]:
    (M, N, K), (rows, cols) = shape, tile
    tall = rows * sector // math.gcd(sector, rows * math.gcd(N, K))
    return [_classes(M, rows, tall, sector), _classes(N, cols, math.lcm(cols, sector), sector)]


def _weights(down: Ints, across: Ints) -> np.ndarray:
    return np.outer(*(np.bincount(classes).astype(object) for classes in (down, across))).ravel()


def _sharers(runs: Runs, down: Ints, across: Ints) -> np.ndarray:
    """For each class of tile, the blocks that add to such tiles."""
    weights, starts = _weights(down, across), runs.cuts[runs.cuts % runs.steps > 0]
    if runs.are_alike:
        return weights * (1 + len(starts))
    row, column = np.divmod(starts // runs.steps, len(across))
    return weights + np.bincount(down[row] * (across[-1] + 1) + across[column], None, len(weights))


def _least(side: int, tile: int, sector: int) -> int:
    """In a short unaligned row, one sector could serve a warp both a row's end and a start."""
    return tile + sector * (side % sector != 0)


def _classes(side: int, tile: int, period: int, sector: int) -> tuple[int, Ints]:
    """A small side like `side`, and for each block along `side`, the one there that is like it."""
    dropped = period * max(0, (side - max(period, _least(side, tile, sector))) // period)
    small = side - dropped
    repeats = np.arange(dropped // tile) % (period // tile)
    return small, np.append(repeats, np.arange(ceil_div(small, tile)))


def _depths(K: int, step: int, sector: int) -> list[tuple[int, int]]:
    """Small depths like K, each with its weight in the straight line through them."""
    period = math.lcm(step, sector)
    periods = (K - _least(K, step, sector)) // period
    if periods < 2:
        return [(K, 1)]
    base = K - periods * period
    return [(base, 1 - periods), (base + period, periods)]
