"""Applies operators to values of any kind: numbers, pointers and unknown values."""

from . import arithmetic, memory
from .machine import Machine
from .objects import (
    BOOL,
    Address,
    BadPointer,
    Container,
    FunctionValue,
    Number,
    Opaque,
    Record,
    Tensor,
    Text,
    Value,
    VariableAddress,
)

# After these, the first and the last trip of a loop need not give the extreme values.
_NOT_MONOTONIC = ("%", "&", "|", "^")


def truth(value: Value) -> bool | None:
    """Returns what a value means as a condition, or None if that is unknown."""
    if isinstance(value, Number):
        return None if value.varies else bool(value.value)
    if isinstance(value, BadPointer):
        return False if value.is_null else None
    if isinstance(value, Container):
        return truth(value.start.value)
    if isinstance(value, Address | VariableAddress | Text | FunctionValue):
        return True
    return None


def combined(machine: Machine, *values: Value) -> Opaque:
    """Returns the unknown result of an operation on some values."""
    opaque = [value for value in values if isinstance(value, Opaque)]
    if not opaque:
        return machine.unknown_data()
    sources = tuple(dict.fromkeys(buffer for value in opaque for buffer in value.sources))
    first = max(opaque, key=lambda value: value.is_undeclared)
    return first._replace(sources=sources, is_data=True)


def operate(machine: Machine, symbol: str, left: Value, right: Value) -> Value:
    """Applies a binary operator to two values."""
    if isinstance(left, Number) and isinstance(right, Number):
        if symbol in _NOT_MONOTONIC and (left.varies or right.varies):
            return machine.unknown_data()
        result = arithmetic.binary(symbol, left, right)
        if (
            result is None
            and symbol in ("/", "%")
            and left.type.is_integer
            and right.type.is_integer
        ):
            machine.crash("This line divides an integer by zero.")
        return result or machine.unknown_data()
    if isinstance(right, Address) and symbol in ("+", "==", "!=") and not isinstance(left, Address):
        left, right = right, left
    if isinstance(left, Address) and isinstance(right, Address):
        if symbol in ("==", "!=") and left.buffer is not right.buffer:
            return Number(int(symbol == "!="), BOOL)
        apart = memory.distance(machine, right, left)
        return apart if symbol == "-" else operate(machine, symbol, apart, Number(0))
    if isinstance(left, Address) and symbol in ("+", "-"):
        return memory.moved(left, right, sign=1 if symbol == "+" else -1)
    if symbol in ("==", "!="):
        sides = truth(left), truth(right)
        if None not in sides and False in sides:  # a comparison with the null pointer
            return Number(int((sides[0] == sides[1]) == (symbol == "==")), BOOL)
    for operand in (left, right):
        if isinstance(operand, Tensor | Record | Container):
            memory.let_unknown_code_read(machine, operand)
    return combined(machine, left, right)
