"""Finds which tile of C each block of a built-in kernel starts on, and which K steps it takes.

A K step is the part of K that a block has in shared memory at once. Number the K steps of all the
tiles in one sequence, tile after tile. Each block then takes a "run" of consecutive steps. In
split-K and Stream-K a run may be a part of a tile, and in Stream-K it may cross into the next tile.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..choices.choice import Choice
from ..model.access import Ints
from ..shape import ceil_div
from .events import Access, Event
from .machine import Machine
from .sampler import Sampler
from .threads import Threads


@dataclass(frozen=True)
class Runs:
    """How the sequence of K steps is cut into the blocks' runs."""

    steps: int  # the K steps in one tile
    # The first step of each run, in order, and then the end of the last run. If every tile is cut
    # in the same places, these cover only the first tile.
    cuts: Ints

    @property
    def are_alike(self) -> bool:
        """Whether every tile is cut in the same places."""
        return self.cuts[-1] == self.steps

    @property
    def longest(self) -> int:
        """The most K steps that one block takes."""
        return int(np.diff(self.cuts).max())

    @property
    def most_tiles(self) -> int:
        """The most tiles that one block works on."""
        first_tiles = self.cuts[:-1] // self.steps
        last_tiles = (self.cuts[1:] - 1) // self.steps
        return int((last_tiles - first_tiles).max()) + 1

    def sharers(self, tiles: Ints) -> Ints:
        """Returns how many blocks add to each of the given tiles."""
        first_steps = tiles * self.steps % self.cuts[-1]
        cuts_before_end = self.cuts.searchsorted(first_steps + self.steps)
        cuts_up_to_start = self.cuts.searchsorted(first_steps + 1)
        return 1 + cuts_before_end - cuts_up_to_start

    def ends(self, starts: Ints) -> Ints:
        """Returns, for each step at which a run starts, the step just after that run's last."""
        within_cuts = starts % self.cuts[-1]
        next_cuts = self.cuts[self.cuts.searchsorted(within_cuts + 1)]
        return starts - within_cuts + next_cuts


@lru_cache(maxsize=256)
def runs_of(choice: Choice) -> Runs:
    """Returns the runs of a choice's blocks. Each block is taken to go on until the next starts."""
    grid = choice.sizes.grid
    tiles_down, tiles_across = choice.tiles
    tile_count = tiles_down * tiles_across
    steps = ceil_div(choice.shape.K, choice.k_step)
    if (grid.y, grid.x) == choice.tiles:  # the grid's x and y have one block for each tile
        # blockIdx.z cuts every tile alike, so the blocks of the first tile are enough.
        blocks = np.arange(0, grid.size, tile_count)
        end = steps
    else:
        blocks = np.arange(grid.size)
        end = steps * tile_count
    tiles, first_steps = starts_of(choice, blocks)
    return Runs(steps, cuts=np.append(np.sort(tiles * steps + first_steps), end))


def starts_of(choice: Choice, blocks: Ints) -> tuple[Ints, Ints]:
    """Returns each block's first tile, numbered row by row, and its first K step in that tile."""
    address_in_a, address_in_b = _first_loads(choice, blocks)
    row, k = np.divmod(address_in_a, choice.shape.K)
    column = address_in_b % choice.shape.N
    tile_rows, tile_columns = choice.block_tile
    _, tiles_across = choice.tiles
    return row // tile_rows * tiles_across + column // tile_columns, k // choice.k_step


class _BothLoadsSeen(Exception):
    """Stops the sampler once it has loaded from A and from B."""


def _first_loads(choice: Choice, blocks: Ints) -> tuple[Ints, Ints]:
    """Returns the first addresses in A and in B that each block's first thread loads."""
    # The launch's tree is shared by similar choices, and `constants` has this choice's numbers.
    launch, constants = choice.launch_to_sample()
    threads = Threads(launch.block, launch.grid, blocks, each=1)  # one thread of each block
    addresses: dict[str, Ints] = {}

    def on_event(event: Event) -> None:
        if type(event) is Access and event.buffer.role in ("A", "B"):
            addresses.setdefault(event.buffer.role, threads.spread(event.address).ravel())
            if len(addresses) == 2:
                raise _BothLoadsSeen

    with suppress(_BothLoadsSeen):
        Sampler(Machine(launch, threads, on_event), constants).sample()
    return addresses["A"], addresses["B"]
