"""From a launch to machine code. The one place that compiles with numba-cuda; needs no GPU."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilescope.kernels.gpu.passes import for_gpu
from tilescope.kernels.model.devices import lacks
from tilescope.kernels.printers.python import IMPORTS, module
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree.binding import ROLES, Launch

_FOLDER = Path(__file__).parent.parent
INTRINSICS = tuple(_FOLDER / name for name in ("gpu/hints.py", "ladder/wide.py", "ladder/cores.py"))
BLACKWELL = (10, 0)  # its lowest compute capability


@dataclass(frozen=True)
class Binary:
    entry: str
    ptx: str
    cubin: bytes
    registers: int
    spill_bytes: int
    shared_bytes: int
    earlier: tuple["Binary", ...] = ()  # one for each of the launch's


def compiled_text(launch: Launch) -> str:
    return module(for_gpu(launch))


def compile_options(launch: Launch) -> dict[str, Any]:
    return {"fastmath": launch.fastmath} | (
        {"launch_bounds": launch.bounds} if launch.bounds else {}
    )


def check_numpy() -> None:
    """Refuses a NumPy that is too new for numba-cuda, which only the GPU extras rule out."""
    numba_cuda, numpy = version("numba-cuda"), version("numpy")
    if _release(numba_cuda) <= (0, 30) and _release(numpy) >= (2, 5):
        raise Refusal(
            f"numba-cuda {numba_cuda} cannot compile under NumPy {numpy}. "
            'Install an older NumPy, with: pip install "numpy<2.5"'
        )


def _release(full_version: str) -> tuple[int, int]:
    major, minor, *_ = re.findall(r"\d+", full_version)
    return int(major), int(minor)


def cuda_version() -> int:
    """The major version of the CUDA compiler that is installed."""
    from cuda.bindings import nvrtc

    _, major, _ = nvrtc.nvrtcVersion()
    return major


@contextmanager
def aiming_at(capability: tuple[int, int]) -> Iterator[None]:
    """numba-cuda ignores `cc` for device functions and asks the driver, which may not be there."""
    from numba.cuda import dispatcher

    real = dispatcher.get_current_device
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=capability)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        dispatcher.get_current_device = real


def compile_launch(launch: Launch, capability: tuple[int, int]) -> Binary:
    check_numpy()

    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda, types

    from tilescope.kernels.gpu import hints
    from tilescope.kernels.ladder import cores, wide

    if lack := lacks(capability, launch.inputs):
        raise Refusal(lack)
    defined = vars(hints) | vars(wide) | vars(cores)
    names = {name: value for name, value in defined.items() if name[0] != "_"}
    # The text is printed from the typed tree and only defines functions.
    text = compiled_text(launch)
    exec(IMPORTS + text, names)
    matrices = (launch.binding.matrices[role].type for role in ROLES)
    arrays = [types.Array(names[m.element.name], m.rank, "C") for m in matrices]
    try:
        with aiming_at(capability):
            ptx, _ = cuda.compile_ptx(
                names[launch.kernel.name],
                (*arrays, types.float32, types.float32),
                cc=capability,
                **compile_options(launch),
            )
            options = LinkerOptions(
                arch="sm_{}{}".format(*capability), ptxas_options=["-v"], verbose=True
            )
            linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
            cubin = linker.link("cubin").code
    except Exception as error:
        if capability >= BLACKWELL and "cuda.atomic.add(" in text and cuda_version() < 13:
            raise Refusal(
                "CUDA 12 cannot compile this kernel's atomic adds for a Blackwell GPU, but CUDA 13 "
                "can. With an NVIDIA driver of 580 or later, install the cu13 extra in a fresh "
                "environment, as `make run` does."
            ) from None
        plain = re.sub(r"\x1b\[\d*m", "", str(error))
        cause = [line for line in plain.splitlines() if line and not line.startswith("Failed in")]
        raise Refusal(f"Numba could not compile the kernel: {' '.join(cause[:2])[:300]}") from None
    report = linker.get_info_log()
    return Binary(
        entry=re.findall(r"\.entry (\S+)\(", ptx)[0],
        ptx=ptx,
        cubin=bytes(cubin),
        registers=_figure(r"[Uu]sed (\d+) registers", report),
        spill_bytes=_figure(r"(\d+) bytes stack frame", report),
        # From the kernel's own arrays: some linkers report 0, and others add the driver's reserve.
        shared_bytes=sum(map(int, re.findall(r"\.shared .*\.b8 \S+\[(\d+)\]", ptx)))
        + launch.binding.dynamic_shared_bytes,
        earlier=tuple(compile_launch(one, capability) for one in launch.earlier),
    )


def _figure(pattern: str, report: str) -> int:
    return max(map(int, re.findall(pattern, report)), default=0)
