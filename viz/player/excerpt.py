"""Picks the lines of a user's file that the player lists beside the animation.

The listing is copied into saved HTML files and reports that other people see. So it leaves out the
rest of the file: the student's name in a heading, the host code and a notebook's other cells.
"""

import re
from typing import Any

from ...kernels.tree.binding import Launch
from ...kernels.tree.nodes import Constant

Lines = dict[int, str]  # by line number, from 1

MAX_CONSTANT_LENGTH = 200  # lines are cut to this length, to bound _CONSTANT's backtracking
_DECORATOR_OR_QUALIFIER = re.compile(r"\s*(@|template\b|__global__|__device__)")
_LIBRARY_IMPORT = re.compile(r"(from|import) (numba|numpy|math)\b[\w., ]*|#include <[\w./]+>")
# Names, numbers, operators and brackets, but no call, string or comment.
_ARITHMETIC = r"(?:[\w.+\-*, ]|/(?![/*])|(?<!\w)\(|\))+"
# Such as `#define T 16`, `const int T = 16;` or `BM, BN = 64, 64`, up to any comment.
_CONSTANT = re.compile(
    rf"\s*(?:#define (?P<macro>\w+) |(?:\w+ ){{0,4}}(?P<names>\w+(?:, ?\w+)*) ?=){_ARITHMETIC};?"
    r"(?=\s*(#|//|/\*|$))"
)


def excerpt(launch: Launch, first: int, last: int) -> dict[str, Any]:
    """Returns the listing of a user's kernel, in the form of `Listing` in js/types.js.

    At first the player shows only lines `first` to `last` of the file. On request it shows the
    whole listing: the kernel, its device functions, their constants and the library imports.
    """
    lines = dict(enumerate(launch.text.split("\n"), 1))
    wanted = set(range(first, last + 1)) | _function_line_numbers(launch, lines)
    listed = {number: line for number, line in lines.items() if number in wanted}
    listed |= _definitions_above(launch.kernel.line, lines, listed)
    # One blank line after each listed passage keeps the passages apart.
    listed |= {
        number: "" for number, line in lines.items() if not line.strip() and number - 1 in listed
    }
    numbers = sorted(listed)
    body_rows = [row for row, number in enumerate(numbers, 1) if first <= number <= last]
    return {
        "text": "\n".join(listed[number] for number in numbers),
        "settings": _constants_as_traced(launch),  # shown above the listing
        "body": [body_rows[0], body_rows[-1]],  # the first and last of the rows shown at first
        "origins": numbers,  # each row's line number in the file
    }


def _constants_as_traced(launch: Launch) -> list[str]:
    """Returns a line such as "T = 16" for each named number, with the value that the trace used.

    The value may differ from the text's. A file may say `N = 4096` and be traced with N = 8.
    """
    constants = {
        node.name: node.value
        for node in launch.nodes()  # of the syntax trees of the kernel and its device functions
        if isinstance(node, Constant) and node.name and type(node.value) in (int, float)
    }
    return [f"{name} = {value}" for name, value in constants.items()]


def _function_line_numbers(launch: Launch, lines: Lines) -> set[int]:
    """Returns the lines of the kernel and its device functions, with their decorators."""
    numbers: set[int] = set()
    for function in (launch.kernel, *launch.device_functions.values()):
        start = function.line
        while _DECORATOR_OR_QUALIFIER.match(lines.get(start - 1, "")):
            start -= 1
        numbers.update(range(start, function.last_line + 1))
    return numbers


def _definitions_above(kernel_line: int, lines: Lines, listed: Lines) -> Lines:
    """Returns the library imports above the kernel, and the constants that the listed lines use."""
    used_names = set(re.findall(r"\w+", " ".join(listed.values())))
    definitions = {}
    for number in range(kernel_line, 0, -1):  # upwards, since a constant may use earlier ones
        if number in listed:
            continue
        if definition := _definition(lines.get(number, ""), used_names):
            definitions[number] = definition
            used_names.update(re.findall(r"\w+", definition))
    return definitions


def _definition(line: str, used_names: set[str]) -> str:
    """Returns the line without its comment if it belongs in the listing, and otherwise "".

    A line belongs if it imports a library, or defines a constant that is among `used_names`.
    """
    if library_import := _LIBRARY_IMPORT.match(line):
        return library_import[0].rstrip()
    if constant := _CONSTANT.match(line[:MAX_CONSTANT_LENGTH]):
        defined_names = re.findall(r"\w+", constant["macro"] or constant["names"])
        if used_names.intersection(defined_names):
            return constant[0].rstrip()
    return ""
