"""What the GPU worker process is asked to do. CuPy is imported only there."""

from collections.abc import Sequence
from functools import lru_cache

from tilescope.kernels.gpu.compile import Binary, check_numpy, compile_launch, cuda_version
from tilescope.kernels.gpu.timing import Timing
from tilescope.kernels.model.devices import Device, fma_lanes
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.system.child import report

OLDEST_CUDA_12_TARGET = 50


@lru_cache(maxsize=1)
def describe() -> Device:
    import cupy
    from cuda.bindings import nvrtc

    toolkit = cuda_version()
    check_driver(cupy.cuda.runtime.driverGetVersion() // 1000, toolkit)
    if not cupy.cuda.is_available():
        raise Refusal("No CUDA GPU was found here.")
    card = cupy.cuda.Device()
    has, major, minor = card.attributes, *divmod(int(card.compute_capability), 10)
    check_target((major, minor), toolkit, nvrtc.nvrtcGetSupportedArchs()[1])
    check_numpy()
    return Device(
        name=cupy.cuda.runtime.getDeviceProperties(card.id)["name"].decode(),
        flops=2e3 * has["ClockRate"] * fma_lanes((major, minor)) * has["MultiProcessorCount"],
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


def check_driver(driver: int, toolkit: int) -> None:
    """Both are major versions of CUDA. Without a driver, its version is 0."""
    if 0 < driver < toolkit:
        other = ", or install the cu12 extra in a fresh environment" * (driver == 12)
        raise Refusal(
            f"The NVIDIA driver here runs CUDA {driver}, and the installed extra needs {toolkit}. "
            f"Update the driver{other}."
        )


def check_target(capability: tuple[int, int], toolkit: int, targets: Sequence[int]) -> None:
    """Refuses the GPU once, where otherwise every kernel would fail to compile."""
    target = 10 * capability[0] + capability[1]
    if target in targets:
        return
    if target > min(targets):
        remedy = "It needs a newer CUDA: update the driver and install the cu13 extra afresh."
    elif toolkit > 12 and target >= OLDEST_CUDA_12_TARGET:
        remedy = "Install the cu12 extra in a fresh environment, as `make run` does."
    else:
        remedy = "It is too old for either extra."
    raise Refusal(
        f"CUDA {toolkit} cannot compile for this GPU, of compute capability {target / 10}. {remedy}"
    )


@lru_cache(maxsize=32)
def build(job: Job, capability: tuple[int, int]) -> Binary:
    return compile_launch(prepare(job), capability)


def run(job: Job, binary: Binary | None = None) -> Timing:
    from tilescope.kernels.gpu.measure import measure

    report("Compiling")
    binary = binary or build(job, describe().capability)
    report("Checking the result, then timing")
    return measure(prepare(job), binary)
