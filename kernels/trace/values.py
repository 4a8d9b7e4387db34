"""Values and masks, one element per thread.

A value that all threads share is a single number. Any other is an array that broadcasts to
(blocks, threads), so what depends on threadIdx alone is worked out once for every block.
A mask says which threads take part: True, False, or such an array with some of each.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilescope.kernels.trace.lineage import Either
from tilescope.kernels.trace.origins import NOWHERE
from tilescope.kernels.tree.operations import MAX_INTEGER, Operation
from tilescope.kernels.tree.types import ELEMENT_TYPES, ElementType, Group, Type

Value = Any
Mask = Any
DTYPES = {element: element.dtype for element in ELEMENT_TYPES}  # looked up for every value
_PYTHON_HAS = {np.bool_, np.int64, np.float64}  # and its own numbers are far quicker


@dataclass(slots=True)
class Data:
    """Numbers that came from the matrices."""

    value: Value
    origin: Value = None  # see origins.py
    product: Any = None  # the logged multiplication that this is the result of
    made: Any = None  # see lineage.py


def plain(value: Value) -> Value:
    return value.value if type(value) is Data else value


def is_whole(value: Data) -> bool:
    return np.asarray(value.value).dtype.kind in "iu"


def making_of(value: Value) -> Any:
    return value.made if type(value) is Data and value.made is not None else plain(value)


def origin_of(value: Value) -> Value:
    return value.origin if type(value) is Data and value.origin is not None else NOWHERE


def cast(value: Value, to: Type) -> Value:
    if isinstance(to, Group):
        return tuple(map(cast, value, to.items))
    if not isinstance(to, ElementType):
        return value
    if type(value) is Data:
        if getattr(value.value, "dtype", None) is DTYPES[to]:
            return value
        changed = cast(value.value, to)
        is_kept = to.kind == "float" or (to.is_integer and is_whole(value))
        return replace(value, value=changed) if is_kept else changed
    return _simplest(np.asarray(value).astype(DTYPES[to], copy=False)[()])


def compute(operation: Operation, operands: list[Value]) -> Value:
    """As a GPU would: integers wrap round, and dividing by zero stops nothing."""
    try:
        result = operation.meaning(*operands)
    except ZeroDivisionError:
        result = operation.meaning(*map(np.asarray, operands))
    if type(result) is int:
        return (result + MAX_INTEGER) % (2 * MAX_INTEGER) - MAX_INTEGER
    return tuple(map(_simplest, result)) if type(result) is tuple else _simplest(result)


def _simplest(value: Value) -> Value:
    return value.item() if type(value) in _PYTHON_HAS else value


def both(mask: Mask, test: Mask) -> Mask:
    """The threads of `mask` that pass `test`; `mask` itself if that is all of them."""
    if test is True or mask is False:
        return mask
    if test is False:
        return False
    kept = test if mask is True else mask & test
    passed = np.count_nonzero(kept)
    if not passed:
        return False
    everyone = kept.size if mask is True else np.count_nonzero(mask) * (kept.size // mask.size)
    return mask if passed == everyone else kept


def without(mask: Mask, others: Mask) -> Mask:
    return both(mask, not others if type(others) is bool else ~others)


def either(a: Mask, b: Mask) -> Mask:
    if a is False or b is True:
        return b
    if b is False or a is True:
        return a
    return both(True, a | b)


def select(mask: Mask, new: Value, old: Value) -> Value:
    """`new` for the threads in `mask` and `old`, which has the same type, for the rest."""
    if new is old or type(mask) is bool:
        return old if mask is False else new
    if type(new) is tuple:
        return tuple(select(mask, a, b) for a, b in zip(new, old, strict=True))
    if hasattr(new, "select"):
        return new.select(mask, old)
    value = np.where(mask, plain(new), plain(old))
    if Data not in (type(new), type(old)):
        return value
    is_followed = any(getattr(side, "made", None) for side in (new, old))
    made = Either(mask, making_of(new), making_of(old)) if is_followed else None
    if origin_of(new) is origin_of(old) is NOWHERE:
        return Data(value, made=made)
    return Data(value, np.where(mask, origin_of(new), origin_of(old)), made=made)


def chosen_on(line: int, value: Value) -> Value:
    """Notes where a choice between values was made."""
    if type(made := getattr(value, "made", None)) is Either:
        made.line = made.line or line
    return value
