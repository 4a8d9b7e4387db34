"""Waits between streams and the host, in programs that are one edit away from a correct one."""

import pytest

from tests.support.kernels import edited, verdict_on
from tilescope.kernels.judge.streams import MissingWait

CUDA = """\
__global__ void matmul(const float *A, const float *B, float *C, int n) {
    int i = blockIdx.y * 8 + threadIdx.y, j = blockIdx.x * 8 + threadIdx.x;
    if (i >= n || j >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += A[i * n + k] * B[k * n + j];
    C[i * n + j] = sum;
}
int main() {
    int n = 24, bytes = n * n * 4;
    float *a, *b, *c, *d_a, *d_b, *d_c;
    cudaMallocHost(&a, bytes); cudaMallocHost(&b, bytes); cudaMallocHost(&c, bytes);
    cudaMalloc(&d_a, bytes); cudaMalloc(&d_b, bytes); cudaMalloc(&d_c, bytes);
    for (int i = 0; i < n * n; i++) { a[i] = rand(); b[i] = rand(); }
    cudaStream_t work, side; cudaStreamCreate(&work); cudaStreamCreate(&side);
    cudaMemcpyAsync(d_a, a, bytes, cudaMemcpyHostToDevice, work);
    cudaMemcpyAsync(d_b, b, bytes, cudaMemcpyHostToDevice, side);
    cudaStreamSynchronize(side);
    matmul<<<dim3((n + 7) / 8, (n + 7) / 8), dim3(8, 8), 0, work>>>(d_a, d_b, d_c, n);
    cudaMemcpyAsync(c, d_c, bytes, cudaMemcpyDeviceToHost, work);
    cudaStreamSynchronize(work);
    printf("%f", c[0]);
}
"""
NUMBA = """\
@cuda.jit
def matmul(A, B, C):
    j, i = cuda.grid(2)
    if i < C.shape[0] and j < C.shape[1]:
        total = 0.0
        for k in range(A.shape[1]):
            total += A[i, k] * B[k, j]
        C[i, j] = total
n = 24
work, side = cuda.stream(), cuda.stream()
a, b, c = np.random.rand(n, n), np.random.rand(n, n), cuda.pinned_array((n, n))
d_a, d_b, d_c = cuda.to_device(a, work), cuda.to_device(b, work), cuda.device_array((n, n))
matmul[((n + 7) // 8, (n + 7) // 8), (8, 8), work](d_a, d_b, d_c)
d_c.copy_to_host(c, stream=work)
work.synchronize()
print(c)
"""
LAST_WAIT = "cudaStreamSynchronize(work);"
UPLOAD_WAIT = "cudaStreamSynchronize(side);"
PAGEABLE = edited(CUDA, "cudaMallocHost(&c, bytes)", "c = (float *)malloc(bytes)")
CONFIGURED = edited(edited(NUMBA, "matmul[", "matmul.configure("), "work](", "work)(")
RIGHT = {
    "cuda": CUDA,
    "numba": NUMBA,
    "pageable": edited(PAGEABLE, LAST_WAIT, ""),
    "pageable numba": edited(
        edited(NUMBA, "cuda.pinned_array", "np.empty"), "work.synchronize()", ""
    ),
    "default stream": edited(edited(CUDA, UPLOAD_WAIT, ""), ", 0, work>>>", ">>>"),
    "event": edited(
        CUDA,
        UPLOAD_WAIT,
        "cudaEvent_t e; cudaEventCreate(&e); cudaEventRecord(e, side); "
        "cudaStreamWaitEvent(work, e, 0);",
    ),
    "polling": edited(CUDA, LAST_WAIT, "while (cudaStreamQuery(work) != cudaSuccess) {}"),
    "unknown function": edited(CUDA, LAST_WAIT, "drain_gpu();"),
    "destructor": edited(
        edited(CUDA, LAST_WAIT, "{ Waiter waiter; }"),
        "int main",
        "struct Waiter { ~Waiter() { cudaDeviceSynchronize(); } };\nint main",
    ),
    "warm-up on another stream": edited(
        CUDA,
        UPLOAD_WAIT,
        "cudaDeviceSynchronize(); "
        "matmul<<<dim3((n + 7) / 8, (n + 7) / 8), dim3(8, 8), 0, side>>>(d_a, d_b, d_c, n);",
    ),
    "numba event": edited(
        NUMBA, "work.synchronize()", "e = cuda.event(); e.record(work); e.synchronize()"
    ),
    "numba loop": edited(NUMBA, "work.synchronize()", "for s in (side, work): s.synchronize()"),
}
# The text, the line that does not wait, and the line that it should wait for.
WRONG = {
    "no wait": (edited(CUDA, LAST_WAIT, ""), 21, 19),
    "wait for another stream": (edited(CUDA, LAST_WAIT, UPLOAD_WAIT), 21, 19),
    "early launch": (edited(CUDA, UPLOAD_WAIT, ""), 18, 16),
    "early copy": (edited(PAGEABLE, "DeviceToHost, work", "DeviceToHost, side"), 19, 18),
    "numba wait for another stream": (edited(NUMBA, "work.sync", "side.sync"), 16, 14),
    "numba early copy": (edited(NUMBA, "stream=work", "stream=side"), 14, 13),
    "numba early copy after configure": (edited(CONFIGURED, "stream=work", "stream=side"), 14, 13),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_program_that_waits_passes(name):
    assert verdict_on(RIGHT[name]).outcome == "pass"


@pytest.mark.parametrize("name", WRONG)
def test_a_missing_wait_names_both_lines(name):
    text, line, writer_line = WRONG[name]
    error = verdict_on(text).errors[0]
    assert isinstance(error.facts, MissingWait)
    assert (error.line, error.facts.writer_line) == (line, writer_line)


def test_the_fix_adds_a_wait():
    fix = verdict_on(edited(CUDA, LAST_WAIT, ""), with_fix=True).fix
    assert any("cudaDeviceSynchronize();" in new_text for _, new_text in fix.edits)
