"""Shows a deck on a Streamlit page. The URL holds the settings; the player asks to change it."""

from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st

from viz.link import Link
from viz.network import invitation
from viz.player.bundle import handout, script, styles
from viz.player.deck import Deck, Params
from viz.widgets import escaped

# One-off requests, which have no place in a link.
COMMANDS = ("again", "edit", "sweep", "text", "time", "upload")


def commands() -> Params:
    """What the player asked for with the change that started this run."""
    return st.session_state.pop("commands", {})


def show(deck: Deck, link: Link, resets: Mapping[str, Iterable[str]] | None = None) -> None:
    """`resets` names, for a setting, the others that return to their defaults when it changes."""
    key = f"player-{st.session_state.get('page', '')}"

    def apply() -> None:
        asked: dict[str, Any] = st.session_state[key].get("set") or {}
        params = {str(name): str(value) for name, value in asked.items()}
        changed = params.pop("changed", "").split(",")
        dropped = {other for name in changed for other in (resets or {}).get(name, ())}
        st.session_state["commands"] = {
            name: params.pop(name) for name in COMMANDS if name in params
        }
        st.query_params.from_dict(
            {n: v for n, v in params.items() if n not in dropped or n in changed}
        )

    deck.start = link.playhead()
    deck.params, deck.join = link.values, invitation()
    notices = st.container()  # always there, so that the player keeps its place in the page
    for notice in link.notices:
        notices.warning(escaped(notice))
    _component()(key=key, data={"json": deck.to_json()}, on_set_change=apply)


@st.cache_resource(show_spinner=False)
def _component() -> Any:
    js = script() + "\nexport default mountComponent;"
    return st.components.v2.component("tilescope_player", js=js, css=styles())


def offer_handout(deck: Deck, label: str = "Download this animation (HTML)") -> None:
    st.download_button(
        label,
        lambda: handout(deck, deck.slides[0].title),
        f"tilescope-{deck.key}.html",
        "text/html",
        on_click="ignore",
        help="One file that plays from disk, with no network.",
    )
