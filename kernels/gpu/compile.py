"""From a launch to machine code. The one place that compiles with numba-cuda; needs no GPU."""

import re
import warnings
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from kernels.gpu.lower import IMPORTS, lower
from kernels.refusal import Refusal
from kernels.source.launch import Launch


@dataclass(frozen=True)
class Binary:
    entry: str
    ptx: str
    cubin: bytes
    registers: int
    spill_bytes: int
    shared_bytes: int


def compile_options(launch: Launch) -> dict[str, Any]:
    """The kernel's own launch bounds and fastmath. Nothing else of its decorator is used."""
    options: dict[str, Any] = {"fastmath": launch.options.get("fastmath") is True}
    match launch.options.get("launch_bounds"):
        case (int(), int(blocks), *_):
            options["launch_bounds"] = (launch.block.size, blocks)
        case int() | (int(),):
            options["launch_bounds"] = launch.block.size
    return options


def compile_launch(launch: Launch, capability: tuple[int, int]) -> Binary:
    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda, float32

    from kernels.gpu.hints import assume, with_shape
    from kernels.ladder.wide import load4, store4

    names: dict[str, Any] = {
        "assume": assume,
        "with_shape": with_shape,
        "load4": load4,
        "store4": store4,
    }
    # The lowered text is written from the checked tree and only defines functions.
    exec(IMPORTS + lower(launch), names)
    arrays = [float32[:, ::1] if len(s) == 2 else float32[::1] for s in launch.arrays.values()]
    # numba-cuda ignores `cc` for device functions and asks the driver, which may not be there.
    target = SimpleNamespace(compute_capability=capability)
    aim = patch("numba.cuda.dispatcher.get_current_device", return_value=target)
    try:
        with aim, warnings.catch_warnings(action="ignore"):
            ptx, _ = cuda.compile_ptx(
                names[launch.kernel.name],
                (*arrays, float32, float32),
                cc=capability,
                **compile_options(launch),
            )
            options = LinkerOptions(
                arch="sm_{}{}".format(*capability), ptxas_options=["-v"], verbose=True
            )
            linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
            cubin = linker.link("cubin").code
    except Exception as error:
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
        + launch.shared_bytes,
    )


def _figure(pattern: str, report: str) -> int:
    return max(map(int, re.findall(pattern, report)), default=0)
