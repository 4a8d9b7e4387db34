"""Parses a lesson file as TOML, and explains a syntax error to someone who does not know TOML."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any

from ...kernels.refusal import Refusal
from ...kernels.system.files import read_limited
from .mistakes import SlideMistake

MAX_LESSON_BYTES = 2_000_000
BACKSLASH_HINT = "Text with a backslash goes in 'single quotes', and a path takes /."
QUOTES_HINT = (
    'Text goes in "quotes", or in """three""" if it has several lines or quotes of its own.'
)
UNCLOSED_HINT = 'Its """ is never closed.'  # "its" is the key that the refusal has just named

# Patterns and their hints; the first match wins. tomllib's errors have no codes, so each pattern
# is searched for in the text "FAULTY LINE\nTOMLLIB'S MESSAGE".
HINTS = [
    (r"=\s*\[?\s*[“”„‘]|[“”]\s*\n|\u00a0", "It has curly quotes or spaces from a word processor."),
    (r"\\.*\n", BACKSLASH_HINT),
    (r"^\s*\[\[?slides?\]?\]?\s*\n", "Each slide starts with [[slide]]."),
    (r"Cannot overwrite", "The key is given twice. Does a [[slide]] line belong above it?"),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\b", "Write true or false, in lower case."),
    (r"^\s*\w+\s*:", "A key is followed by =."),
    (r"Unclosed array", "A list has commas between its items, and ends with ]."),
]


def read_toml(path: Path) -> dict[str, Any]:
    """Returns the parsed file, which may have a byte order mark and any kind of line ending."""
    try:
        content = io.BytesIO(read_limited(path, MAX_LESSON_BYTES))
        text = io.TextIOWrapper(content, encoding="utf-8-sig").read()
    except UnicodeError:
        raise Refusal(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise _explain(path.name, text, error) from None


def _explain(file_name: str, text: str, error: Exception) -> Refusal:
    """Returns a refusal that names the slide and key of a syntax error, and its likely cause."""
    lines = _lines_through_error(text, error)
    if _ends_in_unclosed_string(lines):
        lines = _lines_through_opening_quotes(lines)
        hint = UNCLOSED_HINT
    else:
        hint = _hint(lines[-1], error)

    slide_number = sum(line.strip().startswith("[[slide]]") for line in lines)
    where = [file_name]
    if slide_number:
        where.append(f"slide {slide_number}")
    assignment = re.match(r"\s*(?P<key>\w+)\s*[=:]", lines[-1])
    if assignment:
        where.append(f"`{assignment['key']}`")
    message = f"{', '.join(where)}: This is not TOML. {error}. {hint}"
    return SlideMistake(message, slide_number) if slide_number else Refusal(message)


def _lines_through_error(text: str, error: Exception) -> list[str]:
    """Returns the lines up to the faulty one, or all of them if tomllib names none."""
    lines = text.split("\n")
    position = re.search(r"line (\d+)", str(error))  # `error.lineno` needs Python 3.14
    return lines[: int(position[1])] if position else lines


def _ends_in_unclosed_string(lines: list[str]) -> bool:
    """Whether the last line looks like a key and value, yet lies inside triple quotes.

    Quotes that are left open end at the next slide's opening quotes, so tomllib blames that line.
    """
    is_inside_quotes = "\n".join(lines[:-1]).count('"""') % 2 == 1
    return is_inside_quotes and re.match(r"\s*\w+\s*=", lines[-1]) is not None


def _lines_through_opening_quotes(lines: list[str]) -> list[str]:
    """Cuts `lines` after the latest line, other than the last, that opens triple quotes."""
    for index in reversed(range(len(lines) - 1)):
        if re.match(r'\s*\w+\s*=\s*"""', lines[index]):
            return lines[: index + 1]
    return lines


def _hint(faulty_line: str, error: Exception) -> str:
    """Returns the first hint in HINTS that suits the error, or else the general one on quotes."""
    for pattern, hint in HINTS:
        if re.search(pattern, f"{faulty_line}\n{error}"):
            return hint
    return QUOTES_HINT
