"""Reading what people type, and the words that come back."""

import base64
import random
import zlib

import numpy as np
import pytest

from tests.support.kernels import NAIVE
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.model.drill import Question
from tilescope.kernels.numbers import parse_number
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube, parse_dims
from tilescope.viz.lessons.build import built_in_lesson, lesson_deck
from tilescope.viz.pages.explore import view as explore
from tilescope.viz.pages.roofline import practice
from tilescope.viz.pages.tiling import matrices
from tilescope.viz.pages.tiling import view as tiling
from tilescope.viz.pages.your_kernel import link as your_kernel_link
from tilescope.viz.pages.your_kernel.editor_text import read_text
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Recorded

RECORDED = Recorded(shipped())


@pytest.mark.parametrize(
    "text, value", [("3,350", 3350), ("3 350", 3350), ("−2", -2), ("1/4", 0.25), (" 1e3 ", 1000)]
)
def test_numbers_as_people_type_them(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize("text", ["1,5", "1/0", "nan", "", "1/2/3", "9" * 5000])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(Refusal, match="not a number"):
        parse_number(text)


@pytest.mark.parametrize(
    "text",
    [
        "1,-2_3.5,4",
        "1, −2\r\n\r\n3.5 ,4,\n",
        "1\t-2\n3.5\t4",
        "1;-2\n7/2;4",
        "[1 -2; 3.5 4]",
        "[[1, -2], [3.5, 4]]",
        str(np.array([[1, -2], [3.5, 4]])),
        repr(np.array([[1, -2], [3.5, 4]], np.float32)),
        "my_A = np.array([[1,-2],[3.5,4]])",
    ],
)
def test_a_matrix_as_people_type_it(text):
    assert matrices.parse(text, "A", 2, 2) == ((1, -2), (3.5, 4))


@pytest.mark.parametrize(
    "text, named",
    [
        ("1 2", "A needs 2 rows"),
        ("1 2\n3", r"Row 1 of A \(line 2\) needs 2 numbers"),
        ("1 2\n3 x", r"A\[1, 1\]"),
        ("1,5 2\n3 4", r"A\[0, 0\].*'1,5'"),
        ("1 2\n1000 4", r"A\[1, 0\].*999"),
    ],
)
def test_a_slip_in_a_matrix_is_placed(text, named):
    with pytest.raises(Refusal, match=named):
        matrices.parse(text, "A", 2, 2)


@pytest.mark.parametrize(
    "text, value", [("3,350 GB/s", 3350), ("900gb/s ", 900), ("3 TB/s", 5), ("GB/s", 5), ("", 5)]
)
def test_a_field_takes_its_own_unit_and_keeps_its_value_when_emptied(text, value):
    link = Link([{"rate": text}], {"rate": "5"})
    assert (link.number("rate", 1, 1e6, 3000, "GB/s"), bool(link.notices)) == (value, value == 5)


def test_a_block_may_be_a_tuple_but_a_thousands_comma_makes_none():
    assert [parse_dims(text, "block") for text in ("(4, 8)", "[256,]")] == [(4, 8), (256,)]
    with pytest.raises(Refusal):
        parse_dims("1,024", "block")


@pytest.mark.parametrize("seed", range(20))
def test_the_last_good_value_stands_however_the_changes_are_grouped(seed):
    rng = random.Random(seed)
    typed = [rng.choice(["1", "5", "8", "9", "x", "-1"]) for _ in range(6)]
    cut = rng.randrange(6)
    first = Link([{"tile": text} for text in typed[:cut]])
    first.integer("tile", 1, 8, 2)
    second = Link([{"tile": text} for text in typed[cut:]], first.kept)
    good = [int(text) for text in ["2", *typed] if text in "1258"]
    assert second.integer("tile", 1, 8, 2) == good[-1]
    assert bool(second.notices) == (typed[-1] not in "158")


def test_a_reset_drops_only_what_was_chosen_before_it():
    link = Link([{"a": "1"}, {"kernel": "new"}, {"b": "1"}], {"c": "1"}, {"kernel": "abc"})
    assert [link.integer(name, 0, 1, 0) for name in "abc"] == [0, 1, 0]


def test_a_link_that_is_cut_anywhere_is_noticed():
    text = "".join(f"x{n} = {n**3}\n" for n in range(20))
    packed = base64.urlsafe_b64encode(zlib.compress(text.encode())).decode().rstrip("=")
    for end in range(1, len(packed) + 1):
        link = Link([{"code": packed[:end]}])
        whole = end == len(packed)
        assert (read_text(link, "example"), not link.notices) == (
            text if whole else "example",
            whole,
        )


def test_the_language_switch_brings_back_the_numba_that_was_printed_as_c():
    to_c = Link([{"text": NAIVE}, {"translate": "c"}], {})
    assert "__global__" in your_kernel_link.read(to_c, RECORDED).job.text
    back = Link([{"translate": "numba"}], to_c.kept)
    assert your_kernel_link.read(back, RECORDED).job.text == NAIVE
    assert "text" not in back.values


@pytest.mark.parametrize("tile, depth, races", [(2, 4, True), (1, 4, False), (4, 4, False)])
def test_the_card_claims_a_race_only_where_threads_share_a_tile_twice(tile, depth, races):
    card = tiling.slide(RECORDED, tile=tile, shape=Shape(4, 4, depth), race=True).variants[0].card
    assert ("a race" in card.headline) == races


@pytest.mark.parametrize(
    "tile, depth, words",
    [
        (2, 4, "half the loads of no tiles, half the space of whole rows"),
        (1, 1, "the same loads as no tiles, the same space as whole rows"),
        (4, 2, "25% of the loads of no tiles, twice the space of whole rows"),
    ],
)
def test_the_tiling_headline_says_which_way_each_figure_goes(tile, depth, words):
    card = tiling.slide(RECORDED, tile=tile, shape=Shape(4, 4, depth)).variants[0].card
    assert card.headline == f"Tiles: {words}"


def test_times_at_two_shapes_get_no_bars_and_each_names_its_shape():
    slide = explore.slide(RECORDED, choose("flat", cube(4096)), pinned=choose("flat", cube(1000)))
    card = slide.variants[0].card
    assert [(bar.note, bar.value) for bar in card.choices] == [("at 1000³", 0), ("at 4096³", 0)]


def test_a_lessons_card_neither_contradicts_its_answer_nor_gives_the_next_one():
    blocks = lesson_deck(built_in_lesson("coalescing"), RECORDED)[0].slides[10].variants[0].card
    assert "1.00×" in blocks.headline
    cards = [
        v.card
        for s in lesson_deck(built_in_lesson("tiling"), RECORDED)[0].slides
        for v in s.variants
        if v.card
    ]
    assert cards and not any(" ms" in str(card) for card in cards)


@pytest.mark.parametrize(
    "typed, hinted", [("183 ms", False), ("183", False), ("5730", True), ("5.73 s", True)]
)
def test_practice_asks_about_the_unit_only_if_another_would_make_the_answer_right(typed, hinted):
    mark = practice._grade([Question("", "ms", 5.73, "")], {"number": 0, "typed": typed})
    assert mark["words"] == ("Not yet. Is your answer in ms?" if hinted else "Not yet.")
