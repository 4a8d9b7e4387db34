"""The part of a user's file that a scene lists.

A scene travels in handouts and reports, so it leaves out the rest of the file: the student's
name in the heading, the host code and a notebook's other cells.
"""

import re
from typing import Any

from tilescope.kernels.tree.binding import Launch

_ABOVE_A_FUNCTION = re.compile(r"\s*(@|template\b|__global__|__device__)")
_LIBRARY_IMPORT = re.compile(r"(from|import) (numba|numpy|math)\b[\w., ]*|#include <[\w./]+>")
_ARITHMETIC = r"(?:[\w.+\-*, ]|/(?![/*])|(?<!\w)\(|\))+"
_CONSTANT = re.compile(
    rf"\s*(?:#define (?P<macro>\w+) |(?:\w+ ){{0,4}}(?P<names>\w+(?:, ?\w+)*) ?=){_ARITHMETIC};?"
    r"(?=\s*(#|//|/\*|$))"
)


def excerpt(launch: Launch, first: int, last: int) -> dict[str, Any]:
    """A listing that opens at lines `first` to `last`, and unfolds to what those lines rest on.

    That is the kernel, its device functions, the constants that they name and the libraries.
    """
    lines = dict(enumerate(launch.text.split("\n"), 1))
    numbers = set(range(first, last + 1))
    for function in (launch.kernel, *launch.helpers.values()):
        start = function.line
        while _ABOVE_A_FUNCTION.match(lines.get(start - 1, "")):
            start -= 1
        numbers.update(range(start, function.last_line + 1))
    kept = {number: line for number, line in lines.items() if number in numbers}
    used = set(re.findall(r"\w+", " ".join(kept.values())))
    for number in range(launch.kernel.line, 0, -1):  # upwards, as a constant names earlier ones
        line = lines.get(number, "")
        if number not in kept and (definition := _definition(line, used)):
            kept[number] = definition
            used.update(re.findall(r"\w+", definition))
    kept |= {n: "" for n, line in lines.items() if not line.strip() and n - 1 in kept}
    origins = sorted(kept)
    shown = [row for row, number in enumerate(origins, 1) if first <= number <= last]
    return {
        "text": "\n".join(kept[number] for number in origins),
        "settings": [],
        "body": [shown[0], shown[-1]],
        "origins": origins,
    }


def _definition(line: str, used: set[str]) -> str:
    """The line without its comment, if it imports a library or gives a used name a number."""
    if found := _LIBRARY_IMPORT.match(line):
        return found[0].rstrip()
    found = _CONSTANT.match(line[:200])
    if found and used.intersection(re.findall(r"\w+", found["macro"] or found["names"])):
        return found[0].rstrip()
    return ""
