"""Global, shared and local arrays, and views of them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernels.refusal import Refusal
from kernels.trace.values import Mask, Value, select


@dataclass(eq=False)
class Buffer:
    """One array. A shared one holds every block's copy, end to end."""

    name: str
    space: str  # "global", "shared" or "local"
    shape: tuple[int, ...]
    dtype: np.dtype
    matrix: str = ""  # "A", "B" or "C" for a global array
    data: Any = None  # None when only counting. For a local array, a list of values.
    origin: Any = None
    written: Any = None  # who wrote each element last, or -1. For a local array, a list of masks.
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)

    def whole(self) -> "View":
        return View(self, 0, self.shape, row_major(self.shape))

    def element(self, address: int) -> str:
        return f"{self.name}[{', '.join(map(str, np.unravel_index(address, self.shape)))}]"


@dataclass(slots=True)
class View:
    buffer: Buffer
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[int, ...]

    def select(self, mask: Mask, other: "View") -> "View":
        if (self.buffer, self.strides) != (other.buffer, other.strides):
            raise Refusal(
                "A variable that holds different arrays in different threads is not supported."
            )
        offset, shape = select(mask, (self.offset, self.shape), (other.offset, other.shape))
        return View(self.buffer, offset, shape, self.strides)


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def locate(view: View, index: tuple[Value, ...]) -> tuple[View, Mask]:
    """The element or the smaller view at `index`, and the threads whose index is outside."""
    if len(index) > len(view.shape):
        raise Refusal(
            f"`{view.buffer.name}` has {len(view.shape)} dimensions here, not {len(index)}."
        )
    offset, outside = view.offset, False
    shape, strides = [], []
    for at, side, stride in zip(index, view.shape, view.strides, strict=False):
        if type(at) is slice:
            start, stop = _clamp(at.start, side, 0), _clamp(at.stop, side, side)
            shape.append(_simplest(np.maximum(stop - start, 0)))
            strides.append(stride)
            at = start
        elif not (type(at) is int and type(side) is int and 0 <= at < side):
            at = whole_number(at)
            if type(at) is int or at.min() < 0 or (at >= side).any():
                outside = outside | (at < -side) | (at >= side)
                at = at + side * (at < 0)  # as in Python, -1 is the last element
        offset = offset + at * stride
    if (rest := len(index)) < len(view.shape):
        shape += view.shape[rest:]
        strides += view.strides[rest:]
    return View(view.buffer, offset, tuple(shape), tuple(strides)), outside


def whole_number(value: Value) -> Value:
    if type(value) is int:
        return value
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "iu":
        raise Refusal(
            "An index must be an integer. `/` and math.ceil give floats: use `//` or int()."
        )
    return _simplest(value.astype(np.int64, copy=False))


def _clamp(bound: Value, side: Value, default: Value) -> Value:
    if bound is None:
        return default
    bound = whole_number(bound)
    return _simplest(np.clip(bound + side * (bound < 0), 0, side))


def _simplest(value: Value) -> Value:
    return value if np.ndim(value) else int(value)
