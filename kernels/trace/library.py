"""What the library's functions and attributes mean, for those that touch no memory."""

import ast
import math
from functools import reduce

import numpy as np

from kernels.refusal import Refusal
from kernels.source.api import DIMS, TYPES, Api
from kernels.trace.memory import View, row_major
from kernels.trace.threads import Threads
from kernels.trace.values import Value, arithmetic, cast, dtype_of, plain, select, truth

_ROUNDING = {
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.sqrt": np.sqrt,
    "math.fabs": np.abs,
}


def dtype_named(value: Value) -> np.dtype:
    if not isinstance(value, Api) or value.name not in TYPES:
        raise Refusal("An element type such as float32 is needed here.")
    return np.dtype("bool" if value.name == "boolean" else value.name)


def attribute(owner: Value, name: str, threads: Threads) -> Value:
    if isinstance(owner, Api) and owner.name in DIMS and name in ("x", "y", "z"):
        return threads.dims[owner.name]["xyz".index(name)]
    if isinstance(owner, View):
        match name:
            case "shape":
                return owner.shape
            case "size":
                return math.prod(owner.shape)
            case "ndim":
                return len(owner.shape)
            case "dtype":
                return Api(owner.buffer.dtype.name)
            case "T":
                return View(owner.buffer, owner.offset, owner.shape[::-1], owner.strides[::-1])
    raise Refusal(f"This value has no `.{name}`.")


def reshape(view: Value, args: list[Value]) -> View:
    shape = args[0] if len(args) == 1 and isinstance(args[0], tuple) else tuple(args)
    if not isinstance(view, View) or not all(
        type(n) is int and n > 0 for n in (*shape, *view.shape)
    ):
        raise Refusal("`.reshape` is supported on an array, with sizes that all threads share.")
    if view.strides != row_major(view.shape) or math.prod(shape) != math.prod(view.shape):
        raise Refusal(f"An array of shape {view.shape} cannot be reshaped to {shape} here.")
    return View(view.buffer, view.offset, shape, row_major(shape))


def call(name: str, args: list[Value], threads: Threads) -> Value:
    first = args[0]
    match name:
        case "cuda.grid" | "cuda.gridsize":
            if type(first) is not int or first not in (1, 2, 3):
                raise Refusal(f"{name} takes 1, 2 or 3.")
            axes = [
                block * size + thread if name == "cuda.grid" else size * blocks
                for thread, block, size, blocks in zip(*threads.dims.values(), strict=True)
            ]
            return axes[0] if first == 1 else tuple(axes[:first])
        case "len":
            return first.shape[0] if isinstance(first, View) else len(first)
        case "divmod":
            return tuple(
                arithmetic(op, plain(first), plain(args[1])) for op in (ast.FloorDiv, ast.Mod)
            )
        case "min":
            return reduce(lambda a, b: select(truth(plain(b) < plain(a)), b, a), args)
        case "max":
            return reduce(lambda a, b: select(truth(plain(b) > plain(a)), b, a), args)
        case "abs":
            return abs(plain(first))
        case "bool":
            return truth(first)
        case "int" | "round":
            return cast(np.rint(plain(first)) if name == "round" else first, np.dtype(np.int64))
        case "float":
            return first if dtype_of(first).kind == "f" else cast(first, np.dtype(np.float64))
        case _ if name in _ROUNDING:  # on the GPU these give floats, even for integers
            return _ROUNDING[name](plain(call("float", args, threads)))
    return cast(first, dtype_named(Api(name)))
