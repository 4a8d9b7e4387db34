"""Many choices side by side: the ladder, and a table of times."""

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
from tilescope.viz.player.deck import Bar
from tilescope.viz.timings import Recorded, Timings
from tilescope.viz.views.timed import tiles_of, timed
from tilescope.viz.views.traced import work_for
from tilescope.viz.work import together

IDEAS = {
    **{name: kernel.idea for name, kernel in KERNELS.items()},
    "register, 1D": "A column of outputs a thread: B's value is reused",
    "pipelined, tuned": "The same, with tiles chosen for this shape",
    "cuBLAS": "NVIDIA's library, in true float32",
}
FIGURES = ("ms", "ms_min", "ms_max", "cublas_ms", "registers", "spill_bytes", "shared_bytes")
rungs = lru_cache(maxsize=32)(presets.ladder)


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


def rung_bars(timings: Timings, choice: Choice) -> list[Bar]:
    """At any shape: each rung's speed against the fastest's. The choice joins them."""
    named = {name: rung for name, rung in rungs(choice.shape).items() if not rung.problem()}
    named |= {} if choice in named.values() else {"this choice": choice}
    together(work_for, named.values())
    every = {name: timed(timings, rung) for name, rung in named.items()}
    bars = [
        one.bar(
            name,
            1 / one.ms,
            IDEAS.get(name, f"{choice.kernel} {tiles_of(choice)}"),
            one.choice == choice,
        )
        for name, one in every.items()
    ]
    timing = next((one.status.timing for one in every.values() if one.status.timing), None)
    if timing:
        ms = timing.cublas_ms
        bars.append(Bar("cuBLAS", 1 / ms, words.duration(ms), note=IDEAS["cuBLAS"]))
    for bar in bars:
        rate = float(f"{choice.shape.flop * bar.value / 1e9:.2g}")
        bar.text = f"{'≈ ' * bar.modelled}{rate:g} TFLOP/s, {bar.text.removeprefix('≈ ')}"
    return bars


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
