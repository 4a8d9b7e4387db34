"""What the tracer says of a cell of C that is wrong, or that is never stored."""

import pytest

from tests.support.kernels import NAIVE, edited
from tests.support.mistakes import mistake
from tests.support.traces import checked
from tilescope.kernels.trace.cell_facts import (
    AddedToBlankOutput,
    BlocksOverlap,
    FailedAssertion,
    FloatsMadeIntegers,
    LaunchSize,
    LoopMakesNoTrip,
    NoStoreReached,
    OnlyDiagonalStored,
    ProductsDropped,
    StaleTile,
    StrayAddend,
    StrayOperation,
    StrayProduct,
    SumOfAnotherCell,
    SumSummary,
    WrongFactor,
    WrongFactorInTile,
)
from tilescope.kernels.trace.facts import Element

TILED = mistake("correct.py")


@pytest.mark.parametrize(
    "old, new, line, detail",
    [
        ("B[k, j]", "B[0, j]", 9, WrongFactor(9, Element("B", (0, 0)), due=Element("B", (1, 0)))),
        ("B[k, j]", "(B[k, j] if k < 3 else 0)", 9, WrongFactor(9, 0, due=Element("B", (3, 0)))),
        ("total +=", "total =", 9, ProductsDropped(9, by_other_threads=False)),
        ("C[i, j] =", "C[j, i] =", 10, SumOfAnotherCell(Element("C", (1, 0)))),
        ("= total", "= total + A[i, 0]", 10, StrayAddend(10, Element("A", (0, 0)))),
        ("= total", "= -total", 10, StrayOperation(10)),
        ("A.shape[1])", "A.shape[1] // 16)", 8, LoopMakesNoTrip(8)),
        ("= total", "= int(total)", 10, FloatsMadeIntegers(10)),
    ],
)
def test_the_first_thing_to_go_astray_is_named(old, new, line, detail):
    [error] = checked(edited(NAIVE, old, new), shape=(4, 4, 4)).errors
    assert (error.kind, error.line, error.facts.detail) == ("wrong-result", line, detail)


def test_a_wrong_factor_in_words():
    run = checked(edited(NAIVE, "B[k, j]", "B[0, j]"), shape=(1, 1, 2))
    [(a0, a1)], [(b0,), (b1,)] = run.inputs.A, run.inputs.B
    assert run.errors[0].message == (
        "C[0, 0] lacks k = 1 and has A[0, 1]*B[0, 0], which does not belong. "
        "Line 9 reads B[0, 0] where B[1, 0] is due. "
        f"The cell is {a0 * b0 + a1 * b0}, where NumPy has {a0 * b0 + a1 * b1}."
    )


def test_the_suspect_lines_follow_a_wrong_value_from_its_load_to_the_store_of_c():
    error = checked(edited(TILED, "B[base + y, j]", "B[y, j]"), shape=(4, 4, 8)).errors[0]
    assert error.facts.detail == WrongFactorInTile(
        product_line=21,
        tile_element=Element("right", (0, 0)),
        due=Element("B", (4, 0)),
        supplying_line=18,
        supplied=Element("B", (0, 0)),
    )
    # The load, the product, the two loops round it, the other factor's load, and the store.
    assert error.lines == (18, 21, 20, 15, 17, 24)


def test_a_loop_that_ends_too_soon_leaves_the_last_k_missing():
    [error] = checked(mistake("steps_from_grid.py"), shape=(4, 4, 9)).errors
    assert error.facts.summary == SumSummary(9, missing=(4, 5, 6, 7, 8), stray=None, garbage=None)
    assert error.cell.missing == [4, 5, 6, 7, 8] and error.lines[:3] == (21, 20, 15)


@pytest.mark.parametrize(
    "missing, words",
    [((0, 1, 4, 5, 6), "0, 1, 4 to 6"), ((0, 2, 4, 6, 8, 9), "0, 2, 4, 6 and 2 more")],
)
def test_missing_values_of_k_are_listed_briefly(missing, words):
    assert str(SumSummary(10, missing, stray=None, garbage=None)) == f"lacks k = {words}"


def test_a_tile_that_is_not_refilled_past_the_edge_is_stale():
    loads = TILED[TILED.index("        left[y, x]") : TILED.index("        cuda.sync")]
    guarded_loads = (
        "        if base + x < depth:\n            left[y, x] = A[i, base + x]\n"
        "        if base + y < depth:\n            right[y, x] = B[base + y, j]\n"
    )
    [error] = checked(edited(TILED, loads, guarded_loads), shape=(4, 4, 7)).errors
    assert error.facts.detail == StaleTile(Element("left", (0, 3)), 18, product_line=23)
    assert error.facts.summary.stray == StrayProduct(
        Element("A", (0, 3)), Element("B", (3, 0)), times=2, other_strays=0
    )


def test_blocks_that_each_add_all_of_k_repeat_every_product():
    text = edited(NAIVE, "C[i, j] = total", "cuda.atomic.add(C, (i, j), total)")
    stray = checked(text, shape=(4, 4, 2), grid=(1, 1, 3)).errors[0].facts.summary.stray
    assert (stray.a, stray.b, stray.times) == (Element("A", (0, 0)), Element("B", (0, 0)), 3)


def test_a_sum_that_is_added_to_a_blank_c():
    [error] = checked(edited(NAIVE, "= total", "+= total"), values=(("C", "C.empty"),)).errors
    assert error.facts.detail == AddedToBlankOutput(10)


@pytest.mark.parametrize(
    "old, new, grid, detail",
    [
        ("", "", (1, 1), LaunchSize),
        ("C[i, j] = total", "pass", None, NoStoreReached),
        ("j, i = cuda.grid(2)", "j = i = cuda.grid(1)", None, OnlyDiagonalStored),
        ("cuda.grid(2)", "cuda.threadIdx.x, cuda.threadIdx.y", None, BlocksOverlap),
        ("total = float32(0)", "assert i < 2; total = float32(0)", None, FailedAssertion),
    ],
)
def test_what_is_seen_of_cells_that_are_never_stored(old, new, grid, detail):
    [error] = checked(edited(NAIVE, old, new), grid=grid).errors
    assert error.kind == "unwritten-output" and isinstance(error.facts.detail, detail)


def test_the_first_unwritten_cell_and_their_number_are_given():
    facts = checked(NAIVE, grid=(1, 1)).errors[0].facts
    assert (facts.row, facts.col, facts.unwritten_cells) == (0, 4, 5 * 7 - 4 * 4)
