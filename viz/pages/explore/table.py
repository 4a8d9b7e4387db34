"""Explore's times as a CSV table. A modelled time has its own column, and is never in `ms`."""

from collections.abc import Iterable

from tilescope.kernels.choices.catalog import SETTINGS, spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import problem_on
from tilescope.viz.pages.explore import offers
from tilescope.viz.views import ladder
from tilescope.viz.views.timed import Timed, timed_each
from tilescope.viz.views.timings import Recorded, Timings
from tilescope.viz.wording import reasons, spreadsheet
from tilescope.viz.workers.failures import Failure

FIGURES = ("ms", "ms_min", "ms_max", "cublas_ms", "registers", "spill_bytes", "shared_bytes")
FIRST_SETTINGS = 10  # later ones go at the end of a row, so that no column moves
COLUMNS = [
    *("kernel", *list(SETTINGS)[:FIRST_SETTINGS], "shape", *FIGURES),
    *("device", "source", "date", "stale", *list(SETTINGS)[FIRST_SETTINGS:], "inputs"),
    *("modelled_ms", "blocks", "waves", "reason", "note"),
]


def choices_on_screen(timings: Timings, choice: Choice, pinned: Choice | None) -> list[Choice]:
    """Those that any of Explore's tabs gives a time for, with the chosen one first."""
    device = timings.device
    choices = [choice, pinned] if pinned else [choice]
    choices += ladder.every_rung(choice.shape, device).values()
    if not problem_on(device, choice):
        choices += offers.rivals_of(choice, device)
    return [one for one in dict.fromkeys(choices) if not problem_on(device, one)]


def as_csv(timings: Timings, choices: Iterable[Choice]) -> str:
    choices = list(choices)
    rows: list[Iterable[object]] = [COLUMNS]
    for choice, one in zip(choices, timed_each(timings, choices, run=False), strict=True):
        row: dict[str, object] = {
            name: spell(value) if isinstance(value, bool) else value for name, value in choice.items
        }
        row |= {"kernel": choice.kernel, "shape": str(choice.shape), "device": timings.device.name}
        row["inputs"] = choice.inputs.name
        row |= {"note": one.message} if isinstance(one, Failure) else _times(timings, one)
        rows.append([row.get(column) for column in COLUMNS])
    return spreadsheet.as_csv(rows)


def _times(timings: Timings, one: Timed) -> dict[str, object]:
    row: dict[str, object] = {
        "source": "modelled",
        "modelled_ms": float(f"{one.why.time.ms:.3g}"),
        "shared_bytes": one.choice.shared_bytes,
        "blocks": one.why.plan.blocks,
        "waves": one.why.plan.waves,
        "reason": reasons.worded(one.why).headline,
    }
    if one.status.timing:
        row |= {name: getattr(one.status.timing, name) for name in FIGURES}
        row["stale"] = spell(one.status.stale)
        if isinstance(timings, Recorded):
            row |= {"source": "recorded", "date": one.status.date}
        else:
            row["source"] = "live"
    elif one.status.state == "failed":
        row["note"] = one.status.note
    return row
