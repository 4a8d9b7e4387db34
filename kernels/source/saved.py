"""Reads the source text in a user's file, for the commands, the app and lesson files alike."""

import os
import posixpath
import re
from pathlib import Path

import charset_normalizer

from ..message import Line, Part, command_phrase, worded
from ..refusal import Refusal
from ..system.files import read_limited
from . import notebooks
from .wrapping import without_markdown

MAX_HEADERS = 50  # the search for a file's included headers stops once it has this many
MAX_FILE_BYTES = 10_000_000  # a notebook holds its pictures too
PYTHON_SUFFIXES = (".py", ".ipynb")
SUFFIXES = (*PYTHON_SUFFIXES, ".cu", ".cuh", ".cpp", ".cc", ".c", ".hpp", ".h", ".hip", ".txt")
# Besides Unicode, only code pages with one byte a letter. A file in any other then has garbled
# comments but sound code, whereas a two-byte guess would swallow the letter after an accent.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\0\n]{1,200})"', re.M)


def text_of(name: str, data: bytes) -> str:
    """Returns the code in a script, a notebook or a Markdown text."""
    text = decoded(name, data)
    if name.lower().endswith(".ipynb") or notebooks.is_notebook(text):
        return notebooks.code_of(name, text)
    return without_markdown(notebooks.without_colab_comments(text))


def decoded(name: str, data: bytes) -> str:
    """Decodes a file's bytes, guessing the encoding, and returns its text with Unix line ends."""
    # charset_normalizer's scores are made for prose, and misjudge code. With a sample of one byte
    # they decide nothing, so it takes the first encoding that fits the whole file. The threshold
    # is high so that no encoding is rejected for its score.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10.0
    ).best()
    text = None if match is None else str(match)
    if text is None or "\0" in text:
        raise Refusal(f"{name} is not a text file. If it holds code, save that as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def headers_of(path: Path, text: str) -> tuple[tuple[str, str], ...]:
    """Returns the name and text of each header that `#include "..."` brings in, at any depth.

    `text` is the content of the file at `path`. Only headers in or below its folder are read.
    """
    folder = path.resolve().parent
    headers: dict[str, str] = {}
    unscanned = [("", text)]  # pairs of a file's subfolder within `folder` and its text
    while unscanned and len(headers) < MAX_HEADERS:
        subfolder, source = unscanned.pop()
        for included in dict.fromkeys(_QUOTED_INCLUDE.findall(source)):
            name = posixpath.normpath(posixpath.join(subfolder, included))
            header = Path(os.path.realpath(folder / name))
            if name not in headers and header.is_relative_to(folder) and os.path.isfile(header):
                headers[name] = text_of(name, read_limited(header, MAX_FILE_BYTES))
                unscanned.append((posixpath.dirname(name), headers[name]))
    return tuple(headers.items())


def place_of(line: int, text: str) -> str:
    """Names a line of `text` for the user: "line 7", or for a notebook "cell 3, line 2"."""
    if in_cell := notebooks.cell_at(line, text):
        cell, line_in_cell = in_cell
        return f"cell {cell}, line {line_in_cell}"
    return f"line {line}"


def worded_for_file(message: str, text: str) -> str:
    """Words a message for the command line, naming each line as a reader of `text` finds it.

    `message` may be a `Message`, a string whose typed parts, such as lines, can be reworded.
    """

    def phrase(part: Part) -> str:
        if not isinstance(part, Line):
            return command_phrase(part)
        place = place_of(part.number, text)
        return place.capitalize() if part.capital else place

    return worded(message, phrase)
