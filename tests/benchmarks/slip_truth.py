"""What each program of tests/support/slips.py really does. It needs a GPU.

python -m tests.benchmarks.slip_truth OUTPUT.json [PART_OF_A_NAME ...]

Each program runs at its own size, on whole tiles and on ragged shapes, until one is wrong. The C
that its host ends up with is compared with NumPy's product of the base program's inputs. Luck can
hide a fault, so fresh memory is filled with NaN, and compute-sanitizer watches the runs. A text
that slips_h100.json already holds is not run again.
"""

import functools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.support.slips import PROGRAMS, bases, digest, slips

Shape = tuple[int, int, int]  # M, N, K

LARGE = (1344, 1408, 64)  # shows a grid that stops growing, or a block that grows past the limit
# Each side is both the larger and the smaller of every pair. One K is less than any tile.
WHOLE_TILES = [(64, 128, 192), (192, 128, 64), LARGE]
RAGGED = [(7, 75, 141), (141, 75, 5)]
SEEDS = (1, 2, 3)
TIMEOUT_SECONDS = 60
STORED = PROGRAMS / "slips_h100.json"
# For each base: its names for M, N and K and for A, B and C, and the line that first uses C.
BASES = json.loads((PROGRAMS / "bases.json").read_text())

C_PRELUDE = r"""
#define _GLIBCXX_ASSERTIONS 1
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <vector>

__host__ __device__ inline void poison(void *start, size_t bytes) {
  for (size_t i = 0; i < bytes / 4; i++) ((volatile int *)start)[i] = -1;
}
template <class T> cudaError_t poisoned_cuda_malloc(T **pointer, size_t bytes) {
  cudaError_t status = cudaMalloc(pointer, bytes);
  cudaMemset(*pointer, 0xff, bytes);
  return status;
}
template <class T> cudaError_t poisoned_managed_malloc(T **pointer, size_t bytes) {
  cudaError_t status = cudaMallocManaged(pointer, bytes);
  memset(*pointer, 0xff, bytes);
  return status;
}
// The buffer ends where forbidden pages begin, so that an overrun on the host crashes.
inline void *fenced_malloc(size_t bytes) {
  const size_t half = 1 << 24;
  char *pages = (char *)mmap(0, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, half, PROT_READ | PROT_WRITE);
  return memset(pages + half - bytes, 0xff, bytes);
}
template <class Array> void save(const char *name, const Array &array, int count) {
  std::vector<double> values(count);
  for (int i = count - 1; i >= 0; i--) values[i] = array[i];
  FILE *file = fopen(name, "wb");
  fwrite(values.data(), sizeof(double), count, file);
  fclose(file);
}
#include <iostream>
#define cudaMalloc poisoned_cuda_malloc
#define cudaMallocManaged poisoned_managed_malloc
#define malloc fenced_malloc
#define free(pointer)
"""

PYTHON_PRELUDE = """
import numpy as np
from numba import cuda

np.random.seed(0)

def poisoned(shape, dtype=np.float64):
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -1, dtype)

@cuda.jit(device=True)
def poison_local(array):
    for i in range(array.shape[0]):
        for j in range(array.shape[1]):
            array[i, j] = np.nan

@cuda.jit(device=True)
def poison_shared(array):
    if cuda.threadIdx.x + cuda.threadIdx.y == 0:
        poison_local(array)
    cuda.syncthreads()

def save(name, array):
    np.asarray(array, np.float64).tofile(name)
"""


class Fault(Exception):
    """A program went wrong. The message is the evidence."""


class Timeout(Fault):
    """A run took too long, which may be the tools' doing and so proves nothing."""


class CompileError(Fault):
    """nvcc or Numba refused a program."""


def size_definition(text: str, name: str) -> re.Match[str]:
    """The line that gives a size its value, with the number as group 1."""
    found = re.search(rf"^(?:#define {name}|[\w \t]*\b{name} =.*) (\d+);?$", text, re.M)
    assert found, name
    return found


def own_shape(base: str) -> Shape:
    m, n, k = (int(size_definition(bases()[base], name)[1]) for name in BASES[base]["sizes"])
    return m, n, k


def instrumented(base: str, text: str, shape: Shape) -> str:
    """A program at another size, which poisons its fresh memory and saves A, B and C."""
    for name, size in zip(BASES[base]["sizes"], shape, strict=True):
        start, end = size_definition(text, name).span(1)
        text = f"{text[:start]}{size}{text[end:]}"
    m, n, k = shape
    a, b, c = BASES[base]["arrays"]
    if base.endswith(".cu"):
        prelude = C_PRELUDE
        saves = f'save("C", {c}, {m * n}); save("A", {a}, {m * k}); save("B", {b}, {k * n});'
        unset = r"\w+ (\w+)(\[.*\])?;$"
        text = re.sub(
            rf"__shared__ {unset}",
            r"\g<0> if (threadIdx.x + threadIdx.y == 0) poison(&\1, sizeof \1); __syncthreads();",
            text,
            flags=re.M,
        )
        text = re.sub(
            rf"^\s+(?=float|double|int \w+\[){unset}",
            r"\g<0> poison(&\1, sizeof \1);",
            text,
            flags=re.M,
        )
    else:
        prelude = PYTHON_PRELUDE
        saves = f'save("C", {c}); save("A", {a}); save("B", {b})'
        text = re.sub(r"(\w+) = cuda\.(shared|local)\.array.*", r"\g<0>; poison_\2(\1)", text)
        text = re.sub(r"cuda\.device_array(\(.*\))", r"cuda.to_device(poisoned\1)", text)
        text = text.replace("np.empty(", "poisoned(").replace("device_array_like", "to_device")
    first_use = re.escape(BASES[base]["first_use"])
    return prelude + re.sub(rf"^([ \t]*){first_use}", rf"\1{saves}\n\g<0>", text, flags=re.M)


