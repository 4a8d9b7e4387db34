"""Kernels that tempt a wrong or misleading verdict."""

import random

import pytest

from tests.support.kernels import DATA, NAIVE, diagnose, edited, errors, job, verdict_on
from tests.support.mistakes import TILED, mistake
from tilescope.kernels.judge import results
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.trace.cell_facts import AddedToBlankOutput

FALSE_ASSERT = edited(NAIVE, "    if i <", "    assert A.shape[1] % 4 == 0\n    if i <")
INDEX_WRAPS_ROUND = edited(NAIVE, "A[i, k] * B[k, j]", "A[i, k - 1] * B[k - 1, j]")


def case(name, shape=(5, 7, 9), block=(4, 4), **launch):
    return job((DATA / "verdicts" / f"{name}.py").read_text(), shape, block, **launch)


def roots(what):
    return [finding for finding in diagnose(what).findings if not finding.is_folded]


@pytest.mark.parametrize(
    "what, kind, line, fact",
    [
        (case("race_needs_two_steps", (16, 16, 32), (16, 16)), "race", 16, ""),
        (
            case("reads_past_the_end", (1, 1, 1), (1, 1)),
            "out-of-bounds",
            8,
            "A[0, 1]",
        ),
        (case("step_scaled_twice", (4, 4, 8)), "out-of-bounds", 14, "needs A[0, 4]"),
        (case("guard_uses_c_bounds", (4, 4, 8)), "wrong-result", 14, "k = 4 to 7"),
        (job(mistake("size_is_an_expression.py")), "compile-error", 9, "`T + 1`"),
        (job(mistake("size_from_block.py")), "compile-error", 8, "blockDim"),
        (job(FALSE_ASSERT), "unwritten-output", 6, ""),
        (job(INDEX_WRAPS_ROUND), "negative-index", 9, "A[0, -1]"),
        (case("helper_returns_zero", (8, 8, 8)), "float64", 17, ""),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_the_one_cause_is_named(what, kind, line, fact):
    [found] = roots(what)
    assert (found.kind, found.line) == (kind, line)
    assert fact in found.message


def test_a_name_that_is_defined_nowhere_is_never_simply_correct():
    text = edited(NAIVE, "range(A.shape[1])", "range(KK)")
    assert "`KK` is not defined in this text" in verdict_on(text).note
    launched = f"{text}\n\ndef run(A, B, C):\n    product[(2, 2), (4, 4)](A, B, C)\n"
    assert diagnose(job(launched)).errors[0].kind == "compile-error"


def test_a_result_that_rests_on_a_stray_read_is_not_correct():
    assert diagnose(case("reads_past_the_end", (1, 1, 1), (1, 1))).correct is False


@pytest.mark.parametrize("name", ["own_size_constant", "output_first"])
def test_right_kernels_need_no_values(name):
    found = diagnose(case(name, (8, 8, 8)))
    assert found.correct and not found.findings


def test_a_grid_that_rounds_down_is_blamed():
    verdict = Case(case("launch_rounds_down", (8, 8, 8), (8, 8))).verdict()
    assert verdict.outcome != "pass" and verdict.errors[0].kind == "unwritten-output"
    assert verdict.fix.line in (29, 30)


def test_blocks_that_overlap_fail():
    assert (
        Case(case("block_origin_wrong_side", (4, 8, 4), (8, 4))).verdict(with_fix=False).outcome
        == "fail"
    )


def test_speed_findings_come_by_cost():
    found = roots(case("two_conflicts", (32, 32, 32), (32, 32)))
    assert [f.line for f in found if f.kind == "bank-conflict"] == [12, 8] and found[0].line == 12


def test_adding_into_c_in_the_loop_is_slow_and_needs_zeros():
    text = edited(edited(NAIVE, "total += ", "C[i, j] += "), "C[i, j] = total", "pass")
    assert [(f.kind, f.line) for f in roots(job(text))] == [("repeated-store", 9)]
    host = "product[(2, 2), (4, 4)](a, b, cuda.device_array((5, 7)))\n"
    assert isinstance(roots(job(text + host))[0].facts.detail, AddedToBlankOutput)


def test_one_missing_guard_is_one_cause():
    found = diagnose(job(edited(NAIVE, "i < C.shape[0] and j < C.shape[1]", "True"))).findings
    assert [f.is_folded for f in found] == [False, True, True]


@pytest.mark.parametrize(
    "old, new, says",
    [
        ("range(A.shape[1])", "range(1, A.shape[1])", "lacks k = 0."),
        ("range(A.shape[1])", "range(A.shape[0])", "lacks k = 5 to 8"),
        ("j < C.shape[1]", "j < C.shape[0]", "never"),
        ("B[k, j]", "B[0, j]", "reads B[0, 0] where B[1, 0] is due"),
        ("A[i, k] *", "abs(A[i, k]) *", "cells are wrong"),
    ],
)
def test_classic_slips_get_their_own_words(old, new, says):
    assert says in roots(job(edited(NAIVE, old, new)))[0].message


@pytest.mark.parametrize(
    "old, new",
    [
        ("total +=", "total ="),
        ("range(A.shape[1])", "range(A.shape[0])"),
        ("float32(0)", "float32(1)"),
        ("B[k, j]", "B[0, j]"),
        ("range(A.shape[1])", "range(A.shape[1] // 16)"),
    ],
)
def test_classic_slips_are_mended_on_their_own_line(old, new):
    text = edited(NAIVE, old, new)
    verdict = verdict_on(text, with_fix=True)
    line = NAIVE[: NAIVE.index(old)].count("\n") + 1
    assert verdict.errors[0].line == verdict.fix.line == line
    assert verdict_on(results.edited(text, verdict.fix.edits)).outcome == "pass"


def test_a_tile_that_keeps_its_last_step_shows_in_the_sum():
    text = TILED
    for load in [line for line in TILED.splitlines() if " else 0" in line]:
        store, _, test = load.removesuffix(" else 0").partition(" if ")
        text = edited(text, load, f"        if {test}:\n    {store}")
    [found] = roots(job(text, (4, 4, 5)))
    assert "has A[0, 1]*B[1, 0] twice" in found.message


def test_a_barrier_without_its_brackets_is_the_cause_of_the_race():
    text = edited(TILED, "cuda.syncthreads()", "cuda.syncthreads")
    assert "lacks its ()" in roots(job(text))[0].message


@pytest.mark.parametrize("seed", range(12))
def test_a_wrong_cells_products_are_those_that_plain_python_sums(seed):
    rng, (M, N, K) = random.Random(seed), (3, 4, 6)
    ks = rng.choice(["range(1, 6)", "range(0, 6, 2)", "range(8)", "range(5, 1, -1)"])
    a, b = (
        rng.choice(options)
        for options in (
            ["i, k % 6", "i, k // 2", "(i + k) % 3, k % 6"],
            ["k % 6, j", "k // 2, j", "k % 6, j // 2"],
        )
    )
    staged = f"s[t] = A[{a}]\n            total += s[t] * B[{b}]"
    text = edited(NAIVE, "total += A[i, k] * B[k, j]", staged).replace("range(A.shape[1])", ks)
    text = edited(
        text, "    if i <", "    s = cuda.shared.array(16, float32)\n    t = 4 * i + j\n    if i <"
    )
    cell = diagnose(job(text, (M, N, K))).wrong_cell
    summed = [eval(f"({a}), ({b})", {"i": cell.row, "j": cell.col, "k": k}) for k in eval(ks)]
    due = [((cell.row, k), (k, cell.col)) for k in range(K)]
    assert cell.missing == [k for k in range(K) if due[k] not in summed]
    assert cell.extra == [p for n, p in enumerate(summed) if p not in due or p in summed[:n]]


def test_products_are_followed_through_atomic_adds():
    text = edited(NAIVE, "C[i, j] = total", "cuda.atomic.add(C, (i, j), total)")
    cell = diagnose(job(text, (2, 2, 2), grid=(1, 1, 2))).wrong_cell
    assert (cell.missing, cell.extra) == ([], [((0, 0), (0, 0)), ((0, 1), (1, 0))])


def test_an_assert_in_a_device_function_ends_the_whole_thread():
    helper = "@cuda.jit(device=True)\ndef need(n):\n    assert n > 0\n"
    text = helper + edited(
        NAIVE, "        total = float32(0)", "        need(i)\n        total = float32(0)"
    )
    assert errors(text) == {"unwritten-output"}


STRIDING = """
@cuda.jit
def mm(A, B, C):
    x, i = cuda.grid(2)
    total = float32(0)
    for j in range(x, C.shape[1] if i < len(C) else 0, cuda.gridsize(1)):
        for k in range(len(B)):
            total += A[i, k] * B[k, j]
        C[i, j] = total
mm[(8, 20), (16, 16)](a, b, c)
"""
REDUCING = """
@cuda.jit
def mm(A, B, C):
    sums = cuda.shared.array(64, float32)
    t, i, j = cuda.threadIdx.x, cuda.blockIdx.y, cuda.blockIdx.x
    sums[t] = 0
    for k in range(t, len(B), 64):
        sums[t] += A[i, k] * B[k, j]
    cuda.syncthreads()
    if t == 0:
        total = float32(0)
        for n in range(32):
            total += sums[n]
        C[i, j] = total
"""


def test_the_sweep_goes_far_enough_for_a_stride_and_for_a_reduction():
    assert verdict_on(STRIDING).outcome == "fail"
    reducing = verdict_on(REDUCING, block=(64,))
    assert reducing.outcome == "fail" and reducing.shape.K > 32


def test_a_square_product_is_tried_deep_enough_for_a_reduction():
    square = edited(REDUCING, "(A, B, C)", "(A, B, C, n)").replace("len(B)", "n")
    square = edited(square, "A[i, k] * B[k, j]", "A[i * n + k] * B[k * n + j]")
    square = edited(square, "C[i, j]", "C[i * n + j]").replace("for n in", "for s in")
    verdict = verdict_on(edited(square, "sums[n]", "sums[s]"), block=(64,))
    assert verdict.outcome != "pass" and verdict.shape.K > 32
