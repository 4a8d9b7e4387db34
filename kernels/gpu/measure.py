"""Verifies and times machine code on the GPU. Only the GPU worker process imports this module."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import cupy
import numpy as np
from cupy import cublas

from ..refusal import Refusal
from ..shape import Shape, ceil_div
from ..tree.binding import MAX_SHARED_BYTES, Dim, Launch
from ..tree.problem import ROLES
from ..tree.types import FLOAT32, ElementType
from . import watchdog
from .compile import Binary
from .timing import Timing, WrongResult

# The factors in C = alpha*A*B + beta*C. Neither is 0 or 1, so a kernel that ignores one is caught.
ALPHA = 1.5
BETA = -0.5
MAX_LAUNCH_MS = 5000  # a launch that is predicted to take longer is refused
SAMPLING_MS = 250  # the time to spend on samples, within the two counts below
MIN_SAMPLES = 3
MAX_SAMPLES = 21
STALL_CYCLES = 2_000_000  # about 1 ms, in which Python queues a launch and its two events
MAX_DYNAMIC_SHARED_ATTRIBUTE = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
# The GPU memory to allow for each element of A, B and C. It covers the float32 inputs and result,
# their float64 copies, and the comparison.
BYTES_PER_ELEMENT = 32


@dataclass(frozen=True)
class Operands:
    """Random matrices as CuPy arrays on the GPU, with the reference result."""

    A: Any
    B: Any
    C: Any  # the values before the kernel runs
    product: Any  # A @ B in float64
    element: ElementType = FLOAT32  # the element type of A and B


def measure(launch: Launch, binary: Binary) -> Timing:
    """Verify the kernel's result, then time the kernel and cuBLAS on the same inputs."""
    run = verify(launch, binary)
    samples = _sample_ms(run)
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


def verify(launch: Launch, binary: Binary, *, refuse_slow: bool = True) -> Callable[[], None]:
    """Run the kernel once, and raise WrongResult unless it agrees with the float64 reference.

    Return a function that runs the kernel again, after any kernels that must precede it. With
    `refuse_slow`, a kernel that would take too long is refused before its full launch.
    """
    operands = _random_operands(launch.shape, launch.inputs)
    alpha, beta = launch.binding.alpha_beta(ALPHA, BETA)  # unless the kernel fixes or lacks them
    _check_matrices_can_be_timed(launch)
    A, B, C = (
        cupy.asarray(array, order=launch.binding.matrices[role].order)
        for role, array in zip(
            ROLES, (operands.A, operands.B, cupy.empty_like(operands.C)), strict=True
        )
    )
    start = _load_kernel(launch, binary, (A, B, C), alpha, beta)
    earlier_starts = [
        partial(_load_kernel(earlier, earlier_binary, (A, B, C), alpha, beta), earlier.grid)
        for earlier, earlier_binary in zip(launch.earlier, binary.earlier, strict=True)
    ]

    def run() -> None:
        for start_earlier in earlier_starts:
            start_earlier()
        start(launch.grid)

    if refuse_slow and has_watchdog():
        _refuse_if_trial_gives_up(launch, binary, (A, B, C), alpha, beta)
    elif refuse_slow:
        _refuse_if_part_of_grid_is_slow(start, launch.grid)

    if launch.binding.factor("beta"):  # the kernel has a parameter for beta
        C[...] = operands.C
    elif launch.binding.matrices["C"].starts_blank:
        C[...] = np.nan  # the host code leaves C uninitialised, so the kernel must not read it
    else:
        C[...] = 0
    run()
    if error := _error_beyond_rounding(C, operands, alpha, beta):
        raise WrongResult(
            f"The result on the GPU is wrong (off by {error:.3g}), so it gets no time."
        )
    return run


def _check_matrices_can_be_timed(launch: Launch) -> None:
    matrices = launch.binding.matrices.values()
    if any(matrix.is_strided for matrix in matrices):
        raise Refusal("An array in Fortran order, or a view of a transpose, cannot be timed.")
    if any(matrix.element.cuda_data_type is None for matrix in matrices):
        raise Refusal("Only float32 matrices can be timed.")


def _error_beyond_rounding(C: Any, operands: Operands, alpha: float, beta: float) -> float:
    """Return the largest error in C, or 0 if rounding explains it. A NaN in C gives NaN.

    One missing term of a dot product is an error of about 1, far above the tolerance.
    """
    K = operands.A.shape[1]
    error = float(cupy.abs(C - (alpha * operands.product + beta * operands.C)).max())
    tolerance = 1e-5 + 1e-6 * K
    if operands.element.needs_matrix_cores:
        # Matrix cores round each of K / 16 sums towards zero, so their errors never cancel.
        tolerance += 1e-7 * K**1.5
    if error <= tolerance * max(abs(alpha), abs(beta), 1):
        return 0
    return error


