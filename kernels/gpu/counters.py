"""Reads hardware counters with Nsight Compute, where it is installed and permitted."""

import csv
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.system.child import python_command

# Our name, Nsight Compute's metric, and what to multiply it by.
RECORDED = {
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
    launches: Sequence[tuple[Job, Binary]], metrics: Mapping[str, tuple[str, int]] = RECORDED
) -> list[dict[str, float]]:
    ncu = shutil.which("ncu")
    if not ncu:
        raise Refusal("Nsight Compute (ncu) is not on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder) / "launches.pickle"
        work.write_bytes(pickle.dumps(launches))
        command = [
            *(ncu, "--csv", "--page=raw", "--print-units=base", "--profile-from-start=off"),
            *("--clock-control=none", "--metrics", ",".join(name for name, _ in metrics.values())),
            *(*python_command("tilescope.kernels.gpu.counters"), str(work)),
        ]
        try:
            output = subprocess.run(command, capture_output=True, text=True, timeout=900).stdout
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"Nsight Compute did not finish: {type(error).__name__}.") from None
    sizes = [1 + len(binary.earlier) for _, binary in launches]
    rows = iter(parse_counters(output, metrics, sum(sizes)))
    return [_together([next(rows) for _ in range(size)]) for size in sizes]


def _together(rows: list[dict[str, float]]) -> dict[str, float]:
    """Counts are summed over a product's launches. A percentage is that of the last."""
    return {
        key: last if key.endswith("percent") else sum(row.get(key, 0) for row in rows)
        for key, last in rows[-1].items()
    }


def parse_counters(
    output: str, metrics: Mapping[str, tuple[str, int]], expected: int
) -> list[dict[str, float]]:
    table = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    rows = [row for row in table if row["ID"]]  # the first row holds the units
    if len(rows) != expected:
        errors = [
            line.removeprefix("==ERROR== ") for line in output.splitlines() if "ERROR" in line
        ]
        raise Refusal(
            f"Nsight Compute gave no counters: {errors[0] if errors else 'no reason given'}"
        )
    return [
        {
            key: float(row[name].replace(",", "")) * scale
            for key, (name, scale) in metrics.items()
            if row.get(name, "n/a") != "n/a"
        }
        for row in rows
    ]


def main() -> None:
    """Run under a profiler or a sanitizer: checks each launch, then repeats it once, profiled."""
    import cupy

    from tilescope.kernels.gpu.measure import verified

    cupy.cuda.set_allocator(None)  # an allocation for each array, so that a sanitizer sees its end
    for job, binary in pickle.loads(Path(sys.argv[1]).read_bytes()):
        run = verified(prepare(job), binary, probe=False)
        cupy.cuda.runtime.profilerStart()
        run()
        cupy.cuda.Device().synchronize()
        cupy.cuda.runtime.profilerStop()
