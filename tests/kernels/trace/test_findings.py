"""The mistakes and slow patterns that the tracer finds at an event of the run."""

import pytest

from tests.support.kernels import NAIVE, edited, rows
from tests.support.mistakes import mistake
from tests.support.traces import checked, error_kinds, finding_kinds, launch_of
from tilescope.kernels.message import Line
from tilescope.kernels.shape import parse_dims, parse_shape
from tilescope.kernels.trace.facts import (
    AfterFlaw,
    Element,
    IndexOutOfBounds,
    NeededElement,
    RacingAccesses,
    SkippedBarrier,
    ThreadPosition,
)
from tilescope.kernels.trace.findings import Finding, FindingKind, Stated
from tilescope.kernels.trace.run import FoundError, trace
from tilescope.kernels.tree.operations import AccessKind
from tilescope.viz.pages.your_kernel.gallery import MISTAKES

CORRECT = mistake("correct.py")
SYNC = "        cuda.syncthreads()\n"


@pytest.mark.parametrize("case", rows("mistakes/cases.json"), ids=lambda case: case["file"])
def test_reported_mistakes(case):
    sides = {name: parse_dims(case[name], name) for name in ("block", "grid")}
    run = checked(mistake(case["file"]), shape=parse_shape(case["shape"]), **sides)
    assert set(case["must_find"]) <= {finding.kind for finding in run.findings}
    assert bool(run.errors) == bool(set(case["must_find"]) - {"uncoalesced", "float64"})


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.parametrize("language", ["numba", "c"])
def test_each_gallery_entry_shows_its_own_mistake_first(name, language):
    example = MISTAKES[name]
    grid = (1, 1) if name == "small-grid" else None
    sizes = (("M", "M"), ("N", "N"), ("K", "K")) if language == "c" else ()
    block = example.tile, example.tile
    text = example.job(language).text
    findings = checked(text, shape=example.shape, block=block, grid=grid, values=sizes).findings
    assert (findings[0].kind if findings else "") == example.finding
    assert not any(finding.advice for finding in findings)


def test_a_race_names_both_threads_the_element_and_both_lines():
    race = checked(mistake("one_barrier.py"), shape=(4, 4, 8)).findings[0]
    assert (race.line, race.lines) == (17, (17, 21))
    assert race.facts == RacingAccesses(
        Element("left", (0, 1)),
        ThreadPosition((1, 0), ()),
        AccessKind.STORE,
        ThreadPosition((0, 0), ()),
        AccessKind.LOAD,
        other_line=21,
    )
    assert race.message == (
        "Thread (1, 0) writes left[0, 1], and thread (0, 0) reads it on line 21 with no barrier in "
        "between, so either may come first."
    )
    assert Line(21) in race.message.pieces


def test_advice_follows_the_facts():
    finding = Finding(FindingKind.ENDLESS, 3, Stated("It never ends."), advice="Add 1 to k.")
    assert finding.is_error and finding.message == "It never ends. Add 1 to k."


def test_a_barrier_without_its_brackets_is_reported_with_the_race_that_follows():
    race = checked(edited(CORRECT, "syncthreads()", "syncthreads")).errors[0]
    assert (race.kind, race.line) == ("race", 19)
    assert isinstance(race.facts, AfterFlaw) and isinstance(race.facts.consequence, RacingAccesses)


def test_a_race_is_found_with_the_first_of_very_many_reads():
    many_reads = (
        "for p in range(200):\n            total += 0 * left[y, 0 if p == 0 else x]\n        "
    )
    text = edited(
        mistake("one_barrier.py"),
        "for p in range(T):\n            total += left[y, p]",
        many_reads + "for p in range(T):\n            total += left[y, x]",
    )
    race = checked(text, shape=(4, 4, 8)).errors[0]
    assert (race.kind, race.facts.element) == ("race", Element("left", (0, 0)))


