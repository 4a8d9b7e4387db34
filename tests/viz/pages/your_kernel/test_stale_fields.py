"""Fields that were typed for one text are kept through its edits, and cleared for another text."""

import base64

import pytest

from tests.support.kernels import NAIVE
from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.viz.pages.your_kernel import gallery
from tilescope.viz.pages.your_kernel.link import read
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Recorded

RECORDED = Recorded(shipped())
FIELDS = {"block": "8x8", "grid": "3x3", "function": "product", "set": "B=B.T", "shared": "64"}
OTHER = gallery.example("correct").text


def job_after(*changes):
    return read(Link(changes, kept={"text": NAIVE, "shape": "2x3x4", **FIELDS}), RECORDED).job


@pytest.mark.parametrize(
    "text", [NAIVE.replace("total", "acc"), NAIVE + OTHER, NAIVE.replace("    ", "\t")]
)
def test_an_edit_keeps_the_fields(text):
    kept = Job(text, Shape(2, 3, 4), "product", (8, 8), (3, 3), 64, (("B", "B.T"),))
    assert job_after({"text": text}) == kept


@pytest.mark.parametrize(
    "change", [{"text": OTHER}, {"upload": "k.py/" + base64.b64encode(OTHER.encode()).decode()}]
)
def test_another_text_clears_all_but_the_shape(change):
    assert job_after(change) == Job(OTHER, Shape(2, 3, 4))


def test_a_field_that_is_typed_after_the_new_text_is_for_that_text():
    job = job_after({"block": "2x2"}, {"text": OTHER}, {"grid": "5x5"})
    assert (job.block, job.grid) == (None, (5, 5))


def test_renaming_the_kernel_clears_only_the_field_that_names_it():
    job = job_after({"text": NAIVE.replace("product", "renamed")})
    assert (job.function, job.grid) == (None, (3, 3))
