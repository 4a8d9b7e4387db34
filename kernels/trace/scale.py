"""Gives exact counts of a built-in kernel's accesses at any size, by tracing small launches.

Two blocks make the same accesses if they meet the same edges of the matrices and have the same
alignment to memory's 32-byte sectors. Call such blocks a class. The classes repeat along M and N,
so a small launch has one block of each, whose counts are weighted by the size of its class. The
accesses also repeat along K, so the counts at two small values of K give a straight line.
"""

import math
from collections import Counter
from dataclasses import asdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..choices.choice import Choice
from ..model.access import LINE_BYTES, SECTOR_BYTES, Ints
from ..shape import Shape, ceil_div
from .events import Counts
from .run import count_accesses
from .runs import Runs, runs_of


class _ReducedAxis(NamedTuple):
    """M or N, shortened to as few blocks as keep one of every class."""

    length: int  # of the shortened side, in elements
    classes: Ints  # for each block along the real side, the block of the short side that is like it


@lru_cache(maxsize=512)
def count(choice: Choice) -> Counts:
    """Returns the totals of a choice's memory accesses, over every kernel that it launches."""
    choice.check()
    choice = choice.in_plain_order()  # so that a block's number tells which tile it takes
    # An asynchronous copy's count depends also on where the 128-byte cache lines start.
    alignment_bytes = LINE_BYTES if choice.inputs.needs_matrix_cores else SECTOR_BYTES
    alignment = alignment_bytes // choice.inputs.bytes  # in elements, here and in all below
    counts = _count_main_launch(choice, alignment)
    for position in range(len(choice.launch().earlier)):
        counts += _count_earlier_launch(choice, position, alignment)
    return counts


def _count_main_launch(choice: Choice, alignment: int) -> Counts:
    rows, columns = _reduced_axes(choice.shape, choice.block_tile, alignment)
    class_sizes = _class_sizes(rows, columns)
    totals = Counter[str]()
    for small_k, weight in _weighted_depths(choice.shape.K, choice.tile.K, alignment):
        small_shape = Shape(rows.length, columns.length, small_k)
        small_launch = choice.at(small_shape).with_blocks_per_tile(1).launch()
        totals.update(asdict(count_accesses(small_launch, class_sizes * weight)))
    counts = Counts(**totals)
    # In split-K and Stream-K several blocks share a tile. That changes no load, but each of those
    # blocks adds to C.
    if choice.catalog_entry.tile_sharing:
        stores = count_accesses(small_launch, _blocks_by_class(runs_of(choice), rows, columns))
        counts.global_store_requests = stores.global_store_requests
        counts.global_store_sectors = stores.global_store_sectors
    return counts


def _count_earlier_launch(choice: Choice, position: int, alignment: int) -> Counts:
    """Counts a kernel that runs before the main one, with a thread for each cell of C."""
    block = choice.launch().earlier[position].block
    rows, columns = _reduced_axes(choice.shape, (block.y, block.x), alignment)
    small_launch = choice.at(Shape(rows.length, columns.length, K=1)).launch().earlier[position]
    return count_accesses(small_launch, _class_sizes(rows, columns))


def _reduced_axes(
    shape: Shape, tile: tuple[int, int], alignment: int
) -> tuple[_ReducedAxis, _ReducedAxis]:
    """Returns M and N, each shortened by whole periods after which the blocks' classes repeat."""
    M, N, K = shape
    tile_rows, tile_columns = tile
    # The next row of tiles starts `tile_rows * K` elements on in A, and `tile_rows * N` in C.
    row_period = tile_rows * alignment // math.gcd(alignment, tile_rows * math.gcd(N, K))
    column_period = math.lcm(tile_columns, alignment)
    return (
        _reduced_axis(M, tile_rows, row_period, alignment),
        _reduced_axis(N, tile_columns, column_period, alignment),
    )


def _reduced_axis(length: int, tile_side: int, period: int, alignment: int) -> _ReducedAxis:
    """Shortens one side by whole periods. All four arguments are in elements."""
    shortest = max(period, _shortest_length(length, tile_side, alignment))
    dropped = period * max(0, (length - shortest) // period)
    short_length = length - dropped
    dropped_blocks = np.arange(dropped // tile_side) % (period // tile_side)
    kept_blocks = np.arange(ceil_div(short_length, tile_side))
    return _ReducedAxis(short_length, np.append(dropped_blocks, kept_blocks))


def _shortest_length(length: int, tile_side: int, alignment: int) -> int:
    """Returns how far a side of a matrix may be shortened without changing any access's cost."""
    if length % alignment == 0:
        return tile_side
    # In a shorter unaligned row, one sector could serve a warp both a row's end and the next start.
    return tile_side + alignment


def _class_sizes(rows: _ReducedAxis, columns: _ReducedAxis) -> np.ndarray:
    """Returns, for each tile of the small launch, how many tiles of the real one are like it."""
    # As Python's integers, since a weighted count can overflow 64 bits.
    down = np.bincount(rows.classes).astype(object)
    across = np.bincount(columns.classes).astype(object)
    return np.outer(down, across).ravel()


def _blocks_by_class(runs: Runs, rows: _ReducedAxis, columns: _ReducedAxis) -> np.ndarray:
    """Returns, for each tile of the small launch, how many blocks add to the tiles like it.

    `runs` says where the tiles' K steps are cut between one block and the next.
    """
    class_sizes = _class_sizes(rows, columns)
    cuts_inside_tiles = runs.cuts[runs.cuts % runs.steps > 0]  # each gives its tile one more block
    if runs.are_alike:
        return class_sizes * (1 + len(cuts_inside_tiles))
    tile_row, tile_column = np.divmod(cuts_inside_tiles // runs.steps, len(columns.classes))
    classes_across = columns.classes[-1] + 1
    class_of_cut = rows.classes[tile_row] * classes_across + columns.classes[tile_column]
    return class_sizes + np.bincount(class_of_cut, minlength=len(class_sizes))


def _weighted_depths(K: int, k_step: int, alignment: int) -> list[tuple[int, int]]:
    """Returns small values of K, each with a weight, whose weighted counts sum to those at K."""
    period = math.lcm(k_step, alignment)
    periods = (K - _shortest_length(K, k_step, alignment)) // period
    if periods < 2:
        return [(K, 1)]
    base = K - periods * period
    # This is count(base) + periods * (count(base + period) - count(base)).
    return [(base, 1 - periods), (base + period, periods)]
