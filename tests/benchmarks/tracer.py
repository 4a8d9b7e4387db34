"""The tracer's speed and memory, and Numba's simulator beside it.

python -m tests.benchmarks.tracer
"""

import os
import subprocess
import sys
import time
import timeit

import numpy as np
import psutil

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.shape import cube
from tilescope.kernels.system.child import ROOT
from tilescope.kernels.trace.run import small_integers, trace


def against_the_simulator(tile: int) -> None:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    launch = choose("tiled", cube(64), tile=tile).launch()
    inputs = small_integers(launch.shape)
    ours = min(timeit.repeat(lambda: trace(launch, inputs, log=True), number=1, repeat=5))
    names: dict = {}
    exec(launch.text, names)
    A, B, C = (matrix.astype(np.float32) for matrix in (inputs.A, inputs.B, inputs.C))
    theirs = timeit.timeit(
        lambda: names["tiled"][launch.grid, launch.block](A, B, C, 1, 0), number=1
    )
    assert np.array_equal(C, A @ B)
    print(
        f"tiled {tile} at 64^3: {ours * 1000:.0f} ms, simulator "
        f"{theirs:.1f} s, {theirs / ours:.0f}x"
    )


def whole_command(kernel: str, shape: str) -> None:
    started, peak = time.monotonic(), 0
    command = [
        sys.executable,
        str(ROOT / "launcher.py"),
        "trace",
        kernel,
        "--shape",
        shape,
        "--json",
    ]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    print(f"trace {kernel} at {shape}: {time.monotonic() - started:.2f} s, {peak >> 20} MB")


if __name__ == "__main__":
    for name in KERNELS:
        whole_command(name, "4096x4096x256" if name == "whole_rows" else "4096x4096x4096")
    for side in (16, 32):
        against_the_simulator(side)
