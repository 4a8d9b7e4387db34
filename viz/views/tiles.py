"""One kernel over many tiles, at one shape: the heat map, and the best of it."""

import math
import threading

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.costs.explain import modelled
from tilescope.kernels.costs.search import sharing
from tilescope.kernels.costs.waves import schedule
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.model.devices import Device
from tilescope.viz import words
from tilescope.viz.player.deck import Action, Board, Card
from tilescope.viz.timings import Timings
from tilescope.viz.views.timed import Timed, tiles_of, timed
from tilescope.viz.views.traced import work_for
from tilescope.viz.work import elsewhere, is_ready, once, together

OFFERED = 3
CLEARLY_FASTER = 0.96
EVEN_ENOUGH = 0.9
SLOWEST_SHADED = 4  # times the best
Cells = dict[tuple[str, str], Timed]
_quiet_turn = threading.Lock()


@once(256)
@elsewhere
def heat_map(choice: Choice) -> dict[tuple[str, str], Choice]:
    return presets.heat_map(choice)


@once(256)
@elsewhere
def with_shared_tiles(choice: Choice, device: Device) -> list[Choice]:
    """Other ways to share the tiles out, where they are shared or too few to fill the SMs."""
    plan = schedule(work_of_choice(choice), modelled(device))
    if choice.is_bf16 or (plan.evenness > EVEN_ENOUGH and not choice.entry.sharing):
        return []
    usual, compared = choose("pipelined", choice.shape), presets.heat_map(choice).values()
    ways = sharing(choice, device) or sharing(usual, device)
    ways += [usual] * bool(choice.entry.sharing and not usual.problem())
    return [way for way in ways if way not in compared]


def are_ready(choice: Choice, device: Device) -> bool:
    return (
        is_ready(heat_map, choice)
        and is_ready(with_shared_tiles, choice, device)
        and all(is_ready(work_for, cell) for cell in heat_map(choice).values())
    )


def cells_for(timings: Timings, choice: Choice, run: bool = False) -> Cells:
    together(work_for, heat_map(choice).values())
    return {labels: timed(timings, cell, run) for labels, cell in heat_map(choice).items()}


def prepare_quietly(choice: Choice, device: Device) -> None:
    """Nobody is waiting for these, so a crowd's heat maps take one turn between them."""
    with _quiet_turn:
        for cell in [*heat_map(choice).values(), *with_shared_tiles(choice, device)]:
            work_for(cell)


def _ranked(cells: Cells, *others: Timed) -> list[Timed]:
    return sorted([*cells.values(), *others], key=lambda one: one.ms)


def board(cells: Cells, choice: Choice) -> Board:
    def area(label: str) -> tuple[int, list[int]]:
        return math.prod(sides := list(map(int, label.split("×")))), sides

    ranked, rows = _ranked(cells), list(dict.fromkeys(row for row, _ in cells))
    columns = sorted({column for _, column in cells}, key=area)
    bars = {}
    for labels, one in cells.items():
        rank = ranked.index(one) + 1
        shade = max(0, 1 - math.log(one.ms / ranked[0].ms, SLOWEST_SHADED))
        bars[labels] = one.bar(
            str(rank) * (rank <= OFFERED), shade, one.why.reason.headline, one.choice == choice
        )
    titles = ["Thread tile", "Block tile"] if choice.entry.thread_tile else ["Mapping", "Tile"]
    titles[0] = "Blocks" if "tile" in choice.settings and choice.entry.sharing else titles[0]
    return Board(titles, rows, columns, [[bars.get((r, c)) for c in columns] for r in rows])


def best_card(timings: Timings, cells: Cells, current: Timed, faster_only: bool) -> Card:
    def is_faster(one: Timed) -> bool:
        """Like against like, so that the model's error does not pass for a gain."""
        if one.status.timing and current.status.timing:
            return one.ms < CLEARLY_FASTER * current.ms
        return one.why.time.ms < CLEARLY_FASTER * current.why.time.ms and one.ms < current.ms

    shared = with_shared_tiles(current.choice, timings.device) if faster_only else []
    ranked = _ranked(cells, *(timed(timings, choice, run=False) for choice in shared))
    best = [one for one in ranked if not faster_only or is_faster(one)][:OFFERED]
    card = Card("Faster for this shape" if faster_only else "The best three")
    card.aside = "block tile, thread tile" * bool(best and current.choice.entry.thread_tile)
    for one in best:
        blocks = words.plural(one.why.plan.blocks, "block")
        label = tiles_of(one.choice)
        if one.choice in shared:
            label = f"{one.choice.kernel} {words.sides(*one.choice.block_tile)}"
            label += (
                f", {one.choice.settings['splits']} splits"
                if "splits" in one.choice.settings
                else ""
            )
        card.choices.append(bar := one.bar(label, 0, blocks, one.choice == current.choice))
        bar.text += " modelled" if bar.modelled else " measured" if timings.is_live else " recorded"
    if not best:
        card.why = f"No other tile of {current.choice.kernel} that was compared is clearly faster."
        card.actions.append(Action("See the other kernels", {"view": "ladder"}))
    card.busy = any(one.status.state == "pending" for one in cells.values())
    untimed = sum(one.status.state == "missing" for one in cells.values())
    if timings.is_live and untimed and not faster_only:
        card.actions.append(Action(f"Measure the other {untimed} here", {"measure": "true"}))
    return card
