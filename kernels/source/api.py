"""The library names that a kernel may use, however its imports spell them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Api:
    """A library name such as `cuda.threadIdx`. Only the name: never the Python object."""

    name: str

    def __repr__(self) -> str:
        return self.name  # so that ast.unparse writes it as source


TYPES = {"float32", "float64", "boolean"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
DIMS = {"cuda.threadIdx", "cuda.blockIdx", "cuda.blockDim", "cuda.gridDim"}
ALLOCATORS = {"cuda.shared.array", "cuda.local.array"}

# Each function with the fewest and the most arguments it takes.
FUNCTIONS: dict[str, tuple[int, int]] = {
    **dict.fromkeys([*TYPES, "int", "float", "bool", "abs", "round", "len"], (1, 1)),
    **dict.fromkeys(["math.ceil", "math.floor", "math.sqrt", "math.fabs"], (1, 1)),
    **dict.fromkeys(["cuda.grid", "cuda.gridsize"], (1, 1)),
    **dict.fromkeys(["min", "max"], (2, 16)),
    **dict.fromkeys(["divmod", "load4"], (2, 2)),
    **dict.fromkeys(["cuda.atomic.add", "cuda.fma", "store4"], (3, 3)),
    **dict.fromkeys(ALLOCATORS, (2, 3)),
    "cuda.syncthreads": (0, 0),
}
VALUES = TYPES | DIMS | {"cuda.laneid"}
ATTRIBUTES = {"x", "y", "z", "shape", "size", "ndim", "dtype", "T"}

# What these mean when the imports were left out of a paste, or were `import *`.
USUAL_NAMES = {
    **{name: name for name in [*TYPES, "cuda", "numba", "math", "numpy", "range", "print"]},
    **{name: name for name in FUNCTIONS if "." not in name},
    "np": "numpy",
    "nb": "numba",
}

_TYPE_HOMES = re.compile(r"^((numba|cuda)(\.core)?(\.types)?|numpy|cupy)\.(?=\w+$)")
_OTHER_SPELLINGS = {
    **dict.fromkeys(["f4", "single"], "float32"),
    **dict.fromkeys(["f8", "double"], "float64"),
    **dict.fromkeys(["i4", "intc"], "int32"),
    **dict.fromkeys(["i8", "intp", "int_"], "int64"),
    "u4": "uint32",
    "bool_": "boolean",
}


def canonical(path: str) -> Api:
    """One name for each thing: `numba.cuda.grid` is `cuda.grid`, `numpy.single` is `float32`."""
    path = re.sub(r"^numba\.(?=cuda\b)|^kernels\.ladder\.wide\.", "", path)
    bare = _TYPE_HOMES.sub("", path)
    bare = _OTHER_SPELLINGS.get(bare, bare)
    return Api(bare if bare in TYPES else path)
