"""Every operator and library call, described once: its types, meaning, cost and printed forms.

A new row is all that a new function of numbers needs: the front end then accepts it, the tracer
works it out and the printers write it.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from functools import reduce
from typing import Any

import numpy as np

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree.types import (
    BF16,
    BOOL,
    FLOAT32,
    INT64,
    NOTHING,
    ElementType,
    Group,
    Type,
)

MAX_INTEGER = 1 << 63
TOO_LARGE = "This number does not fit the 64 bits of a GPU integer."


class Takes(Enum):
    """What the operands are. A front end casts numbers to one type, by its language's rules."""

    NUMBERS = auto()
    FLOATS = auto()
    BITS = auto()  # integers, or truth values
    AS_GIVEN = auto()
    ELEMENT = auto()  # a place in an array, then any value to put there
    POSITION = auto()  # none: the meaning is a function of the launch's threads


class AccessKind(StrEnum):
    LOAD = "load"
    STORE = "store"
    ATOMIC_ADD = "atomic_add"


def _same(first: Type, *others: Type) -> Type:
    return first


def _always(result: Type) -> Callable[..., Type]:
    return lambda *operands: result


def _integers(count: int) -> Group:
    return Group((INT64,) * count)


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    numba: str  # as Numba spells it: {} is the next operand, and ... is the rest
    meaning: Callable[..., Any] = lambda *operands: None  # for every thread at once
    takes: Takes = Takes.NUMBERS
    gives: Callable[..., Type] = _same  # from the operands' types
    arguments: tuple[int, int] = (1, 1)  # the fewest and the most, where it is written as a call
    flops: int = 0  # the cost of arithmetic, for each thread
    access: AccessKind | None = None  # with `width`, the cost of moving data
    width: int = 1  # neighbouring elements moved at once
    element: ElementType = FLOAT32  # the type of those
    places: int = 1  # of an ELEMENT operation: each is written as an array and an index
    fragments: tuple[
        tuple[ElementType, int], ...
    ] = ()  # its last operands: local arrays, and sizes
    drops_fraction: bool = False
    is_internal: bool = False  # no Numba text may use it
    in_c: str | None = None  # where CUDA C spells it otherwise; empty if it has no spelling

    @property
    def c(self) -> str:
        return re.sub(r"^(cuda|math)\.", "", self.numba) if self.in_c is None else self.in_c

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)  # a lambda cannot be sent to another process


def _power(base: Any, exponent: Any) -> Any:
    is_whole = np.asarray(base).dtype.kind != "f"
    if is_whole and np.max(np.abs(np.float64(base)) ** exponent) >= MAX_INTEGER:
        raise Refusal(TOO_LARGE)
    return np.power(base, exponent)


def _rest(a: Any, b: Any) -> Any:
    """It has the sign of `a`."""
    return abs(a) % abs(b) * (1 - 2 * (a < 0))


def _position(spelling: str, meaning: Callable[[Any], Any], result: Type = INT64) -> Operation:
    name = spelling.removeprefix("cuda.")
    return Operation(name, spelling, meaning, Takes.POSITION, _always(result))


def _axis(register: str, axis: int) -> Operation:
    return _position(f"cuda.{register}.{'xyz'[axis]}", lambda t: t.registers[register][axis])


def _axes(function: str, count: int) -> Operation:
    spelling = f"cuda.{function}({count})"
    if count == 1:
        return _position(spelling, lambda t: getattr(t, function + "_axes")[0])
    return _position(spelling, lambda t: getattr(t, function + "_axes")[:count], _integers(count))


_SIGN, _LOW = 1 << 31, (1 << 32) - 1
REGISTERS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_TRUTH, _NO_RESULT = _always(BOOL), _always(NOTHING)
_FLOATS, _BITS, _AS_GIVEN, _ELEMENT = Takes.FLOATS, Takes.BITS, Takes.AS_GIVEN, Takes.ELEMENT

