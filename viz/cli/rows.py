"""The rows that `bench`, `tune` and `explain` print, and where their times come from."""

import time
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu import live, recording
from tilescope.kernels.gpu.batch import measure_all
from tilescope.kernels.gpu.timing import Timing, TimingStatus
from tilescope.kernels.model.devices import Device, lacks
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.viz.cli.output import progress, say
from tilescope.viz.views.timings import Recorded
from tilescope.viz.wording import words

Row = dict[str, Any]


def open_source(path: Path | None, quietly: bool = False) -> live.Gpu | Recorded:
    if path:
        return Recorded(recording.load(path))
    try:
        return live.open_gpu()
    except Refusal as refusal:
        if not quietly:
            say(
                f"{refusal} These times are recorded; with an NVIDIA GPU and the "
                "cu12 or cu13 extra they are live.",
                error=True,
            )
        return Recorded(recording.shipped())


def timed_rows(source: live.Gpu | Recorded, choices: Sequence[Choice]) -> list[Row]:
    name = source.device.name
    if isinstance(source, Recorded):
        rows = []
        for choice in choices:
            status = source.status(choice)
            origin = {"source": "recorded", "date": status.date or source.recording.date}
            rows.append(choice_row(choice, status, name) | origin)
        return rows
    with progress() as bar:
        statuses = bar.track(
            measure_all(source, choices), len(choices), description="Compiling and timing"
        )
        return [_or_recorded(c, status, source.device) for c, status in statuses]


def _or_recorded(choice: Choice, status: TimingStatus, device: Device) -> Row:
    """Where this GPU lacks the kernel's instructions, the row is the shipped recording's."""
    if not (lack := lacks(device.capability, choice.inputs)):
        return choice_row(choice, status, device.name)
    [row] = timed_rows(Recorded(recording.shipped()), [choice])
    shown = f"This time was recorded on {row['device']}." if row["ms"] else "Nor is it recorded."
    return row | {"note": f"{lack} {shown}"}


def choice_row(choice: Choice, status: TimingStatus, device: str) -> Row:
    row = row_of(choice.kernel, choice.settings, choice.shape, status, device)
    return row | {"inputs": choice.inputs.name}


def row_of(
    kernel: str, settings: dict[str, Any], shape: Shape, status: TimingStatus, device: str
) -> Row:
    timing = status.timing
    return {
        "kernel": kernel,
        "settings": settings,
        "shape": str(shape),
        "inputs": "float32",
        **(asdict(timing) if timing else dict.fromkeys(field.name for field in fields(Timing))),
        "gflops": timing and round(words.gflops(shape, timing), 3),
        "device": device,
        "source": "live",
        "date": time.strftime("%Y-%m-%d"),
        "stale": status.stale,
        "note": status.note,
    }


def status_of(row: Row) -> TimingStatus:
    """The timing that a row holds, if it holds one."""
    if not row["ms"]:
        return TimingStatus(state="missing")
    timing = Timing(**{field.name: row[field.name] for field in fields(Timing)})
    return TimingStatus(timing, date=row["date"], is_stale=lambda: row["stale"])
