from functools import partial

import pytest

from tests.support.kernels import NAIVE, diagnose, edited, errors, job, kinds, rows
from tests.support.mistakes import mistake
from tilescope.kernels.message import BlockOption
from tilescope.kernels.pasted.verdicts import swept as sweep
from tilescope.kernels.shape import Shape, parse_dims, parse_shape
from tilescope.kernels.trace.findings import RemedyKind
from tilescope.kernels.trace.limits import Budget
from tilescope.viz.pages.your_kernel.gallery import MISTAKES

CORRECT = mistake("correct.py")
SYNC = "        cuda.syncthreads()\n"


@pytest.mark.parametrize("case", rows("mistakes/cases.json"), ids=lambda case: case["file"])
def test_reported_mistakes(case):
    sides = {name: parse_dims(case[name], name) for name in ("block", "grid")}
    run = diagnose(job(mistake(case["file"]), parse_shape(case["shape"]), **sides))
    assert set(case["must_find"]) <= {finding.kind for finding in run.findings}
    assert bool(run.errors) == bool(set(case["must_find"]) - {"uncoalesced", "float64"})


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.parametrize("language", ["numba", "c"])
def test_each_gallery_entry_shows_its_own_mistake_first(name, language):
    example, kind = MISTAKES[name].job(language), MISTAKES[name].finding
    assert [finding.kind for finding in diagnose(example).findings][:1] == [kind] * bool(kind)


@pytest.mark.parametrize(
    "language, call", [("numba", "cuda.syncthreads()"), ("c", "__syncthreads()")]
)
def test_a_remedy_is_in_the_language_of_the_text(language, call):
    race = diagnose(MISTAKES["one-barrier"].job(language)).errors[0]
    assert race.remedy.kind is RemedyKind.BARRIER_AFTER_READS and f"Put {call} " in race.message


def test_a_race_names_both_threads_the_element_and_both_lines():
    race = diagnose(job(mistake("one_barrier.py"), (4, 4, 8))).findings[0]
    assert race.line == 17
    assert "Thread (1, 0) writes left[0, 1], and thread (0, 0) reads it on line 21" in race.message


def test_a_missing_first_barrier_is_a_race_even_with_one_step():
    assert errors(edited(CORRECT, SYNC, ""), shape=(4, 4, 4)) == {"race"}


def test_one_barrier_is_enough_for_one_step():
    assert not errors(mistake("one_barrier.py"), shape=(4, 4, 4))


def test_threads_that_write_one_element_race():
    assert "race" in errors(edited(CORRECT, "left[y, x] =", "left[y, 0] ="))


SPLIT_K = edited(NAIVE, "range(A.shape[1])", "range(cuda.blockIdx.z, A.shape[1], cuda.gridDim.z)")


def test_blocks_that_share_a_cell_race_unless_they_add_atomically():
    assert "race" in errors(edited(SPLIT_K, "C[i, j] = total", "C[i, j] += total"), grid=(2, 2, 3))
    assert not errors(
        edited(SPLIT_K, "C[i, j] = total", "cuda.atomic.add(C, (i, j), total)"), grid=(2, 2, 3)
    )


def test_a_thread_may_add_to_its_own_cell_again_and_again():
    assert not errors(edited(edited(NAIVE, "total += ", "C[i, j] += "), "C[i, j] = total", "pass"))


@pytest.mark.parametrize(
    "leave", ["if i >= 5 or j >= 7:\n        return\n    if True:", "if i < 5 and j < 7:"]
)
def test_a_barrier_waits_only_for_threads_that_have_not_returned(leave):
    text = edited(NAIVE, "if i < C.shape[0] and j < C.shape[1]:", leave) + SYNC
    assert errors(text) == (set() if "return" in leave else {"divergent-barrier"})
    assert not errors(text + "    else:\n        return\n")


def test_a_barrier_that_whole_blocks_skip_is_fine_but_a_per_thread_loop_is_not():
    assert not errors(NAIVE + "    if cuda.blockIdx.x == 1:\n" + SYNC)
    assert errors(NAIVE + "    for n in range(j):\n" + SYNC) == {"divergent-barrier"}


def test_an_accumulator_that_was_never_zeroed():
    text = NAIVE.replace("total = float32(0)", "own = cuda.local.array(1, float32)").replace(
        "total", "own[0]"
    )
    assert "unwritten-read" in errors(text)


def test_garbage_that_never_reaches_c_is_no_error():
    guarded = "if i < rows:\n            left[y, x] = A[i, base + x] if base + x < depth else 0"
    assert not errors(
        edited(
            CORRECT, "left[y, x] = A[i, base + x] if i < rows and base + x < depth else 0", guarded
        )
    )


def test_the_read_that_is_blamed_is_one_that_spoils_the_result():
    load = "left[y, x] = A[i, base + x]"
    guard = "if i < rows and base + x < depth"
    text = edited(CORRECT, f"{load} {guard} else 0", f"{guard}:\n            {load}")
    assert "Thread (0, 0) reads left[0, 3]" in diagnose(job(text, (3, 4, 3))).errors[0].message


def test_a_column_past_its_row_is_outside_though_its_address_is_inside():
    assert "out-of-bounds" in errors(edited(NAIVE, "A[i, k] *", "(A[i, k] + 0 * A[0, k + 1]) *"))


def test_a_cast_to_integers_is_not_hidden_by_the_inputs():
    assert errors(CORRECT.replace("(T, T), float32", "(T, T), numba.int32")) == {"wrong-result"}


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
    assert kinds(edited(NAIVE, old, new)) == ({"float64"} if wide else set())


@pytest.mark.parametrize("block", [(4, 4), (8, 8), (16, 16), (32, 8), (4, 32)])
def test_x_on_the_columns_is_never_called_uncoalesced(block):
    assert not kinds(NAIVE, shape=(40, 40, 16), block=block)


def test_a_block_that_does_not_match_the_tiles_is_named_as_the_likely_cause():
    first = diagnose(job(CORRECT.replace("T = 4", "T = 16"))).errors[0]
    assert first.remedy.kind is RemedyKind.BLOCK_UNLIKE_TILES
    assert BlockOption("16x16") in first.message.pieces


@pytest.mark.parametrize(
    "file, smallest",
    [
        ("correct.py", None),
        ("x_on_rows.py", None),
        ("unguarded_loads.py", Shape(1, 1, 1)),
        ("steps_from_grid.py", Shape(1, 1, 5)),
        ("one_barrier.py", Shape(1, 1, 5)),
    ],
)
def test_the_sweep_finds_the_smallest_breaking_shape(file, smallest):
    assert sweep(job(mistake(file), (8, 8, 8), grid=(2, 2))).shape == smallest


def test_the_sweep_names_a_shape_that_did_not_finish_and_says_why_it_stopped(monkeypatch):
    monkeypatch.setattr("tilescope.kernels.pasted.sweep.Budget", partial(Budget, 0.1))
    monkeypatch.setattr("tilescope.kernels.pasted.sweep.SWEEP_SECONDS", 0.05)
    said = str(sweep(job(NAIVE + "    while len(A) == 1:\n        j += 1\n")))
    assert said.startswith("The kernel did not finish at 1x1x1") and "the loop ends" in said
    assert said.endswith("The sweep stopped at its limit of 0.05 s of work.")
