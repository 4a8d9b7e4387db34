"""Every operator and library call, described once: its types, meaning, cost and printed forms.

One row in OPERATIONS is enough for the Numba front end to accept a new function of numbers, for the
tracer to evaluate it and for the printers to write it. The CUDA C front end accepts it too if it is
a `math.` function from floats to a float. For CUDA C, any other function also needs an entry in
source/c/library.py.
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

from ..refusal import Refusal
from .types import (
    BF16,
    BOOL,
    FLOAT32,
    INT64,
    VOID,
    ElementType,
    Group,
    Type,
)

INT64_LIMIT = 1 << 63  # the first number that a signed 64-bit integer cannot hold
INT64_OVERFLOW_MESSAGE = "This number does not fit the 64 bits of a GPU integer."


class Takes(Enum):
    """The kind of operands that an operation takes, which tells a front end how to cast them."""

    NUMBERS = auto()  # cast to their common type, by the source language's rules
    FLOATS = auto()  # cast to their common type, or to a float if that is an integer
    BITS = auto()  # integers or truth values, cast to their common type
    AS_GIVEN = auto()  # not cast
    ELEMENT = auto()  # an element of an array such as `C[i, j]`, and then any value to store there
    POSITION = auto()  # no operands: the operation reads a thread's position, such as threadIdx.x


class AccessKind(StrEnum):
    """What an access does to memory."""

    LOAD = "load"
    STORE = "store"
    ATOMIC_ADD = "atomic_add"


def _first_operand_type(first: Type, *others: Type) -> Type:
    return first


def _always(result: Type) -> Callable[..., Type]:
    """Returns a typing rule that gives `result` whatever the operands are."""
    return lambda *operands: result


def _integers(count: int) -> Group:
    """Returns the type of a tuple of `count` integers."""
    return Group((INT64,) * count)


@dataclass(frozen=True, eq=False)
class Operation:
    """One operator or library function.

    An operation's spellings are templates, in which `{}` stands for the next operand and `...`
    for all remaining operands. Examples are "{} + {}" and "min(...)".
    """

    name: str
    numba: str  # its spelling in Numba
    # The tracer calls this to compute the result for all threads at once, from numbers or NumPy
    # arrays. Barriers and memory accesses keep the default, as the tracer handles them itself.
    meaning: Callable[..., Any] = lambda *operands: None
    takes: Takes = Takes.NUMBERS
    gives: Callable[..., Type] = _first_operand_type  # the result's type, from the operands' types
    arity: tuple[int, int] = (1, 1)  # the fewest and the most arguments of a call in Numba
    flops: int = 0  # floating-point operations for each thread
    access: AccessKind | None = None  # set if it reads or writes memory
    width: int = 1  # how many neighbouring elements one access moves
    element: ElementType = FLOAT32  # the type of those elements, if `width` is more than 1
    # For Takes.ELEMENT: how many of the leading operands are elements of arrays. A copy has two,
    # its target and its source.
    element_operand_count: int = 1
    # A fragment is a lane's share of a warp's matrix, in a local array. A matrix instruction's
    # last operands are fragments, and this gives the element type and the size of each.
    fragments: tuple[tuple[ElementType, int], ...] = ()
    drops_fraction: bool = False  # it rounds down or to the nearest integer, as `floor` does
    is_internal: bool = False  # only a front end or a compiler pass makes it; no user calls it
    # Its spelling in CUDA C, or "" if C has none. With None, the property `c` derives the spelling.
    in_c: str | None = None

    @property
    def c(self) -> str:
        """Its spelling in CUDA C, which by default is Numba's without `cuda.` or `math.`."""
        if self.in_c is not None:
            return self.in_c
        return re.sub(r"^(cuda|math)\.", "", self.numba)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the operation by its name, because the lambdas in it cannot be pickled."""
        return operation_named, (self.name,)


def _power(base: Any, exponent: Any) -> Any:
    is_integer = np.asarray(base).dtype.kind != "f"
    if is_integer and np.max(np.abs(np.float64(base)) ** exponent) >= INT64_LIMIT:
        raise Refusal(INT64_OVERFLOW_MESSAGE)
    return np.power(base, exponent)


def _truncated_remainder(dividend: Any, divisor: Any) -> Any:
    """Computes C's `%`, whose result has the sign of the dividend."""
    # This is -1 or 1. An `if` would not do, as the dividend may be an array of all threads' values.
    sign = 1 - 2 * (dividend < 0)
    return abs(dividend) % abs(divisor) * sign


