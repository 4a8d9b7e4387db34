"""The values that are filled in for alpha and beta tell C = alpha*A*B + beta*C from its slips."""

import pytest

from tests.support.kernels import verdict_on

GEMM = """
__global__ void gemm(int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || col >= N) return;
    float sum = 0, old = C[row * N + col];
    for (int k = 0; k < K; k++) sum += A[row * K + k] * B[k * N + col];
    C[row * N + col] = RESULT;
}
"""


def verdict_with(result):
    return verdict_on(GEMM.replace("RESULT", result), block=(4, 4))


def test_the_right_formula_passes():
    assert verdict_with("alpha * sum + beta * old").outcome == "pass"


@pytest.mark.parametrize(
    "result",
    [
        "old + alpha * (sum + beta * old)",
        "alpha * sum - old",
        "alpha * sum + old / beta",
        "alpha * sum + (1 - alpha) * old",
        "sum + sum + beta * old",
    ],
)
def test_a_wrong_formula_fails_and_the_values_are_named(result):
    verdict = verdict_with(result)
    assert verdict.outcome == "fail"
    assert "with alpha = 3 and beta = -7" in verdict.errors[0].message
