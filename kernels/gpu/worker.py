"""The functions that the GPU worker process runs: `describe`, `build` and `run`.

CuPy is imported inside them, so that the parent can import this module without starting CUDA. A job
is a kernel's text with a shape. An "extra" is the pip extra, cu12 or cu13, that installs CUDA.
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

OLDEST_CUDA_12_TARGET = 50  # sm_50
MAX_BLOCKS_PER_SM_ATTRIBUTE = 106  # cudaDevAttrMaxBlocksPerMultiprocessor, in CUDA's headers


@lru_cache(maxsize=1)
def describe() -> Device:
    """Return the GPU's peak rates and limits, or refuse if the installed CUDA cannot use it."""
    import cupy
    from cuda.bindings import nvrtc

    toolkit = cuda_version()
    driver = cupy.cuda.runtime.driverGetVersion() // 1000  # CUDA 12.4 is reported as 12040
    check_driver(driver, toolkit)
    if not cupy.cuda.is_available():
        raise Refusal("No CUDA GPU was found here.")
    card = cupy.cuda.Device()
    capability = divmod(int(card.compute_capability), 10)
    _, targets = nvrtc.nvrtcGetSupportedArchs()
    check_target(capability, toolkit, targets)
    check_numpy()
    attributes = card.attributes
    sms = attributes["MultiProcessorCount"]
    # The clocks are in kHz. A fused multiply-add is 2 FLOPs, and memory transfers twice a cycle.
    return Device(
        name=cupy.cuda.runtime.getDeviceProperties(card.id)["name"].decode(),
        flops=2e3 * attributes["ClockRate"] * fma_lanes(capability) * sms,
        bandwidth=2e3 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8,
        shared_per_sm=attributes["MaxSharedMemoryPerMultiprocessor"],
        threads_per_block=attributes["MaxThreadsPerBlock"],
        capability=capability,
        sms=sms,
        threads_per_sm=attributes["MaxThreadsPerMultiProcessor"],
        blocks_per_sm=cupy.cuda.runtime.deviceGetAttribute(MAX_BLOCKS_PER_SM_ATTRIBUTE, card.id),
        registers_per_sm=attributes["MaxRegistersPerMultiprocessor"],
    )


def check_driver(driver: int, toolkit: int) -> None:
    """Refuse a driver older than the toolkit. Both are major CUDA versions; 0 means no driver."""
    if not 0 < driver < toolkit:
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
