"""Writes a built-in kernel as one file for a user to download, for numba-cuda or for nvcc.

The file is a whole program, which checks the kernel's result and then times the kernel. A launch is
a kernel's IR with its source text, its matrices, its block and its grid.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ..printers.c.listing import listing
from ..printers.python import IMPORTS
from ..source.margins import source_notes_of
from ..tree.binding import Launch
from ..tree.types import BF16, FLOAT32
from .compile import (
    BASIC_INTRINSIC_FILES,
    INTRINSIC_FILES,
    compile_options,
    compiled_text,
)

# The Python script, which `standalone_numba` fills in. Its main fields are:
#   shown_text       the kernel as the pages show it, as a comment
#   intrinsics       the source of the functions that Tilescope defines for kernels to call
#   lowered          the kernel after the optimisations in passes.py (the "mechanical pass")
#   make_arguments   the lines that copy A, B and C to the GPU, and define `arguments`
#   extra_tolerance  a term to add to the rounding error that is allowed, or nothing
_TEMPLATE = '''\
"""C = alpha*A*B + beta*C at {shape}: checks the kernel against NumPy, then times it.

Needs an NVIDIA GPU and: pip install "numba-cuda[cu13]" "numpy<2.5"   (cu12 for an older driver)
"""

# The kernel as Tilescope shows it. Below is the same text after its mechanical pass.
#
{shown_text}

import numpy as np
{imports}
{intrinsics}

{lowered}

# Each with its grid, block and dynamic shared bytes.
LAUNCHES = [{launches}]

if __name__ == "__main__":
    M, N, K = {sides}
    alpha, beta = np.float32(1.5), np.float32(-0.5)
    random = np.random.default_rng()
    A, B, C = (random.standard_normal(s, np.float32) for s in [(M, K), (K, N), (M, N)])
{make_arguments}
    def launch(*arguments):
        for kernel, grid, block, shared in LAUNCHES:
            kernel[grid, block, 0, shared](*arguments)

    launch(*arguments)
    right = alpha * (A.astype(np.float64) @ B) + beta * C
    error = np.abs(arguments[2].copy_to_host() - right).max()
    if not error <= 1.5e-5 + 1.5e-6 * K{extra_tolerance}:
        raise SystemExit(f"Wrong result: off by {{error:.3g}}")

    start, end = cuda.event(), cuda.event()
    launch(*arguments)  # keeps the GPU busy while Python queues the rest
    start.record()
    for _ in range(5):
        launch(*arguments)
    end.record()
    end.synchronize()
    ms = start.elapsed_time(end) / 5
    print(f"Correct. {{ms:.4g}} ms, {{2 * M * N * K / ms / 1e6:,.0f}} GFLOP/s")
    if ms < 0.2:
        print("A run this short mostly measures Python's launch cost, not the kernel.")
'''


# The lines of the script that copy the matrices to the GPU and define `arguments`.
_FLOAT32_ARGUMENTS = "    arguments = (*map(cuda.to_device, (A, B, C)), alpha, beta)\n"
_BF16_ARGUMENTS = """\
    bits = [(X.view(np.uint32) >> 16).astype(np.uint16) for X in (A, B)]  # bf16: the upper half
    A, B = ((X.astype(np.uint32) << 16).view(np.float32) for X in bits)
    arguments = (*map(cuda.to_device, (*bits, C)), alpha, beta)

    # A kernel must ask for more than 48 KB of shared memory, and Numba has no call for that.
    from cuda.bindings import driver

    kernel, _, _, shared = LAUNCHES[0]
    compiled = kernel.compile(tuple(map(kernel.typeof_pyval, arguments))).library.get_cufunc()
    most = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    driver.cuKernelSetAttribute(most, shared, compiled.handle, compiled.device.id)
"""
_ARGUMENTS_BY_INPUT_TYPE = {FLOAT32: _FLOAT32_ARGUMENTS, BF16: _BF16_ARGUMENTS}


def standalone_numba(launch: Launch) -> str:
    """Return a Python script that checks and times the launch's kernel, without Tilescope."""
    launches = [*launch.earlier, launch]  # an earlier launch may scale the matrix C first
    if launch.input_type.needs_matrix_cores:
        intrinsic_files: Sequence[Path] = INTRINSIC_FILES
        extra_tolerance = " + 1.5e-7 * K**1.5"  # matrix cores round their sums towards zero
    else:
        intrinsic_files = BASIC_INTRINSIC_FILES
        extra_tolerance = ""
    return _TEMPLATE.format(
        shape=launch.shape,
        shown_text=_as_comment(launch.text.strip()),
        imports=IMPORTS,
        intrinsics=_inlined(intrinsic_files),
        lowered="\n\n".join(map(compiled_text, launches)),
        launches=", ".join(map(_launch_entry, launches)),
        make_arguments=_ARGUMENTS_BY_INPUT_TYPE[launch.input_type],
        extra_tolerance=extra_tolerance,
        sides=tuple(launch.shape),
    )


def _as_comment(text: str) -> str:
    return "\n".join(f"# {line}" if line else "#" for line in text.split("\n"))


def _inlined(modules: Sequence[Path]) -> str:
    """Return the source of `modules` as one text, without their imports from Tilescope."""
    text = "\n\n".join(path.read_text(encoding="utf-8") for path in modules)
    return re.sub(r"from tilescope.*\n", "", text)


def _launch_entry(launch: Launch) -> str:
    """Return the entry for `launch` in the script's LAUNCHES list."""
    kernel = f"cuda.jit(**{compile_options(launch)})({launch.kernel.name})"
    shared_bytes = launch.binding.dynamic_shared_bytes
    return f"({kernel}, {tuple(launch.grid)}, {tuple(launch.block)}, {shared_bytes})"


def standalone_c(launch: Launch) -> str:
    """Return a CUDA C program for nvcc: the launch's kernel, then main.cu to check and time it."""
    main = Path(__file__).with_name("main.cu").read_text(encoding="utf-8")
    main = main.replace("using Input = float;", f"using Input = {launch.input_type.c_name};")
    comments_and_constants = source_notes_of(launch)  # the IR lacks them
    kernel_in_c = listing(launch, comments_and_constants).text
    return f"{kernel_in_c}\n{main}"