def test_a_barrier_in_one_block_does_not_order_the_accesses_of_another():
    text = mistake("one_barrier.py").replace(
        "right[p, x]\n", "right[p, x]\n        if cuda.blockIdx.x == 0:\n    " + SYNC
    )
    assert checked(text, shape=(4, 8, 8)).errors[0].facts.thread.block_idx == (1,)


def test_a_missing_first_barrier_is_a_race_even_with_one_step():
    assert error_kinds(edited(CORRECT, SYNC, ""), shape=(4, 4, 4)) == {"race"}


def test_one_barrier_is_enough_for_one_step():
    assert not error_kinds(mistake("one_barrier.py"), shape=(4, 4, 4))


def test_threads_that_write_one_element_race():
    assert "race" in error_kinds(edited(CORRECT, "left[y, x] =", "left[y, 0] ="))


SPLIT_K = edited(NAIVE, "range(A.shape[1])", "range(cuda.blockIdx.z, A.shape[1], cuda.gridDim.z)")


def test_blocks_that_share_a_cell_race_unless_they_add_atomically():
    assert "race" in error_kinds(
        edited(SPLIT_K, "C[i, j] = total", "C[i, j] += total"), grid=(2, 2, 3)
    )
    assert not error_kinds(
        edited(SPLIT_K, "C[i, j] = total", "cuda.atomic.add(C, (i, j), total)"), grid=(2, 2, 3)
    )


def test_a_thread_may_add_to_its_own_cell_again_and_again():
    assert not error_kinds(
        edited(edited(NAIVE, "total += ", "C[i, j] += "), "C[i, j] = total", "pass")
    )


@pytest.mark.parametrize(
    "leave", ["if i >= 5 or j >= 7:\n        return\n    if True:", "if i < 5 and j < 7:"]
)
def test_a_barrier_waits_only_for_threads_that_have_not_returned(leave):
    text = edited(NAIVE, "if i < C.shape[0] and j < C.shape[1]:", leave) + SYNC
    assert error_kinds(text) == (set() if "return" in leave else {"divergent-barrier"})
    assert not error_kinds(text + "    else:\n        return\n")


def test_a_barrier_that_whole_blocks_skip_is_fine_but_a_per_thread_loop_is_not():
    assert not error_kinds(NAIVE + "    if cuda.blockIdx.x == 1:\n" + SYNC)
    assert error_kinds(NAIVE + "    for n in range(j):\n" + SYNC) == {"divergent-barrier"}


def test_an_accumulator_that_was_never_zeroed():
    text = NAIVE.replace("total = float32(0)", "own = cuda.local.array(1, float32)").replace(
        "total", "own[0]"
    )
    assert "unwritten-read" in error_kinds(text)


def test_garbage_that_never_reaches_c_is_no_error():
    guarded = "if i < rows:\n            left[y, x] = A[i, base + x] if base + x < depth else 0"
    assert not error_kinds(
        edited(
            CORRECT, "left[y, x] = A[i, base + x] if i < rows and base + x < depth else 0", guarded
        )
    )


def test_the_read_that_is_blamed_is_one_that_spoils_the_result():
    load = "left[y, x] = A[i, base + x]"
    guard = "if i < rows and base + x < depth"
    text = edited(CORRECT, f"{load} {guard} else 0", f"{guard}:\n            {load}")
    read = checked(text, shape=(3, 4, 3)).errors[0]
    assert read.facts.thread == ThreadPosition((0, 0), ())
    assert read.facts.element == Element("left", (0, 3))
    assert read.lines == (22, 18)  # the read, and the store to `left`


def test_a_read_of_garbage_names_the_early_return_of_the_thread_that_should_have_loaded_it():
    read, wrong_result = checked(mistake("early_return.py"), shape=(4, 3, 4)).errors
    assert (read.facts.element, read.facts.exit_line) == (Element("left", (0, 3)), 15)
    assert read.facts.need == NeededElement(Element("C", (0, 0)), Element("A", (0, 3)))
    assert not read.is_folded and wrong_result.is_folded


