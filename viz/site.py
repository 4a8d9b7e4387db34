"""Navigation and page set-up."""

import gc
from pathlib import Path

import streamlit as st

from tilescope.kernels.refusal import Refusal
from tilescope.viz import network, widgets, work
from tilescope.viz.pages import coalescing, explore, lessons, roofline, tiling, your_kernel

VIZ = Path(__file__).parent


def show() -> None:
    network.stay_offline()
    # A trace makes many short-lived objects, and each full collection would walk all of Streamlit.
    gc.set_threshold(50_000)
    st.set_page_config(page_icon=VIZ / "icon.svg", layout="wide")
    st.html(VIZ / "page.css")
    page = st.navigation(
        [
            st.Page(coalescing.page, title="Coalescing", default=True),
            st.Page(
                coalescing.page, title="Coalescing", url_path="coalescing", visibility="hidden"
            ),
            st.Page(tiling.page, title="Tiling", url_path="tiling"),
            st.Page(explore.page, title="Explore", url_path="explore"),
            st.Page(roofline.page, title="Roofline", url_path="roofline"),
            st.Page(your_kernel.page, title="Your kernel", url_path="your-kernel"),
            st.Page(lessons.page, title="Lessons", url_path="lessons"),
        ],
        position="top",
    )
    st.set_page_config(page_title=f"{page.title} · Tilescope")
    st.session_state["page"] = page.url_path or "coalescing"
    work.line.set(page.title)
    try:
        page.run()
    except Refusal as refusal:  # a worker was lost
        st.error(widgets.escaped(f"{refusal} Reload the page to try again."))
    widgets.keep_watching()
