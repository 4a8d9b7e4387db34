"""Launches that follow one another on the same matrices, each perhaps on a window of them."""

from dataclasses import replace

import pytest

from tests.support.kernels import NAIVE, edited
from tests.support.traces import launch_of, with_matrices
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.trace.cell_facts import WrongFactor
from tilescope.kernels.trace.facts import Element
from tilescope.kernels.trace.run import trace

M, N, K = SHAPE = 4, 3, 6
ADDING = edited(NAIVE, "= total", "+= total")
BLANK_C = (("C", "C.empty"),)
ONE_ROW_IN_C = """\
__global__ void one_row(const float *A, const float *B, float *C, int N, int K) {
  float total = 0;
  for (int k = 0; k < K; k++)
    total += A[k] * B[k * N + threadIdx.x];
  C[threadIdx.x] = total;
}
"""


def on_rows(text, first, count):
    """A launch on `A[first:first + count]` and `C[first:first + count]`."""
    return with_matrices(
        launch_of(text, SHAPE, values=BLANK_C),
        A={"window": (first * K, (count, K))},
        C={"window": (first * N, (count, N))},
    )


def on_part_of_k(text, first, count):
    """A launch on `A[:, first:first + count]` and `B[first:first + count]`."""
    return with_matrices(
        launch_of(text, SHAPE, values=BLANK_C),
        A={"window": (first, (M, count))},
        B={"window": (first * N, (count, N))},
    )


def run_all(*launches):
    return trace(replace(launches[-1], earlier=launches[:-1]), check=True, follow=True)


def test_launches_that_share_the_rows_store_all_of_c():
    run = run_all(on_rows(NAIVE, 0, 1), on_rows(NAIVE, 1, 3))
    assert not run.errors and (run.C == run.inputs.A @ run.inputs.B).all()


def test_a_row_that_no_launch_stores_is_unwritten():
    [error] = run_all(on_rows(NAIVE, 0, 1), on_rows(NAIVE, 2, 2)).errors
    assert (error.kind, error.facts.row, error.facts.unwritten_cells) == ("unwritten-output", 1, N)


def test_c_is_garbage_only_before_the_first_launch():
    assert not run_all(on_part_of_k(NAIVE, 0, 2), on_part_of_k(ADDING, 2, 4)).errors
    assert not run_all(on_part_of_k(ADDING, 0, 2), on_part_of_k(ADDING, 2, 4)).correct


def test_no_product_is_called_missing_from_a_cell_that_two_launches_stored():
    [error] = run_all(on_part_of_k(NAIVE, 0, 2), on_part_of_k(ADDING, 3, 3)).errors
    assert error.facts.held_earlier_result and error.facts.summary is None and error.cell is None
    assert error.message.endswith("It already held an earlier launch's result.")


def test_a_cell_that_one_earlier_launch_stored_has_its_account():
    [error] = run_all(
        on_rows(edited(NAIVE, "B[k, j]", "B[0, j]"), 0, 2), on_rows(NAIVE, 2, 2)
    ).errors
    assert error.facts.detail == WrongFactor(9, Element("B", (0, 0)), due=Element("B", (1, 0)))
    assert error.earlier_launch == 0


def test_an_error_that_every_launch_repeats_is_reported_once():
    unguarded = edited(NAIVE, "i < C.shape[0] and ", "")
    errors = run_all(*(on_rows(unguarded, row, 1) for row in range(M))).errors
    assert [(error.kind, error.earlier_launch) for error in errors if not error.is_folded] == [
        ("out-of-bounds", 0)
    ]
    assert errors[0].facts.extents == (1, K) and len(errors) == 2  # one each for A and C


def test_a_pointer_that_is_advanced_a_row_at_a_time():
    launch = launch_of(ONE_ROW_IN_C, SHAPE, (N,), grid=(1,), values=(("N", "N"), ("K", "K")))
    launches = [
        with_matrices(launch, A={"window": (row * K, (M * K,))}, C={"window": (row * N, (M * N,))})
        for row in range(M + 1)
    ]
    assert not run_all(*launches[:M]).errors
    past_the_end = run_all(*launches).errors[0]
    assert (past_the_end.kind, past_the_end.earlier_launch) == ("out-of-bounds", None)


def test_a_window_that_leaves_its_matrix_is_refused():
    with pytest.raises(Refusal, match="lies outside"):
        trace(on_rows(NAIVE, 3, 2))
