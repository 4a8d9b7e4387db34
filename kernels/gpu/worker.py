"""The functions that live.py runs in the GPU's worker process: `describe`, `build` and `run`.

CuPy is imported inside them, so that the parent can import this module without starting CUDA. A job
is a kernel's source text with a shape, and `prepare` lowers it to the IR. The messages mention cu12
and cu13, the pip extras that install CUDA 12 or 13.
"""

from collections.abc import Sequence
from functools import lru_cache

from ..model.devices import Device, fma_lanes
from ..refusal import Refusal
from ..source.job import Job
from ..source.launch import prepare
from ..system.child import report_stage
from .compile import Binary, check_numpy, compile_launch, cuda_version
from .timing import Timing

OLDEST_CUDA_12_TARGET = 50  # sm_50, the oldest architecture that CUDA 12 compiles for
MAX_BLOCKS_PER_SM_ATTRIBUTE = 106  # cudaDevAttrMaxBlocksPerMultiprocessor, in CUDA's headers


@lru_cache(maxsize=1)
def describe() -> Device:
    """Return the GPU's peak rates and limits, or refuse if the installed CUDA cannot use it."""
    import cupy
    from cuda.bindings import nvrtc

    toolkit_version = cuda_version()
    driver_version = cupy.cuda.runtime.driverGetVersion() // 1000  # CUDA 12.4 is reported as 12040
    check_driver(driver_version, toolkit_version)
    if not cupy.cuda.is_available():
        raise Refusal("No CUDA GPU was found here.")
    gpu = cupy.cuda.Device()
    capability = divmod(int(gpu.compute_capability), 10)  # "90" becomes (9, 0)
    _status, targets = nvrtc.nvrtcGetSupportedArchs()
    check_target(capability, toolkit_version, targets)
    check_numpy()
    attributes = gpu.attributes
    sms = attributes["MultiProcessorCount"]
    sm_clock_hz = 1e3 * attributes["ClockRate"]  # CUDA reports its clocks in kHz
    memory_clock_hz = 1e3 * attributes["MemoryClockRate"]
    bus_bytes = attributes["GlobalMemoryBusWidth"] / 8
    return Device(
        name=cupy.cuda.runtime.getDeviceProperties(gpu.id)["name"].decode(),
        flops=2 * sm_clock_hz * fma_lanes(capability) * sms,  # a fused multiply-add is 2 FLOPs
        bandwidth=2 * memory_clock_hz * bus_bytes,  # memory transfers twice in a cycle
        shared_per_sm=attributes["MaxSharedMemoryPerMultiprocessor"],
        threads_per_block=attributes["MaxThreadsPerBlock"],
        capability=capability,
        sms=sms,
        threads_per_sm=attributes["MaxThreadsPerMultiProcessor"],
        blocks_per_sm=cupy.cuda.runtime.deviceGetAttribute(MAX_BLOCKS_PER_SM_ATTRIBUTE, gpu.id),
        registers_per_sm=attributes["MaxRegistersPerMultiprocessor"],
    )


def check_driver(driver: int, toolkit: int) -> None:
    """Refuse a driver older than the toolkit. Both are major CUDA versions; 0 means no driver."""
    if driver <= 0 or driver >= toolkit:
        return
    if driver == 12:
        remedy = "Update the driver, or install the cu12 extra in a fresh environment."
    else:
        remedy = "Update the driver."
    raise Refusal(
        f"The NVIDIA driver here runs CUDA {driver}, and the installed extra needs {toolkit}. "
        f"{remedy}"
    )


def check_target(capability: tuple[int, int], toolkit: int, targets: Sequence[int]) -> None:
    """Refuse a GPU that is not among the toolkit's `targets`, such as 90 for sm_90.

    Otherwise every kernel would fail to compile, each with a less helpful message.
    """
    major, minor = capability
    target = 10 * major + minor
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
    """Compile the job's kernel for a GPU of this compute capability. No GPU is needed."""
    return compile_launch(prepare(job), capability)


def run(job: Job, binary: Binary | None = None) -> Timing:
    """Verify and time the job's kernel on the GPU, after compiling it unless `binary` is given."""
    from .measure import measure

    report_stage("Compiling")  # tells the parent process, which shows it to the user
    if binary is None:
        binary = build(job, describe().capability)
    report_stage("Checking the result, then timing")
    return measure(prepare(job), binary)
