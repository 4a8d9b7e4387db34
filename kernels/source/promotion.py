"""Numba's rules for the type that two values share."""

from collections.abc import Iterable
from functools import reduce

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.tree.nodes import Cast, Expression
from tilescope.kernels.tree.operations import Operation, Takes
from tilescope.kernels.tree.types import (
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

MISMATCH = "The types of the values here do not go together."
MIXED_KINDS = "Different threads give this variable different kinds of value."


def refuse_arithmetic_on(types: Iterable[Type]) -> None:
    """Refuses if any of these is a type that only the matrix cores can compute with."""
    for one in types:
        if isinstance(one, ElementType) and one.needs_matrix_cores:
            raise Refusal(
                f"A {one.name} value can only be copied, set to {one.name}(0), "
                "or multiplied by mma."
            )


def promoted(a: ElementType, b: ElementType) -> ElementType:
    """Integers widen to 64 bits, and float32 with a 32- or 64-bit anything else is float64."""
    if "float" not in (a.kind, b.kind):
        return UINT64 if a.kind == b.kind == "uint" else INT64
    return FLOAT32 if all(t == FLOAT32 or t.bytes < 4 for t in (a, b)) else FLOAT64


def unified(a: Type | None, b: Type | None) -> Type | None:
    """The type of something that may be either, or None if no type holds both."""
    match a, b:
        case _ if a == b:
            return a
        case ElementType() as one, ElementType() as other:
            return promoted(one, other)
        case Array(element, rank), Array() as other if (element, rank) == other[:2]:
            return Array(element, rank, "any")
        case Group(these), Group(those) if len(these) == len(those):
            items = [item for item in map(unified, these, those) if item is not None]
            return Group(tuple(items)) if len(items) == len(these) else None
    return None


def common(*types: Type) -> Type:
    if (found := reduce(unified, types[1:], types[0])) is None:  # type: ignore[arg-type]
        raise WontCompile(MIXED_KINDS)
    return found


def scalar_of(value: Expression) -> ElementType:
    if isinstance(value.type, Array):
        raise WontCompile("A number is needed here: a kernel has no arithmetic on whole arrays.")
    if not isinstance(value.type, ElementType):
        raise Refusal("A number is needed here. Arithmetic on tuples is not supported.")
    return value.type


def operand_type(operation: Operation, types: list[ElementType]) -> ElementType:
    """What the operands are converted to."""
    refuse_arithmetic_on(types)
    if operation.name == "power" and types[1].kind != "float":
        types = types[:1]  # a whole exponent does not widen its base
    if operation.takes is Takes.BITS and set(types) == {BOOL} and "shift" not in operation.name:
        return BOOL
    wide = reduce(promoted, types, types[0])
    if operation.takes is Takes.BITS and wide.kind == "float":
        raise WontCompile("`&`, `|`, `^`, `<<` and `>>` need integers, not floats.")
    if operation.name == "invert":
        return types[0]
    return FLOAT64 if operation.takes is Takes.FLOATS and wide.kind != "float" else wide


def converted(value: Expression, to: Type) -> Expression:
    return value if value.type == to else Cast(value.line, to, value)


def as_scalar(value: Expression, to: ElementType) -> Expression:
    return value if scalar_of(value) == to else Cast(value.line, to, value)


def truth(value: Expression) -> Expression:
    return as_scalar(value, BOOL)
