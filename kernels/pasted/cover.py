"""Finds the part of C that one block stores, by running a few blocks of a large launch.

From that follows a grid that covers C at any shape.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..shape import Shape, ceil_div
from ..trace.events import Access, Barrier, Buffer, Event
from ..trace.limits import Budget
from ..trace.machine import Machine
from ..trace.sampler import Sampler
from ..trace.threads import Threads
from ..trace.values import Mask
from ..tree.binding import Dim, Launch
from ..tree.nodes import Assert

SIDE = 4 * 1031  # rows start on 16 bytes, but no larger tile divides it
PROBE_STEPS = 28_000
USUAL_STEP = 8  # with no barrier to show one; enough for a loop that is unrolled by hand
# How blocks are laid over C. In a 2D grid, blockIdx.x runs across the columns or down the rows. In
# a 1D grid, it numbers the tiles, or runs of cells that go on from one row into the next.
Way = Literal["x across", "x down", "tiles", "cells"]


@dataclass(frozen=True)
class Cover:
    """The rows and columns of C that one block stores, and how the blocks are laid out."""

    rows: int  # of C; SIDE stands for all of them
    columns: int
    way: Way = "x across"
    step: int = USUAL_STEP  # along K
    arrays: tuple[Buffer, ...] = ()  # shared and local
    pitch: tuple[int, int] = (0, 0)  # the rows and columns from one block's start to the next's

    def grid(self, shape: Shape) -> Dim:
        """Returns the smallest grid that covers C at this shape."""
        down, across = (
            1 if tile >= SIDE else ceil_div(side, tile)
            for side, tile in ((shape.M, self.rows), (shape.N, self.columns))
        )
        return {
            "x across": Dim(across, down),
            "x down": Dim(down, across),
            "tiles": Dim(across * down),
            "cells": Dim(ceil_div(shape.M * shape.N, self.rows * self.columns)),
        }[self.way]

    @property
    def tile(self) -> Shape:
        """The sides of a block's work. Shapes just past their multiples have ragged edges."""
        rows, columns = (side if 1 < side < SIDE else 4 for side in (self.rows, self.columns))
        if self.way == "cells":
            rows = columns = max(math.isqrt(self.rows * self.columns), 4)
        return Shape(rows, columns, self.step)


class _Probe(Sampler):
    """Runs a few blocks to see what they store, and ignores the kernel's assertions."""

    def run_assert(self, node: Assert, mask: Mask) -> Mask:
        return mask  # it is about the real shape and block, and these are made up


def cover_of(launch: Launch) -> Cover:
    """Compares the cells that the first block stores with those that its neighbours store.

    In `launch`, C must be SIDE by SIDE, with so many blocks that none has a second tile to do.
    """
    block, grid = launch.block, launch.grid
    (first, right, below), step, arrays = _stores(launch, [0, 1, grid.x * (grid.y > 1)])
    if not first.size:
        return Cover(block.y, block.x, "x across", step, arrays)
    rows, columns = (int(side) + 1 for side in np.ptp(first, axis=1))
    x_moves, y_moves = (
        other.min(axis=1) != first.min(axis=1) if other.size else (False, False)
        for other in (right, below)
    )
    way: Way = (
        "x down"
        if (x_moves[0] and not x_moves[1]) or (y_moves[1] and not y_moves[0])
        else "x across"
    )
    if not any(y_moves) and x_moves[0] != x_moves[1] and max(rows, columns) < SIDE:
        # Numbered in one dimension. Does the block after a row's last start a row, or run on?
        along = int(x_moves[1])
        (beyond, _), _, _ = _stores(launch, [ceil_div(SIDE, (rows, columns)[along]), 0])
        if beyond.size:
            way = "cells" if beyond[along].min() and min(rows, columns) == 1 else "tiles"
    moves = [other.min(axis=1) - first.min(axis=1) for other in (right, below) if other.size]
    down, across = np.max([(0, 0), *moves], axis=0).tolist()
    return Cover(rows, columns, way, step, arrays, (down, across))


def _stores(launch: Launch, blocks: list[int]) -> tuple[list[np.ndarray], int, tuple[Buffer, ...]]:
    """Runs these blocks, and returns the cells of C that each stores, the K step and the arrays."""
    threads = Threads(launch.block, launch.grid, np.array(blocks))
    stored, trips = [np.full(threads.shape, -1)], [0.0]

    def see(event: Event) -> None:
        if type(event) is Access and event.writes and event.buffer.role == "C":
            for last in {0, event.width - 1}:
                stored.append(threads.spread(np.where(event.mask, event.address + last, -1)))
        elif type(event) is Barrier:
            trips.append(sampler.weight)

    sampler = _Probe(machine := Machine(launch, threads, see), budget=Budget(PROBE_STEPS))
    sampler.run(1.0, 1.0)
    shape, order = launch.shape, launch.binding.matrices["C"].order
    cells = [
        np.array(np.unravel_index(row[row >= 0], shape.of("C"), order)) for row in np.hstack(stored)
    ]
    arrays = tuple(machine.allocated.values())
    sides = [side for array in machine.shared if len(array.shape) > 1 for side in array.shape[-2:]]
    step = round(shape.K / max(trips)) if max(trips) > 1 else 0
    if step not in sides:  # the barriers' spacing matches no side of a shared tile
        step = min((side for side in sides if side > 1), default=step or USUAL_STEP)
    return cells, max(1, min(step, 128)), arrays


def likely_blocks(cover: Cover, constants: list[int], is_2d: bool) -> list[Dim]:
    """Lists blocks that would suit the kernel's arrays and constants, the likeliest first."""
    shared = [a.shape[-2:] for a in cover.arrays if a.space == "shared"]
    own = [a.shape for a in cover.arrays if a.space == "local" and len(a.shape) <= 2]
    pairs = [
        (side, side) for side in sorted(min(s) if len(s) > 1 else math.isqrt(s[0]) for s in shared)
    ]
    pairs += [(sides[1], sides[0]) for sides in shared if len(sides) > 1]
    if own and all(cover.pitch):  # each thread has a tile of its own, in its largest array
        (BM, BN), sums = cover.pitch, max(own, key=math.prod)
        down, across = sums if len(sums) == 2 else (sums[0], 1)
        side = math.isqrt(threads := BM * BN // (down * across))
        pairs[:0] = [
            (BN // across, BM // down),
            (BM // down, BN // across),
            (side, side),
            (threads, 1),
        ]
        if not is_2d:
            pairs = pairs[3:] + pairs[:3]  # the flat block first
        elif len(sums) == 1:
            pairs = pairs[2:] + pairs[:2]  # the square block first
    pairs += [(a, a) for a in constants] + [(a, b) for a in constants for b in constants]
    pairs += [(a // b, a // b) for a in constants for b in constants if a > b and not a % b]
    blocks = [Dim(*pair) for pair in [*pairs, (16, 16)]]
    if not is_2d:
        blocks = [*(Dim(block.size) for block in blocks), *map(Dim, constants)]
    return [block for block in dict.fromkeys(blocks) if 1 < block.size <= 1024]
