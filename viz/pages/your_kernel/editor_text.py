"""The editor's text: from the player, from a link, from the gallery, or in the other language."""

import base64
import json
import zlib
from dataclasses import replace

from tilescope.kernels.pasted.sandbox import in_sandbox
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.find import MAX_CHARACTERS
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import is_c
from tilescope.kernels.source.saved import text_of
from tilescope.viz.views.link import Link
from tilescope.viz.wording import words
from tilescope.viz.workers.pool import shared_cache

MAX_LINES = 5000  # more would make the editor slow
KEPT_ORIGINALS = 4  # Numba texts, by the C that was printed from them


def read_text(link: Link, starter: str) -> str:
    if packed := link.asked("code"):
        try:
            starter = _unpack(packed)
        except Refusal as refusal:
            link.notices.append(str(refusal))
    text = link.read("text", _within_limits, starter)
    if (upload := link.asked("upload")) and link.is_later("upload", "text"):
        try:
            text = link.kept["text"] = _uploaded(upload)
        except Refusal as refusal:
            link.notices.append(f"{refusal} It was not opened, and your text is kept.")
    del link.values["text"]  # in a link it is `code`, which the player packs from what is typed
    return text


def translated(link: Link, job: Job, examples: dict[str, Job]) -> Job:
    """After a click on the language switch. The editor's Undo brings the earlier text back."""
    if not link.is_later("translate", "text") or (link.asked("translate") == "c") == is_c(job):
        return job
    numba, c = examples["numba"].text, examples["c"].text
    pairs = json.loads(link.kept.get("originals", "{}")) | (
        {numba: c, c: numba} if c != numba else {}
    )
    try:
        text = pairs.get(job.text) or _printed(link, job)
    except Refusal as refusal:
        link.notices.append(f"Your text stays as it is. {words.on_the_page(str(refusal))}")
        return job
    link.kept["text"] = text
    return replace(job, text=text)


def _printed(link: Link, job: Job) -> str:
    if is_c(job):
        raise Refusal("Numba is printed as C, but C is not printed as Numba.")
    earlier = list(json.loads(link.kept.get("originals", "{}")).items())[1 - KEPT_ORIGINALS :]
    link.kept["originals"] = json.dumps(dict([*earlier, (text := _in_c(job), job.text)]))
    link.notices.append("This is your kernel in C, without its host code. Numba brings yours back.")
    return text


@shared_cache(24)
def _in_c(job: Job) -> str:
    return in_sandbox("tilescope.kernels.pasted.translate:in_c", job, sweep=True)


def _uploaded(upload: str) -> str:
    """A file's name, a slash, and its bytes in base64."""
    name, _, packed = upload.partition("/")
    try:
        text = text_of(name, base64.b64decode(packed))
    except ValueError:
        raise Refusal(f"{name} was damaged on its way.") from None
    if not text.strip():
        raise Refusal(f"{name} is empty.")
    try:
        return _within_limits(text)
    except Refusal as refusal:
        raise Refusal(f"{name} is past the limit. {refusal}") from None


def _within_limits(text: str) -> str:
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise Refusal(f"The limits are {MAX_CHARACTERS:,} characters and {MAX_LINES:,} lines.")
    return text


def _unpack(packed: str) -> str:
    if packed == "omitted":
        raise Refusal(
            "The kernel was too long for a link, so it is not in this one. Ask for the file."
        )
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.urlsafe_b64decode(packed + "=="), 4 * MAX_CHARACTERS + 1)
        if unpacker.eof or unpacker.unconsumed_tail:
            return _within_limits(data.decode())
    except (ValueError, zlib.error):
        pass
    raise Refusal(
        "The link was cut short or damaged, so its kernel is not shown. Ask for the whole link."
    )
