"""Whole programs, each held against the verdict that tests/data/programs/cases/cases.json gives."""

import json

import pytest

from tests.support.slips import PROGRAMS
from tilescope.kernels.judge.results import edited
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.saved import code_in_file

CASES = json.loads((PROGRAMS / "cases" / "cases.json").read_text())


def text_in(name):
    return code_in_file(name, (PROGRAMS / "cases" / name).read_bytes())


def judged(text, with_fix=False):
    return Case(Job(text, Shape(5, 7, 9))).file_verdict(with_fix=with_fix)


@pytest.mark.parametrize("name", [name for name in CASES if "line" not in CASES[name]])
def test_a_program_gets_its_verdict(name):
    assert judged(text_in(name)).worst.outcome == CASES[name]["verdict"]


@pytest.mark.parametrize("name", [name for name in CASES if "line" in CASES[name]])
def test_the_line_at_fault_is_blamed_and_its_fix_works(name):
    text, expected = text_in(name), CASES[name]
    verdict = judged(text, with_fix=True).worst
    assert (verdict.outcome, verdict.errors[0].line) == (expected["verdict"], expected["line"])
    mended = judged(edited(text, verdict.fix.edits)).worst
    assert mended.outcome == ("partial" if verdict.fix.remaining else "pass")


def test_a_kernel_that_is_no_product_is_named_and_not_judged():
    file_verdict = judged(text_in("bystander.cu"))
    assert len(file_verdict.verdicts) == len(file_verdict.not_judged) == 1
