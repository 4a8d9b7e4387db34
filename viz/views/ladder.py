"""Many choices side by side: the ladder, and a table of times."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device, lacks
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
FIRST_SETTINGS = 10  # later ones go at the end of a row, so that no column moves
rungs = lru_cache(maxsize=32)(presets.ladder)


@lru_cache(maxsize=32)
def every_rung(shape: Shape, device: Device) -> dict[str, Choice]:
    """Those that this GPU can run, with the kernels that share tiles or use bf16."""
    return {
        name: presets.on_device(rung, device)
        for name, rung in presets.all_rungs(shape).items()
        if not lacks(device.capability, rung.is_bf16)
    }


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
    named = every_rung(choice.shape, timings.device)
    named = {name: rung for name, rung in named.items() if not rung.problem()}
    named |= {} if choice in named.values() else {"this choice": choice}
    together(work_for, named.values())
    every = {name: timed(timings, rung) for name, rung in named.items()}
    bars, in_bf16, library = list[Bar](), list[Bar](), list[Bar]()
    for name, one in every.items():
        idea = IDEAS.get(name, f"{choice.kernel} {tiles_of(choice)}")
        bar = one.bar(name, 1 / one.ms, idea, one.choice == choice)
        (in_bf16 if one.choice.is_bf16 else bars).append(bar)
        if (timing := one.status.timing) and not (one.choice.is_bf16 or library):
            ms = timing.cublas_ms
            library.append(Bar("cuBLAS", 1 / ms, words.duration(ms), note=IDEAS["cuBLAS"]))
    for bar in (bars := bars + library + in_bf16):
        rate = float(f"{choice.shape.flop * bar.value / 1e9:.2g}")
        bar.text = f"{'≈ ' * bar.modelled}{rate:g} TFLOP/s, {bar.text.removeprefix('≈ ')}"
    for bar in in_bf16:
        bar.value, bar.note = 0, "In bf16, which is less exact, so it has no bar"
    return bars


def as_csv(timings: Timings, choices: Iterable[Choice]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    first, later = list(SETTINGS)[:FIRST_SETTINGS], list(SETTINGS)[FIRST_SETTINGS:]
    origin = ["device", "source", "date", "stale"]
    writer.writerow(["kernel", *first, "shape", *FIGURES, *origin, *later, "inputs"])
    # A recording names its own device, and a spreadsheet would run a name such as =CMD().
    device = timings.device.name if timings.device.name[0].isalnum() else f"'{timings.device.name}"
    source = ["recorded", timings.recording.date] if isinstance(timings, Recorded) else ["live", ""]
    for choice in dict.fromkeys(choices):
        if (status := timings.status(choice, run=False)).timing:
            head, tail = (
                [spell(choice.settings.get(n, "")) for n in part] for part in (first, later)
            )
            figures = [getattr(status.timing, name) for name in FIGURES]
            row = [choice.kernel, *head, choice.shape, *figures, device, *source]
            writer.writerow([*row, spell(status.stale), *tail, choice.sizes.inputs.name])
    return out.getvalue()
