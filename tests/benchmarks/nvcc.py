"""Each kernel's downloaded .cu file, built by nvcc, beside Numba's build. It needs a GPU.

python -m tests.benchmarks.nvcc
"""

import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.nvcc import built
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.gpu.batch import measure_all
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.gpu.script import standalone_c
from tilescope.kernels.shape import Shape, cube


def at(kernel: str, shape: Shape) -> Choice:
    return choose(kernel, shape._replace(K=256) if KERNELS[kernel].holds_all_of_k else shape)


if __name__ == "__main__":
    choices = [at(kernel, cube(side)) for side in (4096, 4097) for kernel in KERNELS]
    choices.insert(2, choose("flat", cube(4096), swap=True))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        texts = [standalone_c(choice.launch()) for choice in choices]
        programs = pool.map(built, texts, (Path(folder, str(n)) for n in range(len(texts))))
        for (choice, numba), program in zip(
            measure_all(open_gpu(), choices), programs, strict=True
        ):
            said = subprocess.run([program], capture_output=True, text=True)
            found = re.match(r"Correct\. (\S+ ms)", said.stdout)
            ours = f"{numba.timing.ms:.4g} ms" if numba.timing else numba.note
            theirs = found[1] if found else said.stderr.strip()
            print(f"{choice} at {choice.shape}: Numba {ours}, nvcc {theirs}", flush=True)
