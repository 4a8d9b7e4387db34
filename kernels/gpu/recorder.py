"""Does the work of `tilescope record`: times built-in kernels on this machine's GPU.

The result is a recording, a table of timings that is saved to a file so that the pages can show
times without a GPU. Each row is for one choice: a built-in kernel, its settings and a shape.
"""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date
from importlib.metadata import PackageNotFoundError, version

from ..choices.choice import Choice
from ..choices.presets import (
    SEARCHED_SHAPES,
    grouped_by_shape,
    profiled_choices,
    recorded_choices,
)
from ..costs.search import shortlist
from ..model.devices import Device
from .batch import build_all, measure_all
from .compile import Binary
from .counters import read_counters
from .hashes import code_hash
from .live import Gpu
from .recording import RecordedRow, Recording
from .timing import TimingStatus

CANDIDATES_PER_SHAPE = 12  # how many of the time model's fastest choices are timed at one shape
# A recording notes the version of each of these packages that is installed.
NOTED_PACKAGES = (
    "numba",
    "numba-cuda",
    "numpy",
    "nvidia-nvjitlink",
    "cupy-cuda12x",
    "cupy-cuda13x",
)


def to_record(device: Device, quick: bool) -> list[Choice]:
    """Return the choices that `tilescope record` times.

    They are the choices that the site's pages show. A `quick` recording has only those that the
    pages open on or the lessons quote. A full one also has those that the time model expects to be
    fastest at each of SEARCHED_SHAPES.
    """
    choices = list(recorded_choices(device, quick))
    if not quick:
        for shape in SEARCHED_SHAPES:
            choices += shortlist(shape, device)[:CANDIDATES_PER_SHAPE]  # the most promising first
    return grouped_by_shape(choices)  # so that each shape's reference product is computed once


def new_recording(gpu: Gpu) -> Recording:
    """Return an empty recording for `gpu`, with today's date and the installed versions."""
    software = {}
    for package in NOTED_PACKAGES:
        with suppress(PackageNotFoundError):
            software[package] = version(package)
    return Recording(gpu.device, date.today().isoformat(), software)


def add_timings(
    recording: Recording,
    gpu: Gpu,
    choices: Sequence[Choice],
    on_result: Callable[[Choice, TimingStatus], object],
) -> None:
    """Time `choices`, and call `on_result` after each, whether it succeeded or failed.

    Each timing is added to `recording` at once, so an interruption loses none.
    """
    with closing(measure_all(gpu, choices)) as statuses:
        for choice, status in statuses:
            if status.timing:
                recording.add(RecordedRow(choice, code_hash(choice), status.timing))
            on_result(choice, status)


def add_counters(recording: Recording, gpu: Gpu) -> None:
    """Add Nsight Compute's hardware counters to the rows for which the pages show them."""
    rows = {row.choice: row for row in recording.rows.values()}
    choices = [choice for choice in profiled_choices(gpu.device) if choice in rows]
    binaries = {}
    for choice, binary_or_failure in build_all(gpu, choices):
        if isinstance(binary_or_failure, Binary):
            binaries[choice] = binary_or_failure
    # The profiler starts its own process, which needs the GPU memory that the worker process holds.
    gpu.child.stop()
    all_counters = read_counters([(choice.job(), binary) for choice, binary in binaries.items()])
    for choice, counters in zip(binaries, all_counters, strict=True):
        recording.add(replace(rows[choice], counters=counters))
