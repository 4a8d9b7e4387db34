"""Keeps the editor's text: in the session, and in the link while it is short enough."""

import base64
import uuid
import zlib

import streamlit as st

from kernels.refusal import Refusal
from kernels.source.find import MAX_CHARACTERS, tidy
from viz.link import Link
from viz.player.deck import Params

MAX_LINKED = 6000  # characters of compressed source in a URL


def editor_state(link: Link, starter: str, asked: Params) -> Params:
    """The text, and a version that changes only when the editor must replace what it holds."""
    state = st.session_state.setdefault("editor", {})
    linked = link.read("code", _unpack, "")
    typed = asked.get("text", state.get("text"))
    if "upload" in asked:
        text = asked["upload"]
    elif starter != state.get("starter") and not linked:
        text = starter
    elif "text" not in asked and linked and linked != state.get("linked"):
        text = linked
    else:
        text = typed or ""
    text = tidy(text) if len(text) <= MAX_CHARACTERS else text
    if text != typed or "version" not in state:
        state["version"] = uuid.uuid4().hex
    state.update(text=text, starter=starter, linked=linked)

    packed = base64.urlsafe_b64encode(zlib.compress(text.encode(errors="replace"), 9)).decode()
    link.values["code"] = packed if len(packed) <= MAX_LINKED else ""
    if len(packed) > MAX_LINKED and len(text) <= MAX_CHARACTERS:
        link.notices.append(
            "This text is too long for a link, so a copied link or a reload will not bring it back."
        )
    return {"text": text, "version": state["version"]}


def _unpack(packed: str) -> str:
    try:
        data = base64.urlsafe_b64decode(packed)
        return zlib.decompressobj().decompress(data, 4 * MAX_CHARACTERS).decode()
    except (ValueError, zlib.error):
        raise Refusal("The link's code is damaged; it may have been cut short.") from None