def has_watchdog() -> bool:
    """Return whether the system resets this GPU after a long launch, as it does with a display."""
    return bool(cupy.cuda.Device().attributes["KernelExecTimeout"])


@lru_cache(maxsize=1)
def _random_operands(shape: Shape, element: ElementType) -> Operands:
    M, N, K = shape
    _check_fits_in_memory(shape)
    random = np.random.default_rng()
    host_A, host_B, host_C = (
        random.standard_normal(sides, np.float32) for sides in [(M, K), (K, N), (M, N)]
    )
    A, B, C = map(cupy.asarray, (element.rounded(host_A), element.rounded(host_B), host_C))
    # The product is made in pieces, since most GPUs are 32 or 64 times slower in float64.
    product = cupy.zeros((M, N), np.float64)
    for rows, k_range in watchdog.reference_pieces(shape):
        product[rows] += A[rows, k_range].astype(np.float64) @ B[k_range].astype(np.float64)
        cupy.cuda.Device().synchronize()  # Windows would send queued launches as one batch
    if element != FLOAT32:  # the kernel takes the narrow type's own bits, and not rounded floats
        A = cupy.asarray(element.encoded(host_A))
        B = cupy.asarray(element.encoded(host_B))
    return Operands(A, B, C, product, element)


def _check_fits_in_memory(shape: Shape) -> None:
    cupy.get_default_memory_pool().free_all_blocks()
    free_bytes = cupy.cuda.Device().mem_info[0]
    needed_bytes = BYTES_PER_ELEMENT * shape.elements
    if needed_bytes > free_bytes:
        raise Refusal(
            f"{shape} is too large: checking it needs {needed_bytes / 1e9:,.1f} GB and the GPU has "
            f"{free_bytes / 1e9:,.1f} GB free. Choose a smaller shape."
        )


def _load_kernel(
    launch: Launch, binary: Binary, arrays: tuple[Any, ...], alpha: float, beta: float
) -> Callable[[Dim], None]:
    """Load `binary`, and return a function that launches it on A, B and C with a given grid."""
    module = cupy.cuda.function.Module()
    module.load(binary.cubin)
    kernel = module.get_function(binary.entry_name)
    shared_bytes = launch.binding.dynamic_shared_bytes
    if shared_bytes > MAX_SHARED_BYTES:
        _opt_in_to_more_shared_memory(kernel, shared_bytes)
    args: list[Any] = []
    for array, role in zip(arrays, ROLES, strict=True):
        matrix = launch.binding.matrices[role]
        sides = matrix.shape
        strides = array.ravel(matrix.order).reshape(sides).strides
        # Numba passes an array as two unused pointers, size, item size, data, shape and strides.
        args += map(np.int64, (0, 0, array.size, array.itemsize, array.data.ptr, *sides, *strides))
    args += [np.float32(alpha), np.float32(beta)]

    # `args` holds only addresses, so the default argument keeps the code and the arrays alive.
    def start(grid: Dim, _keep_alive: object = (module, arrays)) -> None:
        kernel(tuple(grid), tuple(launch.block), tuple(args), shared_mem=shared_bytes)

    return start


def _opt_in_to_more_shared_memory(kernel: Any, shared_bytes: int) -> None:
    limit = cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]
    if shared_bytes > limit:
        raise Refusal(
            f"A block needs {shared_bytes:,} bytes of shared memory, and this GPU allows {limit:,}."
        )
    cupy.cuda.driver.funcSetAttribute(kernel.ptr, MAX_DYNAMIC_SHARED_ATTRIBUTE, shared_bytes)


def _refuse_if_trial_gives_up(
    launch: Launch, binary: Binary, arrays: tuple[Any, ...], alpha: float, beta: float
) -> None:
    """Run a copy of the kernel that exits at a deadline, and refuse the kernel if the copy does."""
    capability = divmod(int(cupy.cuda.Device().compute_capability), 10)
    trial = watchdog.trial_binary(launch, binary, capability)
    start_trial = _load_kernel(launch, trial, arrays, alpha, beta)
    # The margin is for the GPU's clock, which may tick only once a millisecond.
    if _device_ms(lambda: start_trial(launch.grid)) > 0.98 * watchdog.LIMIT_MS:
        raise watchdog.too_slow(activity="one launch")


