"""All of C in tiles, beside the SMs that work through them wave by wave."""

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import Schedule, tiles_of
from tilescope.kernels.model.devices import short_name
from tilescope.kernels.shape import ceil_div
from tilescope.viz import words
from tilescope.viz.player.deck import Params, Wave, WholeGpu
from tilescope.viz.player.scenes import small_shape
from tilescope.viz.views.timed import Timed
from tilescope.viz.work import elsewhere, once

MAX_BLOCKS, MAX_WAVES = 20_000, 62  # that play in turn; then it skips to the last two waves


def picture(one: Timed) -> WholeGpu:
    choice, plan = one.choice, one.why.plan
    (M, N, _), (rows, columns) = choice.shape, choice.block_tile
    outside = 1 - M * N / (plan.blocks * rows * columns)
    budgets = " and ".join(plan.binding).capitalize()
    guess = "" if one.status.timing or "registers" not in plan.binding else " (estimated)"
    verb = "limits" if plan.binding == ("shared memory",) else "limit"
    return WholeGpu(
        shape=[M, N],
        tile=[rows, columns],
        device=short_name(one.why.device),
        sms=plan.sms,
        resident=plan.resident,
        room=f"{budgets}{guess} {verb} an SM to {words.plural(plan.resident, 'block')}.",
        outside=""
        if not outside
        else f"{min(outside, 0.99):.0%}"
        if outside >= 0.01
        else "under 1%",
        waves=_waves(choice, plan),
        inside=[[_into(choice, low, right) for right in (False, True)] for low in (False, True)],
    )


def _into(choice: Choice, is_last_row: bool, is_last_column: bool) -> Params:
    """To the block of the small, animated product that has the same edges."""
    grid = choice.at(small_shape(choice)).sizes.grid
    block = is_last_row * (grid.y - 1) * grid.x + is_last_column * (grid.x - 1)
    return {"view": "block", "thread": str(block * choice.threads), "zoom": "block"}


@once(64)
@elsewhere
def _waves(choice: Choice, plan: Schedule) -> list[Wave]:
    size, (M, N, K), (rows, columns) = plan.sms * plan.resident, choice.shape, choice.block_tile
    in_turn = max(2, min(MAX_WAVES, MAX_BLOCKS // size))
    shown = sorted({*range(min(in_turn, plan.waves)), *range(max(0, plan.waves - 2), plan.waves)})
    blocks = [np.arange(n * size, min((n + 1) * size, plan.blocks)) for n in shown]
    ends = np.cumsum([len(wave) for wave in blocks])[:-1]
    downs, acrosses = (np.split(axis, ends) for axis in tiles_of(choice, np.concatenate(blocks)))
    waves = []
    for n, down, across in zip(shown, downs, acrosses, strict=True):
        of_a, of_b = _covered(down, rows, M), _covered(across, columns, N)
        busy = min(len(down), plan.sms)
        waves.append(
            Wave(
                label=f"wave {n + 1:,} of {plan.waves:,}",
                caption=_caption(plan, n, len(down), of_a, of_b),
                first=n * size,
                tiles=(down * ceil_div(N, columns) + across).tolist(),
                from_end=n >= in_turn,
                reads=f"The wave reads {words.plural(of_a, 'row')} of A and "
                f"{words.plural(of_b, 'column')} of B: {words.size(4 * K * (of_a + of_b))}.",
                tally=f"{busy} busy · {plan.sms - busy} idle · {words.plural(plan.waves, 'wave')}",
            )
        )
    done = (
        f"C is finished. The busiest SM ran {words.plural(plan.busiest, 'block')} and the average "
        f"one {words.three_digits(plan.blocks / plan.sms)}; the time is that of the busiest."
    )
    return [*waves, Wave("done", done, plan.blocks, [], True, tally="All idle")]


def _covered(tiles: np.ndarray, tile: int, side: int) -> int:
    return int(np.minimum(tile, side - np.unique(tiles) * tile).sum())


def _caption(plan: Schedule, wave: int, blocks: int, of_a: int, of_b: int) -> str:
    size, idle = plan.sms * plan.resident, plan.sms - blocks
    if wave == 0:
        opening = (
            "Each tile of C is one block of threads, and runs on one SM, a processor of the GPU."
        )
        if idle > 0:
            waiting = words.plural(idle, "SM waits", "SMs wait")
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
