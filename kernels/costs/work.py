"""Gives the `Work` of a launch or of a built-in kernel's choice: what one block asks of the GPU."""

from dataclasses import replace
from functools import lru_cache

from ..choices.choice import Choice
from ..choices.formula import Constants
from ..trace.limits import Budget
from ..trace.runs import Runs, runs_of
from ..tree.binding import Launch
from .counter import WorkCounter
from .work_record import Work

# The fields of `Work` that grow with the tiles that a block stores, and with the K steps it takes.
_PER_TILE_FIELDS = ("global_stores", "store_sectors", "atomic_sectors")
_PER_STEP_FIELDS = (
    "depth",
    "products",
    "multiplies",
    "guards",
    "global_loads",
    "shared_loads",
    "shared_stores",
    "load_passes",
    "fewest_load_passes",
    "strided_passes",
    "load_sectors",
    "used_bytes",
    "shared_load_passes",
    "shared_store_passes",
    "load_conflicts",
    "store_conflicts",
    "tile_waits",
    "overlapped_multiplies",
)


def work_of(
    launch: Launch, constants: Constants | None = None, budget: Budget | None = None
) -> Work:
    """Returns the work of a launch's first block, by interpreting a few trips of each loop.

    `constants` replace the named constants in the launch's typed tree, and `budget` limits the
    processor time that this may take.
    """
    return WorkCounter(launch, constants, budget).count()


@lru_cache(maxsize=4096)
def work_of_choice(choice: Choice) -> Work:
    """Returns the work of the busiest block of a choice: a built-in kernel, settings and a shape.

    Choices that differ only in the order of their blocks, or in how many blocks share a tile, are
    all derived from one sample: that of a block which computes a whole tile. An illegal choice is
    refused.
    """
    unshared = choice.in_plain_order().with_blocks_per_tile(1)
    if unshared == choice:
        return work_of(*choice.launch_to_sample())
    choice.check()
    whole_tile = work_of_choice(unshared)
    if not choice.catalog_entry.tile_sharing:
        return whole_tile
    return _busiest_share(whole_tile, choice.sizes.grid.size, runs_of(choice))


def _busiest_share(whole_tile: Work, blocks: int, runs: Runs) -> Work:
    """Returns the work of a block that takes the longest run of K steps, in the most tiles.

    A run is the consecutive K steps that one block takes. It may be a part of one tile's steps, or
    cross into the next tile.
    """
    share_of_steps = runs.longest / runs.steps
    scaled = {name: share_of_steps * getattr(whole_tile, name) for name in _PER_STEP_FIELDS}
    scaled |= {name: runs.most_tiles * getattr(whole_tile, name) for name in _PER_TILE_FIELDS}
    # The compiler drops the accumulators that it knows to lie outside C. It cannot know them where
    # tiles are cut into runs at different places, since a block then finds its tile at run time.
    kept_share = whole_tile.kept_share if runs.are_alike else 1
    return replace(whole_tile, blocks=blocks, kept_share=kept_share, **scaled)
