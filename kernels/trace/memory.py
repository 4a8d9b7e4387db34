"""The tracer's views of arrays, and the address arithmetic that subscripts them."""

import math
from dataclasses import dataclass

import numpy as np

from ..refusal import Refusal
from .events import Buffer
from .values import Mask, Value, select


@dataclass(slots=True)
class View:
    """A strided view of an array, as in NumPy, with `offset` and `strides` in elements.

    The offset and the shape may differ between threads. A view with no axes is one element.
    """

    buffer: Buffer
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[int, ...]

    def select(self, mask: Mask, other: "View") -> "View":
        """Returns this view for the threads in `mask`, and `other` for the rest."""
        if (self.buffer, self.strides) != (other.buffer, other.strides):
            raise Refusal(
                "A variable that holds different arrays in different threads is not supported."
            )
        offset, shape = select(mask, (self.offset, self.shape), (other.offset, other.shape))
        return View(self.buffer, offset, shape, self.strides)

    def transposed(self) -> "View":
        return View(self.buffer, self.offset, self.shape[::-1], self.strides[::-1])

    def reshaped(self, shape: tuple[Value, ...]) -> "View":
        if not all(type(side) is int and side > 0 for side in (*shape, *self.shape)):
            raise Refusal("`.reshape` is supported on an array, with sizes that all threads share.")
        if self.strides != _row_major(self.shape) or math.prod(shape) != math.prod(self.shape):
            raise Refusal(f"An array of shape {self.shape} cannot be reshaped to {shape} here.")
        return View(self.buffer, self.offset, shape, _row_major(shape))


def whole(buffer: Buffer) -> View:
    """Returns the view of a whole array. In a strided one, the first index has a stride of 1."""
    strides = (1, buffer.shape[0]) if buffer.is_strided else _row_major(buffer.shape)
    return View(buffer, offset=0, shape=buffer.shape, strides=strides)


def _row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the strides of a row-major array of this shape."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def locate(view: View, index: tuple[Value, ...], wraps: bool) -> tuple[View, Mask]:
    """Subscripts a view, and returns the result with the threads whose index is out of bounds.

    `wraps` makes a negative index count from the end. The mask is the object `False` only if every
    index was inside its array without wrapping. Otherwise it is a NumPy value, which may be all
    false.
    """
    offset = view.offset
    outside = False
    shape = []
    strides = []
    for position, side, stride in zip(index, view.shape, view.strides, strict=False):
        if type(position) is slice:
            start = _slice_bound(position.start, side, default=0)
            stop = _slice_bound(position.stop, side, default=side)
            shape.append(_int_if_uniform(np.maximum(stop - start, 0)))
            strides.append(stride)
            position = start
        elif not _is_surely_inside(position, side):
            if wraps:
                position = _wrapped(position, side)
            outside = outside | np.logical_or(position < 0, position >= side)
        offset = offset + (position if stride == 1 else position * stride)
    if len(index) < len(view.shape):
        shape += view.shape[len(index) :]
        strides += view.strides[len(index) :]
    return View(view.buffer, offset, tuple(shape), tuple(strides)), outside


def _is_surely_inside(position: Value, side: Value) -> bool:
    """Tests quickly that every thread's index is in bounds. It gives up on a side that varies."""
    if type(side) is not int:
        return False
    if type(position) is int:
        return 0 <= position < side
    # Seen as unsigned, a negative index is a huge one, so one pass tests both ends.
    return position.view(np.uint64).max() < side


def _wrapped(position: Value, side: Value) -> Value:
    """Counts a negative index from the end of its axis."""
    return _int_if_uniform(position + np.where(position < 0, side, 0))


def _slice_bound(bound: Value, side: Value, default: Value) -> Value:
    """Resolves the start or stop of a slice by Python's rules, which clamp it to the axis."""
    if bound is None:
        return default
    return _int_if_uniform(np.minimum(np.maximum(_wrapped(bound, side), 0), side))


def _int_if_uniform(value: Value) -> Value:
    """Turns a NumPy scalar, which all threads share, into a Python integer."""
    return value if np.ndim(value) else int(value)
