"""Shows a deck on a Streamlit page.

The browser owns the settings (see js/settings.js). A page is a function of the player's latest
request, or before there is one, of the URL.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from tilescope.viz.player.bundle import handout, script, styles
from tilescope.viz.player.deck import Action, Card, Deck, File, Params, Slide
from tilescope.viz.streamlit_parts.network import invitation
from tilescope.viz.views.link import Link, Resets
from tilescope.viz.workers.failures import Failure, attempted

Downloads = dict[str, tuple[str, Callable[[], str]]]  # by label: a file's name and its text


def _key() -> str:
    return f"player-{st.session_state['page']}"


def _request() -> dict[str, Any]:
    return st.session_state.get(_key(), {}).get("request") or {}


def open_link(resets: Resets | None = None) -> Link:
    def texts(params: dict[str, Any]) -> Params:
        return {str(name): str(value) for name, value in params.items()}

    request = _request()
    st.session_state["serial"] = request.get("serial", "")
    if request:
        return Link(list(map(texts, request["changes"])), texts(request["kept"]), resets)
    if st.query_params:
        return Link([st.query_params.to_dict()])
    # From the menu. The player would ask for these anyway, after a glimpse of the defaults.
    return Link([], st.session_state.get(f"{_key()} kept"))


def asked_once(link: Link, name: str) -> str:
    """For what must not happen again when the page reruns on the same request."""
    serial = st.session_state["serial"]
    if not serial or st.session_state.get(f"done {name}") == serial:
        return ""
    st.session_state[f"done {name}"] = serial
    return link.asked(name)


def slide_or_failure(title: str, make: Callable[[], Slide]) -> Slide:
    """A view that fails becomes a notice, so that the page keeps its controls."""
    made = attempted(make)
    if isinstance(made, Failure):
        return Slide(title, notice=Card(made.message, actions=[Action("Try again", {})]))
    return made


def show(deck: Deck, link: Link, downloads: Downloads | None = None) -> None:
    serial = st.session_state["serial"]
    deck = replace(
        deck,
        page=st.session_state["page"],
        serial=serial,
        linked=bool(st.query_params),
        start=link.playhead(),
        params=link.values,
        kept=link.kept,
        rejected=link.rejected,
        notices=link.notices,
        join=invitation(),
    )
    downloads = _handout(deck) | (downloads or {})
    deck.downloads = [Action(label, {"download": label}) for label in downloads]
    if serial and (chosen := downloads.get(link.asked("download"))):
        name, write = chosen
        text = attempted(write)
        if isinstance(text, Failure):
            deck.notices.append(f"{name} could not be made. {text.message}")
        else:
            deck.file = File(name, text)
    st.session_state[f"{_key()} kept"] = link.kept
    shown = _component()(key=_key(), data=deck.as_data(), on_request_change=lambda: None)
    # A new session, as after a restart, learns of the player's request only here.
    if (shown.get("request") or {}).get("serial", "") != serial:
        st.rerun()


def _handout(deck: Deck) -> Downloads:
    """A lesson opens at its start, and an animation as it is on screen."""
    name, title = f"tilescope-{deck.key}.html", deck.title or deck.slides[0].title
    if deck.title:
        return {"Download this lesson (HTML)": (name, lambda: handout(deck, title))}
    if deck.slides[0].variants:
        return {"Download this animation (HTML)": (name, lambda: handout(deck, title, deck.start))}
    return {}


@st.cache_resource(show_spinner=False)
def _component() -> Any:
    js = script() + "\nexport default async (host) => (await player).mountComponent(host);"
    return st.components.v2.component("tilescope_player", js=js, css=styles())
