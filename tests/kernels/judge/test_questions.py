"""What the judge asks or offers, a shape that the user requires, and texts with many kernels."""

import pytest

from tests.support.kernels import NAIVE, edited, job, verdict_on
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.shape import Shape

READS_B_TRANSPOSED = edited(NAIVE, "B[k, j]", "B[j, k]")
SECOND_TIMES_FIRST = (
    edited(NAIVE, "(A, B, C)", "(w, x, C)")
    .replace("A[", "x[")
    .replace("A.", "x.")
    .replace("B[", "w[")
)


@pytest.mark.parametrize(
    "text, labels",
    [
        (SECOND_TIMES_FIRST, ["x @ w", "w @ x"]),
        (
            edited(READS_B_TRANSPOSED, "def product", "def matmul_transposed"),
            ["B holds B transposed", "B holds B as it is"],
        ),
    ],
    ids=["order", "transpose"],
)
def test_what_only_the_body_shows_is_asked_and_each_answer_settles_it(text, labels):
    verdict = verdict_on(text)
    answers = verdict.question.answers
    assert verdict.outcome == "unreadable" and [answer.label for answer in answers] == labels
    outcomes = [verdict_on(text, values=answer.values).outcome for answer in answers]
    assert outcomes == ["pass", "fail"]


def test_a_kernel_that_needs_b_transposed_fails_with_the_offer_to_say_so():
    verdict = verdict_on(READS_B_TRANSPOSED)
    [answer] = verdict.question.answers
    assert verdict.outcome == "fail" and answer.values == (("B", "B.T"),)
    stated = verdict_on(READS_B_TRANSPOSED, values=answer.values)
    assert stated.outcome == "pass" and "transpose" in stated.note


def test_a_required_shape_is_really_tried():
    text = edited(NAIVE, "range(A.shape[1])", "range(A.shape[1] - (A.shape[1] == 77))")
    assert verdict_on(text).outcome == "pass"
    verdict = verdict_on(text, also=Shape(3, 5, 77))
    assert verdict.outcome != "pass" and verdict.shape == (3, 5, 77)


def test_a_required_shape_may_be_too_large_to_trace():
    assert "3000x5000x700" in verdict_on(NAIVE, also=Shape(3000, 5000, 700)).summary


def test_a_program_that_declines_the_required_shape_fails():
    host = """
def run(a, b, c):
    assert a.shape[0] % 4 == 0
    product[(c.shape[1] // 4 + 1, a.shape[0] // 4), (4, 4)](a, b, c)
"""
    assert verdict_on(NAIVE + host, also=Shape(8, 5, 3)).outcome == "pass"
    assert verdict_on(NAIVE + host, also=Shape(7, 5, 3)).outcome == "fail"


def test_every_one_of_many_kernels_is_judged():
    kernels = [edited(NAIVE, "product", f"matmul{number}") for number in range(10)]
    kernels[-1] = edited(kernels[-1], "total +=", "total -=")
    file_verdict = Case(job("".join(kernels))).file_verdict(with_fix=False)
    assert [verdict.outcome for verdict in file_verdict.verdicts] == ["pass"] * 9 + ["fail"]
    assert file_verdict.worst.kernel == "matmul9"


def test_only_the_kernel_that_is_launched_is_judged():
    unused = edited(edited(NAIVE, "product", "old_matmul"), "total +=", "total -=")
    host = "def run(a, b, c):\n    product[(len(b[0]), len(a)), (1, 1)](a, b, c)\n"
    file_verdict = Case(job(unused + NAIVE + host, block=None)).file_verdict(with_fix=False)
    assert (file_verdict.worst.outcome, file_verdict.not_judged) == ("pass", ["old_matmul"])
