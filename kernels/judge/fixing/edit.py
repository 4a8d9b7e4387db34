"""A candidate edit of a user's text, and the helpers with which the other modules build one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..code import Code
from ..results import LineEdit

NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
MEMBER_OR_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)?")  # such as `A.width`, or `row`
REGISTER = re.compile(r"\b(threadIdx|blockIdx|blockDim|gridDim)\.([xyz])\b")
Span = tuple[int, int]  # the columns at which a piece of a line starts and ends


@dataclass(frozen=True)
class Edit:
    changes: tuple[LineEdit, ...]  # the line to blame first
    cost: float  # how unlikely the slip that it would undo is. The cheapest edits are tried first.
    # The old and new text of each token that it replaces, if it does nothing else. With these, the
    # edit can be tried on the kernel's tree, before its text is lowered again.
    tokens: tuple[tuple[str, str], ...] = ()

    @property
    def line(self) -> int:
        return self.changes[0].line


def replacing(code: Code, line: int, pieces: dict[Span, str]) -> LineEdit:
    """Returns a line with some spans replaced. Any comment on it stays."""
    text = code.as_written[line - 1]
    for (start, end), new in sorted(pieces.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return LineEdit(line, text)


def replacement(
    code: Code, line: int, span: Span, new: str, cost: float, token: str | None = None
) -> Edit:
    """Returns the edit that replaces one span. `token` is its old text, if the tree has that too."""
    return Edit((replacing(code, line, {span: new}),), cost, ((token, new),) if token else ())


def inserting_before(code: Code, line: int, *statements: str) -> LineEdit:
    """Returns a line with new lines, which must have their own indents, put above it."""
    return LineEdit(line, "\n".join([*statements, code.as_written[line - 1]]))


def closing_bracket(text: str, opening: int) -> int | None:
    """Returns the column of the bracket that closes the one at `opening`, if it is on the line."""
    depth = 0
    for column in range(opening, len(text)):
        if text[column] in "([{":
            depth += 1
        elif text[column] in ")]}":
            depth -= 1
            if depth == 0:
                return column
    return None


def split_at(text: str, span: Span, separator: str) -> list[Span]:
    """Splits a span at each separator outside brackets. The pieces have no space round them."""
    start, end = span
    cuts = [start - 1]
    depth = 0
    for column in range(start, end):
        if text[column] in "([{":
            depth += 1
        elif text[column] in ")]}":
            depth -= 1
        elif text[column] == separator and depth == 0:
            cuts.append(column)
    pieces = []
    for before, after in zip(cuts, [*cuts[1:], end], strict=True):
        piece = text[before + 1 : after]
        first = before + 1 + len(piece) - len(piece.lstrip())
        pieces.append((first, first + len(piece.strip())))
    return pieces


def bracketed(text: str) -> Iterator[Span]:
    """Yields the inside of each pair of round or square brackets, and of `<<<...>>>`."""
    for match in re.finditer(r"[(\[]", text):
        closing = closing_bracket(text, match.start())
        yield match.end(), len(text) if closing is None else closing
    for match in re.finditer(r"<<\s*<(.*?)>\s*>>", text):
        yield match.span(1)


def in_brackets_if_needed(expression: str) -> str:
    return expression if re.fullmatch(r"[\w.\[\]]+", expression) else f"({expression})"
