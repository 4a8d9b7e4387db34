"""The words of the verdict's card, for verdicts that are written out here."""

from dataclasses import replace

import pytest

from tilescope.kernels.judge.results import (
    Answer,
    Caveat,
    CaveatKind,
    Fix,
    LineEdit,
    Outcome,
    Question,
    Verdict,
)
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.findings import Finding, FindingKind, Stated
from tilescope.kernels.trace.report import Report
from tilescope.viz.pages.your_kernel.verdict import verdict_card

JOB = Job("one\ntwo\nthree", Shape(5, 7, 9), values=(("T", "4"),))
ERROR = Finding(FindingKind.WRONG_RESULT, 3, Stated("C[0, 0] lacks k = 0."))
RIGHT_HERE = Report("mm", None, None, True, Counts(), [])
WRONG_HERE = replace(RIGHT_HERE, correct=False, findings=[ERROR])
FAILS = Verdict(Outcome.FAIL, shape=Shape(1, 2, 3), errors=[ERROR], can_be_shown=True)
FIX = Fix((LineEdit(2, "TWO"),), shapes_passed=38)


@pytest.mark.parametrize("verdict", [None, Refusal("It is too large.")])
def test_a_kernel_is_not_called_correct_without_a_finished_sweep(verdict):
    card = verdict_card(JOB, RIGHT_HERE, verdict)
    assert card.headline == "No error at 5x7x9"
    assert card.busy if verdict is None else "too large" in card.facts[0]


def test_only_a_fix_blames_a_line():
    card = verdict_card(JOB, WRONG_HERE, FAILS)
    assert (card.headline, card.line, card.edits) == ("Wrong: it shows on line 3", 3, [])
    card = verdict_card(JOB, WRONG_HERE, replace(FAILS, fix=FIX))
    assert (card.headline, card.line) == ("Wrong, because of line 2", 2)
    assert card.lead == "It shows on line 3. C[0, 0] lacks k = 0."
    [edit] = card.edits
    assert [(line.line, line.old, line.new) for line in edit.lines] == [(2, "two", "TWO")]
    assert edit.outcome == "With this edit it is right on all 38 shapes tried."


def test_a_fix_of_the_first_fault_names_the_second():
    fix = replace(FIX, remaining=(Shape(1, 1, 1), replace(ERROR, line=1)))
    [edit] = verdict_card(JOB, WRONG_HERE, replace(FAILS, fix=fix)).edits
    assert "right on all" not in edit.outcome and "line 1, at 1x1x1" in edit.outcome


def test_a_partial_verdict_offers_the_shape_that_fails():
    card = verdict_card(JOB, RIGHT_HERE, replace(FAILS, outcome=Outcome.PARTIAL))
    assert card.headline.startswith("Wrong on ragged shapes") and card.lead.startswith("At 1x2x3")
    assert [button.set for button in card.buttons] == [{"shape": "1x2x3", "grid": ""}]


def test_a_card_that_names_another_shape_says_which_shape_its_error_is_from():
    partial = replace(FAILS, outcome=Outcome.PARTIAL, summary="It is wrong at 1x2x3.")
    assert verdict_card(JOB, WRONG_HERE, partial).lead == "At 5x7x9: C[0, 0] lacks k = 0."
    partial = replace(partial, shape=JOB.shape, summary="It is wrong at 5x7x9.")
    assert verdict_card(JOB, WRONG_HERE, partial).lead == "C[0, 0] lacks k = 0."


def test_a_statement_is_one_button_that_keeps_the_other_values():
    question = Question("It would be right if so.", (Answer("w is transposed", (("w", "B.T"),)),))
    card = verdict_card(JOB, WRONG_HERE, replace(FAILS, question=question))
    assert question.text in card.facts
    assert [button.set for button in card.buttons] == [{"set": "T=4, w=B.T"}]


@pytest.mark.parametrize(
    "verdict", [FAILS, Verdict(Outcome.PASS), Verdict(Outcome.UNREADABLE, refusal=Refusal("No."))]
)
def test_every_verdict_shows_its_caveats(verdict):
    verdict = replace(verdict, caveats=[Caveat(CaveatKind.OUR_GRID, "The grid was ours.")])
    assert verdict_card(JOB, RIGHT_HERE, verdict).caveats == ["The grid was ours."]