# fmt: off
OPERATIONS = {operation.name: operation for operation in [
    Operation("add", "{} + {}", operator.add, flops=1),
    Operation("subtract", "{} - {}", operator.sub, flops=1),
    Operation("multiply", "{} * {}", operator.mul, flops=1),
    Operation("divide", "{} / {}", np.divide, _FLOATS, flops=1),
    Operation("floor_divide", "{} // {}", operator.floordiv, flops=1, in_c="{} / {}"),
    Operation("floor_remainder", "{} % {}", operator.mod, flops=1),
    # C's integers. Python has no such operators, so they are spelled by way of other types.
    Operation("truncated_divide", "int64({} / {})", lambda a, b: (a - _rest(a, b)) // b,
              is_internal=True),
    Operation("truncated_remainder", "int64(math.fmod({}, {}))", _rest, is_internal=True),
    Operation("wrap_int32", "int64(int32({}))", lambda x: (x + _SIGN & _LOW) - _SIGN,
              is_internal=True),
    Operation("wrap_uint32", "int64(uint32({}))", lambda x: x & _LOW, is_internal=True),
    Operation("power", "{} ** {}", _power, flops=1, in_c=""),
    Operation("negate", "-{}", operator.neg),
    Operation("shift_left", "{} << {}", np.left_shift, _BITS),
    Operation("shift_right", "{} >> {}", np.right_shift, _BITS),
    Operation("bit_and", "{} & {}", operator.and_, _BITS),
    Operation("bit_or", "{} | {}", operator.or_, _BITS),
    Operation("bit_xor", "{} ^ {}", operator.xor, _BITS),
    Operation("invert", "~{}", np.invert, _BITS),
    Operation("not", "not {}", np.logical_not, _BITS, in_c="!{}"),
    Operation("less", "{} < {}", operator.lt, gives=_TRUTH),
    Operation("at_most", "{} <= {}", operator.le, gives=_TRUTH),
    Operation("greater", "{} > {}", operator.gt, gives=_TRUTH),
    Operation("at_least", "{} >= {}", operator.ge, gives=_TRUTH),
    Operation("equal", "{} == {}", operator.eq, gives=_TRUTH),
    Operation("unequal", "{} != {}", operator.ne, gives=_TRUTH),

    Operation("abs", "abs(...)", abs),
    Operation("min", "min(...)", lambda *xs: reduce(np.minimum, xs), arguments=(2, 16)),
    Operation("max", "max(...)", lambda *xs: reduce(np.maximum, xs), arguments=(2, 16)),
    Operation("floor_divmod", "divmod(...)", divmod, gives=lambda *pair: Group(pair),
              arguments=(2, 2)),
    Operation("fma", "cuda.fma(...)", lambda a, b, c: a * b + c, arguments=(3, 3), flops=2),
    Operation("sqrt", "math.sqrt(...)", np.sqrt, _FLOATS),
    Operation("fabs", "math.fabs(...)", np.abs, _FLOATS),
    Operation("ceil", "math.ceil(...)", np.ceil, _FLOATS),
    Operation("floor", "math.floor(...)", np.floor, _FLOATS, drops_fraction=True),
    Operation("round", "round(...)", lambda x: np.rint(x).astype(np.int64), gives=_always(INT64),
              drops_fraction=True, in_c=""),

    *(_axis(register, axis) for register in REGISTERS for axis in range(3)),
    *(_axes(function, count) for function in ("grid", "gridsize") for count in (1, 2, 3)),
    replace(_position("cuda.laneid", lambda threads: threads.lane), in_c=""),
    Operation("barrier", "cuda.syncthreads(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arguments=(0, 0), in_c="__syncthreads()"),
    Operation("warp_barrier", "cuda.syncwarp(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arguments=(0, 0), in_c="__syncwarp()"),

    Operation("shape", "{}.shape", lambda a: a.shape, _AS_GIVEN, lambda a: _integers(a.rank)),
    Operation("size", "{}.size", lambda a: math.prod(a.shape), _AS_GIVEN, _always(INT64)),
    Operation("transpose", "{}.T", lambda a: a.transposed(), _AS_GIVEN, in_c=""),
    Operation("reshape", "{}.reshape(...)", lambda a, sides: a.reshaped(sides), _AS_GIVEN,
              lambda a, sides: a._replace(rank=len(sides.items)), in_c=""),

    Operation("load4", "load4(...)", takes=_ELEMENT, gives=_always(Group((FLOAT32,) * 4)),
              arguments=(2, 2), access=AccessKind.LOAD, width=4, in_c="FLOAT4({})"),
    Operation("store4", "store4(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arguments=(3, 3), access=AccessKind.STORE, width=4, in_c="FLOAT4({}) = ..."),
    Operation("load2", "load2(...)", takes=_ELEMENT, gives=_always(Group((FLOAT32,) * 2)),
              arguments=(2, 2), access=AccessKind.LOAD, width=2, in_c="FLOAT2({})"),
    Operation("store2", "store2(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arguments=(3, 3), access=AccessKind.STORE, width=2, in_c="FLOAT2({}) = ..."),
    Operation("add4", "add4(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arguments=(3, 3), access=AccessKind.ATOMIC_ADD, width=4, in_c="add4(&{}, ...)"),
    Operation("atomic_add", "cuda.atomic.add(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arguments=(3, 3), access=AccessKind.ATOMIC_ADD, in_c="atomicAdd(&{}, ...)"),

    # The matrix cores. trace/cores.py has their meaning, which involves a whole warp.
    Operation("copy_async", "copy_async(...)", takes=_ELEMENT, gives=_NO_RESULT, arguments=(4, 4),
              access=AccessKind.STORE, width=8, element=BF16, places=2,
              in_c="copy_async(&{}, &{})"),
    Operation("commit_copies", "commit_copies(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arguments=(0, 0)),
    Operation("wait_for_copies", "wait_for_copies(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              in_c="wait_for_copies<...>()"),
    *(Operation(name, f"{name}(...)", takes=_ELEMENT, gives=_NO_RESULT, arguments=(3, 3),
                access=AccessKind.LOAD, width=8, element=BF16, fragments=((BF16, 8),),
                in_c=name + "(&{}, ...)")
      for name in ("load_fragments", "load_transposed")),
    Operation("mma", "mma(...)", takes=_AS_GIVEN, gives=_NO_RESULT, arguments=(3, 3),
              fragments=((FLOAT32, 4), (BF16, 8), (BF16, 4))),

    Operation("assume", "assume(...)", takes=_AS_GIVEN, gives=_NO_RESULT, is_internal=True),
    Operation("with_shape", "with_shape(...)", lambda a, sides: a, _AS_GIVEN, is_internal=True),
]}
# fmt: on

ADD, MULTIPLY, FMA, BARRIER = (OPERATIONS[name] for name in ("add", "multiply", "fma", "barrier"))
WARP_BARRIER = OPERATIONS["warp_barrier"]


def named(name: str) -> Operation:
    return OPERATIONS[name]
