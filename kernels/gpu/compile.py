"""Compiles a launch to machine code with numba-cuda, for worker.py. It needs no GPU.

A launch is a kernel's typed tree (the IR) together with its matrices, its block and its grid. The
tree is optimised, printed as Numba source, compiled to PTX and linked to a cubin. To refuse is to
raise a Refusal, an exception with a message for the user.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..model.devices import why_unsupported
from ..printers.python import IMPORTS, module
from ..refusal import Refusal
from ..tree.binding import Launch
from ..tree.problem import ROLES
from .passes import lower_for_gpu

# The files that define the Numba intrinsics which compiled kernels may call: hints for the
# optimiser, 16-byte memory accesses, and the matrix cores' instructions.
_KERNELS_FOLDER = Path(__file__).parent.parent
BASIC_INTRINSIC_FILES = (_KERNELS_FOLDER / "gpu/hints.py", _KERNELS_FOLDER / "ladder/wide.py")
MATRIX_CORE_INTRINSIC_FILE = _KERNELS_FOLDER / "ladder/cores.py"
INTRINSIC_FILES = (*BASIC_INTRINSIC_FILES, MATRIX_CORE_INTRINSIC_FILE)

FIRST_BLACKWELL_CAPABILITY = (10, 0)

# A compiler's error is cut to this size before a user sees it.
MAX_ERROR_LINES = 2
MAX_ERROR_CHARACTERS = 300


@dataclass(frozen=True)
class Binary:
    """A compiled kernel, and the resources that it uses."""

    entry_name: str  # the kernel's mangled name in the PTX and the cubin
    ptx: str
    cubin: bytes
    registers: int  # per thread
    spill_bytes: int  # per thread: its stack frame, which holds what is not in registers
    shared_bytes: int  # per block, static and dynamic together
    earlier: tuple["Binary", ...] = ()  # the kernels that run first, such as one that scales C


def compiled_text(launch: Launch) -> str:
    """Return the Numba source to compile: the kernel and its device functions, after passes.py."""
    return module(lower_for_gpu(launch))  # `module` prints the tree as Python


def compile_options(launch: Launch) -> dict[str, Any]:
    """Return the keyword arguments that the kernel needs in `cuda.jit` or `cuda.compile_ptx`."""
    options: dict[str, Any] = {"fastmath": launch.fastmath}
    if launch.launch_bounds:
        options["launch_bounds"] = launch.launch_bounds
    return options


def check_numpy() -> None:
    """Refuse a NumPy that is too new for numba-cuda, which does not declare that limit itself."""
    numba_cuda = version("numba-cuda")
    numpy = version("numpy")
    if _major_and_minor(numba_cuda) <= (0, 30) and _major_and_minor(numpy) >= (2, 5):
        raise Refusal(
            f"numba-cuda {numba_cuda} cannot compile under NumPy {numpy}. "
            'Install an older NumPy, with: pip install "numpy<2.5"'
        )


def _major_and_minor(full_version: str) -> tuple[int, int]:
    major, minor, *_ = re.findall(r"\d+", full_version)
    return int(major), int(minor)


def cuda_version() -> int:
    """Return the major version of the CUDA compiler that is installed."""
    from cuda.bindings import nvrtc

    _, major, _ = nvrtc.nvrtcVersion()
    return major


@contextmanager
def compiling_for(capability: tuple[int, int]) -> Iterator[None]:
    """Make numba-cuda compile for this compute capability, with its warnings silenced.

    For device functions, numba-cuda ignores the `cc` argument of `compile_ptx` and asks the driver,
    which may not be installed. So the function with which it asks is replaced for the duration.
    """
    from numba.cuda import dispatcher

    original = dispatcher.get_current_device
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        dispatcher.get_current_device = original


def compile_launch(launch: Launch, capability: tuple[int, int]) -> Binary:
    """Compile the launch's kernel, and any that run before it, or refuse with the reason."""
    check_numpy()

    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda

    if missing_feature := why_unsupported(capability, launch.input_type):
        raise Refusal(missing_feature)
    text = compiled_text(launch)
    namespace = _define_functions(text)
    signature = _signature(launch, namespace)
    try:
        with compiling_for(capability):
            ptx, _ = cuda.compile_ptx(
                namespace[launch.kernel.name], signature, cc=capability, **compile_options(launch)
            )
            options = LinkerOptions(
                arch="sm_{}{}".format(*capability), ptxas_options=["-v"], verbose=True
            )
            linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
            cubin = linker.link("cubin").code
    except Exception as error:
        raise _refusal_for(error, text, capability) from None
    linker_log = linker.get_info_log()
    return Binary(
        entry_name=re.findall(r"\.entry (\S+)\(", ptx)[0],
        ptx=ptx,
        cubin=bytes(cubin),
        registers=_largest_number(r"[Uu]sed (\d+) registers", linker_log),
        spill_bytes=_largest_number(r"(\d+) bytes stack frame", linker_log),
        shared_bytes=_static_shared_bytes(ptx) + launch.binding.dynamic_shared_bytes,
        earlier=tuple(compile_launch(earlier, capability) for earlier in launch.earlier),
    )


