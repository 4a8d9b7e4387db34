"""C's arithmetic in the typed tree.

Every integer is held in 64 bits, and is wrapped round to its own width wherever that could show.
"""

from dataclasses import replace

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.c.clang import CType
from tilescope.kernels.tree.nodes import Call, Cast, Constant, Expression, call, literal
from tilescope.kernels.tree.operations import MAX_INTEGER, named
from tilescope.kernels.tree.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    ElementType,
    element_type,
)

INT, LONG = CType("int", "int", 4), CType("int", "long long", 8)
_COMPARISONS = {
    "<": "less",
    "<=": "at_most",
    ">": "greater",
    ">=": "at_least",
    "==": "equal",
    "!=": "unequal",
}
_RING = {"+": "add", "-": "subtract", "*": "multiply", "<<": "shift_left"}  # may wrap round later
_OTHERS = {"&": "bit_and", "|": "bit_or", "^": "bit_xor", ">>": "shift_right"}


def held_as(kind: CType) -> ElementType:
    if not kind.is_number:
        raise Refusal(f"The type `{kind.spelling}` is not supported here.")
    return {"bool": BOOL, "float": FLOAT32 if kind.bytes == 4 else FLOAT64}.get(kind.kind, INT64)


def stored_as(kind: CType) -> ElementType:
    if kind.kind not in ("int", "uint"):
        return held_as(kind)
    return element_type(f"{kind.kind}{8 * kind.bytes}")


def number(value: int | float, kind: CType, line: int, name: str = "") -> Expression:
    if kind.kind == "float":
        return cast(literal(float(value), line), held_as(kind))
    return replace(literal(bool(value) if kind.kind == "bool" else int(value), line), name=name)


def cast(value: Expression, to: ElementType) -> Expression:
    return value if value.type == to else Cast(value.line, to, value, implicit=False)


def known(value: Expression) -> int | None:
    return value.value if isinstance(value, Constant) and type(value.value) is int else None


def worked(name: str, *operands: Expression) -> Expression:
    """As a constant if it is one, which then remembers the names that it was worked out from."""
    made = call(name, operands[0].line, *operands)
    values = [known(operand) for operand in operands]
    if (
        None in values
        or made.type != INT64
        or (values[-1] == 0 and ("div" in name or "remainder" in name))
    ):
        return made
    value = (int(named(name).meaning(*values)) + MAX_INTEGER) % (2 * MAX_INTEGER) - MAX_INTEGER
    if name.startswith("wrap") and value == values[0]:
        return operands[0]
    is_named = any(
        getattr(operand, "name", "") or getattr(operand, "formula", None) for operand in operands
    )
    return replace(literal(value, made.line), formula=made if is_named else None)


def plus(a: Expression, b: Expression) -> Expression:
    return b if known(a) == 0 else a if known(b) == 0 else worked("add", a, b)


def wrapped(value: Expression, kind: CType) -> Expression:
    if kind.bytes == 8 or (isinstance(value, Call) and not value.arguments):  # such as threadIdx.x
        return value
    if kind.bytes != 4:
        return cast(cast(value, stored_as(kind)), INT64)
    return worked(f"wrap_{kind.kind}32", _unwrapped(value))


def _unwrapped(value: Expression) -> Expression:
    is_wrap = isinstance(value, Call) and value.operation.name.startswith("wrap")
    return value.arguments[0] if isinstance(value, Call) and is_wrap else value


def converted(value: Expression, given: CType, wanted: CType) -> Expression:
    if given == wanted:
        return value
    if (
        wanted.kind == "float"
        and (whole := known(value)) is not None
        and not getattr(value, "name", "")
    ):
        return number(whole, wanted, value.line)
    made = cast(value, held_as(wanted))
    fits = (
        given.kind == "bool"
        or (
            given.kind != "float"
            and given.bytes < wanted.bytes
            and given.kind in ("uint", wanted.kind)
        )
        or (given.bytes < wanted.bytes and wanted.kind == "int")
    )
    return made if fits or made.type != INT64 else wrapped(made, wanted)


def binary(sign: str, a: Expression, b: Expression, kind: CType) -> Expression:
    """`kind` is the type that both sides have been converted to."""
    if sign in _COMPARISONS:
        if kind.kind == "uint" and kind.bytes == 8:
            a, b = cast(a, UINT64), cast(b, UINT64)
        return call(_COMPARISONS[sign], a.line, a, b)
    if kind.kind == "float":
        return call(float_operation(sign), a.line, a, b)
    if sign in _RING:
        if kind.bytes == 4:
            a, b = _unwrapped(a), b if sign == "<<" else _unwrapped(b)
        return wrapped(worked(_RING[sign], a, b), kind)
    rounding = "floor" if kind.kind == "uint" else "truncated"
    return worked({**_OTHERS, "/": f"{rounding}_divide", "%": f"{rounding}_remainder"}[sign], a, b)


def float_operation(sign: str) -> str:
    return {**_RING, "/": "divide"}[sign]
