"""Reads hardware counters with Nsight Compute (ncu), for `tilescope record`.

ncu profiles a whole program, so `read_counters` pickles the compiled kernels to a file and has ncu
start this module's `main`, which runs them. A job is a kernel's source text with a shape.
"""

import csv
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..refusal import Refusal
from ..source.job import Job
from ..source.launch import prepare
from ..system.child import python_command
from .compile import Binary

# Maps a counter's name in Tilescope to Nsight Compute's metric, and the factor to multiply that by.
Metrics = Mapping[str, tuple[str, int]]

PROFILER_SECONDS = 900  # the limit for profiling all the jobs
# The counters that are stored beside a recorded time. The factor 32 turns sectors into bytes.
RECORDED_METRICS: Metrics = {
    "l1_bytes": ("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 32),
    "l2_bytes": ("lts__t_sectors_srcunit_tex_op_read.sum", 32),
    "hbm_bytes": ("dram__bytes_read.sum", 1),
    "shared_busy_percent": (
        "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed",
        1,
    ),
    "occupancy_percent": ("sm__warps_active.avg.pct_of_peak_sustained_active", 1),
    "fma_busy_percent": ("sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed", 1),
    "matrix_busy_percent": ("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", 1),
}


def read_counters(
    compiled_jobs: Sequence[tuple[Job, Binary]], metrics: Metrics = RECORDED_METRICS
) -> list[dict[str, float]]:
    """Profile each job, and return its counters by name, in the order of `compiled_jobs`.

    A job may take several launches: `binary.earlier` holds the kernels that run before the main
    one.
    """
    output = _run_profiler(compiled_jobs, metrics)
    launch_counts = [1 + len(binary.earlier) for _, binary in compiled_jobs]
    by_launch = iter(parse_counters(output, metrics, sum(launch_counts)))
    by_job = []
    for launch_count in launch_counts:
        launches_of_job = [next(by_launch) for _ in range(launch_count)]
        by_job.append(_combine(launches_of_job))
    return by_job


def _run_profiler(compiled_jobs: Sequence[tuple[Job, Binary]], metrics: Metrics) -> str:
    """Run this module's `main` under Nsight Compute, and return what Nsight Compute prints."""
    ncu = shutil.which("ncu")
    if not ncu:
        raise Refusal("Nsight Compute (ncu) is not on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        jobs_file = Path(folder) / "launches.pickle"
        jobs_file.write_bytes(pickle.dumps(compiled_jobs))
        command = [
            ncu,
            "--csv",
            "--page=raw",
            "--print-units=base",
            "--profile-from-start=off",
            "--clock-control=none",
            "--metrics",
            ",".join(metric for metric, _ in metrics.values()),
            *python_command(__name__),
            str(jobs_file),
        ]
        try:
            run = subprocess.run(command, capture_output=True, text=True, timeout=PROFILER_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"Nsight Compute did not finish: {type(error).__name__}.") from None
    return run.stdout


def _combine(launches: list[dict[str, float]]) -> dict[str, float]:
    """Merge one job's launches: counts add up, and percentages come from the last, main launch."""
    combined = {}
    for name, last_value in launches[-1].items():
        if name.endswith("percent"):
            combined[name] = last_value
        else:
            combined[name] = sum(counters.get(name, 0) for counters in launches)
    return combined


def parse_counters(output: str, metrics: Metrics, launch_count: int) -> list[dict[str, float]]:
    """Return each launch's counters from Nsight Compute's CSV output, or refuse with its error."""
    lines = output.splitlines()
    # The table's lines start with a quotation mark, and ncu's own messages do not.
    table = csv.DictReader(line for line in lines if line.startswith('"'))
    rows = [row for row in table if row["ID"]]  # the row of units has no ID
    if len(rows) != launch_count:
        errors = [line.removeprefix("==ERROR== ") for line in lines if "ERROR" in line]
        reason = errors[0] if errors else "no reason given"
        raise Refusal(f"Nsight Compute gave no counters: {reason}")
    return [_counters_in_row(row, metrics) for row in rows]


def _counters_in_row(row: Mapping[str, str], metrics: Metrics) -> dict[str, float]:
    """Return the counters in one launch's row of the CSV, except those that the GPU lacks."""
    counters = {}
    for name, (metric, factor) in metrics.items():
        text = row.get(metric, "n/a")
        if text != "n/a":
            counters[name] = float(text.replace(",", "")) * factor
    return counters


def main() -> None:
    """Verify each job in the pickle file `sys.argv[1]`, then run it once more, profiled.

    This is the program that Nsight Compute or Compute Sanitizer starts.
    """
    import cupy

    from .measure import verify

    # CuPy's pool puts several arrays in one allocation, which hides overruns from the sanitizer.
    cupy.cuda.set_allocator(None)
    for job, binary in pickle.loads(Path(sys.argv[1]).read_bytes()):
        launch = prepare(job)  # the job's kernel as IR, with its block and grid
        run = verify(launch, binary, refuse_slow=False)  # a function that launches it again
        cupy.cuda.runtime.profilerStart()
        run()
        cupy.cuda.Device().synchronize()
        cupy.cuda.runtime.profilerStop()