def _define_functions(text: str) -> dict[str, Any]:
    """Execute `text` with the intrinsics in scope, and return the namespace that results.

    The text is safe to execute: it is printed from the typed tree, and only defines functions.
    """
    from ..ladder import cores, wide
    from . import hints

    intrinsics = vars(hints) | vars(wide) | vars(cores)
    namespace = {name: value for name, value in intrinsics.items() if not name.startswith("_")}
    exec(IMPORTS + text, namespace)  # IMPORTS is the import lines that a printed kernel needs
    return namespace


def _signature(launch: Launch, namespace: dict[str, Any]) -> tuple[Any, ...]:
    """Return the Numba types of (A, B, C, alpha, beta).

    `namespace` maps the name of an element type, such as "float32" or "bf16", to its Numba type.
    """
    from numba import types

    array_types = (launch.binding.matrices[role].type for role in ROLES)  # A, B and C
    # To Numba, the layout "C" means row-major.
    arrays = [
        types.Array(namespace[array.element.name], array.rank, layout="C") for array in array_types
    ]
    return (*arrays, types.float32, types.float32)


def _refusal_for(error: Exception, text: str, capability: tuple[int, int]) -> Refusal:
    """Return a short refusal in place of the compiler's `error` for the kernel in `text`."""
    is_blackwell = capability >= FIRST_BLACKWELL_CAPABILITY
    if is_blackwell and "cuda.atomic.add(" in text and cuda_version() < 13:
        return Refusal(
            "CUDA 12 cannot compile this kernel's atomic adds for a Blackwell GPU, but CUDA 13 "
            "can. With an NVIDIA driver of 580 or later, install the cu13 extra in a fresh "
            "environment, as `make run` does."
        )
    # Numba colours its message, and heads it with lines that name only its own pipeline.
    uncoloured = re.sub(r"\x1b\[\d*m", "", str(error))
    cause_lines = [
        line for line in uncoloured.splitlines() if line and not line.startswith("Failed in")
    ]
    summary = " ".join(cause_lines[:MAX_ERROR_LINES])[:MAX_ERROR_CHARACTERS]
    return Refusal(f"Numba could not compile the kernel: {summary}")


def _static_shared_bytes(ptx: str) -> int:
    """Return the total size of the shared arrays that `ptx` declares.

    The linker's log is unreliable here: some linkers report 0, and others add the 1 KB that the
    driver reserves for each block. PTX declares an array as in `.shared .align 16 .b8 As[4096]`.
    """
    return sum(map(int, re.findall(r"\.shared .*\.b8 \S+\[(\d+)\]", ptx)))


def _largest_number(pattern: str, linker_log: str) -> int:
    """Return the largest number that `pattern` captures in the log, or 0 if it never matches."""
    return max(map(int, re.findall(pattern, linker_log)), default=0)
