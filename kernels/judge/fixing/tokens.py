"""Lists the edits of one or two tokens on a line, in a kernel or host code, in Python or C."""

from collections.abc import Iterator

from ..code import Code
from . import exchanges, rounding, substitutions, terms
from .edit import Edit
from .names import NameGroups


def token_edits(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    """Yields every such edit of one line. `names` holds the variables that the line may use."""
    yield from substitutions.other_names(code, line, names)
    yield from substitutions.other_axes(code, line)
    yield from substitutions.other_operators(code, line)
    yield from substitutions.other_numbers(code, line, names)
    yield from substitutions.other_words(code, line)
    yield from exchanges.exchanged_items(code, line, names)
    yield from exchanges.exchanged_names(code, line, names)
    yield from exchanges.transposed_indices(code, line, names)
    yield from rounding.divisions_rounded_up(code, line)
    yield from rounding.integer_ceilings(code, line)
    yield from terms.terms_removed(code, line)
    yield from terms.completed_positions(code, line, names)
    yield from terms.completed_indices(code, line, names)
