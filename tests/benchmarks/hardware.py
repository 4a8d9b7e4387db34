"""Collects test data from a real GPU: Nsight Compute's counts and the driver's occupancy.

python -m tests.benchmarks.hardware tests/data
"""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.presets import all_rungs
from tilescope.kernels.gpu.batch import build_all
from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.counters import read_counters
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.shape import Shape, cube

METRICS = {
    f"global_{name}_{what}": (f"l1tex__t_{what}_pipe_lsu_mem_global_op_{op}.sum", 1)
    for name, op in (("load", "ld"), ("store", "st"), ("red", "red"), ("atom", "atom"))
    for what in ("requests", "sectors")
} | {"ldmatrix_wavefronts": ("sm__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ldsm.sum", 1)}
# Keeps many values alive, so that it uses every register that it is allowed.
HUNGRY = """extern "C" __global__ void hungry(float *x) {
    float v[256];
    _Pragma("unroll") for (int i = 0; i < 256; i++) v[i] = x[i + threadIdx.x];
    __syncthreads();
    _Pragma("unroll") for (int i = 0; i < 256; i++) x[i + threadIdx.x] = v[i] * v[255 - i];
}"""


def counters() -> list[dict[str, Any]]:
    shapes = [
        Shape(256, 256, 64),
        Shape(150, 170, 33),
        Shape(200, 132, 44),
        cube(1000),
        Shape(1025, 1027, 515),
        cube(4096),
    ]
    choices = [choice for shape in shapes for choice in all_rungs(shape).values()]
    for shape, tile in itertools.product([Shape(50, 70, 33), Shape(333, 257, 129)], (5, 12, 16)):
        choices += [
            choose(name, shape, tile=tile, swap=tile == 12)
            for name in ("block2d", "whole_rows", "tiled")
        ]
    choices.append(choose("pipelined", Shape(700, 390, 52), group=4))
    choices.append(choose("tiled_split", Shape(50, 70, 33), tile=12))
    for shape, layout in itertools.product(
        [Shape(200, 136, 72), Shape(70, 45, 200), Shape(333, 520, 1000)],
        KERNELS["tensor"].menus["layout"],
    ):
        choices.append(choose("tensor", shape, BM=64, BN=32, BK=32, TM=4, TN=4, layout=layout))
    choices += [choose("tensor", cube(4096), layout=layout) for layout in ("plain", "padded")]
    built = {
        c: binary for c, binary in build_all(open_gpu(), choices) if isinstance(binary, Binary)
    }
    counts = read_counters([(choice.job(), binary) for choice, binary in built.items()], METRICS)
    return [
        {
            "kernel": c.kernel,
            "settings": c.settings,
            "shape": str(c.shape),
            **{k: int(n) for k, n in row.items() if n},
        }
        for c, row in zip(built, counts, strict=True)
    ]


def occupancy() -> list[dict[str, int]]:
    import cupy

    rows = []
    for allowed in (24, 32, 33, 41, 64, 65, 81, 97, 128, 129, 169, 255):
        kernel = cupy.RawKernel(HUNGRY, "hungry", options=(f"--maxrregcount={allowed}",))
        for threads, shared in itertools.product(
            (16, 96, 256, 400, 1024), (0, 6300, 8192, 28_200, 45_700)
        ):
            blocks = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor(
                kernel.kernel.ptr, threads, shared
            )
            rows.append(
                {
                    "threads": threads,
                    "shared_bytes": shared,
                    "registers": kernel.num_regs,
                    "blocks": blocks,
                }
            )
    return rows


if __name__ == "__main__":
    for file, collect in (("occupancy.json", occupancy), ("ladder_counters.json", counters)):
        lines = ",\n".join(map(json.dumps, collect()))  # type: ignore[arg-type]
        (Path(sys.argv[1]) / file).write_text(f"[\n{lines}\n]\n")
