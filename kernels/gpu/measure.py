"""Verifies and times machine code on the GPU. Runs only in the worker process."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import cupy
import numpy as np
from cupy import cublas

from tilescope.kernels.gpu import watchdog
from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.timing import WRONG, Timing
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.tree.binding import MAX_SHARED_BYTES, ROLES, Dim, Launch
from tilescope.kernels.tree.types import FLOAT32, ElementType

ALPHA, BETA = 1.5, -0.5  # neither 0 nor 1, so that a kernel which ignores one is caught
MAX_LAUNCH_MS = 5000
SAMPLING_MS = 250
MAX_DYNAMIC_SHARED_ATTRIBUTE = 8  # from CUDA's headers
BYTES_PER_ELEMENT = 32  # float32 inputs and result, their float64 copies, and the comparison


@dataclass(frozen=True)
class Inputs:
    A: Any
    B: Any
    C: Any
    product: Any
    element: ElementType = FLOAT32  # of A and B


def measure(launch: Launch, binary: Binary) -> Timing:
    run = verified(launch, binary)
    samples = _sample(run)
    return Timing(
        ms=statistics.median(samples),
        ms_min=min(samples),
        ms_max=max(samples),
        samples=len(samples),
        cublas_ms=_cublas_ms(launch.shape, launch.inputs),
        registers=binary.registers,
        spill_bytes=binary.spill_bytes,
        shared_bytes=binary.shared_bytes,
    )


def verified(launch: Launch, binary: Binary, probe: bool = True) -> Callable[[], None]:
    """Checks the result against float64, and returns a function that makes every launch again."""
    data = _inputs(launch.shape, launch.inputs)
    alpha, beta = launch.binding.alpha_beta(ALPHA, BETA)
    if any(matrix.is_strided for matrix in launch.binding.matrices.values()):
        raise Refusal("An array in Fortran order, or a view of a transpose, cannot be timed.")
    if any(matrix.element.cuda_data_type is None for matrix in launch.binding.matrices.values()):
        raise Refusal("Only float32 matrices can be timed.")
    A, B, C = (
        cupy.asarray(array, order=launch.binding.matrices[role].order)
        for role, array in zip(ROLES, (data.A, data.B, cupy.empty_like(data.C)), strict=True)
    )
    start = _starter(launch, binary, (A, B, C), alpha, beta)
    earlier = [
        partial(_starter(one, code, (A, B, C), alpha, beta), one.grid)
        for one, code in zip(launch.earlier, binary.earlier, strict=True)
    ]

    def run() -> None:
        for before in earlier:
            before()
        start(launch.grid)

    if probe and has_watchdog():
        capability = divmod(int(cupy.cuda.Device().compute_capability), 10)
        trial = watchdog.trial_binary(launch, binary, capability)
        start_trial = _starter(launch, trial, (A, B, C), alpha, beta)
        # The margin is for the GPU's clock, which may tick only once a millisecond.
        if _device_ms(lambda: start_trial(launch.grid)) > 0.98 * watchdog.LIMIT_MS:
            raise watchdog.too_slow("one launch")
    elif probe:
        _refuse_if_slow(start, launch.grid)
    blank = np.nan if launch.binding.matrices["C"].starts_blank else 0
    C[...] = data.C if launch.binding.factor("beta") else blank
    run()
    if error := _excess_error(C, data, alpha, beta):
        raise Refusal(f"{WRONG} (off by {error:.3g}), so it gets no time.")
    return run


def _excess_error(C: Any, data: Inputs, alpha: float, beta: float) -> float:
    """0 if rounding explains it. One missing product, about 1, stays far above that. NaN fails."""
    K, error = data.A.shape[1], float(cupy.abs(C - (alpha * data.product + beta * data.C)).max())
    # Matrix cores round each of K / 16 sums towards zero, so their errors add up and do not cancel.
    allowed = 1e-5 + 1e-6 * K
    if data.element.needs_matrix_cores:
        allowed += 1e-7 * K**1.5
    return 0 if error <= allowed * max(abs(alpha), abs(beta), 1) else error


def has_watchdog() -> bool:
    return bool(cupy.cuda.Device().attributes["KernelExecTimeout"])


@lru_cache(maxsize=1)
def _inputs(shape: Shape, element: ElementType) -> Inputs:
    M, N, K = shape
    cupy.get_default_memory_pool().free_all_blocks()
    free, needed = cupy.cuda.Device().mem_info[0], BYTES_PER_ELEMENT * shape.elements
    if needed > free:
        raise Refusal(
            f"{shape} is too large: checking it needs {needed / 1e9:,.1f} GB and the GPU has "
            f"{free / 1e9:,.1f} GB free. Choose a smaller shape."
        )
    random = np.random.default_rng()
    a, b, c = (random.standard_normal(s, np.float32) for s in [(M, K), (K, N), (M, N)])
    A, B, C = map(cupy.asarray, (element.rounded(a), element.rounded(b), c))
    # In pieces, since most GPUs are 32 or 64 times slower in float64.
    product = cupy.zeros((M, N), np.float64)
    for rows, depth in watchdog.pieces(shape):
        product[rows] += A[rows, depth].astype(np.float64) @ B[depth].astype(np.float64)
        cupy.cuda.Device().synchronize()  # Windows would send queued launches as one batch
    if element != FLOAT32:
        A, B = cupy.asarray(element.encoded(a)), cupy.asarray(element.encoded(b))
    return Inputs(A, B, C, product, element)


def _starter(
    launch: Launch, binary: Binary, arrays: tuple[Any, ...], alpha: float, beta: float
) -> Callable[[Dim], None]:
    module = cupy.cuda.function.Module()
    module.load(binary.cubin)
    kernel = module.get_function(binary.entry)
    if (shared := launch.binding.dynamic_shared_bytes) > MAX_SHARED_BYTES:
        if shared > (most := cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]):
            raise Refusal(
                f"A block needs {shared:,} bytes of shared memory, and this GPU allows {most:,}."
            )
        cupy.cuda.driver.funcSetAttribute(kernel.ptr, MAX_DYNAMIC_SHARED_ATTRIBUTE, shared)
    args: list[Any] = []
    for array, role in zip(arrays, ROLES, strict=True):
        sides = launch.binding.matrices[role].shape
        strides = array.ravel(launch.binding.matrices[role].order).reshape(sides).strides
        # Numba passes an array as two unused pointers, size, item size, data, shape and strides.
        args += map(np.int64, (0, 0, array.size, array.itemsize, array.data.ptr, *sides, *strides))
    args += [np.float32(alpha), np.float32(beta)]

    def start(grid: Dim, _alive: object = (module, arrays)) -> None:
        kernel(tuple(grid), tuple(launch.block), tuple(args), shared_mem=shared)

    return start


def _refuse_if_slow(start: Callable[[Dim], None], grid: Dim) -> None:
    """Times a slice of a large grid first, since a launch cannot be called back."""
    enough = 32 * cupy.cuda.Device().attributes["MultiProcessorCount"]
    part = Dim(min(grid.x, enough), min(grid.y, -(-enough // grid.x)))
    if grid.size >= 4 * part.size:
        start(Dim(1))  # loads the code
        estimate = _device_ms(lambda: start(part)) * grid.size / part.size
        if estimate > MAX_LAUNCH_MS:
            raise Refusal(
                f"Too slow: one launch would take about {estimate / 1000:,.0f} s on this GPU, "
                f"and the limit is {MAX_LAUNCH_MS // 1000} s. Choose a smaller shape."
            )


@cache
def _stall() -> Any:
    source = """extern "C" __global__ void stall(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    return cupy.RawKernel(source, "stall")


def _device_ms(run: Callable[[], None]) -> float:
    """The events and the launch queue up behind a busy GPU, so Python's time is not counted."""
    before, after = cupy.cuda.Event(), cupy.cuda.Event()
    _stall()((1,), (1,), (np.int64(2_000_000),))
    before.record()
    run()
    after.record()
    after.synchronize()
    return round(float(cupy.cuda.get_elapsed_time(before, after)), 5)


def _sample(run: Callable[[], None]) -> list[float]:
    warm_up = _device_ms(run)
    count = min(21, max(3, int(SAMPLING_MS / max(warm_up, 1e-3))))
    return [_device_ms(run) for _ in range(count)]


@lru_cache(maxsize=1)
def _cublas_ms(shape: Shape, element: ElementType) -> float:
    """With the same inputs, alpha and beta. For float32 it is SGEMM, where CuPy leaves TF32 off."""
    data = _inputs(shape, element)
    C = data.C.copy()

    def to_depth(K: int) -> Callable[[], None]:
        A, B = data.A.ravel()[: shape.M * K].reshape(shape.M, K), data.B[:K]
        if element == FLOAT32:
            return partial(cublas.gemm, "N", "N", A, B, C, ALPHA, BETA)
        return partial(_mixed_precision_gemm, element, A, B, C, ALPHA, BETA)

    if has_watchdog():  # a kernel has just done all of K in time, so a sixteenth of it is safe
        part = ceil_div(shape.K, 16)
        to_depth(part)()  # loads the code
        if _device_ms(to_depth(part)) * shape.K / part > watchdog.LIMIT_MS:
            raise watchdog.too_slow("cuBLAS, which each time is compared with,")
    if element != FLOAT32:  # this call is spelled out by hand, so its result is checked too
        C[...] = data.C
        to_depth(shape.K)()
        if error := _excess_error(C, data, ALPHA, BETA):
            raise Refusal(
                f"cuBLAS's {element.name} product is off by {error:.3g}, so nothing is compared "
                "with it."
            )
    return statistics.median(_sample(to_depth(shape.K)))


def _mixed_precision_gemm(
    element: ElementType, A: Any, B: Any, C: Any, alpha: float, beta: float
) -> None:
    """With float32 sums, which CuPy's own gemm lacks.

    cuBLAS goes by columns, so it is asked for the transpose.
    """
    (M, K), N, library = A.shape, B.shape[1], cublas.cublas
    handle, factors = cupy.cuda.device.get_cublas_handle(), np.array([alpha, beta], np.float32)
    library.setPointerMode(handle, library.CUBLAS_POINTER_MODE_HOST)
    library.gemmEx(
        *(handle, library.CUBLAS_OP_N, library.CUBLAS_OP_N, N, M, K, factors.ctypes.data),
        *(
            B.data.ptr,
            element.cuda_data_type,
            N,
            A.data.ptr,
            element.cuda_data_type,
            K,
            factors[1:].ctypes.data,
        ),
        *(
            C.data.ptr,
            FLOAT32.cuda_data_type,
            N,
            library.CUBLAS_COMPUTE_32F,
            library.CUBLAS_GEMM_DEFAULT,
        ),
    )
