"""Split-K inside one block and across two, on numbers that the viewer can change."""

from collections import Counter
from dataclasses import replace

import streamlit as st

from tilescope.kernels.choices.presets import tiling_trio
from tilescope.viz.pages.tiling import matrices, view
from tilescope.viz.pages.tiling.link import (
    MAX_SIDE,
    WORKED_EXAMPLE,
    is_worked_example,
    read,
    typed_numbers,
)
from tilescope.viz.pages.tiling.matrices import Numbers
from tilescope.viz.player.deck import Action, Control, Deck
from tilescope.viz.streamlit_parts import component, widgets
from tilescope.viz.views.link import Link, address
from tilescope.viz.views.timings import Timings, big_size, provenance
from tilescope.viz.wording import words


def page() -> None:
    link, timings = component.open_link(), widgets.page_timings()
    kernel, tile, shape, (A, B), race = read(link)
    if component.asked_once(link, "again"):
        widgets.measure_again(
            timings, [c.job() for c in tiling_trio(big_size(timings), view.COMPARED_DEPTH)]
        )
    controls = [
        link.control(
            "buttons", "kernel", "", {**view.names(tile), view.SPLIT: "Two blocks"}, "Kernel"
        ),
        *[link.control("switch", "race", "No second barrier")] * view.can_race(kernel),
        _matrix_control(link, "a", A),
        _matrix_control(link, "b", B),
        link.control("select", "tile", "Tile", range(1, MAX_SIDE + 1), folded=True),
        link.control(
            "text",
            "shape",
            f"M×N×K, up to {MAX_SIDE}",
            ["5x7x3"],
            "Sides that the tile does not divide are fine",
            folded=True,
        ),
    ]
    slide = view.slide(timings, kernel, tile, shape, (A, B), race)
    component.show(Deck("tiling", [slide], controls, _actions(link), below="Times"), link)
    _below_the_fold(timings)
    widgets.how_to_measure(timings)


def _actions(link: Link) -> list[Action]:
    lesson = Action("Lesson", href=address("lessons", lesson="tiling"))
    if not is_worked_example(link):
        return [Action("4 × 4 example", WORKED_EXAMPLE), lesson]
    if typed := typed_numbers(link):
        return [Action("Your numbers", typed), lesson]
    return [lesson]


def _matrix_control(link: Link, name: str, numbers: Numbers) -> Control:
    label = f"{name.upper()}: {words.plural(len(numbers), 'row')} of {len(numbers[0])}"
    return replace(link.control("matrix", name, label), value=matrices.write(numbers, "  ", "\n"))


def _below_the_fold(timings: Timings) -> None:
    side = big_size(timings)
    st.subheader("Equal intensity: is it equal speed?", anchor=False)
    spec, rows, answers = view.over_depths(timings)
    left, right = st.columns(2, gap="large")
    with left:
        widgets.chart(spec)
    with right:
        widgets.table(rows)
    wins = Counter(row[-1] for row in rows[1:] if row[-1] != "–")
    score = "; ".join(
        f"{name} at {count} of {wins.total()} depths" for name, count in wins.most_common()
    )
    widgets.note(
        f"{side} × {side} × K at tile 16. {provenance(timings, answers)}"
        + f" Fastest: {score}." * bool(wins)
    )
    st.markdown(
        "Whole rows and tiles do the same work on the same loads, so "
        "their intensity (FLOP per byte "
        "loaded) is equal. But whole rows need shared memory that "
        "grows with K: fewer blocks fit on "
        "the chip at once, and past a block's 48 KB of static shared memory none does. A tile is "
        "sized to the hardware, whatever K is.\n\n"
        "Tiles split K *inside* one block, which takes the steps in turn. Libraries use “split-K” "
        "for something else: spreading the steps *across* blocks, whose sums are then added. "
        "**Two blocks**, above, does that with the same numbers."
    )
