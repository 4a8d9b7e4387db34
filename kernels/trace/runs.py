"""Which tile each block starts on and, where blocks share tiles, which K steps each takes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.retune import retuned
from tilescope.kernels.model.access import Ints
from tilescope.kernels.shape import ceil_div
from tilescope.kernels.trace.events import Access, Event
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.sampler import Sampler
from tilescope.kernels.trace.threads import Threads


class _SeenEnough(Exception):
    pass


def starts_of(choice: Choice, blocks: Ints) -> tuple[Ints, Ints]:
    """Each block's tile, numbered row by row, and K step: from its first thread's first loads."""
    launch, constants = retuned(choice)
    threads, first = Threads(launch.block, launch.grid, blocks, each=1), dict[object, Ints]()

    def see(event: Event) -> None:
        if type(event) is Access and event.buffer.role in ("A", "B"):
            first.setdefault(event.buffer.role, threads.spread(event.address).ravel())
            if len(first) == 2:
                raise _SeenEnough

    with suppress(_SeenEnough):
        Sampler(Machine(launch, threads, see), constants).run(1.0, 1.0)
    (_, N, K), (rows, columns) = choice.shape, choice.block_tile
    tiles = first["A"] // K // rows * choice.tiles[1] + first["B"] % N // columns
    return tiles, first["A"] % K // choice.k_step


@dataclass(frozen=True)
class Runs:
    """With K steps numbered tile after tile, each block goes on until the next one's start."""

    steps: int  # in a tile
    cuts: Ints  # the starts in order, and then the end: of all the tiles, or of one like the rest

    @property
    def are_alike(self) -> bool:
        """Whether every tile is cut in the same places."""
        return self.cuts[-1] == self.steps

    @property
    def longest(self) -> int:
        return int(np.diff(self.cuts).max())

    @property
    def most_tiles(self) -> int:
        """That one block works on."""
        return int(((self.cuts[1:] - 1) // self.steps - self.cuts[:-1] // self.steps).max()) + 1

    def sharers(self, tiles: Ints) -> Ints:
        """How many blocks add to each of these."""
        first = tiles * self.steps % self.cuts[-1]
        return 1 + self.cuts.searchsorted(first + self.steps) - self.cuts.searchsorted(first + 1)

    def ends(self, starts: Ints) -> Ints:
        within = starts % self.cuts[-1]
        return starts - within + self.cuts[self.cuts.searchsorted(within + 1)]


@lru_cache(maxsize=256)
def runs_of(choice: Choice) -> Runs:
    grid, (down, across) = choice.sizes.grid, choice.tiles
    steps, are_alike = ceil_div(choice.shape.K, choice.k_step), (grid.y, grid.x) == (down, across)
    tiles, first = starts_of(choice, np.arange(0, grid.size, down * across if are_alike else 1))
    end = steps if are_alike else steps * down * across
    return Runs(steps, np.append(np.sort(tiles * steps + first), end))
