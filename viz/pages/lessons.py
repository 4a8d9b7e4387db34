"""Four guided lessons, driven by a clicker."""

import streamlit as st

from viz import widgets
from viz.lessons.build import glossary, lesson_deck, titles
from viz.link import Link
from viz.player import component
from viz.timings import Live


def page() -> None:
    link, timings = Link(st.query_params), widgets.page_timings()
    name = link.pick("lesson", titles(), "coalescing")
    deck, used = lesson_deck(name, timings)
    numbered = {key: f"{n}. {title}" for n, (key, title) in enumerate(titles().items(), 1)}
    deck.controls = [link.control("select", "lesson", "Lesson", numbered)]
    playhead = ["slide", "frame", "thread", "swap", "revealed", "zoom", "panel"]
    component.show(deck, link, resets={"lesson": playhead})
    if isinstance(timings, Live) and used is not timings:
        widgets.note(
            "This GPU has not timed all that the lesson quotes, so it shows "
            "the shipped recording for now."
        )
    widgets.note(
        "→ or a clicker goes on, ← goes back, F presents in full "
        "screen, and ? lists the other keys."
    )
    component.offer_handout(deck, "Download this lesson (HTML)")
    st.subheader("Glossary", anchor="glossary")
    widgets.table(glossary())
