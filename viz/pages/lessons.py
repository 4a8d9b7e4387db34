"""Guided lessons, driven by a clicker."""

from dataclasses import replace

import streamlit as st

from tilescope.viz import component, widgets
from tilescope.viz.lessons.build import glossary, lesson_deck, read, titles
from tilescope.viz.timings import Live


def page() -> None:
    link, timings = component.open_link(), widgets.page_timings()
    name = link.pick("lesson", titles(), "coalescing")
    deck, used = lesson_deck(name, timings)
    numbered = {key: f"{n}. {title}" for n, (key, title) in enumerate(titles().items(), 1)}
    order = [None, *titles(), None]
    before, after = (order[order.index(name) + way] for way in (-1, 1))
    deck = replace(
        deck,
        controls=[link.control("select", "lesson", "Lesson", numbered)],
        below="Glossary",
        before={"lesson": before, "slide": str(len(read(before)["slide"]))} if before else None,
        after={"lesson": after} if after else None,
    )
    component.show(deck, link)
    if isinstance(timings, Live) and used is not timings and "shipped_times" not in read(name):
        widgets.note(
            "This GPU has not timed all that the lesson quotes, so it shows "
            "the shipped recording for now."
        )
    widgets.note(
        "→ or a clicker goes on, ← goes back, F presents in full "
        "screen, and ? lists the other keys."
    )
    st.subheader("Glossary", anchor="glossary")
    widgets.table(glossary())
