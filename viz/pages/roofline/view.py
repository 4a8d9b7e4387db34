"""Gathers what the roofline chart shows: the modelled tiles, and the kernels that were measured."""

from ....kernels.choices.choice import Choice
from ....kernels.model.devices import MATRIX_CORE_GAIN, Device, matrix_flops, why_unsupported
from ....kernels.model.roofline import Roofline, Tile
from ....kernels.tree.types import BF16
from ...views import ladder
from ...views.timings import Timings, every_source, provenance
from ...wording import words
from .plot import Point, roofline_chart
from .tables import MeasuredKernels
from .tiles import STANDARD_TILES, tile_name, tile_of
from .verdict import Subject, about_measured_time

ALWAYS_LABELLED_KERNELS = ("flat", "tiled", "pipelined", "tensor")


def source_for(device: Device, timings: Timings) -> Timings | None:
    """Returns a source of times from this device, if any. No other GPU's belong on its chart."""
    for source in every_source(timings):
        if source.device.name == device.name:
            return source
    return None


def measured_rungs(model: Roofline, source: Timings | None) -> MeasuredKernels:
    """Returns the built-in kernels that have a measured time at the model's shape and precision.

    A rung is a built-in kernel with its usual settings. Split-K and stream-K are left out.
    """
    if not source:
        return {}
    measured = {}
    for name, choice in ladder.every_rung(model.shape, source.device).items():
        if model.suits(choice.inputs) and not choice.catalog_entry.tile_sharing:
            status = source.status(choice)
            if status.timing:
                measured[name] = choice, status
    return measured


def chart(model: Roofline, tile: Tile | None, rungs: MeasuredKernels, named: str = "") -> str:
    """Returns the roofline chart, with a ring around `tile` and a point for each measured kernel.

    `named` is one more measured kernel to label, besides ALWAYS_LABELLED_KERNELS.
    """
    measured = []
    for name, (choice, status) in rungs.items():
        if status.timing:
            tflops = words.gflops(choice.shape, status.timing) / 1e3
            measured.append(Point(name, model.intensity(tile_of(choice)), tflops))
    modelled = [_point_on_roof(model, name, standard) for name, standard in STANDARD_TILES.items()]
    return roofline_chart(
        peak=model.peak / 1e12,
        bandwidth=model.device.bandwidth / 1e12,
        modelled=tuple(modelled),
        chosen=(_point_on_roof(model, tile_name(tile), tile),) if tile else (),
        measured=tuple(measured),
        labelled=(named, *ALWAYS_LABELLED_KERNELS),
    )


def _point_on_roof(model: Roofline, label: str, tile: Tile) -> Point:
    intensity = model.intensity(tile)
    return Point(label, intensity, model.roof(intensity) / 1e12)


def matrix_peak(device: Device) -> str:
    """Names the peak speed that the model uses for the device's matrix cores."""
    flops = matrix_flops(device)
    if not flops:
        return f"an assumed {MATRIX_CORE_GAIN}× the peak"
    return f"the matrix cores' 16-bit peak of {flops / 1e12:.0f} TFLOP/s"


def subject_chart_and_legend(
    model: Roofline, tile: Tile, kernel: Choice | None, timings: Timings
) -> tuple[Subject, str, str]:
    """Returns the subject of the page's verdict, the chart, and the chart's legend.

    The subject is the tile with its model, and the chart is Vega-Lite JSON.
    `kernel` is the choice with which the viewer came from Explore. It is ignored once the viewer
    has changed the tile or the precision.
    """
    if kernel and (tile_of(kernel) != tile or not model.suits(kernel.inputs)):
        kernel = None
    source = source_for(model.device, timings)
    measured = measured_rungs(model, source)
    timing = None
    if source and kernel:
        status = source.status(kernel)
        timing = status.timing
        if timing:  # it goes first, so that its label gets the best place
            measured = {kernel.kernel: (kernel, status)} | _others(measured, kernel)
    subject = Subject(model, tile, kernel, timing)
    spec = chart(model, tile, measured, named=kernel.kernel if kernel else "")
    return subject, spec, _legend(subject, source, measured)


def _others(measured: MeasuredKernels, kernel: Choice) -> MeasuredKernels:
    """Returns `measured` without `kernel`. One of the same name gets ", default" in its label."""
    others = {}
    for name, (choice, status) in measured.items():
        if choice != kernel:
            label = f"{name}, default" if name == kernel.kernel else name
            others[label] = choice, status
    return others


def _legend(subject: Subject, source: Timings | None, measured: MeasuredKernels) -> str:
    """Says what the dots and the diamonds are, or why there are no diamonds."""
    model = subject.model
    is_bf16 = model.element_bytes == BF16.bytes
    dots = "● Modelled with no cache hits"
    if is_bf16:
        dots += ", in bf16"
    if model.matrix_cores:
        dots += f", at {matrix_peak(model.device)}"

    if source and measured:
        origin = provenance(source, [status for _, status in measured.values()])
        return f"{dots}. ◆ {origin} {about_measured_time(subject)}"
    if model.matrix_cores != is_bf16:
        return f"{dots}. A measured point needs both bf16 and matrix cores."
    if model.matrix_cores:
        if lack := why_unsupported(model.device.capability, BF16):
            return f"{dots}. {lack} The H100 has a measured point."
        if not source:
            return f"{dots}. The H100 has a measured point."
    return f"{dots}."
