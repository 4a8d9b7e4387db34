"""Ranks a text's lines by how closely they feed the lines on which a fault was seen.

A line's *distance* is the number of steps back from the fault, where a step leads from a line to
one that sets a name which it uses, or to a loop or a branch that holds it. This only orders the
search, so it reads the text loosely.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Container, Mapping

from ..code import Code
from .edit import NAME

STEP = 0.7  # the distance of one step, in the units of an edit's cost
_SETTERS = [  # each pattern's group holds one or more names that the line sets
    re.compile(r"([\w\s,.()]+?)(?:\[[^=]*\])*\s*[-+*/]?=(?!=)"),
    re.compile(r"\bfor\s+([\w\s,]+)\s+in\b"),
    re.compile(r"#\s*define\s+(\w+)"),
    re.compile(r"\b(?:float|double|int)\s+(\w+)\s*[\[;]"),
    re.compile(r"\bdim3\s+(.*)"),
    re.compile(r"(?:&|>\s+)\s*(\w+)"),
]
_FUNCTION_HEADER = re.compile(r"^\s*def\s+(\w+)|^[\w:<>*& ]+?[\s*&](\w+)\s*\([^;]*$")
_CONTROL = re.compile(r"\s*}?\s*(if|else|elif|for|while)\b")


def distances(code: Code, seeds: Mapping[int, float], allowed: Container[int]) -> dict[int, float]:
    """Returns the distance of each line that feeds a seed. The seeds come with their own."""
    setters: dict[str, list[int]] = defaultdict(list)
    for line in range(1, len(code) + 1):
        if line in allowed:
            for name in _names_set_on(code, line):
                setters[name].append(line)
    reached: dict[int, float] = {}
    queue = [(distance, line) for line, distance in seeds.items()]
    heapq.heapify(queue)
    while queue:
        distance, line = heapq.heappop(queue)
        if line in reached or line not in allowed:
            continue
        reached[line] = distance
        for same_statement in code.statement_at(line):
            heapq.heappush(queue, (distance, same_statement))
        feeders = [other for name in NAME.findall(code.line(line)) for other in setters[name]]
        for other in (*feeders, *_enclosing(code, line), *_callers_or_body(code, line)):
            heapq.heappush(queue, (distance + STEP, other))
    return reached


def _names_set_on(code: Code, line: int) -> set[str]:
    text = code.line(line)
    if is_function_header(code, line):
        return set(NAME.findall(text))  # its own name and its parameters
    pieces = (match[1] for pattern in _SETTERS for match in pattern.finditer(text))
    return set(NAME.findall(" ".join(pieces))) - {"int", "float", "const", "size_t", "for", "if"}


def is_function_header(code: Code, line: int) -> bool:
    text = code.line(line)
    return (
        bool(_FUNCTION_HEADER.match(text))
        and (code.is_python == text.lstrip().startswith("def "))
        and not (not code.is_python and code.indent(line))
    )


def _enclosing(code: Code, line: int) -> list[int]:
    """Returns the nearest line above that is indented less, if it starts a loop or a branch."""
    depth = len(code.indent(line))
    for above in range(line - 1, max(0, line - 200), -1):
        if code.line(above).strip("{ ") and len(code.indent(above)) < depth:
            return [above] if _CONTROL.match(code.line(above)) else []
    return []


def _callers_or_body(code: Code, line: int) -> list[int]:
    """For a function's header, returns the lines that call the function, and its `return`s."""
    header = _FUNCTION_HEADER.match(code.line(line))
    if not header or not is_function_header(code, line):
        return []
    call = re.compile(rf"\b{header[1] or header[2]}\b")
    related = [other for other in range(1, len(code) + 1) if call.search(code.line(other))]
    for below in range(line, len(code) + 1):
        if below > line and is_function_header(code, below):
            break
        if re.search(r"\breturn\b.*\w", code.line(below)):
            related.append(below)
    return related
