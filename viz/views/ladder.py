"""Many choices side by side: the ladder, the heat map and their table."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.shape import Shape
from tilescope.viz import charts, words
from tilescope.viz.timings import Recorded, Timings

IDEAS = {
    **{name: kernel.idea for name, kernel in KERNELS.items()},
    "register, 1D": "A column of outputs a thread: B's value is reused",
    "pipelined, tuned": "The same, with tiles chosen for this shape",
    "cuBLAS": "NVIDIA's library, in true float32",
}
FIGURES = ("ms", "ms_min", "ms_max", "cublas_ms", "registers", "spill_bytes", "shared_bytes")
rungs = lru_cache(maxsize=32)(presets.ladder)
heat_cells = lru_cache(maxsize=32)(presets.heat_map)


def bar_chart(
    timings: Timings, shape: Shape, **extra: TimingStatus
) -> tuple[str | None, list[TimingStatus]]:
    """The chart, if any rung has a time, and the statuses behind it."""
    statuses = {rung: timings.status(choice) for rung, choice in rungs(shape).items()} | extra
    done = [(rung, status.timing) for rung, status in statuses.items() if status.timing]
    rows = [(rung, 100 * timing.share, timing.ms) for rung, timing in done]
    rows += [("cuBLAS", 100, timing.cublas_ms) for _, timing in done[-1:]]
    bars = tuple(
        (rung, share, f"{share:.0f}% · {words.duration(ms)}", IDEAS.get(rung, ""))
        for rung, share, ms in rows
    )
    return charts.ladder_bars(bars) if bars else None, list(statuses.values())


def heat_chart(timings: Timings, choice: Choice, run: bool) -> tuple[str, list[TimingStatus]]:
    cells, statuses = [], []
    for (row, column), cell in heat_cells(choice.kernel, choice.shape).items():
        statuses.append(status := timings.status(cell, run))
        ms = status.timing.ms if status.timing else None
        text = words.duration(ms) if ms else "…" if status.state == "pending" else "–"
        cells.append((row, column, ms, text, cell == choice))
    rows = tuple(dict.fromkeys(cell[0] for cell in cells))
    columns = sorted({cell[1] for cell in cells}, key=lambda t: [int(n) for n in t.split("×")])
    blocked = choice.entry.thread_tile
    titles = ("thread tile, TM×TN", "block tile, BM×BN") if blocked else ("", "tile")
    return charts.heat_map(tuple(cells), titles, (rows, tuple(columns))), statuses


def as_csv(timings: Timings, choices: Iterable[Choice]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["kernel", *SETTINGS, "shape", *FIGURES, "device", "source", "date", "stale"])
    # A recording names its own device, and a spreadsheet would run a name such as =CMD().
    device = timings.device.name if timings.device.name[0].isalnum() else f"'{timings.device.name}"
    source = ["recorded", timings.recording.date] if isinstance(timings, Recorded) else ["live", ""]
    for choice in dict.fromkeys(choices):
        if (status := timings.status(choice, run=False)).timing:
            settings = [spell(choice.settings.get(name, "")) for name in SETTINGS]
            figures = [getattr(status.timing, name) for name in FIGURES]
            row = [choice.kernel, *settings, choice.shape, *figures, device, *source]
            writer.writerow([*row, spell(status.stale)])
    return out.getvalue()
