"""Reads the code in a file that a user saved, and names the lines of that code in messages.

The file may be a script, a Jupyter notebook or Markdown. The commands, the web pages and lesson
files all read kernels through this module. A notebook's cells are joined into one text, so a line
of that text is named to the user by its cell, as in "cell 3, line 2".
"""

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
MAX_FILE_BYTES = 10_000_000  # generous, because a notebook's file includes its images
PYTHON_SUFFIXES = (".py", ".ipynb")
C_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".c", ".hpp", ".h", ".hip")
KERNEL_FILE_SUFFIXES = (*PYTHON_SUFFIXES, *C_SUFFIXES, ".txt")
# The encodings to try. Multi-byte ones such as Shift JIS are left out on purpose: if guessed
# wrongly, they merge an accented letter with the next character, which can break the code. A wrong
# single-byte guess garbles only the accented letters, which are nearly always in comments.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\0\n]{1,200})"', re.M)


def code_in_file(name: str, data: bytes) -> str:
    """Returns the code in a script, a notebook or a Markdown file, given its name and its bytes."""
    text = decoded(name, data)
    if name.lower().endswith(".ipynb") or notebooks.is_notebook(text):
        return notebooks.code_of(name, text)
    return without_markdown(notebooks.without_colab_comments(text))


def decoded(name: str, data: bytes) -> str:
    """Decodes a file's bytes, guessing the encoding, and returns its text with Unix line ends."""
    # charset_normalizer scores each encoding by how much a sample looks like prose, and so it
    # misjudges code. A one-byte sample (`steps`, `chunk_size`) and a `threshold` that no score
    # reaches turn the scoring off. The first encoding that can decode the whole file then wins.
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
        for included in dict.fromkeys(_QUOTED_INCLUDE.findall(source)):  # in order, no repeats
            name = posixpath.normpath(posixpath.join(subfolder, included))
            header = Path(os.path.realpath(folder / name))
            if name not in headers and header.is_relative_to(folder) and os.path.isfile(header):
                headers[name] = code_in_file(name, read_limited(header, MAX_FILE_BYTES))
                unscanned.append((posixpath.dirname(name), headers[name]))
    return tuple(headers.items())


def line_label(line: int, text: str) -> str:
    """Names a line of `text` for the user: "line 7", or for a notebook "cell 3, line 2"."""
    if in_cell := notebooks.cell_at(line, text):
        cell, line_in_cell = in_cell
        return f"cell {cell}, line {line_in_cell}"
    return f"line {line}"


def worded_for_file(message: str, text: str) -> str:
    """Words a message for the command line, with a notebook's lines named by their cells.

    `text` is the code that the message is about. `message` may be a `Message`, which is a string
    with typed parts such as `Line(7)`. Each part is replaced by a phrase.
    """

    def phrase(part: Part) -> str:
        if not isinstance(part, Line):
            return command_phrase(part)
        place = line_label(part.number, text)
        return place.capitalize() if part.capital else place  # at the start of a sentence

    return worded(message, phrase)
