"""Makes a recording on this machine's GPU."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from importlib.metadata import PackageNotFoundError, version

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.presets import CONTESTED, by_shape, profiled, recorded
from tilescope.kernels.costs.search import shortlist
from tilescope.kernels.gpu.batch import build_all, measure_all
from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.counters import read_counters
from tilescope.kernels.gpu.hashes import code_hash
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.recording import Recording, Row
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device

CONTENDERS = 12  # for the fastest choice, on each contested shape


def to_record(device: Device, quick: bool) -> list[Choice]:
    shapes = () if quick else CONTESTED
    contenders = (c for shape in shapes for c in shortlist(shape, device)[:CONTENDERS])
    return by_shape([*recorded(device, quick), *contenders])


def new_recording(gpu: Gpu) -> Recording:
    software = {}
    for package in (
        "numba",
        "numba-cuda",
        "numpy",
        "nvidia-nvjitlink",
        "cupy-cuda12x",
        "cupy-cuda13x",
    ):
        try:
            software[package] = version(package)
        except PackageNotFoundError:
            continue
    return Recording(gpu.device, date.today().isoformat(), software)


def add_timings(
    recording: Recording,
    gpu: Gpu,
    choices: Sequence[Choice],
    each: Callable[[Choice, TimingStatus], object],
) -> None:
    """Fills `recording` as it goes, so that it holds what was measured if this is interrupted."""
    with closing(measure_all(gpu, choices)) as statuses:
        for choice, status in statuses:
            if status.timing:
                recording.add(Row(choice, code_hash(choice), status.timing))
            each(choice, status)


def add_counters(recording: Recording, gpu: Gpu) -> None:
    rows = {row.choice: row for row in recording.rows.values()}
    choices = [choice for choice in profiled(gpu.device) if choice in rows]
    built = {c: binary for c, binary in build_all(gpu, choices) if isinstance(binary, Binary)}
    gpu.child.stop()  # gives its memory back for the profiled process
    counters = read_counters([(choice.job(), binary) for choice, binary in built.items()])
    for choice, values in zip(built, counters, strict=True):
        recording.add(replace(rows[choice], counters=values))
