"""Numba's rules for type promotion, and the implicit casts that follow from them.

The lowering of Numba's expressions and statements uses these rules. A type is an `ElementType` for
a number, an `Array`, or a `Group` for a tuple.

`WontCompile` is raised for a mistake that Numba would reject too, and its base class `Refusal` for
code that only Tilescope cannot handle. Both are shown to the user.
"""

from collections.abc import Iterable
from functools import reduce

from ..refusal import Refusal, WontCompile
from ..tree.nodes import Cast, Expression
from ..tree.operations import Operation, Takes
from ..tree.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Array,
    ElementType,
    Group,
    Type,
)

# Messages that expressions.py uses too.
TYPE_MISMATCH = "The types of the values here do not go together."
NO_COMMON_TYPE = "Different threads give this variable different kinds of value."


def refuse_matrix_core_types(types: Iterable[Type]) -> None:
    """Refuses a type, such as bf16, that only the matrix cores can compute with."""
    for value_type in types:
        if isinstance(value_type, ElementType) and value_type.needs_matrix_cores:
            raise Refusal(
                f"A {value_type.name} value can only be copied, set to {value_type.name}(0), "
                "or multiplied by mma."
            )


def promote(left: ElementType, right: ElementType) -> ElementType:
    """Returns the type in which Numba does arithmetic on two numbers.

    Two integers give a 64-bit integer. With a float, the result is float32 only if each side is a
    float32 or is narrower than 32 bits. So float32 * int16 is float32, but float32 * int32 is
    float64.
    """
    if "float" not in (left.kind, right.kind):
        return UINT64 if left.kind == right.kind == "uint" else INT64
    fits_float32 = all(side == FLOAT32 or side.bytes < FLOAT32.bytes for side in (left, right))
    return FLOAT32 if fits_float32 else FLOAT64


def unify(left: Type | None, right: Type | None) -> Type | None:
    """Returns the type that can hold a value of either type, or None if there is no such type."""
    if left == right:
        return left
    if isinstance(left, ElementType) and isinstance(right, ElementType):
        return promote(left, right)
    if isinstance(left, Array) and isinstance(right, Array):
        if left.element != right.element or left.rank != right.rank:
            return None
        return Array(left.element, left.rank, space="any")  # their memory spaces differ
    if isinstance(left, Group) and isinstance(right, Group) and len(left.items) == len(right.items):
        item_types = []
        for left_item, right_item in zip(left.items, right.items, strict=True):
            item_type = unify(left_item, right_item)
            if item_type is None:
                return None
            item_types.append(item_type)
        return Group(tuple(item_types))
    return None


def common_type(first: Type, *others: Type) -> Type:
    """Returns the type that can hold a value of any of the types, or refuses if there is none."""
    result = first
    for other in others:
        unified = unify(result, other)
        if unified is None:
            raise WontCompile(NO_COMMON_TYPE)
        result = unified
    return result


def scalar_type(value: Expression) -> ElementType:
    """Returns the type of a value that must be a single number, and refuses any other value."""
    if isinstance(value.type, Array):
        raise WontCompile("A number is needed here: a kernel has no arithmetic on whole arrays.")
    if not isinstance(value.type, ElementType):
        raise Refusal("A number is needed here. Arithmetic on tuples is not supported.")
    return value.type


def operand_type(operation: Operation, types: list[ElementType]) -> ElementType:
    """Returns the type to which the operation casts operands of these types.

    `operation.takes` is `Takes.BITS` for a bitwise operation such as `&`, and `Takes.FLOATS` for
    one such as `/` or `math.sqrt`, which converts integers to floats.
    """
    refuse_matrix_core_types(types)
    if operation.name == "power":
        base, exponent = types
        if exponent.kind != "float":  # an integer exponent does not widen its base
            types = [base]
    is_shift = operation.name in ("shift_left", "shift_right")
    if operation.takes is Takes.BITS and set(types) == {BOOL} and not is_shift:
        return BOOL
    # The first type is also promoted with itself, so that a unary operation widens an integer.
    promoted = reduce(promote, types, types[0])
    if operation.takes is Takes.BITS and promoted.kind == "float":
        raise WontCompile("`&`, `|`, `^`, `<<` and `>>` need integers, not floats.")
    if operation.name == "invert":  # `~x` keeps the type of x
        return types[0]
    if operation.takes is Takes.FLOATS and promoted.kind != "float":
        return FLOAT64
    return promoted


def convert(value: Expression, target: Type) -> Expression:
    """Wraps a value in an implicit cast, unless it has the target type already."""
    return value if value.type == target else Cast(value.line, target, value)


def convert_scalar(value: Expression, target: ElementType) -> Expression:
    """Casts a single number to the target type, and refuses an array or a tuple."""
    return value if scalar_type(value) == target else Cast(value.line, target, value)


def as_condition(value: Expression) -> Expression:
    """Converts a number to a Boolean, as the test of an `if` does."""
    return convert_scalar(value, BOOL)
