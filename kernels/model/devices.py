"""The GPUs that the models know. docs/roofline.md gives each figure's source."""

import re
from dataclasses import dataclass

from tilescope.kernels.tree.types import ElementType

KB = 1024
MATRIX_CORE_GAIN = 8  # Device G's, and assumed of any GPU that is not listed


@dataclass(frozen=True)
class Device:
    """None means that the figure is not specified."""

    name: str
    flops: float  # float32 peak per second, without matrix cores
    bandwidth: float  # bytes per second
    shared_per_sm: int
    threads_per_block: int = 1024
    capability: tuple[int, int] | None = None  # set for real GPUs, which round what they allocate
    sms: int | None = None
    threads_per_sm: int | None = None
    blocks_per_sm: int | None = None
    registers_per_sm: int | None = None


def fma_lanes(capability: tuple[int, int]) -> int:
    """The float32 multiply-adds that an SM finishes in a cycle."""
    return 64 if capability[0] == 7 or capability in ((6, 0), (8, 0)) else 128


def l2_bytes(capability: tuple[int, int]) -> int:
    """Typical of the generation, since a recording does not say."""
    large = {(8, 0): 40, (8, 9): 48, (9, 0): 50}
    return KB * KB * large.get(capability, 64 if capability > (9, 0) else 4)


def _nvidia(
    name: str,
    tflops: float,
    gb_per_s: int,
    shared_kb: int,
    capability: tuple[int, int],
    *counts: int,
) -> Device:
    sms, threads, blocks = counts
    return Device(
        name,
        tflops * 1e12,
        gb_per_s * 1e9,
        shared_kb * KB,
        1024,
        capability,
        sms,
        threads,
        blocks,
        65536,
    )


DEVICES = {
    "g": Device("Device G", 60e12, 3e12, 64 * KB),
    "t4": _nvidia("Tesla T4", 8.1, 320, 64, (7, 5), 40, 1024, 16),
    "a100": _nvidia("NVIDIA A100-SXM4-80GB", 19.5, 2039, 164, (8, 0), 108, 2048, 32),
    "rtx4090": _nvidia("NVIDIA GeForce RTX 4090", 82.6, 1008, 100, (8, 9), 128, 1536, 24),
    "h100": _nvidia("NVIDIA H100 80GB HBM3", 67, 3350, 228, (9, 0), 132, 2048, 32),
}
# Dense products of 16-bit numbers with float32 sums, in TFLOP/s.
_MATRIX_PEAKS = {"t4": 65, "a100": 312, "rtx4090": 165, "h100": 989}


def matrix_flops(device: Device) -> float | None:
    """The peak of its matrix cores, which no driver tells. None for a GPU that is not listed."""
    known = (peak for key, peak in _MATRIX_PEAKS.items() if DEVICES[key].name == device.name)
    return next((peak * 1e12 for peak in known), None)


def matrix_peak(device: Device) -> float:
    return matrix_flops(device) or MATRIX_CORE_GAIN * device.flops


def mma_peak(device: Device) -> float:
    """What a warp's own matrix instruction can reach. Hopper's full rate needs another, wgmma.

    There, 440 TFLOP/s keeps the cores 71.5% busy by Nsight Compute's count.
    """
    return matrix_peak(device) * (0.62 if device.capability == (9, 0) else 1)


def lacks(capability: tuple[int, int] | None, inputs: ElementType) -> str:
    """Why a GPU of this compute capability cannot run a kernel with such inputs, if it cannot."""
    if not capability or capability >= inputs.least_capability:
        return ""
    needed, own = ("{}.{}".format(*one) for one in (inputs.least_capability, capability))
    return (
        f"This GPU has no {inputs.name} matrix instructions or asynchronous copies: they need "
        f"compute capability {needed}, and it has {own}."
    )


def short_name(device: Device) -> str:
    """'NVIDIA H100 80GB HBM3' as 'H100'."""
    return re.sub(r"^(NVIDIA |GeForce |Tesla )+|[ -](SXM|PCIE|\d+GB).*", "", device.name)
