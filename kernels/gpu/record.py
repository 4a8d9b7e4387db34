"""Makes a recording on this machine's GPU."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import date
from importlib.metadata import PackageNotFoundError, version

from kernels.catalog import Choice
from kernels.gpu.batch import build_all, measure_all
from kernels.gpu.compile import Binary
from kernels.gpu.counters import read_counters
from kernels.gpu.hashes import code_hash
from kernels.gpu.live import Gpu
from kernels.gpu.recording import Recording, Row
from kernels.gpu.timing import Answer
from kernels.offered import profiled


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
    each: Callable[[Choice, Answer], object],
) -> None:
    """Fills `recording` as it goes, so that it holds what was measured if this is interrupted."""
    with closing(measure_all(gpu, choices)) as answers:
        for choice, answer in answers:
            if answer.timing:
                recording.add(Row(choice, code_hash(choice), answer.timing))
            each(choice, answer)


def add_counters(recording: Recording, gpu: Gpu) -> None:
    rows = {row.choice: row for row in recording.rows.values()}
    choices = [choice for choice in profiled(gpu.device) if choice in rows]
    built = {c: binary for c, binary in build_all(gpu, choices) if isinstance(binary, Binary)}
    gpu.child.stop()  # gives its memory back for the profiled process
    counters = read_counters([(choice.job(), binary) for choice, binary in built.items()])
    for choice, values in zip(built, counters, strict=True):
        recording.add(replace(rows[choice], counters=values))
