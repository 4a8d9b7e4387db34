"""Why tile size matters: the model, its walls, and the measurement beside it."""

import html

import streamlit as st

from tilescope.viz.pages.roofline import verdict, view
from tilescope.viz.pages.roofline.link import read
from tilescope.viz.pages.roofline.measured import against_the_model
from tilescope.viz.pages.roofline.practice import practise
from tilescope.viz.player.deck import Deck, Slide
from tilescope.viz.streamlit_parts import component, widgets

HEIGHT_WITHOUT_TABLES = 410  # of the chart, in pixels


def page() -> None:
    link, timings = component.open_link({"tile": ["BN"]}), widgets.page_timings()
    model, tile, origin, from_explore, controls = read(link, timings)
    to_explore = view.explore_link(model, tile, origin, link.values["device"])
    component.show(
        Deck("roofline", [Slide("Roofline")], controls, [to_explore]),
        link,
    )

    subject, chart, key = view.plotted(model, tile, origin if from_explore else None, timings)
    _first_screen(subject, chart, key, with_tables=link.flag("tables"))
    against_the_model(timings, model.device)
    practise(model)


def _first_screen(subject: verdict.Subject, chart: str, key: str, with_tables: bool) -> None:
    # page.css arranges the verdict, the chart and the three tables by their order.
    with st.container(key="roofline"):
        said = f"{verdict.explanation(subject)} {verdict.bound(subject)}"
        st.html(
            f"<div class=verdict role=status><b>{html.escape(verdict.headline(subject))}</b>"
            f"{html.escape(said)}</div>"
        )
        with st.container(gap=None):
            widgets.chart(chart, height="content" if with_tables else HEIGHT_WITHOUT_TABLES)
            widgets.note(key)
        if with_tables:
            _tables(subject)


def _tables(subject: verdict.Subject) -> None:
    model, tile = subject.model, subject.tile
    widgets.table(view.formulas(model, tile))
    widgets.table(verdict.budgets(subject), note=verdict.residents(subject))
    rows = view.standard_table(model)
    marked = next((n for n, one in enumerate(view.STANDARD.values()) if one == tile), None)
    note = "Traffic and least times assume no cache."
    if any("✕" in cell for row in rows for cell in row):
        note += " ✕ cannot be built on this device."
    widgets.table(rows, marked, note)
