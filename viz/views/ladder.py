"""The ladder: every kernel at one shape, side by side."""

from functools import lru_cache

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import problem_on
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device, lacks
from tilescope.kernels.shape import Shape
from tilescope.viz.player.deck import Bar
from tilescope.viz.views import charts
from tilescope.viz.views.names import told_apart
from tilescope.viz.views.timed import timed_each
from tilescope.viz.views.timings import Timings
from tilescope.viz.wording import words
from tilescope.viz.workers.failures import Failure

IDEAS = {
    **{name: kernel.idea for name, kernel in KERNELS.items()},
    "register, 1D": "A column of outputs a thread: B's value is reused",
    "pipelined, tuned": "The same, with tiles chosen for this shape",
    "cuBLAS": "NVIDIA's library, in true float32",
}
rungs = lru_cache(maxsize=32)(presets.ladder)


@lru_cache(maxsize=32)
def every_rung(shape: Shape, device: Device) -> dict[str, Choice]:
    """Those that this GPU can run, with the kernels that share tiles or use bf16."""
    return {
        name: presets.on_device(rung, device)
        for name, rung in presets.all_rungs(shape).items()
        if not lacks(device.capability, rung.inputs)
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
    device = timings.device
    named, illegal = {}, []
    for name, usual in presets.all_rungs(choice.shape).items():
        rung = presets.on_device(usual, device)
        if problem := lacks(device.capability, rung.inputs) or problem_on(device, rung):
            illegal.append(Bar(name, 0, "cannot run", note=problem))
        else:
            named[name] = rung
    if choice not in named.values():
        named["this choice"] = choice
    full_names = dict(zip(named, told_apart(list(named.values())), strict=True))
    bars, less_exact, library, failed = list[Bar](), list[Bar](), list[Bar](), list[Bar]()
    for name, one in zip(named, timed_each(timings, named.values(), run=True), strict=True):
        if isinstance(one, Failure):
            failed.append(Bar(name, 0, "no time", note=one.message))
            continue
        idea = IDEAS.get(name, full_names[name])
        bar = one.bar(name, 1 / one.ms, idea, one.choice == choice)
        if one.choice.inputs.is_low_precision:
            bar.note = f"In {one.choice.inputs.name}, which is less exact, so it has no bar"
            less_exact.append(bar)
            continue
        bars.append(bar)
        if (timing := one.status.timing) and not library:
            ms = timing.cublas_ms
            library.append(Bar("cuBLAS", 1 / ms, words.duration(ms), note=IDEAS["cuBLAS"]))
    for bar in (bars := bars + library + less_exact):
        rate = words.two_digits(choice.shape.flop * bar.value / 1e9)
        mark = "≈ " if bar.modelled else ""
        bar.text = f"{mark}{rate} TFLOP/s, {bar.text.removeprefix(mark)}"
    for bar in less_exact:
        bar.value = 0
    return bars + failed + illegal
