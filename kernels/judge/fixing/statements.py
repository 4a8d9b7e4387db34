"""Edits that add, remove or complete a whole statement of a kernel, such as a barrier."""

import re
from collections.abc import Iterator

from ...trace.findings import FindingKind
from ...tree import nodes
from ...tree.types import space_of
from ..code import Code
from ..kernel import Kernel
from ..results import LineEdit
from .edit import Edit, inserting_before, replacement, replacing

_ORDERING_FAULTS = {FindingKind.RACE, FindingKind.DIVERGENT_BARRIER}
_FIRST_BARRIER = re.compile(r"[\w.]*sync_?threads\s*\(\s*\);?")


def statement_edits(kernel: Kernel, code: Code, kinds: set[FindingKind]) -> Iterator[Edit]:
    """`kinds` are those of the errors that the kernel has."""
    lines = range(kernel.draft.kernel.line + 1, kernel.draft.kernel.last_line + 1)
    if kinds & _ORDERING_FAULTS:
        barriers = list(_added_barriers(kernel, code))
        yield from barriers
        for first, second in zip(barriers, barriers[1:], strict=False):
            if first.line != second.line:
                yield Edit((*first.changes, *second.changes), first.cost + 3)
    for line in lines:
        yield from _completed(code, line)
        yield from _removed(code, line, kinds)
    yield from _moved_out_of_loops(kernel, code)


def _barrier(kernel: Kernel, code: Code) -> str:
    written = _FIRST_BARRIER.search(code.text)
    return (
        written[0] if written else kernel.draft.vocabulary.barrier + ("" if code.is_python else ";")
    )


def last_line_of(statement: nodes.Statement, code: Code) -> int:
    """Returns the last line of a statement, with any braces that close it."""
    last = max(node.line for node in nodes.walk(statement))
    last = code.statement_at(last)[-1]
    text = " ".join(map(code.line, range(statement.line, last + 1)))
    unclosed = text.count("{") - text.count("}")
    while unclosed > 0 and last < len(code):
        last += 1
        unclosed += code.line(last).count("{") - code.line(last).count("}")
    return last


def _blocks(function: nodes.Function) -> Iterator[nodes.Block]:
    """Yields the bodies that all of a block's threads may be expected to run together."""
    yield function.body
    for node in nodes.walk(function):
        if isinstance(node, nodes.For | nodes.While):
            yield node.body


def _touches_shared_memory(statement: nodes.Statement) -> bool:
    return any(
        isinstance(node, nodes.Index)
        and space_of(node.array.type) == "shared"
        or isinstance(node, nodes.Invoke)
        for node in nodes.walk(statement)
    )


def _added_barriers(kernel: Kernel, code: Code) -> Iterator[Edit]:
    """Adds a barrier after each statement that uses shared memory."""
    barrier = _barrier(kernel, code)
    for function in (kernel.draft.kernel, *kernel.draft.helpers.values()):
        for body in _blocks(function):
            for statement in filter(_touches_shared_memory, body):
                last = last_line_of(statement, code)
                new = code.indent(statement.line) + barrier
                if last < len(code.as_written):
                    yield Edit((inserting_before(code, last + 1, new),), -1.0)
                else:
                    yield Edit((LineEdit(last, f"{code.as_written[last - 1]}\n{new}"),), -1.0)


def _completed(code: Code, line: int) -> Iterator[Edit]:
    """Adds what a line lacks: a call's brackets, a first value, `__shared__` or a wider type."""
    text = code.line(line)
    end = (len(text), len(text))
    if re.search(r"syncthreads;?$", text):
        name_end = len(text.rstrip(";"))
        yield replacement(code, line, (name_end, name_end), "()", -2.0)
    if code.is_python:
        return
    if re.search(r"\b(if|for|while)\b.*\)\s*;$", text) and text.count("(") == text.count(")"):
        yield replacement(code, line, (end[0] - 1, end[0]), "", 0.0)
    if match := re.search(r"\b(?:float|double)\s+\w+((?:\[[^\]]*\])*)()\s*;", text):
        if not match[1]:
            yield replacement(code, line, match.span(2), " = 0", -1.0)
        elif "__shared__" not in text:
            yield replacement(code, line, match.span(2), " = {0}", -0.5)
    if re.match(r"\s*(float|double)\s+\w+\s*\[", text):
        start = len(code.indent(line))
        yield replacement(code, line, (start, start), "__shared__ ", 0.0)
    if match := re.search(r"__shared__\s+(?=\w+\s+\w+\s*[;=])", text):
        yield replacement(code, line, match.span(), "", 1.0)
    # A plain sum into a cell that other threads add to as well.
    if match := re.search(r"(\w+\[[^;]*\])\s*\+=\s*([^;]+);", text):
        yield replacement(code, line, match.span(), f"atomicAdd(&{match[1]}, {match[2]});", 2.0)


def widened_indices(code: Code, line: int) -> Iterator[Edit]:
    """Computes a line's indices in 64 bits."""
    starts = [match.end() for match in re.finditer(r"\[(?=\s*[\w(][^\[\]]*\*)", code.line(line))]
    for chosen in (*([start] for start in starts), starts):
        if chosen:
            yield Edit((replacing(code, line, {(at, at): "(size_t)" for at in chosen}),), -1.0)


def _removed(code: Code, line: int, kinds: set[FindingKind]) -> Iterator[Edit]:
    """Removes an early exit, a stray assignment, or the test round a barrier."""
    text, following = code.line(line), code.line(line + 1)
    is_test = re.match(r"\s*if\b.*[:)]$", text)
    if re.match(r"\s*if\b.*\b(return|break|continue);?$", text):
        yield Edit((LineEdit(line, ""),), 1.0)
    elif is_test and re.fullmatch(r"\s*(return|break|continue);?", following):
        yield Edit((LineEdit(line, ""), LineEdit(line + 1, "")), 1.0)
    elif is_test and _FIRST_BARRIER.search(following):
        yield Edit(
            (LineEdit(line, code.indent(line) + following.strip()), LineEdit(line + 1, "")), -1.0
        )
    elif match := re.match(r"\s*(if\b.*?)(?=[\w.]*syncthreads)", text):
        yield replacement(code, line, match.span(1), "", -1.0)
    elif re.fullmatch(r"\s*\w+\s*=\s*(float32\()?0[.0f]*\)?;?", text):
        yield Edit((LineEdit(line, ""),), 2.5)


def _moved_out_of_loops(kernel: Kernel, code: Code) -> Iterator[Edit]:
    """Moves a sum's first value, or a line that is indented one step too far, out of its loop."""
    for loop in nodes.walk(kernel.draft.kernel):
        if not isinstance(loop, nodes.For | nodes.While | nodes.If) or not loop.body:
            continue
        indent = code.indent(loop.line)
        for statement in loop.body:
            text = code.line(statement.line)
            starts_sum = re.fullmatch(r"\s*(\w+ )?\w+\s*=\s*(\w+\()?0[.0f]*\)?;?", text)
            if starts_sum and statement.line > loop.line:
                moved = inserting_before(code, loop.line, indent + text.strip())
                yield Edit((LineEdit(statement.line, ""), moved), 2.0)
        last = loop.body[-1].line
        if code.is_python and len(loop.body) > 1 and last > loop.line:
            yield replacement(code, last, (0, len(code.indent(last))), indent, 1.5)
