"""The source text in a user's file. The commands, the page and lesson files all read it here."""

import os
import posixpath
import re
from pathlib import Path

import charset_normalizer

from tilescope.kernels.message import Line, Part, command_phrase, worded
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source import notebooks
from tilescope.kernels.source.wrapping import without_markdown
from tilescope.kernels.system.files import read_limited

MAX_HEADERS = 50
MAX_FILE_BYTES = 10_000_000  # a notebook holds its pictures too
PYTHON_SUFFIXES = (".py", ".ipynb")
SUFFIXES = (*PYTHON_SUFFIXES, ".cu", ".cuh", ".cpp", ".cc", ".c", ".hpp", ".h", ".hip", ".txt")
# Besides Unicode, only code pages with one byte a letter. A file in any other then has garbled
# comments but sound code, whereas a two-byte guess would swallow the letter after an accent.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\0\n]{1,200})"', re.M)


def text_of(name: str, data: bytes) -> str:
    """The code in a script, a notebook or a Markdown text."""
    text = decoded(name, data)
    if name.lower().endswith(".ipynb") or notebooks.is_notebook(text):
        return notebooks.code_of(name, text)
    return without_markdown(notebooks.without_colab_comments(text))


def decoded(name: str, data: bytes) -> str:
    """A file's text, with Unix line ends."""
    # The library's scores are made for prose, and misjudge code. With a sample of one byte
    # they decide nothing, so it takes the first encoding that fits the whole file.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=10.0
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise Refusal(f"{name} is not a text file. If it holds code, save that as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def headers_of(path: Path, text: str) -> tuple[tuple[str, str], ...]:
    """The quoted headers that lie in or below the file's folder, and those that they include."""
    folder, found, waiting = path.resolve().parent, dict[str, str](), [("", text)]
    while waiting and len(found) < MAX_HEADERS:
        within, including = waiting.pop()
        for written in dict.fromkeys(_QUOTED_INCLUDE.findall(including)):
            name = posixpath.normpath(posixpath.join(within, written))
            header = Path(os.path.realpath(folder / name))
            if name not in found and header.is_relative_to(folder) and os.path.isfile(header):
                found[name] = text_of(name, read_limited(header, MAX_FILE_BYTES))
                waiting.append((posixpath.dirname(name), found[name]))
    return tuple(found.items())


def place_of(line: int, text: str) -> str:
    """As in "line 7", or for a notebook "cell 3, line 2"."""
    if in_cell := notebooks.cell_at(line, text):
        return "cell {}, line {}".format(*in_cell)
    return f"line {line}"


def worded_for_file(message: str, text: str) -> str:
    """Words a message for the command line, naming each line as a reader of `text` finds it."""

    def phrase(part: Part) -> str:
        if not isinstance(part, Line):
            return command_phrase(part)
        place = place_of(part.number, text)
        return place.capitalize() if part.capital else place

    return worded(message, phrase)
