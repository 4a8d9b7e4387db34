"""Each kind of mistake in host code, made by one edit of a correct program."""

import pytest

from tests.support.kernels import edited, verdict_on
from tests.support.slips import PROGRAMS
from tilescope.kernels.judge import faults
from tilescope.kernels.judge.streams import MissingWait

SOUND_C = (PROGRAMS / "cases" / "sound.cu").read_text()
SOUND_NUMBA = (PROGRAMS / "cases" / "sound.py").read_text()
WITH_FLOAT_INPUT = edited(SOUND_NUMBA, "to_device(A)", "to_device(A.astype(np.float32))")
KERNEL_C = SOUND_C[: SOUND_C.index("void run")]
MANAGED = f"""{KERNEL_C}int main() {{
    int n = 1024;
    float *A, *B, *C;
    cudaMallocManaged(&A, n * n * sizeof(float));
    cudaMallocManaged(&B, n * n * sizeof(float));
    cudaMallocManaged(&C, n * n * sizeof(float));
    for (int i = 0; i < n * n; i++) {{ A[i] = 1; B[i] = 2; }}
    matmul<<<dim3(64, 64), dim3(16, 16)>>>(A, B, C, n, n, n);
    cudaDeviceSynchronize();
    printf("%f", C[0]);
}}
"""
COPY_B = "cudaMemcpy(d_B, h_B, K * N * sizeof(float), cudaMemcpyHostToDevice);"
COPY_C = "cudaMemcpy(h_C, d_C, M * N * sizeof(float), cudaMemcpyDeviceToHost);"

# The fault, the correct text, a piece of it, that piece's replacement, and the line at fault.
MISTAKES = [
    (faults.BufferTooSmall, SOUND_C, "&d_C, M * N * sizeof(float)", "&d_C, M * N", 20),
    (faults.WrongSides, SOUND_NUMBA, "device_array((M, N)", "device_array((N, M)", 20),
    (faults.PastTheEnd, SOUND_C, "h_B, K * N * sizeof(float)", "h_B, K * N * sizeof(double)", 22),
    (faults.PartlyFilled, SOUND_C, "h_B, K * N * sizeof(float)", "h_B, K * N", 22),
    (faults.PartlyFilled, SOUND_C, "h_C, d_C, M * N * sizeof(float)", "h_C, d_C, M * N", 26),
    (faults.NeverFilled, SOUND_C, COPY_B, "", 25),
    (faults.SameMatrixTwice, SOUND_C, "d_B, h_B", "d_B, h_A", 22),
    (faults.OutputIsAnInput, SOUND_C, "(d_A, d_B, d_C, M", "(d_A, d_C, d_C, M", 25),
    (faults.WrongDirection, SOUND_C, "DeviceToHost", "HostToDevice", 26),
    (faults.WrongMemory, SOUND_C, COPY_C, f"{COPY_C} h_C[0] = d_C[0];", 26),
    (faults.WrongMemory, MANAGED, "cudaMallocManaged(&B,", "B = (float *)malloc(", 23),
    (faults.UsedAfterFree, SOUND_C, COPY_C, f"cudaFree(d_C); {COPY_C}", 26),
    (faults.WrongElementType, WITH_FLOAT_INPUT, "dtype=np.float32", "dtype=np.int32", 20),
    (faults.WrongRank, SOUND_NUMBA, "device_array((M, N)", "device_array(M * N", 23),
    (faults.NeverCopiedBack, SOUND_C, COPY_C, "", 25),
    (faults.NeverUsed, SOUND_NUMBA, "d_C.copy_to_host()", "d_A.copy_to_host()", 24),
    (faults.StillZeros, SOUND_C, COPY_B, "cudaMemset(d_B, 0, K * N * sizeof(float));", 25),
    (MissingWait, MANAGED, "cudaDeviceSynchronize();", "", 25),
    (faults.NotIntegers, SOUND_NUMBA, "math.ceil(N / 4)", "N / 4", 23),
    (faults.EmptyLaunch, SOUND_C, "(N + 15) / 16", "0", 25),
    (faults.OverLaunchBounds, SOUND_C, "void matmul", "void __launch_bounds__(128) matmul", 25),
    (faults.WrongSharedBytes, SOUND_C, "grid, block>>>", "grid, block, 65536>>>", 25),
    (faults.GridFallsShort, MANAGED, "dim3(64, 64)", "dim3(63, 64)", 23),
]


def test_the_managed_program_is_right():
    assert verdict_on(MANAGED).outcome == "pass"


@pytest.mark.parametrize(
    "fault, text, old, new, line", MISTAKES, ids=[mistake[0].__name__ for mistake in MISTAKES]
)
def test_a_mistake_in_the_host_is_named_on_its_line(fault, text, old, new, line):
    verdict = verdict_on(edited(text, old, new))
    assert verdict.outcome == "fail"
    assert (fault, line) in [(type(error.facts), error.line) for error in verdict.errors]
    assert all(error.message.endswith(".") for error in verdict.errors)


def test_every_kind_of_fault_is_tried():
    kinds = [value for value in vars(faults).values() if isinstance(value, type)]
    defined = {kind for kind in kinds if kind.__module__ == faults.__name__}
    assert defined <= {mistake[0] for mistake in MISTAKES}
