"""Navigation and page set-up."""

import gc
from pathlib import Path

import streamlit as st

from tilescope.viz.lessons import page as lessons
from tilescope.viz.pages.coalescing import page as coalescing
from tilescope.viz.pages.explore import page as explore
from tilescope.viz.pages.roofline import page as roofline
from tilescope.viz.pages.tiling import page as tiling
from tilescope.viz.pages.your_kernel import page as your_kernel
from tilescope.viz.streamlit_parts import network, widgets
from tilescope.viz.views.link import address
from tilescope.viz.workers import pool
from tilescope.viz.workers.failures import Failure, attempted

FOLDER = Path(__file__).parent


def show() -> None:
    network.stay_offline()
    # A trace makes many short-lived objects, and each full collection would walk all of Streamlit.
    gc.set_threshold(50_000)
    st.set_page_config(page_icon=FOLDER / "icon.svg", layout="wide")
    st.html(FOLDER / "page.css")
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
    pool.line.set(page.title)
    if isinstance(failure := attempted(page.run), Failure):
        # A reload would bring back the same settings, so it also offers a link with none.
        st.error(widgets.escaped(f"{failure.message} Reload the page to try again."))
        afresh = address(page.url_path, afresh=True)
        st.html(f'<a href="{afresh}">Or open {page.title} with its defaults.</a>')
    widgets.keep_watching()
