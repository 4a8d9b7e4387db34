"""What the GPU worker process is asked to do. CuPy is imported only there."""

from dataclasses import replace
from functools import lru_cache

from kernels.child import report
from kernels.gpu.compile import Binary, compile_launch
from kernels.gpu.timing import Timing
from kernels.model.devices import Device
from kernels.refusal import Refusal
from kernels.source.launch import Job, prepare


@lru_cache(maxsize=1)
def describe() -> Device:
    import cupy

    if not cupy.cuda.is_available():
        raise Refusal("No CUDA GPU was found here.")
    card = cupy.cuda.Device()
    has, major, minor = card.attributes, *divmod(int(card.compute_capability), 10)
    fma_lanes = 64 if major == 7 or (major, minor) in ((6, 0), (8, 0)) else 128
    return Device(
        name=cupy.cuda.runtime.getDeviceProperties(card.id)["name"].decode(),
        flops=2e3 * has["ClockRate"] * fma_lanes * has["MultiProcessorCount"],
        bandwidth=2e3 * has["MemoryClockRate"] * has["GlobalMemoryBusWidth"] / 8,
        shared_per_sm=has["MaxSharedMemoryPerMultiprocessor"],
        threads_per_block=has["MaxThreadsPerBlock"],
        capability=(major, minor),
        sms=has["MultiProcessorCount"],
        threads_per_sm=has["MaxThreadsPerMultiProcessor"],
        blocks_per_sm=cupy.cuda.runtime.deviceGetAttribute(
            106, card.id
        ),  # MaxBlocksPerMultiprocessor
        registers_per_sm=has["MaxRegistersPerMultiprocessor"],
    )


@lru_cache(maxsize=32)
def build(job: Job, capability: tuple[int, int]) -> Binary:
    return replace(compile_launch(prepare(job), capability), ptx="")


def run(job: Job, binary: Binary | None = None) -> Timing:
    from kernels.gpu.measure import measure

    report("Compiling")
    binary = binary or build(job, describe().capability)
    report("Checking the result, then timing")
    return measure(prepare(job), binary)
