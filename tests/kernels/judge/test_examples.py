"""The examples of the page's gallery, judged as if a user had pasted them."""

import pytest

from tests.support.kernels import verdict_on
from tilescope.kernels.judge.verdict import Case
from tilescope.viz.pages.your_kernel import gallery

WRONG_ON_WHOLE_TILES = ["overwritten-sum", "one-barrier"]
WRONG_AT_RAGGED_EDGES = ["no-guards", "early-return", "guarded-barrier", "short-loop", "small-grid"]


@pytest.mark.parametrize("language", ["numba", "c"])
@pytest.mark.parametrize("name", gallery.MISTAKES)
def test_a_mistake_gets_its_verdict(name, language):
    verdict = verdict_on(gallery.example(name, language).text)
    if name in WRONG_ON_WHOLE_TILES + WRONG_AT_RAGGED_EDGES:
        assert verdict.outcome == ("fail" if name in WRONG_ON_WHOLE_TILES else "partial")
        assert verdict.errors[0].kind == gallery.MISTAKES[name].finding
    else:
        assert verdict.outcome == "pass"


def test_a_copy_that_is_not_waited_for_is_a_race():
    verdict = Case(gallery.example(gallery.NO_WAIT)).verdict(with_fix=False)
    assert (verdict.outcome, verdict.errors[0].kind) == ("fail", "race")


@pytest.mark.parametrize("language", ["numba", "c"])
def test_a_built_in_kernel_that_follows_another_launch_passes(language):
    assert Case(gallery.example("tiled_split", language)).verdict().outcome == "pass"
