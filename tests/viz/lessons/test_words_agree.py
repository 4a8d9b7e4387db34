"""A slide's words agree with its picture, and Tiling accounts for its numbers."""

import base64
import json
import re
import zlib
from urllib.parse import urlencode

import pytest

from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.shape import Shape
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import built_in_lesson, editable_copy, glossary, lesson_deck
from tilescope.viz.lessons.figures import figures
from tilescope.viz.lessons.file import Lesson, SlideSpec, load
from tilescope.viz.pages.tiling import link as tiling_link
from tilescope.viz.pages.tiling import view as tiling
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Recorded

RECORDED = Recorded(shipped())


def built(*specs):
    return lesson_deck(Lesson("mine.toml", "Mine", specs), RECORDED)[0].slides


def slide_of(lesson, number):
    return built(built_in_lesson(lesson).slides[number - 1])[0]


def scene_data(slide):
    whole = zlib.decompress(base64.b64decode(slide.variants[0].scene.packed))
    return json.loads(whole.partition(b"\0")[0])


def test_the_climb_owns_up_to_the_bar_that_is_shorter_than_the_one_before():
    known = figures(RECORDED)
    buffered, warp = known["buffered_share"](), known["warp_share"]()
    assert int(buffered[:-1]) < int(warp[:-1])
    assert f"{buffered} against rung 5's {warp}" in slide_of("ladder", 10).say
    chart = slide_of("ladder", 11)
    assert buffered in chart.svg and "“buffered”" in chart.answer


def test_no_card_calls_the_climb_over_before_its_last_rung():
    for number in (8, 9):
        assert "to gain" not in slide_of("ladder", number).variants[0].card.why


def test_a_rooflines_key_names_a_measured_point_only_if_the_chart_has_one():
    modelled, measured = slide_of("roofline", 10), slide_of("top", 11)
    assert "256×256" in modelled.svg and "256 × 256" in modelled.say
    assert "Device G" in modelled.source and "measured" not in modelled.source
    assert "◆" in measured.source and ">tensor<" in measured.svg


def test_the_lines_of_the_race_fit_on_the_slide_together():
    findings = scene_data(slide_of("top", 10))["findings"]
    assert findings and all(finding["kind"] == "race" for finding in findings)
    named = [finding["line"] for finding in findings]
    named += [int(n) for finding in findings for n in re.findall(r"line (\d+)", finding["message"])]
    assert max(named) - min(named) < 7


def test_a_copy_of_a_lesson_needs_no_file_beside_it(tmp_path):
    (path := tmp_path / "copy.toml").write_text(editable_copy("top", RECORDED), encoding="utf-8")
    [copied] = built(load(path).slides[9])
    assert scene_data(copied) == scene_data(slide_of("top", 10))


def test_no_lesson_takes_a_bank_from_an_address_or_gives_bf16_three_digits():
    text = repr([*map(built_in_lesson, LESSONS), glossary()])
    assert "address % 32" not in text and "3 digits" not in text


@pytest.mark.parametrize("number, swap", [(5, True), (7, False)])
def test_a_link_copied_from_a_slide_keeps_its_playhead(number, swap):
    copied = {"swap": str(swap).lower(), "frame": 4, "thread": 9, "zoom": "warp", "language": "c"}
    link = f"/lessons?lesson=coalescing&slide={number}"
    moved, plain = built(
        SlideSpec("Moved", link=f"{link}&{urlencode(copied)}"), SlideSpec("Plain", link=link)
    )
    assert (moved.swap, moved.zoom, moved.frames) == (swap, "warp", [4])
    assert moved.start == {"thread": "9", "language": "c"}
    assert (plain.swap, plain.frames) == (not swap, slide_of("coalescing", number).frames)


@pytest.mark.parametrize(
    "row, column, says",
    [
        ((100.1, -100, 0), (3, 3, 0), "C[0, 0] is 0.299988, and by hand 0.3."),
        ((100.1, -100, 500), (3, 3, 1), "last digits may differ"),  # only a partial sum shows it
        ((1.5, -999, 0.25), (3, 999, 2), ""),
    ],
)
@pytest.mark.parametrize(
    "kernel, race", [("tiled", False), ("tiled", True), (tiling.SPLIT_K_KERNEL, False)]
)
def test_tiling_speaks_of_rounding_when_there_is_some(row, column, says, kernel, race):
    numbers = (row,), tuple((value,) for value in column)
    slide = tiling.slide(RECORDED, kernel, 2, Shape(1, 1, 3), numbers, race, timed=False)
    facts = " ".join(slide.variants[0].card.facts)
    assert says in facts and ("float32" in facts) == bool(says)


def test_tiling_goes_back_to_the_example_and_from_there_to_the_typed_numbers():
    def after(link, change):
        changed = Link([change], link.kept)
        return changed, tiling_link.read(changed)

    link, typed = after(Link([]), {"tile": "3", "shape": "1x1x5", "a": "9 8 7 6 5"})
    assert not tiling_link.is_worked_example(link)
    for detour in ({}, {"shape": "6x6x6"}):
        link, _ = after(link, detour)
        link, example = after(link, tiling_link.EXAMPLE_SETTINGS)
        assert tiling_link.is_worked_example(link) and example == tiling_link.read(Link([]))
    assert after(link, tiling_link.typed_matrix_settings(link))[1] == typed
