"""The few Streamlit elements that every page uses below the player."""

import html
import itertools
import json
import re
import string
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import streamlit as st

from tilescope.kernels.source.job import Job
from tilescope.viz.views.timings import Live, Timings, timings_for


def escaped(text: str) -> str:
    """Text that Markdown shows as it is. The word joiner stops links and emoji codes forming."""
    text = re.sub(f"[{re.escape(string.punctuation)}]", r"\\\g<0>", text)
    return re.sub(r"[:@]|(?<=www\\)\.", "\\g<0>\u2060", text, flags=re.IGNORECASE)


def table_html(rows: Sequence[Sequence[str]], marked: int | None = None) -> str:
    """Long cells wrap. Each carries its heading for a phone, where page.css stacks the columns."""

    def cell(heading: str, text: str, tag: str = "td") -> str:
        short = " class=short" * (len(text) <= 10 + 3 * text[:1].isdigit())
        wrapping = html.escape(text).replace("·", "·<wbr>")
        return f'<{tag}{short} data-heading="{html.escape(heading)}">{wrapping}</{tag}>'

    head = "".join(cell("", heading, "th") for heading in rows[0])
    body = "".join(
        f"<tr{' class=marked' * (n == marked)}>{''.join(map(cell, rows[0], cells))}</tr>"
        for n, cells in enumerate(rows[1:])
    )
    return f"<div class=figures tabindex=0><table><tr>{head}</tr>{body}</table></div>"


def table(rows: Sequence[Sequence[str]], marked: int | None = None, note: str = "") -> None:
    st.html(table_html(rows, marked) + _note_html(note) * bool(note))


def _note_html(text: str) -> str:
    return f"<p class=note>{html.escape(text)}</p>"


def note(text: str) -> None:
    st.html(_note_html(text))


def chart(spec: str, **options: Any) -> Any:
    return st.vega_lite_chart(json.loads(spec), theme=None, width="stretch", **options)


def page_timings() -> Timings:
    if "viewer" not in st.session_state:
        st.session_state["viewer"] = uuid.uuid4().hex
    st.session_state["timings"] = timings = timings_for(st.session_state["viewer"])
    return timings


def measure_again(timings: Timings, jobs: Iterable[Job]) -> None:
    if isinstance(timings, Live):
        for job in jobs:
            timings.queue.forget(job)


def keep_watching() -> None:
    """While the GPU works for this viewer, reruns the page whenever there is news."""
    timings = st.session_state.pop("timings", None)
    if isinstance(timings, Live) and any(
        a.state in ("pending", "missing") for a in timings.seen.values()
    ):
        _watch(timings, itertools.count())


@st.fragment(run_every=0.5)
def _watch(timings: Live, calls: Iterator[int]) -> None:
    if next(calls) and timings.has_news():  # the first call is part of the page's own run
        st.rerun()


def how_to_measure(timings: Timings) -> None:
    if not timings.is_live:
        st.subheader("Measure it yourself", anchor="measure-it-yourself")
        st.markdown(
            f"{escaped(timings.why)} On a machine with an NVIDIA GPU, `make run` installs what is "
            "needed and these pages time every kernel live. Or run "
            "`tilescope record --out mine.json` "
            "on one (Colab will do), and start the app here with `tilescope --recording mine.json`."
        )