def _truncated_divide(dividend: Any, divisor: Any) -> Any:
    """Computes C's `/` on integers, which rounds towards zero."""
    return (dividend - _truncated_remainder(dividend, divisor)) // divisor


def _round_half_away(value: Any) -> Any:
    """Computes C's `round`, which takes 0.5 to 1 and -0.5 to -1."""
    fraction, whole = np.modf(value)
    return whole + np.trunc(fraction + fraction)  # twice the fraction reaches 1 from a half on


def _wrap_uint32(value: Any) -> Any:
    """Wraps a 64-bit integer round to the range of C's `unsigned`."""
    return value & 0xFFFF_FFFF


def _wrap_int32(value: Any) -> Any:
    """Wraps a 64-bit integer round to the range of C's `int`."""
    return ((value + 0x8000_0000) & 0xFFFF_FFFF) - 0x8000_0000


def _position(spelling: str, meaning: Callable[[Any], Any], result: Type = INT64) -> Operation:
    """Describes an operation that reads a thread's position or the launch's size.

    The tracer calls `meaning` with its `Threads` (trace/threads.py), which has those values.
    """
    name = spelling.removeprefix("cuda.")
    return Operation(name, spelling, meaning, Takes.POSITION, _always(result))


def _register_axis(register: str, axis: int) -> Operation:
    """Describes one axis of a special register, such as `cuda.threadIdx.x`."""
    spelling = f"cuda.{register}.{'xyz'[axis]}"
    return _position(spelling, lambda threads: threads.registers[register][axis])


def _grid_function(function: str, rank: int) -> Operation:
    """Describes `cuda.grid(rank)` or `cuda.gridsize(rank)`, which is a tuple unless rank is 1."""
    spelling = f"cuda.{function}({rank})"
    # `threads.grid_axes` and `threads.gridsize_axes` hold the function's (x, y, z).
    axes_of = operator.attrgetter(f"{function}_axes")
    if rank == 1:
        return _position(spelling, lambda threads: axes_of(threads)[0])
    return _position(spelling, lambda threads: axes_of(threads)[:rank], _integers(rank))


SPECIAL_REGISTER_NAMES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
# Short names for the table below, whose positional arguments are Operation's first fields: name,
# numba, meaning, takes and gives.
_TRUTH = _always(BOOL)
_NO_RESULT = _always(VOID)
_FLOATS = Takes.FLOATS
_BITS = Takes.BITS
_AS_GIVEN = Takes.AS_GIVEN
_ELEMENT = Takes.ELEMENT

