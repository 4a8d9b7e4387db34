"""All of C in tiles, beside the SMs that work through them wave by wave."""

from math import prod

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import Schedule
from tilescope.kernels.model.devices import short_name
from tilescope.kernels.trace.runs import starts_of
from tilescope.viz.pages.explore import shared_tiles
from tilescope.viz.player.deck import Params, Wave, WholeGpu
from tilescope.viz.player.scenes import scaled_down, small_shape
from tilescope.viz.views.timed import Timed
from tilescope.viz.wording import words
from tilescope.viz.workers.pool import in_worker_process, shared_cache

MAX_BLOCKS, MAX_WAVES = 20_000, 62  # that play in turn; then it skips to the last two waves


def picture(one: Timed) -> WholeGpu:
    choice, plan = one.choice, one.why.plan
    (M, N, _), (rows, columns) = choice.shape, choice.block_tile
    outside = 1 - M * N / (prod(choice.tiles) * rows * columns)
    budgets = list(plan.binding)
    if "registers" in budgets and not one.status.timing:
        budgets[budgets.index("registers")] = "registers (estimated)"
    subject = words.capitalised(words.listed(budgets))
    verb = "limits" if plan.binding == ("shared memory",) else "limit"
    made = WholeGpu(
        shape=[M, N],
        tile=[rows, columns],
        device=short_name(one.why.device),
        sms=plan.sms,
        resident=plan.resident,
        room=f"{subject} {verb} an SM to {words.plural(plan.resident, 'block')}.",
        outside=""
        if not outside
        else f"{min(outside, 0.99):.0%}"
        if outside >= 0.01
        else "under 1%",
        waves=_waves(choice, plan),
        inside=_ways_in(choice),
    )
    return shared_tiles.picture(made, choice, plan) if choice.entry.sharing else made


@shared_cache(64)
@in_worker_process
def _ways_in(choice: Choice) -> list[list[Params]]:
    """To the blocks of the small, animated product that have the same edges."""
    small = scaled_down(choice, small_shape(choice))
    (down, across), blocks = small.tiles, np.arange(small.sizes.grid.size)
    tiles = starts_of(small, blocks)[0].tolist()

    def into(tile: int) -> Params:
        return {"view": "block", "thread": str(tiles.index(tile) * small.threads), "zoom": "block"}

    return [[into(row * across + column) for column in (0, across - 1)] for row in (0, down - 1)]


@shared_cache(64)
@in_worker_process
def _waves(choice: Choice, plan: Schedule) -> list[Wave]:
    size = plan.sms * plan.resident
    in_turn = max(2, min(MAX_WAVES, MAX_BLOCKS // size))
    shown = sorted({*range(min(in_turn, plan.waves)), *range(max(0, plan.waves - 2), plan.waves)})
    blocks = [np.arange(n * size, min((n + 1) * size, plan.blocks)) for n in shown]
    ends = np.cumsum([len(wave) for wave in blocks])[:-1]
    starts = (np.split(part, ends) for part in starts_of(choice, np.concatenate(blocks)))
    waves = []
    for n, tiles, steps in zip(shown, *starts, strict=True):
        busy = min(len(tiles), plan.sms)
        wave = Wave(f"wave {n + 1:,} of {plan.waves:,}", "", n * size, tiles.tolist(), n >= in_turn)
        wave.tally = f"{busy} busy · {plan.sms - busy} idle · {words.plural(plan.waves, 'wave')}"
        of_a, of_b = _covered(choice, tiles)
        wave.caption = _caption(plan, n, len(tiles), of_a, of_b)
        wave.reads = (
            f"The wave reads {words.plural(of_a, 'row')} of A and {words.plural(of_b, 'column')} "
            f"of B: {words.size(choice.inputs.bytes * choice.shape.K * (of_a + of_b))}."
        )
        waves.append(shared_tiles.wave(wave, choice, plan, steps) if choice.entry.sharing else wave)
    waves += [shared_tiles.adding(choice, plan)] if choice.entry.sharing else []
    done = (
        f"C is finished. The busiest SM ran {words.plural(plan.busiest, 'block')} and the average "
        f"one {words.three_digits(plan.blocks / plan.sms)}; the time is that of the busiest."
    )
    return [*waves, Wave("done", done, plan.blocks, [], True, tally="All idle")]


def _covered(choice: Choice, tiles: np.ndarray) -> list[int]:
    """The rows and the columns of C that these tiles lie in."""
    axes = zip(np.divmod(tiles, choice.tiles[1]), choice.block_tile, choice.shape, strict=False)
    return [int(np.minimum(tile, side - np.unique(at) * tile).sum()) for at, tile, side in axes]


def _caption(plan: Schedule, wave: int, blocks: int, of_a: int, of_b: int) -> str:
    size, idle = plan.sms * plan.resident, plan.sms - blocks
    if wave == 0:
        opening = (
            "Each tile of C is one block of threads, and runs on one SM, a processor of the GPU."
        )
        if idle > 0:
            waiting = words.plural(idle, "SM waits", "SMs wait")
            if blocks == 1:
                return f"{opening} Here there is only 1 block, so {waiting}."
            return f"{opening} These tiles make only {words.plural(blocks, 'block')}, so {waiting}."
        if plan.waves == 1:
            return f"{opening} All {blocks:,} fit at once."
        return (
            f"{opening} The {size:,} that fit at once are called a wave; the rest wait their turn."
        )
    if blocks < size:
        rest = (
            f"{words.plural(idle, 'SM has', 'SMs have')} nothing to do"
            if idle > 0
            else "the SMs are not full"
        )
        few = words.plural(blocks, "block")
        return f"The last wave has only {few} for {size:,} places, so {rest}."
    return (
        f"As blocks end, the next take their places. These share {words.plural(of_a, 'row')} of A "
        f"and {words.plural(of_b, 'column')} of B through the L2 cache."
    )
