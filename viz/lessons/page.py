"""Guided lessons, driven by a clicker."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import streamlit as st

from tilescope.kernels.refusal import Refusal
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import built_in, glossary, lesson_deck
from tilescope.viz.lessons.file import Lesson, load
from tilescope.viz.player.deck import Action, Card, Deck, Params, Slide
from tilescope.viz.streamlit_parts import component, widgets
from tilescope.viz.views.timings import OPTIONS, Live


def page() -> None:
    link, timings = component.open_link(), widgets.page_timings()
    own = dict(_teachers_own())
    lessons = own | {name: built_in(name) for name in LESSONS}
    lesson = lessons[name := link.pick("lesson", lessons, next(iter(lessons)))]
    try:
        if isinstance(lesson, Refusal):
            raise lesson
        deck, used = lesson_deck(lesson, timings)
        deck.key = f"lesson-{name}"  # unlike the file's name, no other lesson has it
        has_fallen_back = used is not timings and not lesson.shipped_times
    except Refusal as refusal:
        at = re.search(r", slide (\d+)", str(refusal))
        again = Action("Read the file again", {"slide": at[1] if at else "1"})
        notice = Card(str(refusal), actions=[again])
        deck, has_fallen_back = (
            Deck("mistake", [Slide("This lesson has a mistake", notice=notice)]),
            False,
        )
    titles = {key: one.title if isinstance(one, Lesson) else key for key, one in lessons.items()}
    titles |= {key: f"{n}. {titles[key]}" for n, key in enumerate(LESSONS, 1)}
    before, after = _neighbours(name)
    controls = [link.control("select", "lesson", "Lesson", titles)]
    component.show(
        replace(deck, controls=controls, below="Glossary", before=before, after=after), link
    )
    if isinstance(timings, Live) and has_fallen_back:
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


def _teachers_own() -> Iterator[tuple[str, Lesson | Refusal]]:
    """By their names in a link. They are read each time, so that a reload shows an edit."""
    taken = set(LESSONS)
    for path in OPTIONS.lessons:
        name = Path(path).stem.strip().lower()
        while name in taken:
            name = f"my-{name}"
        taken.add(name)
        try:
            yield name, load(path)
        except Refusal as refusal:
            yield name, refusal


def _neighbours(name: str) -> tuple[Params | None, Params | None]:
    """The clicker runs on through the built-in lessons, but stops at the ends of a teacher's."""
    order = [None, *LESSONS, None] if name in LESSONS else [None, name, None]
    before, after = (order[order.index(name) + way] for way in (-1, 1))
    return (
        {"lesson": before, "slide": str(len(built_in(before).slides))} if before else None,
        {"lesson": after} if after else None,
    )