def test_an_access_out_of_bounds_gives_the_index_the_extents_and_the_other_threads():
    error = checked(edited(NAIVE, "B[k, j]", "B[k + 1, j]"), shape=(2, 3, 4)).errors[0]
    thread = ThreadPosition((0, 0), ())
    need = NeededElement(Element("C", (0, 0)), Element("B", (3, 0)))
    assert error.facts == IndexOutOfBounds(thread, Element("B", (4, 0)), (4, 3), 5, need=need)
    assert error.message == (
        "Thread (0, 0) touches B[4, 0], but the size of B is 4 × 3 (5 more do likewise). "
        "C[0, 0] needs B[3, 0] there."
    )


def test_a_column_past_its_row_is_outside_though_its_address_is_inside():
    assert "out-of-bounds" in error_kinds(
        edited(NAIVE, "A[i, k] *", "(A[i, k] + 0 * A[0, k + 1]) *")
    )


def test_a_cast_to_integers_is_not_hidden_by_the_inputs():
    assert error_kinds(CORRECT.replace("(T, T), float32", "(T, T), numba.int32")) == {
        "wrong-result"
    }


@pytest.mark.parametrize(
    "old, new, wide",
    [
        ("float32(0)", "0", True),
        ("float32(0)", "numpy.float64(0)", True),
        ("A[i, k] *", "(A[i, k] if k < 99 else 0.0) *", True),
        (
            "total += A[i, k]",
            "a = 0.0\n            if k < 99:\n                a = A[i, k]\n            total += a",
            True,
        ),
        ("A.shape[1])", "int(math.ceil(A.shape[1] / 1.0)))", False),
    ],
)
def test_float64_follows_numbas_typing(old, new, wide):
    assert finding_kinds(edited(NAIVE, old, new)) == ({"float64"} if wide else set())


@pytest.mark.parametrize("block", [(4, 4), (8, 8), (16, 16), (32, 8), (4, 32)])
def test_x_on_the_columns_is_never_called_uncoalesced(block):
    assert not finding_kinds(NAIVE, shape=(40, 40, 16), block=block)


def test_lanes_that_run_down_a_column_move_a_sector_each():
    findings = checked(edited(NAIVE, "j, i =", "i, j ="), shape=(32, 1, 8), block=(32, 1)).findings
    [load] = findings
    assert (load.kind, load.line) == ("uncoalesced", 9)
    assert (load.facts.sectors, load.facts.sectors_needed) == (32, 4)


def test_a_column_of_a_tile_of_32_is_all_in_one_bank():
    text = CORRECT.replace("T = 4", "T = 32").replace("right[y, x]", "right[x, y]")
    text = edited(text, "right[p, x]", "right[x, p]")
    conflict = checked(text, shape=(32, 32, 32), block=(32, 32)).findings[0]
    assert (conflict.kind, conflict.line) == ("bank-conflict", 21)
    assert (conflict.facts.passes, conflict.facts.passes_needed) == (32, 1)


@pytest.mark.parametrize(
    "text, facts",
    [
        (mistake("one_barrier.py"), RacingAccesses),
        (mistake("unguarded_loads.py"), IndexOutOfBounds),
        (NAIVE + SYNC, SkippedBarrier),
    ],
    ids=["race", "out-of-bounds", "divergent-barrier"],
)
def test_a_quick_check_stops_at_the_error_that_a_whole_check_reports(text, facts):
    with pytest.raises(FoundError) as stopped:
        trace(launch_of(text), check=True, stops_at_error=True)
    assert isinstance(stopped.value.finding.facts, facts)
    assert stopped.value.finding == trace(launch_of(text), check=True).errors[0]


def test_a_quick_check_still_finds_a_wrong_result_but_no_slow_pattern():
    text = edited(edited(NAIVE, "float32(0)", "0.0"), "total +=", "total -=")
    run = trace(launch_of(text), check=True, stops_at_error=True)
    assert [finding.kind for finding in run.findings] == ["wrong-result"]
