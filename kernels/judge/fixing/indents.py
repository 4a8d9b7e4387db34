"""Gives an edit the user's own indents, such as tabs, which the judge's copy of the text has lost."""

from ..code import Code
from ..results import LineEdit


def with_own_indents(text: str, code: Code, changes: tuple[LineEdit, ...]) -> tuple[LineEdit, ...]:
    """Returns edits of `code` as they apply to `text`, from which `code` was made."""
    own_indents = {}  # by the number of spaces that each has in the judge's copy
    for written, own in zip(code.as_written, text.split("\n"), strict=False):
        if written.strip():
            own_indents[_indent_width(written)] = own[: _indent_width(own)]

    def reindented(line: str) -> str:
        width = _indent_width(line)
        nearest = max((known for known in own_indents if known <= width), default=0)
        outer = own_indents.get(nearest, "")
        deeper = "\t" if "\t" in outer and width > nearest else " " * (width - nearest)
        return outer + deeper + line.lstrip() if line.strip() else ""

    return tuple(
        LineEdit(line, "\n".join(map(reindented, new.split("\n")))) for line, new in changes
    )


def _indent_width(line: str) -> int:
    return len(line) - len(line.lstrip())
