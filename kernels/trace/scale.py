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
from tilescope.kernels.model.access import SECTOR_BYTES
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.run import count_accesses
from tilescope.kernels.tree.types import FLOAT32

SECTOR = SECTOR_BYTES // FLOAT32.bytes  # elements


@lru_cache(maxsize=512)
def count(choice: Choice) -> Counts:
    choice.check()
    choice = choice.in_plain_order()  # the weights go by position
    (M, N, K), (rows, cols, step) = choice.shape, choice.tile
    few_rows, down = _classes(M, rows, rows * SECTOR // math.gcd(SECTOR, rows * math.gcd(N, K)))
    few_cols, across = _classes(N, cols, math.lcm(cols, SECTOR))
    weights = np.outer(np.array(down, object), np.array(across, object)).ravel()
    total: Counter[str] = Counter()
    for depth, weight in _depths(K, step):
        small = choice.at(Shape(few_rows, few_cols, depth)).launch()
        total.update(asdict(count_accesses(small, np.tile(weights * weight, small.grid.z))))
    return Counts(**total)


def _least(side: int, tile: int) -> int:
    """In a short unaligned row, one sector could serve a warp both a row's end and a start."""
    return tile + SECTOR * (side % SECTOR != 0)


def _classes(side: int, tile: int, period: int) -> tuple[int, list[int]]:
    """A small side like `side`, and how many blocks each of its blocks stands for."""
    dropped = max(0, (side - max(period, _least(side, tile))) // period)
    small = side - dropped * period
    return small, [1 + dropped * (n < period // tile) for n in range(ceil_div(small, tile))]


def _depths(K: int, step: int) -> list[tuple[int, int]]:
    """Small depths like K, each with its weight in the straight line through them."""
    period = math.lcm(step, SECTOR)
    periods = (K - _least(K, step)) // period
    if periods < 2:
        return [(K, 1)]
    base = K - periods * period
    return [(base, 1 - periods), (base + period, periods)]
