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


def whole_command(words: str) -> None:
    started, peak = time.monotonic(), 0
    command = [sys.executable, str(ROOT / "launcher.py"), *words.split(), "--json"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    print(f"{words}: {time.monotonic() - started:.2f} s, {peak >> 20} MB")


if __name__ == "__main__":
    for name in KERNELS:
        depth = 256 if name == "whole_rows" else 4096
        for verb in ("trace", "explain"):
            whole_command(f"{verb} {name} --shape 4096x4096x{depth}")
    for shape in ("4096x4096x4096", "1000x1000x1000", "77x3000x5001"):
        whole_command(f"explain --shape {shape}")
    for side in (16, 32):
        against_the_simulator(side)
