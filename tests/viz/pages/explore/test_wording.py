"""Explore's sentences stay true and grammatical at extreme shapes and settings."""

import re
from dataclasses import replace

import pytest

from tilescope.kernels.choices.choice import choose
from tilescope.kernels.costs.reason import Cause
from tilescope.kernels.gpu.recording import Recording, shipped
from tilescope.kernels.model.devices import DEVICES
from tilescope.kernels.shape import Shape, cube
from tilescope.viz.pages.explore import tiles, view
from tilescope.viz.views.timed import timed
from tilescope.viz.views.timings import Recorded
from tilescope.viz.wording import reasons

RECORDED = Recorded(shipped())
BROKEN_GRAMMAR = re.compile(
    r"(?i)\b(all|each of) 1 |(?<![\d,.])1 (block|tile|step|SM|row|column|wave)s"
    r"|These tiles make only 1 |(?<![\d,.])1 partial|at most 1\.| and [\w ()]+ and [\w ()]+ limit"
)


def whole_gpu_sentences(choice):
    gpu = view.slide(RECORDED, choice, "gpu").gpu
    return [gpu.sm_note, *(text for wave in gpu.waves for text in (wave.caption, wave.reads))]


@pytest.mark.parametrize("cause", [Cause.ARITHMETIC, Cause.WORK_PAST_AN_EDGE, Cause.L2_CACHE])
def test_a_share_past_an_edge_says_that_the_compiler_drops_sums(cause):
    explanation = timed(RECORDED, choose("pipelined", Shape(7, 50257, 768))).explanation
    second_cause = Cause.WORK_PAST_AN_EDGE if cause is Cause.L2_CACHE else None
    reason = replace(explanation.reason, cause=cause, second_cause=second_cause)
    sentence = reasons.worded(replace(explanation, reason=reason)).sentence
    assert "78%" in sentence and "compiler drops" in sentence
    assert "larger than C" not in sentence  # the tile is only taller


def test_the_pin_card_also_says_that_the_compiler_drops_sums():
    shape = Shape(7, 50257, 768)
    short_tile = choose("pipelined", shape, BM=16, TM=4)
    shown = view.slide(RECORDED, choose("pipelined", shape), "gpu", pinned=short_tile)
    comparison = shown.variants[0].second_card.why
    assert "78% of its work past an edge" in comparison and "compiler drops" in comparison


def test_a_headline_starts_with_a_capital():
    explanation = timed(RECORDED, choose("tiled", Shape(262144, 1, 1))).explanation
    assert reasons.worded(explanation).headline.startswith("Over 99%")


@pytest.mark.parametrize(
    "choice, is_any_tile_shared",
    [
        (choose("split_k", Shape(4096, 4096, 8), splits=64), False),
        (choose("split_k", cube(1)), False),
        (choose("split_k", Shape(1, 1, 16), splits=2), True),
        (choose("stream_k", cube(512), sms=1, per_sm=1), False),
        (choose("stream_k", Shape(256, 256, 16)), True),
        (choose("tiled_split", Shape(262144, 262144, 1), tile=8), False),
        (choose("tiled", cube(1)), False),
    ],
    ids=str,
)
def test_whole_gpu_reads_well_at_a_count_of_one_and_a_list_of_three(choice, is_any_tile_shared):
    sentences = whole_gpu_sentences(choice)
    assert [text for text in sentences if BROKEN_GRAMMAR.search(text)] == []
    for word in ("stripe", "partial", "its share"):
        assert any(word in text for text in sentences) == is_any_tile_shared


def test_the_ladder_says_why_a_kernel_cannot_run():
    def ladder_row(timings, shape, kernel):
        rungs = view.slide(timings, choose("flat", shape), "ladder").rungs
        return next(bar for bar in rungs if bar.label == kernel)

    row = ladder_row(RECORDED, cube(262144), "stream_k")
    assert (row.text, row.note) == ("cannot run", choose("stream_k", cube(262144)).why_illegal())
    on_t4 = Recorded(Recording(DEVICES["t4"], "2026-01-01"))
    assert "it has 7.5" in ladder_row(on_t4, cube(256), "tensor").note


@pytest.mark.parametrize("kernel, title", [("flat", "Mapping"), ("tiled", "Mapping, layout")])
def test_the_heat_map_names_what_its_rows_vary(kernel, title):
    choice = choose(kernel, cube(64))
    assert tiles.board(tiles.cells_for(RECORDED, choice), choice).titles[0] == title