def _refuse_if_part_of_grid_is_slow(start: Callable[[Dim], None], grid: Dim) -> None:
    """Predict a large grid's time from a few of its blocks, since a launch cannot be cancelled."""
    enough_blocks = 32 * cupy.cuda.Device().attributes["MultiProcessorCount"]
    part = Dim(min(grid.x, enough_blocks), min(grid.y, ceil_div(enough_blocks, grid.x)))
    if grid.size < 4 * part.size:
        return
    start(Dim(1))  # the first launch loads the code, which must not be timed
    predicted_ms = _device_ms(lambda: start(part)) * grid.size / part.size
    if predicted_ms > MAX_LAUNCH_MS:
        raise Refusal(
            f"Too slow: one launch would take about {predicted_ms / 1000:,.0f} s on this GPU, "
            f"and the limit is {MAX_LAUNCH_MS // 1000} s. Choose a smaller shape."
        )


@cache
def _stall_kernel() -> Any:
    """Return a kernel that keeps the GPU busy for a given number of cycles."""
    source = """extern "C" __global__ void stall(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    return cupy.RawKernel(source, "stall")


def _device_ms(run: Callable[[], None]) -> float:
    """Return the time that the launches made by `run` take on the GPU.

    They and the timing events queue up behind a stalling kernel, so Python's time is not counted.
    """
    before = cupy.cuda.Event()
    after = cupy.cuda.Event()
    grid = block = (1,)
    _stall_kernel()(grid, block, (np.int64(STALL_CYCLES),))
    before.record()
    run()
    after.record()
    after.synchronize()
    return round(float(cupy.cuda.get_elapsed_time(before, after)), 5)


def _sample_ms(run: Callable[[], None]) -> list[float]:
    """Return the times of several calls of `run`, after one call that warms the GPU up."""
    warm_up_ms = _device_ms(run)
    affordable = int(SAMPLING_MS / max(warm_up_ms, 1e-3))
    count = min(MAX_SAMPLES, max(MIN_SAMPLES, affordable))
    return [_device_ms(run) for _ in range(count)]


@lru_cache(maxsize=1)
def _cublas_ms(shape: Shape, element: ElementType) -> float:
    """Return cuBLAS's median time on the inputs, alpha and beta that the kernels are given.

    For float32 the call is SGEMM, for which CuPy leaves TF32 off.
    """
    operands = _random_operands(shape, element)
    C = operands.C.copy()

    def gemm_of_depth(K: int) -> Callable[[], None]:
        A = operands.A.ravel()[: shape.M * K].reshape(shape.M, K)
        B = operands.B[:K]
        if element == FLOAT32:  # "N" tells cuBLAS that an operand is not transposed
            return partial(cublas.gemm, "N", "N", A, B, C, ALPHA, BETA)
        return partial(_mixed_precision_gemm, element, A, B, C, ALPHA, BETA)

    # Predict cuBLAS's time from a sixteenth of K. That much is safe, since the kernel that is being
    # measured has just done all of K within the watchdog's limit.
    if has_watchdog():
        trial_depth = ceil_div(shape.K, 16)
        gemm_of_depth(trial_depth)()  # the first call loads the code, which must not be timed
        if _device_ms(gemm_of_depth(trial_depth)) * shape.K / trial_depth > watchdog.LIMIT_MS:
            raise watchdog.too_slow(activity="cuBLAS, which each time is compared with,")
    if element != FLOAT32:  # the mixed-precision call is written by hand, so it is verified too
        C[...] = operands.C
        gemm_of_depth(shape.K)()
        if error := _error_beyond_rounding(C, operands, ALPHA, BETA):
            raise Refusal(
                f"cuBLAS's {element.name} product is off by {error:.3g}, so nothing is compared "
                "with it."
            )
    return statistics.median(_sample_ms(gemm_of_depth(shape.K)))


def _mixed_precision_gemm(
    element: ElementType, A: Any, B: Any, C: Any, alpha: float, beta: float
) -> None:
    """Call cuBLAS on low-precision A and B with float32 sums, which CuPy's `gemm` cannot do.

    cuBLAS is column-major, so it is asked for the transpose of C, as B^T times A^T.
    """
    M, K = A.shape
    N = B.shape[1]
    api = cublas.cublas
    handle = cupy.cuda.device.get_cublas_handle()
    factors = np.array([alpha, beta], np.float32)
    api.setPointerMode(handle, api.CUBLAS_POINTER_MODE_HOST)
    # Each matrix is passed as its address, its element type and its leading dimension.
    A_args = (A.data.ptr, element.cuda_data_type, K)
    B_args = (B.data.ptr, element.cuda_data_type, N)
    C_args = (C.data.ptr, FLOAT32.cuda_data_type, N)
    api.gemmEx(
        handle,
        api.CUBLAS_OP_N,
        api.CUBLAS_OP_N,
        N,
        M,
        K,
        factors.ctypes.data,  # the address of alpha
        *B_args,
        *A_args,
        factors[1:].ctypes.data,  # the address of beta
        *C_args,
        api.CUBLAS_COMPUTE_32F,
        api.CUBLAS_GEMM_DEFAULT,
    )
