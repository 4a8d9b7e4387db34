"""The editor's text: from the player, from a link, or from the gallery."""

import base64
import zlib

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.find import MAX_CHARACTERS
from tilescope.viz.link import Link

MAX_LINES = 5000  # more would make the editor slow


def read_text(link: Link, starter: str) -> str:
    if packed := link.asked("code"):
        try:
            starter = _unpack(packed)
        except Refusal as refusal:
            link.notices.append(str(refusal))
    text = link.read("text", _within_limits, starter)
    del link.values["text"]  # in a link it is `code`, which the player packs from what is typed
    return text


def _within_limits(text: str) -> str:
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise Refusal(f"The limits are {MAX_CHARACTERS:,} characters and {MAX_LINES:,} lines.")
    return text


def _unpack(packed: str) -> str:
    instead = "so an example stands in its place"
    if packed == "omitted":
        raise Refusal(f"The kernel was too long for a link, {instead}. Ask for the file.")
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.urlsafe_b64decode(packed + "=="), 4 * MAX_CHARACTERS + 1)
        if unpacker.eof or unpacker.unconsumed_tail:
            return _within_limits(data.decode())
    except (ValueError, zlib.error):
        pass
    raise Refusal(f"The link was cut short or damaged, {instead}. Ask for the whole link.")
