"""Values and masks, one element per thread, under Numba's typing rules.

A value that all threads share is a Python number. Any other is an array that broadcasts to
(blocks, threads), so what depends on threadIdx alone is worked out once for every block.
A mask says which threads take part: True, False, or such an array with some of each.
"""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.refusal import Refusal
from kernels.source.fold import MAX_INTEGER, OPERATORS, TOO_LARGE

Value = Any
Mask = Any
NOWHERE = np.int32(-1)
_PLAIN_TYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: np.dtype(np.float64)}
_NUMPY = (np.ndarray, np.generic)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)
_ALWAYS_DEFINED = {ast.Add, ast.Sub, ast.Mult, *_BITWISE}
_DIVISIONS = {ast.FloorDiv, ast.Mod}


@dataclass(slots=True)
class Data:
    """Floats that came from the matrices.

    `origin` numbers the element of A or B that each one is a copy of, and follows it through
    registers and shared memory. That is how the picture knows which cell a product is for
    without a second copy of the kernel's indexing.
    """

    value: Value
    origin: Value = None
    product: Any = None  # the logged multiplication that this is the result of


def plain(value: Value) -> Value:
    return value.value if type(value) is Data else value


def dtype_of(value: Value) -> np.dtype:
    value = plain(value)
    if isinstance(value, _NUMPY):
        return value.dtype
    if type(value) in _PLAIN_TYPES:
        return _PLAIN_TYPES[type(value)]
    raise Refusal("A number is needed here. Arithmetic on whole arrays or tuples is not supported.")


def common_type(a: Value, b: Value) -> np.dtype:
    """Integers widen to 64 bits, and float32 with a 32- or 64-bit anything else is float64."""
    left, right = dtype_of(a), dtype_of(b)
    if "f" in (left.kind, right.kind):
        return np.promote_types(left, right)
    return np.dtype(np.uint64 if left.kind == right.kind == "u" else np.int64)


def cast(value: Value, dtype: np.dtype) -> Value:
    if dtype_of(value) == dtype:
        return value
    if type(value) is Data:
        changed = cast(value.value, dtype)
        return Data(changed, value.origin, value.product) if dtype.kind == "f" else changed
    changed = np.asarray(value).astype(dtype)
    if changed.ndim:
        return changed
    return changed.item() if dtype in _PLAIN_TYPES.values() else changed[()]


def arithmetic(op: type, a: Value, b: Value) -> Value:
    apply = OPERATORS[op]
    if type(a) is type(b) is int and (op in _ALWAYS_DEFINED or (b > 0 and op in _DIVISIONS)):
        result = apply(a, b)
        if -MAX_INTEGER <= result < MAX_INTEGER:  # otherwise NumPy wraps it, as a GPU would
            return result
    if type(a) is type(b) is np.ndarray and a.dtype == b.dtype == np.float32:
        return apply(a, b)
    dtype = common_type(a, b)
    if op in _BITWISE and dtype_of(a).kind == dtype_of(b).kind == "b":
        dtype = np.dtype(bool)
    elif op is ast.Pow and dtype_of(b).kind != "f":
        dtype = common_type(a, a)
        if dtype.kind != "f" and np.max(np.abs(np.float64(a)) ** b) >= MAX_INTEGER:
            raise Refusal(TOO_LARGE)
    result = apply(np.asarray(a, dtype), np.asarray(b, dtype))
    return result.item() if not result.ndim and result.dtype in _PLAIN_TYPES.values() else result


def truth(value: Value) -> Mask:
    if type(value) is bool:
        return value
    test = cast(plain(value), np.dtype(bool))
    return test if np.ndim(test) else bool(test)


def both(mask: Mask, test: Mask) -> Mask:
    """The threads of `mask` that pass `test`; `mask` itself if that is all of them."""
    if test is True or mask is False:
        return mask
    if test is False:
        return False
    kept = test if mask is True else mask & test
    if not kept.any():
        return False
    return mask if (kept == mask).all() else kept


def without(mask: Mask, others: Mask) -> Mask:
    return both(mask, not others if type(others) is bool else ~others)


def either(a: Mask, b: Mask) -> Mask:
    if a is False or b is True:
        return b
    if b is False or a is True:
        return a
    return both(True, a | b)


def select(mask: Mask, new: Value, old: Value) -> Value:
    """`new` for the threads in `mask`, `old` for the rest, in the type that holds both."""
    if new is old:
        return new
    if isinstance(new, tuple) and isinstance(old, tuple) and len(new) == len(old):
        return tuple(select(mask, a, b) for a, b in zip(new, old, strict=True))
    if not is_number(new) or not is_number(old):
        if type(mask) is bool:
            return new if mask else old
        if hasattr(new, "select") and type(old) is type(new):
            return new.select(mask, old)
        raise Refusal("Different threads give this variable different kinds of value.")
    dtype = dtype_of(new) if dtype_of(new) == dtype_of(old) else common_type(new, old)
    if type(mask) is bool:
        return cast(new if mask else old, dtype)
    value = np.where(mask, cast(plain(new), dtype), cast(plain(old), dtype))
    if Data not in (type(new), type(old)):
        return value
    if origin_of(new) is origin_of(old) is NOWHERE:
        return Data(value)
    return Data(value, np.where(mask, origin_of(new), origin_of(old)))


def origin_of(value: Value) -> Value:
    return value.origin if type(value) is Data and value.origin is not None else NOWHERE


def is_number(value: Value) -> bool:
    return isinstance(value, Data | int | float | np.ndarray | np.generic)
