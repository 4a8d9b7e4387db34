"""The player's pure functions, called directly on the 4x4 example."""

import json

import pytest

from tests.viz.player.test_scenes import A, B, example
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.presets import toy
from tilescope.kernels.shape import Shape
from tilescope.viz.player.bundle import FOLDER
from tilescope.viz.player.scene import scene_of
from tilescope.viz.player.scenes import animate

SOURCES = {path.name: path.read_text() for path in FOLDER.glob("js/*.js")}


@pytest.fixture(scope="module")
def call(browser):
    """Evaluates an expression that may use one module's exports, `m`, and the scenes by name."""
    page = browser.new_page()
    page.add_script_tag(
        content=SOURCES["loader.js"].replace("export ", "") + f"const all = {json.dumps(SOURCES)};"
    )
    scenes = {
        kernel: scene_of(example(kernel), ks_with_own_frame=0) for kernel in ("flat", "tiled")
    }
    for kernel in ("vector", "warp", "pipelined"):
        scenes[kernel] = animate(choose(kernel, Shape(32, 64, 12), BM=32, BN=64, BK=4, TM=4, TN=4))
    scenes["buffered"] = animate(
        choose("buffered", Shape(32, 64, 12), BM=32, BN=64, BK=4, TM=4, TN=4)
    )
    scenes["tensor"] = animate(toy("tensor").at(Shape(16, 16, 96)))
    scenes["split"] = scene_of(example("tiled_split"), ks_with_own_frame=0, tile=(2, 2))
    for kernel, scene in scenes.items():
        page.evaluate(
            "async ([name, packed]) => {"
            "window[name] = await (await importFrom(all, 'scene.js')).unpack(packed)}",
            [kernel, scene.packed],
        )
    yield lambda module, expression: page.evaluate(
        f"async () => {{ const m = await importFrom(all, '{module}.js'); return {expression} }}"
    )
    page.close()


def test_a_scene_answers_as_numpy_does(call):
    assert call("scene", "[3, 7].map((frame) => tiled.sumAfterFrame(frame, 1))") == [
        A[0, :2] @ B[:2, 1],
        A[0] @ B[:, 1],
    ]
    assert call("scene", "tiled.extentInC(tiled.blockThreads(5))") == {
        "rows": [0, 1],
        "columns": [2, 3],
    }
    factors = """tiled.threadProducts(tiled.frames[7], 3)
      .map(({a, b}) => tiled.cellName(a) + tiled.cellName(b))"""
    assert call("scene", factors) == ["A[1, 2]B[2, 1]", "A[1, 3]B[3, 1]"]


def test_each_of_two_blocks_has_its_own_sum(call):
    sums = call(
        "scene", "split.writingThreads(6).map((thread) => split.sumAfterFrame(3, 6, thread))"
    )
    assert sums == [A[1, :2] @ B[:2, 2], A[1, 2:] @ B[2:, 2]]


def test_the_drawn_fragments_are_those_of_the_instruction(call):
    fragments = call(
        "fragments", "m.fragmentsOf(tensor, tensor.frames.find((f) => f.fragments), 0)"
    )
    of_lane_5 = [[(c["row"], c["column"]) for c in part if c["thread"] == 5] for part in fragments]
    assert of_lane_5 == [
        [(1, 2), (1, 3), (9, 2), (9, 3), (1, 10), (1, 11), (9, 10), (9, 11)],
        [(2, 1), (3, 1), (10, 1), (11, 1)],
        [(1, 2), (1, 3), (9, 2), (9, 3)],
    ]


def test_a_warps_pattern_is_named(call):
    named = """m.costliestAccesses(flat, flat.frames[1], 0, "global")
      .map(({name, pattern, cost}) => [name, pattern.text, cost])"""
    assert call("pattern", named) == [
        ["A", "2 rows, each shared by 2 lanes", 1],
        ["B", "2 neighbours, each shared by 2 lanes", 1],
    ]


def test_a_load_fills_the_shared_tiles_from_a_and_b(call):
    tiles = "m.frameMarks(tiled, {frame: 5, thread: 0}).marks.slice(3).map((t) => [...t.values])"
    assert call("marks", tiles) == [A[:2, 2:].ravel().tolist(), B[2:, :2].ravel().tolist()]


def test_a_click_plays_the_frames_then_the_answer_then_the_next_slide(call):
    clicks = """(() => {
      const slide = {variants: [], frames: [1, 4], ask: "?"};
      const deck = {slides: [slide, {...slide, frames: [2], ask: ""}], start: {}, sceneData: {}};
      const seen = [];
      for (let at = m.openingState(deck); at; at = m.stateAfterStep(deck, at, 1))
        seen.push([at.slide, at.frame, at.revealed]);
      return seen;
    })()"""
    assert call("playhead", clicks) == [[0, 1, False], [0, 4, False], [0, 4, True], [1, 2, False]]


def test_numerals_keep_every_whole_digit(call):
    numerals = call("format", "[1874346, Math.fround(0.1), NaN].map(m.formatValue)")
    assert numerals == ["1874346", "0.1", "?"]


def test_a_value_too_long_for_its_cell_is_marked_and_is_whole_on_hover(call):
    shown = call("paint", "[7, 6, 3].map((letters) => m.abbreviate(1874346, letters))")
    assert shown == ["1874346", "≈1.9M", "…"]
    hovered = "m.hoverMarks(tiled, {frame: 7, thread: 0}, {array, address: 1}).caption"
    in_c, in_shared = call("hover", f"[tiled.C, tiled.sharedArrays[0]].map((array) => {hovered})")
    assert f"holds {A[0] @ B[:, 1]}," in in_c and f"holds {A[0, 3]}." in in_shared


def test_a_warp_tile_is_compact_and_reads_fewer_words(call):
    assert call("one-thread", "m.laneMap(vector, 0)") == [list(range(16)), list(range(16, 32))]
    assert call("one-thread", "m.laneMap(pipelined, 0)")[1] == list(range(1, 16, 2))
    reads = call("one-thread", "[vector, warp].map((scene) => m.readsPerK(scene, 0))")
    assert [counts["words"] for counts in reads] == [[8, 64], [16, 32]]
    assert (reads[0]["loads"], reads[0]["values"], reads[0]["products"]) == (2, 8, 16)


@pytest.mark.parametrize(
    "kernel, overlaps", [("warp", False), ("buffered", True), ("pipelined", True), ("tensor", True)]
)
def test_only_two_buffers_load_while_they_multiply(call, kernel, overlaps):
    intervals = call("work-order", f"m.orderOfWork({kernel})")
    loads, sums = ([s for s in intervals if s["row"] == row] for row in ("loads", "sums"))
    assert [s["step"] for s in loads] == [s["step"] for s in sums] == [0, 1, 2]
    assert (loads[1]["from"] < sums[0]["to"]) == overlaps
