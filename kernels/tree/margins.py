"""The parts of a kernel's Numba text that its typed tree does not hold, such as comments.

source/margins.py reads them from the text. The CUDA C printer writes them back, so that the printed
C has the author's comments and names.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .nodes import Assign


@dataclass(frozen=True)
class SourceNotes:
    """A Numba text's comments, indentation and definitions of constants."""

    title: str = ""  # the module's docstring, which becomes the first comment of the printed file
    comments: Mapping[int, str] = field(default_factory=dict)  # comments and docstrings, by line
    # The width of each line's indentation, by line number, so item 0 is unused. It shows which
    # block a comment belongs to.
    indents: tuple[int, ...] = ()
    # The module's constants as assignments, such as `THREADS = BM * BN`. They include BLOCK and
    # GRID, the dimensions that the kernel is launched with.
    constants: tuple[Assign, ...] = ()
    launch_bounds: tuple[str, ...] = ()  # the text of each of the kernel's launch bounds
