"""The parts of a kernel's source text that its tree does not hold, such as comments."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .nodes import Assign


@dataclass(frozen=True)
class SourceNotes:
    """Comments and definitions of constants, for a printer that keeps the author's words."""

    title: str = ""  # the comment for the top of the printed file
    comments: Mapping[int, str] = field(default_factory=dict)  # comments and docstrings, by line
    indents: tuple[int, ...] = ()  # each line's indentation, which tells a comment's block
    # The file's constants with their formulas, including the launch's BLOCK and GRID.
    constants: tuple[Assign, ...] = ()
    bounds: tuple[str, ...] = ()  # the kernel's launch bounds, as the author wrote them
