"""What Whole GPU adds where blocks share tiles: each block's run of K, and the adding in C."""

from dataclasses import replace
from math import prod

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import Schedule
from tilescope.kernels.model.access import Ints
from tilescope.kernels.trace.runs import Runs, runs_of
from tilescope.viz.player.deck import Wave, WholeGpu
from tilescope.viz.wording import words
from tilescope.viz.workers.pool import in_worker_process, shared_cache

MAX_LABELLED_TILES = 1024


@shared_cache(64)
@in_worker_process
def _runs(choice: Choice) -> Runs:
    return runs_of(choice)


def picture(made: WholeGpu, choice: Choice, plan: Schedule) -> WholeGpu:
    tiles = prod(choice.tiles)
    sharers = _runs(choice).sharers(np.arange(tiles if tiles <= MAX_LABELLED_TILES else 0))
    made = replace(made, sharers=sharers.tolist())
    last_wave = (tiles - 1) % (plan.sms * plan.resident) + 1
    if plan.blocks == tiles or (gained := min(plan.blocks, plan.sms) - last_wave) <= 0:
        return made
    when = " in its last wave" if last_wave < tiles else ""
    # The player puts a swatch of these SMs' colour before the words.
    room = f"{words.plural(gained, 'SM')} that one block a tile would leave idle{when}."
    return replace(made, room=room, first_gained=last_wave)


def wave(usual: Wave, choice: Choice, plan: Schedule, first_steps: Ints) -> Wave:
    runs = runs_of(choice)
    starts = np.array(usual.tiles) * runs.steps + first_steps
    spans = np.stack([starts, runs.ends(starts)], axis=1) / runs.steps
    caption = usual.caption
    if not usual.first:
        caption = _opening(choice, plan, runs)
    elif len(starts) == plan.sms * plan.resident:
        if runs.most_tiles > 1:
            caption = "As blocks end, the next take their places, each with its own run of K steps."
        elif _is_any_tile_shared(runs):
            caption = (
                "As blocks end, the next take their places, each with its own share of a tile's K."
            )
    if _is_any_tile_shared(runs):
        reads = "K runs across each tile; a stripe is one block's share."
    else:
        reads = "No tile is shared: one block sums all of a tile's K."
    return replace(usual, caption=caption, reads=reads, runs=spans.tolist())


def _is_any_tile_shared(runs: Runs) -> bool:
    return bool((runs.cuts % runs.steps).any())


def _opening(choice: Choice, plan: Schedule, runs: Runs) -> str:
    tiles, blocks = words.plural(prod(choice.tiles), "tile"), words.plural(plan.blocks, "block")
    steps = words.plural(runs.steps, "K step")
    if plan.blocks == prod(choice.tiles) and runs.most_tiles == 1:
        if runs.steps == 1:
            return "With these settings no tile is shared: a tile has only one K step."
        return f"With these settings no tile is shared: each block takes all {steps} of its own."
    if runs.are_alike:
        return (
            f"{len(runs.cuts) - 1} blocks share each tile, and each sums at most {runs.longest:,} "
            f"of its {steps}. That makes {blocks} from {tiles}."
        )
    crossing = ", and goes on into the next tile where one ends" * (runs.most_tiles > 1)
    laid_out = f"The K steps of {tiles} are laid end to end, {runs.cuts[-1]:,} in all."
    if plan.blocks == 1:
        return f"{laid_out} The only block takes them all{crossing}."
    if runs.longest == 1:
        return f"{laid_out} Each of {blocks} takes one."
    return f"{laid_out} Each of {blocks} takes a run of at most {runs.longest:,}{crossing}."


def adding(choice: Choice, plan: Schedule) -> Wave:
    runs, tiles = runs_of(choice), prod(choice.tiles)
    cuts_inside = np.count_nonzero(runs.cuts % runs.steps)
    sums = tiles + int(cuts_inside) * (tiles if runs.are_alike else 1)
    if _is_any_tile_shared(runs):
        caption = (
            "As a block finishes its share of a tile, it adds its sums to C atomically, so that "
            "none is lost."
        )
        reads = f"{sums:,} partial tiles of sums go into {words.plural(tiles, 'tile')}."
    else:
        caption = (
            "As a block finishes a tile, it adds its sums to C atomically, as if the tile were "
            "shared."
        )
        reads = "Each tile gets the sums of one block."
    caption += " An earlier launch has scaled C by beta; the time covers both."
    return Wave("add to C", caption, plan.blocks, [], True, reads, "Adding", adds=True)
