"""One kernel over many tiles, at one shape: the heat map, and the best of it."""

import math

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import problem_on
from tilescope.kernels.model.devices import Device
from tilescope.viz.player.deck import Action, Bar, Board, Card
from tilescope.viz.views.names import tiles_of
from tilescope.viz.views.timed import Timed, sourced_bar, timed_each
from tilescope.viz.views.timings import Timings
from tilescope.viz.wording import reasons, words
from tilescope.viz.workers.failures import Failure
from tilescope.viz.workers.pool import in_worker_process, shared_cache

RANKED = 3
SLOWEST_SHADED = 4  # times the best
Cells = dict[tuple[str, str], Timed | Failure]  # by the labels of a row and a column


@shared_cache(256)
@in_worker_process
def heat_map(choice: Choice, device: Device) -> dict[tuple[str, str], Choice]:
    """The cells that this GPU can launch."""
    cells = presets.heat_map(choice).items()
    return {labels: cell for labels, cell in cells if not problem_on(device, cell)}


def cells_for(timings: Timings, choice: Choice, run: bool = False) -> Cells:
    choices = heat_map(choice, timings.device)
    return dict(zip(choices, timed_each(timings, choices.values(), run), strict=True))


def _fastest_first(cells: Cells) -> list[Timed]:
    timed = (cell for cell in cells.values() if isinstance(cell, Timed))
    return sorted(timed, key=lambda cell: cell.ms)


def board(cells: Cells, choice: Choice) -> Board:
    def area(label: str) -> tuple[int, list[int]]:
        sides = list(map(int, label.split("×")))
        return math.prod(sides), sides

    ranked, rows = _fastest_first(cells), list(dict.fromkeys(row for row, _ in cells))
    columns = sorted({column for _, column in cells}, key=area)
    bars = {}
    for labels, cell in cells.items():
        if isinstance(cell, Failure):
            bars[labels] = Bar("", 0, "no time", modelled=True, note=cell.message)
            continue
        rank = ranked.index(cell) + 1
        shade = max(0, 1 - math.log(cell.ms / ranked[0].ms, SLOWEST_SHADED))
        badge = str(rank) if rank <= RANKED else ""
        cause = reasons.worded(cell.why).headline
        bars[labels] = cell.bar(badge, shade, cause, cell.choice == choice)
    if choice.entry.thread_tile:
        titles = ["Thread tile", "Block tile"]
    elif choice.entry.sharing:
        titles = ["Blocks", "Tile"]
    elif "layout" in choice.settings:
        titles = ["Mapping, layout", "Tile"]
    else:
        titles = ["Mapping", "Tile"]
    return Board(titles, rows, columns, [[bars.get((r, c)) for c in columns] for r in rows])


def best_card(timings: Timings, cells: Cells, current: Choice) -> Card:
    ranked = _fastest_first(cells)
    card = Card("The best three", "block tile, thread tile" if current.entry.thread_tile else "")
    for cell in ranked[:RANKED]:
        blocks = words.plural(cell.why.plan.blocks, "block")
        card.choices.append(
            sourced_bar(timings, cell, tiles_of(cell.choice), blocks, cell.choice == current)
        )
    card.busy = any(cell.status.state == "pending" for cell in ranked)
    untimed = sum(cell.status.state == "missing" for cell in ranked)
    if timings.is_live and untimed:
        card.actions.append(Action(f"Measure the other {untimed} here", {"measure": "true"}))
    return card
