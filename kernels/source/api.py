"""The library names that a kernel may use, however its imports spell them."""

import re
from dataclasses import dataclass

from tilescope.kernels.tree.operations import OPERATIONS, REGISTERS
from tilescope.kernels.tree.types import BOOL, ELEMENT_TYPES, SCALARS, Space


@dataclass(frozen=True)
class Api:
    """A library name such as `cuda.threadIdx`. Only the name: never the Python object."""

    name: str

    def __repr__(self) -> str:
        return self.name  # so that ast.unparse writes it as source


TYPES = {"boolean" if scalar == BOOL else scalar.name: scalar for scalar in ELEMENT_TYPES}
DIMS = {f"cuda.{register}" for register in REGISTERS}
ALLOCATORS: dict[str, Space] = {"cuda.shared.array": "shared", "cuda.local.array": "local"}
DYNAMIC_ARRAY = "dynamic_array"
SPELLED = {op.numba: op for op in OPERATIONS.values() if not op.is_internal}
LIBRARY = {
    spelling.removesuffix("(...)"): operation
    for spelling, operation in SPELLED.items()
    if spelling.endswith("(...)") and "{}" not in spelling
}

# Each function with the fewest and the most arguments it takes.
FUNCTIONS: dict[str, tuple[int, int]] = {
    **{name: operation.arguments for name, operation in LIBRARY.items()},
    **dict.fromkeys([*TYPES, "int", "float", "bool", "len", "cuda.grid", "cuda.gridsize"], (1, 1)),
    **dict.fromkeys(ALLOCATORS, (2, 3)),
    DYNAMIC_ARRAY: (3, 3),
}
VALUES = {*TYPES, *DIMS, *(name for name in SPELLED if re.fullmatch(r"cuda\.\w+", name))}
ATTRIBUTES = {"x", "y", "z", "ndim", "dtype"} | {
    spelling[3:] for spelling in SPELLED if re.fullmatch(r"\{\}\.\w+", spelling)
}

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
    path = re.sub(
        r"^numba(_cuda\.numba)?\.(?=cuda\b)|^tilescope\.kernels\.ladder\.(wide|cores)\.",
        "",
        path,
    )
    bare = _TYPE_HOMES.sub("", path)
    bare = _OTHER_SPELLINGS.get(bare, bare)
    return Api(bare if TYPES.get(bare) in SCALARS else path)
