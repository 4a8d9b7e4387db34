"""Split-K inside one block, on numbers that the viewer can change."""

from collections import Counter
from functools import partial

import numpy as np
import streamlit as st

from kernels.offered import TILING_KERNELS, tiling_trio
from kernels.refusal import Refusal
from viz import widgets
from viz.link import Link
from viz.player import component
from viz.player.deck import Action, Deck
from viz.timings import Timings, big_size, provenance
from viz.views import tiling as view

MAX_SIDE = 8


def page() -> None:
    link, timings, asked = Link(st.query_params), widgets.page_timings(), component.commands()
    kernel = link.pick("kernel", TILING_KERNELS, "tiled")
    tile = link.whole("tile", 1, MAX_SIDE, 2)
    M, N, K = shape = link.shape("shape", view.EXAMPLE, most=MAX_SIDE)
    race = link.flag("race") and kernel == "tiled"
    A, B = (
        link.read(
            name,
            partial(view.parse_numbers, rows=rows, columns=columns),
            default,
            view.write_numbers,
        )
        for name, (rows, columns), default in zip(
            "ab", [(M, K), (K, N)], view.default_numbers(shape), strict=True
        )
    )
    if "again" in asked:
        widgets.measure_again(
            timings, [c.job() for c in tiling_trio(big_size(timings), view.COMPARED_DEPTH)]
        )
    controls = [
        link.control("buttons", "kernel", "", view.names(tile), "Kernel"),
        *[link.control("switch", "race", "No second barrier")] * (kernel == "tiled"),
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
    deck = Deck("tiling", [slide], controls, [Action("Edit numbers", {"edit": "true"})])
    component.show(deck, link, resets={"shape": ["a", "b"], "race": ["frame"]})
    _below_the_fold(timings)
    component.offer_handout(deck)
    widgets.how_to_measure(timings)
    if "edit" in asked:
        st.session_state["editing"] = True
    if st.session_state.get("editing"):
        _edit(A, B)


@st.dialog(
    "Edit the numbers", width="large", on_dismiss=lambda: st.session_state.pop("editing", None)
)
def _edit(A: view.Numbers, B: view.Numbers) -> None:
    with st.form("numbers", border=False):
        typed = {}
        for column, name, numbers in zip(st.columns(2), "ab", (A, B), strict=True):
            rows = "\n".join("  ".join(f"{value:g}" for value in row) for row in numbers)
            label = f"{name.upper()}: {len(numbers)} rows of {len(numbers[0])}, with spaces between"
            typed[name] = (
                column.text_area(label, rows, height=60 + 24 * len(numbers), max_chars=2000),
                np.shape(numbers),
            )
        if not st.form_submit_button("Apply", type="primary"):
            return
    edited = {}
    for name, (text, sides) in typed.items():
        cells = [line.replace(", ", " ").split() for line in text.splitlines() if line.strip()]
        try:
            edited[name] = view.write_numbers(view.numbers_from(cells, *sides))
        except Refusal as refusal:
            st.error(widgets.escaped(f"{name.upper()}: {refusal}"))
            return
    st.query_params.update(edited)
    del st.session_state["editing"]
    st.rerun()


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
        "This page splits K inside one block. Libraries use “split-K” "
        "for something else: spreading "
        "K over several blocks."
    )
