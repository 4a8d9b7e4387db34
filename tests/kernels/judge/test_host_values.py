"""Values that reach the host code from the user, and sizes that reach it through a helper."""

import pytest

from tests.support.kernels import NAIVE, edited, verdict_on

SCALED = """
__global__ void mm(float *A, float *B, float *C, int M, int N, int K, float alpha, int side) {
    int i = blockIdx.y * side + threadIdx.y, j = blockIdx.x * side + threadIdx.x;
    if (i < M && j < N) {
        float total = 0;
        for (int k = 0; k < K; k++) total += A[i * K + k] * B[k * N + j];
        C[i * N + j] = alpha * total;
    }
}
void run(float *A, float *B, float *C, int M, int N, int K, float alpha) {
    int side = 4, spare = 0;
    dim3 grid((N + side - 1) / side + spare, (M + side - 1) / side);
    mm<<<grid, dim3(side, side)>>>(A, B, C, M, N, K, alpha, side);
}
"""


def test_a_blocks_side_that_is_passed_beside_m_n_and_k_is_no_size():
    assert verdict_on(SCALED).outcome == "pass"


@pytest.mark.parametrize("setting", [("alpha", "1"), ("side", "8"), ("spare", "0")])
def test_a_value_that_is_set_leaves_the_hosts_launch_to_be_judged(setting):
    right = verdict_on(SCALED, values=(setting,))
    assert (right.outcome, list(right.caveats)) == ("pass", [])
    wrong_grid = edited(SCALED, "(M + side - 1) / side", "(K + side - 1) / side")
    assert verdict_on(wrong_grid, values=(setting,)).outcome == "fail"


def test_a_value_that_is_set_fills_in_where_the_host_has_not_declared_its_name():
    text = edited(SCALED, "int side = 4, spare", "int spare")
    verdict = verdict_on(text, values=(("side", "8"),))
    assert (verdict.outcome, list(verdict.caveats)) == ("pass", [])


def test_a_value_that_is_set_leaves_a_variable_of_the_kernel_alone():
    assert verdict_on(SCALED, values=(("total", "8"),)).outcome == "pass"


MADE_IN_C = """struct Mat { int rows, cols; float *v; };
__global__ void mm(Mat a, Mat b, Mat c) {
    int e = blockIdx.x * blockDim.x + threadIdx.x;
    if (e >= c.rows * c.cols) return;
    int i = e / c.cols, j = e % c.cols;
    float total = 0;
    for (int k = 0; k < a.cols; k++) total += a.v[i * a.cols + k] * b.v[k * b.cols + j];
    c.v[e] = total;
}
Mat make(int rows, int cols) {
    Mat m = {rows, cols};
    cudaMallocManaged(&m.v, sizeof(float) * rows * cols);
    for (int i = 0; i < rows * cols; i++) m.v[i] = i;
    return m;
}
void run() {
    const int TALL = 90;
    Mat a = make(90, 40), b = make(40, 110), c = make(90, 110);
    mm<<<(c.rows * c.cols + 31) / 32, 32>>>(a, b, c);
    cudaDeviceSynchronize();
    printf("%f", c.v[0]);
}
"""
MADE_IN_PYTHON = f"""import numpy as np
{NAIVE}
class Mat:
    def __init__(self, rows, cols):
        self.rows, self.cols = rows, cols
        self.v = cuda.to_device(np.random.rand(self.rows, self.cols).astype(np.float32))

def blocks(length):
    return (length + 3) // 4

a, b, c = Mat(90, 40), Mat(40, 110), Mat(90, 110)
product[(blocks(110), blocks(90)), (4, 4)](a.v, b.v, c.v)
print(c.v.copy_to_host())
"""
SECOND_PRODUCT = """Mat d = make(8, 5), e = make(5, 7), f = make(8, 7);
    mm<<<(f.rows * f.cols + 31) / 32, 32>>>(d, e, f);
    cudaDeviceSynchronize();
    printf("%f", f.v[0]);
    printf"""


@pytest.mark.parametrize(
    "text",
    [
        MADE_IN_C,
        MADE_IN_C.replace("make(90,", "make(TALL,"),
        edited(MADE_IN_C, "printf", SECOND_PRODUCT),
        MADE_IN_PYTHON,
    ],
    ids=["literals", "a name among literals", "two products", "Python"],
)
def test_each_literal_that_a_helper_is_given_is_a_size_of_its_own(text):
    verdict = verdict_on(text)
    assert (verdict.outcome, list(verdict.caveats)) == ("pass", [])


def test_equal_literals_are_one_size_even_in_different_parameters():
    verdict = verdict_on(MADE_IN_C.replace("90", "40"))
    assert verdict.outcome == "pass" and "Only with M = K" in verdict.note


def test_a_slip_beside_such_a_helper_is_found_on_its_own_line():
    verdict = verdict_on(edited(MADE_IN_C, "i = e / c.cols", "i = e / c.rows"), with_fix=True)
    assert (verdict.outcome, verdict.errors[0].line) == ("fail", 5)


@pytest.mark.parametrize("sides", ["110, 40", "30, 110"])
def test_a_matrix_that_a_helper_makes_in_the_wrong_shape_fails(sides):
    assert verdict_on(edited(MADE_IN_C, "make(40, 110)", f"make({sides})")).outcome == "fail"
