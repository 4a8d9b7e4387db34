"""C's rules for numbers: conversions, 32-bit wrap-around and division that truncates.

Each function returns None where C gives no result that can be relied on.
"""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from .objects import BOOL, INT, Number, Type

_Operation = Callable[[Any, Any], Any]
_COMPARISONS: dict[str, _Operation] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
_ARITHMETIC: dict[str, _Operation] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, _Operation] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_LARGEST_FLOAT = 3.4028234e38


def fitted(value: int | float, type: Type) -> int | float | None:
    """Converts a value to a type."""
    if type.kind == "bool":
        return int(value != 0)
    if type.kind == "float":
        if not abs(value) <= _LARGEST_FLOAT:
            return None
        return float(value) if type.bytes == 8 else struct.unpack("f", struct.pack("f", value))[0]
    size = 1 << 8 * (type.bytes or 4)
    lowest = -size // 2 if type.kind == "int" else 0
    if isinstance(value, float):
        if not math.isfinite(value) or not lowest <= int(value) < lowest + size:
            return None
        return int(value)
    return (value - lowest) % size + lowest


def converted(number: Number, type: Type) -> Number | None:
    if number.type is type:
        return number
    value = fitted(number.value, type)
    return None if value is None else Number(value, type, number.definitions, number.varies)


def _promoted(type: Type) -> Type:
    return INT if type.kind != "float" and (type.bytes or 4) < 4 else type


def common_type(left: Type, right: Type) -> Type:
    """Returns the type in which C computes with two operands."""

    def rank(type: Type) -> tuple[bool, int, bool]:
        return type.kind == "float", type.bytes or 4, type.kind == "uint"

    if left is right:
        return _promoted(left)
    return max(_promoted(left), _promoted(right), key=rank)


def unary(symbol: str, operand: Number) -> Number | None:
    if symbol == "!":
        return binary("==", operand, Number(0))
    if symbol == "~":
        return binary("^", operand, Number(-1))
    return binary(symbol, Number(0), operand) if symbol in ("+", "-") else None


def binary(symbol: str, left: Number, right: Number) -> Number | None:
    is_shift = symbol in ("<<", ">>")
    type = _promoted(left.type) if is_shift else common_type(left.type, right.type)
    a = left.value if left.type is type else fitted(left.value, type)
    b = right.value if right.type is type or is_shift else fitted(right.value, type)
    if a is None or b is None:
        return None
    if symbol in _COMPARISONS:
        value, type = _COMPARISONS[symbol](a, b), BOOL
    elif symbol in _ARITHMETIC:
        value = _ARITHMETIC[symbol](a, b)
    elif isinstance(a, int) and isinstance(b, int):
        value = _integer_operation(symbol, a, b, bits=8 * (type.bytes or 4))
    else:
        value = a / b if symbol == "/" and b else None
    if value is None or (value := fitted(value, type)) is None:
        return None
    return Number(value, type, left.definitions | right.definitions, left.varies or right.varies)


def _integer_operation(symbol: str, a: int, b: int, bits: int) -> int | None:
    if symbol in _BITWISE:
        return _BITWISE[symbol](a, b)
    if symbol in ("<<", ">>") and 0 <= b < bits:
        return a << b if symbol == "<<" else a >> b
    if symbol in ("/", "%") and b:
        quotient = abs(a) // abs(b)
        if (a < 0) != (b < 0):
            quotient = -quotient
        return quotient if symbol == "/" else a - quotient * b
    return None