# fmt: off
OPERATIONS = {operation.name: operation for operation in [
    # Operators.
    Operation("add", "{} + {}", operator.add, flops=1),
    Operation("subtract", "{} - {}", operator.sub, flops=1),
    Operation("multiply", "{} * {}", operator.mul, flops=1),
    Operation("divide", "{} / {}", np.divide, _FLOATS, flops=1),
    Operation("floor_divide", "{} // {}", operator.floordiv, flops=1, in_c="{} / {}"),
    Operation("floor_remainder", "{} % {}", operator.mod, flops=1),
    # C's integer division and 32-bit overflow. Python has neither, so their Numba spellings go
    # through a float or a 32-bit integer.
    Operation("truncated_divide", "int64({} / {})", _truncated_divide, is_internal=True),
    Operation("truncated_remainder", "int64(math.fmod({}, {}))", _truncated_remainder,
              is_internal=True),
    Operation("wrap_int32", "int64(int32({}))", _wrap_int32, is_internal=True),
    Operation("wrap_uint32", "int64(uint32({}))", _wrap_uint32, is_internal=True),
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

    # Functions of numbers.
    Operation("abs", "abs(...)", abs),
    Operation("min", "min(...)", lambda *xs: reduce(np.minimum, xs), arity=(2, 16)),
    Operation("max", "max(...)", lambda *xs: reduce(np.maximum, xs), arity=(2, 16)),
    Operation("floor_divmod", "divmod(...)", divmod, gives=lambda *pair: Group(pair),
              arity=(2, 2)),
    Operation("fma", "cuda.fma(...)", lambda a, b, c: a * b + c, arity=(3, 3), flops=2),
    Operation("sqrt", "math.sqrt(...)", np.sqrt, _FLOATS),
    Operation("fabs", "math.fabs(...)", np.abs, _FLOATS),
    Operation("ceil", "math.ceil(...)", np.ceil, _FLOATS),
    Operation("floor", "math.floor(...)", np.floor, _FLOATS, drops_fraction=True),
    Operation("trunc", "math.trunc(...)", np.trunc, _FLOATS, drops_fraction=True),
    Operation("exp", "math.exp(...)", np.exp, _FLOATS),
    Operation("log", "math.log(...)", np.log, _FLOATS),
    Operation("log2", "math.log2(...)", np.log2, _FLOATS),
    Operation("log10", "math.log10(...)", np.log10, _FLOATS),
    Operation("sin", "math.sin(...)", np.sin, _FLOATS),
    Operation("cos", "math.cos(...)", np.cos, _FLOATS),
    Operation("tan", "math.tan(...)", np.tan, _FLOATS),
    Operation("tanh", "math.tanh(...)", np.tanh, _FLOATS),
    Operation("pow", "math.pow(...)", np.power, _FLOATS, arity=(2, 2)),
    Operation("fmod", "math.fmod(...)", np.fmod, _FLOATS, arity=(2, 2)),
    Operation("hypot", "math.hypot(...)", np.hypot, _FLOATS, arity=(2, 2)),
    Operation("copysign", "math.copysign(...)", np.copysign, _FLOATS, arity=(2, 2)),
    # C's `rint`, `round` and `rsqrt`, which give floats. Python's own `round` gives an integer.
    Operation("round_half_to_even", "cuda.libdevice.rint(...)", np.rint, _FLOATS,
              drops_fraction=True, is_internal=True, in_c="rint(...)"),
    Operation("round_half_away", "cuda.libdevice.round(...)", _round_half_away, _FLOATS,
              drops_fraction=True, is_internal=True, in_c="round(...)"),
    Operation("reciprocal_sqrt", "cuda.libdevice.rsqrt(...)", lambda x: np.reciprocal(np.sqrt(x)),
              _FLOATS, is_internal=True, in_c="rsqrt(...)"),
    Operation("round", "round(...)", lambda x: np.rint(x).astype(np.int64), gives=_always(INT64),
              drops_fraction=True, in_c=""),

    # Positions of threads, and barriers.
    *(_register_axis(register, axis) for register in SPECIAL_REGISTER_NAMES for axis in range(3)),
    *(_grid_function(function, rank) for function in ("grid", "gridsize") for rank in (1, 2, 3)),
    replace(_position("cuda.laneid", lambda threads: threads.lane), in_c=""),
    Operation("barrier", "cuda.syncthreads(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arity=(0, 0), in_c="__syncthreads()"),
    Operation("warp_barrier", "cuda.syncwarp(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arity=(0, 0), in_c="__syncwarp()"),

    # Attributes and views of an array. `a` is the tracer's View in a `meaning`, and the array's
    # type in a `gives`. `sides` is a shape.
    Operation("shape", "{}.shape", lambda a: a.shape, _AS_GIVEN, lambda a: _integers(a.rank)),
    Operation("size", "{}.size", lambda a: math.prod(a.shape), _AS_GIVEN, _always(INT64)),
    Operation("transpose", "{}.T", lambda a: a.transposed(), _AS_GIVEN, in_c=""),
    Operation("reshape", "{}.reshape(...)", lambda a, sides: a.reshaped(sides), _AS_GIVEN,
              lambda a, sides: a._replace(rank=len(sides.items)), in_c=""),

    # Vector and atomic accesses. Numba has no vector ones, so ladder/wide.py defines them. In Numba
    # an element takes two arguments, as in `load4(A, (i, j))`, and `arity` counts both. In C,
    # FLOAT4 and FLOAT2 are macros that reinterpret an element as the start of a vector.
    Operation("load4", "load4(...)", takes=_ELEMENT, gives=_always(Group((FLOAT32,) * 4)),
              arity=(2, 2), access=AccessKind.LOAD, width=4, in_c="FLOAT4({})"),
    Operation("store4", "store4(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arity=(3, 3), access=AccessKind.STORE, width=4, in_c="FLOAT4({}) = ..."),
    Operation("load2", "load2(...)", takes=_ELEMENT, gives=_always(Group((FLOAT32,) * 2)),
              arity=(2, 2), access=AccessKind.LOAD, width=2, in_c="FLOAT2({})"),
    Operation("store2", "store2(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arity=(3, 3), access=AccessKind.STORE, width=2, in_c="FLOAT2({}) = ..."),
    Operation("add4", "add4(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arity=(3, 3), access=AccessKind.ATOMIC_ADD, width=4, in_c="add4(&{}, ...)"),
    Operation("atomic_add", "cuda.atomic.add(...)", takes=_ELEMENT, gives=_NO_RESULT,
              arity=(3, 3), access=AccessKind.ATOMIC_ADD, in_c="atomicAdd(&{}, ...)"),

    # The PTX for matrix (tensor) cores: cp.async with its commit and wait, ldmatrix and mma.
    # The last two involve a whole warp, and are interpreted in trace/cores.py.
    Operation("copy_async", "copy_async(...)", takes=_ELEMENT, gives=_NO_RESULT, arity=(4, 4),
              access=AccessKind.STORE, width=8, element=BF16, element_operand_count=2,
              in_c="copy_async(&{}, &{})"),
    Operation("commit_copies", "commit_copies(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              arity=(0, 0)),
    Operation("wait_for_copies", "wait_for_copies(...)", takes=_AS_GIVEN, gives=_NO_RESULT,
              in_c="wait_for_copies<...>()"),
    *(Operation(name, f"{name}(...)", takes=_ELEMENT, gives=_NO_RESULT, arity=(3, 3),
                access=AccessKind.LOAD, width=8, element=BF16, fragments=((BF16, 8),),
                in_c=name + "(&{}, ...)")
      for name in ("load_fragments", "load_transposed")),
    Operation("mma", "mma(...)", takes=_AS_GIVEN, gives=_NO_RESULT, arity=(3, 3),
              fragments=((FLOAT32, 4), (BF16, 8), (BF16, 4))),

    # Hints that gpu/passes.py inserts for the optimiser: that a condition holds, and that an array
    # has a constant shape. gpu/hints.py implements them for Numba.
    Operation("assume", "assume(...)", takes=_AS_GIVEN, gives=_NO_RESULT, is_internal=True),
    Operation("with_shape", "with_shape(...)", lambda a, sides: a, _AS_GIVEN, is_internal=True),
]}
# fmt: on

ADD = OPERATIONS["add"]
MULTIPLY = OPERATIONS["multiply"]
FMA = OPERATIONS["fma"]
BARRIER = OPERATIONS["barrier"]
WARP_BARRIER = OPERATIONS["warp_barrier"]

# The operation for each comparison, which Python and C spell alike.
COMPARISON_NAMES = {
    "<": "less",
    "<=": "at_most",
    ">": "greater",
    ">=": "at_least",
    "==": "equal",
    "!=": "unequal",
}


def operation_named(name: str) -> Operation:
    """Returns the operation with this name."""
    return OPERATIONS[name]