def run(command: list[str], folder: Path) -> None:
    """Runs a command, and raises a Fault with its most telling line if it fails."""
    with subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # so that a timeout also ends the sanitizer's child
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise Timeout from None
    if process.returncode == 0:
        return
    output = re.sub(r"\x1b\[\d+m", "", output)  # Numba's colours
    telling = re.findall(r"(?:Invalid __|Race rep|error: |\w+Error: |invalid |illegal ).*", output)
    evidence = f"exit status {process.returncode}"
    if telling:
        evidence = telling[0].replace(str(folder), "")[:100]
    if command[0] == "nvcc" or re.search("TypingError|SyntaxError|IndentationError", output):
        raise CompileError(evidence)
    raise Fault(evidence)


def built(base: str, text: str, shape: Shape, folder: Path) -> list[str]:
    """The command that runs a program at a shape."""
    source = folder / f"program{Path(base).suffix}"
    source.write_text(instrumented(base, text, shape))
    if base.endswith(".py"):
        return [sys.executable, source.name]
    run(["nvcc", "-arch=sm_90", source.name, "-o", "program"], folder)
    return ["./program"]


@functools.cache
def reference(base: str, shape: Shape) -> np.ndarray:
    """The product of the inputs that the base makes, since a slip may overwrite its own."""
    m, n, k = shape
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            run(built(base, bases()[base], shape, folder), folder)
        except Fault as fault:
            raise RuntimeError(f"{base} does not run at {shape}: {fault}") from fault
        a, b = np.fromfile(folder / "A"), np.fromfile(folder / "B")
    return (a.reshape(m, k) @ b.reshape(k, n)).ravel()


def check(base: str, text: str, shape: Shape, tools: list[str]) -> None:
    """Raises a Fault unless the program is right at a shape, under each of the tools."""
    expected = reference(base, shape)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = built(base, text, shape, folder)
        for tool in tools:
            watcher = []
            if tool != "none":
                watcher = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9"]
                watcher += ["--report-api-errors=no", "--print-limit=1"]
            if tool == "memcheck":
                watcher.append("--padding=65536")  # or an overrun may land in the next buffer
            if tool == "racecheck":
                watcher.append("--launch-count=1")  # it is too slow for a timing loop
            run([*watcher, *program], folder)
            result = np.fromfile(folder / "C")
            if result.size != expected.size:
                raise Fault(f"C has {result.size} cells, not {expected.size}")
            if wrong := np.count_nonzero(~np.isclose(result, expected, rtol=1e-4, atol=1e-5)):
                raise Fault(f"{wrong} of {expected.size} cells are wrong")


def shapes(base: str) -> list[Shape]:
    """The host's own shape, those of whole tiles and then the ragged ones."""
    others = WHOLE_TILES + RAGGED
    if len(set(BASES[base]["sizes"])) == 1:
        others = [(m, m, m) for m, _, _ in others]
    return [own_shape(base), *others]


def truth(base: str, text: str) -> dict[str, object]:
    """Whether a program is right, partial or wrong, or does not compile, with the evidence."""
    for position, shape in enumerate(shapes(base)):
        tools = ["memcheck"]
        if position == 0:
            tools = ["none", "memcheck"]
        if position == len(WHOLE_TILES):
            tools = ["none"]  # the large shape
        if position in (0, len(WHOLE_TILES) + 1) and "shared" in text:
            tools.append("racecheck")
        try:
            check(base, text, shape, tools)
        except Timeout:
            return {"truth": "unknown", "shape": shape, "evidence": "timed out"}
        except CompileError as error:
            return {"truth": "does not compile", "evidence": str(error)}
        except Fault as fault:
            verdict = "partial" if position > len(WHOLE_TILES) else "wrong"
            return {"truth": verdict, "shape": shape, "evidence": str(fault)}
    return {"truth": "right"}


def main(output: Path, wanted: list[str]) -> None:
    stored = {}
    if STORED.exists():
        stored = {record["hash"]: record for record in json.loads(STORED.read_text()).values()}
    programs = [(base, base, text) for base, text in bases().items()]
    programs += [(slip.name, slip.base, slip.text) for seed in SEEDS for slip in slips(seed)]
    if wanted:
        programs = [program for program in programs if any(part in program[0] for part in wanted)]

    def record(program: tuple[str, str, str]) -> str:
        name, base, text = program
        found = stored.get(digest(text)) or {"hash": digest(text), **truth(base, text)}
        print(name, found, flush=True)
        return f" {json.dumps(name)}: {json.dumps(found)}"

    to_run = {base for _, base, text in programs if digest(text) not in stored}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        # References come first, so that no two threads make the same one.
        needed = [(base, shape) for base in to_run for shape in shapes(base)]
        list(pool.map(lambda pair: reference(*pair), needed))
        output.write_text("{\n" + ",\n".join(pool.map(record, programs)) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
