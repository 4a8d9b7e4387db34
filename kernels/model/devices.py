"""The GPUs known to the roofline and time models. docs/roofline.md gives the figures' sources."""

import re
from dataclasses import dataclass

from ..tree.types import ElementType

KB = 1024
# For a GPU with no published figure below, the matrix cores' peak as a multiple of the float32 one.
MATRIX_CORE_GAIN = 8
HOPPER = (9, 0)  # the H100's compute capability
# Hopper reaches its matrix cores' peak only with `wgmma`, and `mma` reaches this share of it. On an
# H100, `mma` at 440 TFLOP/s keeps the cores 71.5% busy by Nsight Compute's count. Fully busy, they
# would give 615 TFLOP/s, of a peak of 989.
HOPPER_MMA_SHARE = 0.62


@dataclass(frozen=True)
class Device:
    """The figures of one GPU. None means that a figure is not specified."""

    name: str
    flops: float  # float32 peak per second, without matrix cores
    bandwidth: float  # bytes per second
    shared_per_sm: int  # bytes
    threads_per_block: int = 1024  # the most that a block may have
    capability: tuple[int, int] | None = None  # compute capability; None for an imaginary GPU
    sms: int | None = None
    # The most that one SM holds at a time.
    threads_per_sm: int | None = None
    blocks_per_sm: int | None = None
    registers_per_sm: int | None = None


def fma_lanes(capability: tuple[int, int]) -> int:
    """Returns how many float32 multiply-adds an SM finishes in a cycle."""
    major, _minor = capability
    is_volta_or_turing = major == 7
    is_p100_or_a100 = capability in ((6, 0), (8, 0))
    return 64 if is_volta_or_turing or is_p100_or_a100 else 128


def l2_bytes(capability: tuple[int, int]) -> int:
    """Returns the typical size of L2 for a compute capability. A `Device` has no such figure."""
    if capability > HOPPER:
        megabytes = 64
    else:  # A100, Ada and Hopper have a large L2, and the others a few MB
        megabytes = {(8, 0): 40, (8, 9): 48, HOPPER: 50}.get(capability, 4)
    return megabytes * KB * KB


def _nvidia(
    name: str,
    tflops: float,
    gb_per_s: int,
    shared_kb: int,
    capability: tuple[int, int],
    sms: int,
    threads_per_sm: int,
    blocks_per_sm: int,
) -> Device:
    """Describes an NVIDIA GPU, in the units of its data sheet."""
    return Device(
        name,
        flops=tflops * 1e12,
        bandwidth=gb_per_s * 1e9,
        shared_per_sm=shared_kb * KB,
        capability=capability,
        sms=sms,
        threads_per_sm=threads_per_sm,
        blocks_per_sm=blocks_per_sm,
        registers_per_sm=65536,
    )


DEVICES = {
    # An imaginary GPU with round figures, for exercises.
    "g": Device("Device G", flops=60e12, bandwidth=3e12, shared_per_sm=64 * KB),
    # Name, TFLOP/s, GB/s, KB of shared memory, capability, SMs, threads and blocks per SM.
    "t4": _nvidia("Tesla T4", 8.1, 320, 64, (7, 5), 40, 1024, 16),
    "a100": _nvidia("NVIDIA A100-SXM4-80GB", 19.5, 2039, 164, (8, 0), 108, 2048, 32),
    "rtx4090": _nvidia("NVIDIA GeForce RTX 4090", 82.6, 1008, 100, (8, 9), 128, 1536, 24),
    "h100": _nvidia("NVIDIA H100 80GB HBM3", 67, 3350, 228, (9, 0), 132, 2048, 32),
}
# The peak of the matrix cores in TFLOP/s, for dense products of 16-bit numbers with float32 sums.
_MATRIX_PEAKS = {"t4": 65, "a100": 312, "rtx4090": 165, "h100": 989}


def matrix_flops(device: Device) -> float | None:
    """Returns the published peak of a GPU's matrix cores in FLOP/s, or None if it is not listed.

    The GPU is looked up by name, because no driver reports this figure.
    """
    for key, tflops in _MATRIX_PEAKS.items():
        if DEVICES[key].name == device.name:
            return tflops * 1e12
    return None


def matrix_peak(device: Device) -> float:
    """Returns the peak of a GPU's matrix cores in FLOP/s, estimated if it is not listed."""
    return matrix_flops(device) or MATRIX_CORE_GAIN * device.flops


def mma_peak(device: Device) -> float:
    """Returns the FLOP/s that a GPU can reach with the warp-wide `mma` instruction."""
    if device.capability == HOPPER:
        return matrix_peak(device) * HOPPER_MMA_SHARE
    return matrix_peak(device)


def why_unsupported(capability: tuple[int, int] | None, inputs: ElementType) -> str:
    """Says why a GPU of this compute capability cannot multiply such inputs, or "" if it can."""
    if not capability or capability >= inputs.least_capability:  # the oldest that has the type
        return ""
    needed = "{}.{}".format(*inputs.least_capability)
    actual = "{}.{}".format(*capability)
    return (
        f"This GPU has no {inputs.name} matrix instructions or asynchronous copies: they need "
        f"compute capability {needed}, and it has {actual}."
    )


def short_name(device: Device) -> str:
    """Shortens a name such as 'NVIDIA H100 80GB HBM3' to 'H100'."""
    return re.sub(r"^(NVIDIA |GeForce |Tesla )+|[ -](SXM|PCIE|\d+GB).*", "", device.name)
