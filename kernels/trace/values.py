"""The tracer's values and masks, which hold one element for each thread.

A value that all threads share is a single number. Any other is an array that broadcasts to
(blocks, threads), so what depends on threadIdx alone is worked out once for every block.
A mask says which threads take part: True, False, or such an array with some of each.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..tree.operations import MAX_INTEGER, Operation
from ..tree.types import ELEMENT_TYPES, ElementType, Group, Type
from .lineage import Selected
from .origins import NOWHERE

# A number, a NumPy array of numbers, a Data, a View of an array (see memory.py), or a tuple of
# values. None stands for no value.
Value = Any
Mask = Any  # True for all threads, False for none, or a NumPy array of booleans
DTYPES = {element: element.dtype for element in ELEMENT_TYPES}  # looked up for every value
# NumPy's scalar types that have an exact equivalent in Python, whose own numbers are far quicker.
_HAS_PYTHON_EQUIVALENT = {np.bool_, np.int64, np.float64}


@dataclass(slots=True)
class Data:
    """A value that came from the matrices, with its provenance. Other values are bare numbers."""

    value: Value
    origin: Value = None  # the element of A or B that it is a copy of (see origins.py)
    product: Any = None  # the Product event of the multiplication that gave it
    derivation: Any = None  # its derivation, if the run records them (see lineage.py)


def plain(value: Value) -> Value:
    """Returns the numbers of a value, without any provenance."""
    return value.value if type(value) is Data else value


def has_integer_type(value: Data) -> bool:
    """Returns whether a value has an integer type."""
    return np.asarray(value.value).dtype.kind in "iu"


def derivation_of(value: Value) -> Any:
    """Returns a value's derivation, or its plain numbers if it has none."""
    return (
        value.derivation if type(value) is Data and value.derivation is not None else plain(value)
    )


def origin_of(value: Value) -> Value:
    """Returns the element of A or B that a value is a copy of, or NOWHERE."""
    return value.origin if type(value) is Data and value.origin is not None else NOWHERE


def cast(value: Value, to: Type) -> Value:
    """Converts a value, or each item of a tuple, to a type. An array is left as it is."""
    if isinstance(to, Group):
        return tuple(map(cast, value, to.items))
    if not isinstance(to, ElementType):
        return value
    if type(value) is Data:
        if getattr(value.value, "dtype", None) is DTYPES[to]:
            return value
        converted = cast(value.value, to)
        keeps_provenance = to.kind == "float" or (to.is_integer and has_integer_type(value))
        return replace(value, value=converted) if keeps_provenance else converted
    return _python_scalar(np.asarray(value).astype(DTYPES[to], copy=False)[()])


def compute(operation: Operation, operands: list[Value]) -> Value:
    """Applies an operation as a GPU would: integers wrap round, and division by zero is silent."""
    try:
        result = operation.meaning(*operands)
    except ZeroDivisionError:
        result = operation.meaning(*map(np.asarray, operands))
    if type(result) is int:  # Python's integers are unbounded, so wrap to a signed 64 bits
        return (result + MAX_INTEGER) % (2 * MAX_INTEGER) - MAX_INTEGER
    return tuple(map(_python_scalar, result)) if type(result) is tuple else _python_scalar(result)


def _python_scalar(value: Value) -> Value:
    return value.item() if type(value) in _HAS_PYTHON_EQUIVALENT else value


def both(mask: Mask, test: Mask) -> Mask:
    """Returns the threads of `mask` that pass `test`, or `mask` itself if they all do."""
    if test is True or mask is False:
        return mask
    if test is False:
        return False
    passing = test if mask is True else mask & test
    passing_count = np.count_nonzero(passing)
    if not passing_count:
        return False
    if mask is True:
        mask_count = passing.size
    else:  # `mask` may have been broadcast to a larger shape
        mask_count = np.count_nonzero(mask) * (passing.size // mask.size)
    return mask if passing_count == mask_count else passing


def without(mask: Mask, others: Mask) -> Mask:
    """Returns the threads of `mask` that are not in `others`."""
    return both(mask, not others if type(others) is bool else ~others)


def either(first: Mask, second: Mask) -> Mask:
    """Returns the threads that are in either mask."""
    if first is False or second is True:
        return second
    if second is False or first is True:
        return first
    return both(mask=True, test=first | second)  # this gives True if no thread is left out


def select(mask: Mask, new: Value, old: Value) -> Value:
    """Returns `new` for the threads in `mask`, and `old`, which has the same type, for the rest."""
    if new is old or type(mask) is bool:
        return old if mask is False else new
    if type(new) is tuple:
        return tuple(select(mask, *items) for items in zip(new, old, strict=True))
    if hasattr(new, "select"):  # a View, whose module imports this one
        return new.select(mask, old)
    value = np.where(mask, plain(new), plain(old))
    if Data not in (type(new), type(old)):
        return value
    has_derivation = any(getattr(side, "derivation", None) for side in (new, old))
    derivation = Selected(mask, derivation_of(new), derivation_of(old)) if has_derivation else None
    if origin_of(new) is origin_of(old) is NOWHERE:
        return Data(value, derivation=derivation)
    return Data(value, np.where(mask, origin_of(new), origin_of(old)), derivation=derivation)


def note_selection_line(line: int, value: Value) -> Value:
    """Notes the line in the derivation of a value that `select` made, and returns the value."""
    derivation = getattr(value, "derivation", None)
    if type(derivation) is Selected and not derivation.line:
        derivation.line = line
    return value
