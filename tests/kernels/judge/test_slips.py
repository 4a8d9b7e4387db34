"""Programs with one slip each, held against what each did on an H100."""

import random

import pytest

from tests.support.kernels import verdict_on
from tests.support.slips import OUTCOMES, digest, recorded_runs, slips
from tilescope.kernels.judge.results import edited

SLIPS = slips(seed=1)
RUNS = recorded_runs()
# These launches are right on small shapes: one has a fixed side, and one a block that grows.
WRONG_ONLY_WHEN_LARGE = [
    slip for slip in [*SLIPS, *slips(seed=2)] if slip.name in ("accumulate_106.cu", "naive_201.py")
]
OTHERS = [slip for slip in SLIPS if slip not in WRONG_ONLY_WHEN_LARGE]
SAMPLE = [*WRONG_ONLY_WHEN_LARGE, *random.Random(0).sample(OTHERS, len(SLIPS) // 3)]
WRONG_AND_NAIVE = [
    slip for slip in SLIPS if slip.base.startswith("naive") and RUNS[slip.name]["truth"] == "wrong"
]


def test_each_slip_is_the_text_that_was_run():
    assert [digest(slip.text) for slip in SLIPS] == [RUNS[slip.name]["hash"] for slip in SLIPS]


@pytest.mark.parametrize("slip", SAMPLE, ids=lambda slip: slip.name)
def test_the_verdict_is_that_of_the_real_run(slip):
    assert verdict_on(slip.text).outcome == OUTCOMES[RUNS[slip.name]["truth"]]


@pytest.mark.parametrize(
    "slip", random.Random(0).sample(WRONG_AND_NAIVE, 5), ids=lambda slip: slip.name
)
def test_the_fix_makes_the_program_pass(slip):
    fix = verdict_on(slip.text, with_fix=True).fix
    assert verdict_on(edited(slip.text, fix.edits)).outcome == "pass"
