"""The library names that a Numba kernel may use, however the kernel's imports spell them.

Most of the tables here are derived from the table of operations in tree/operations.py.
"""

import re
from dataclasses import dataclass

from ..tree.operations import OPERATIONS, REGISTERS
from ..tree.types import BOOL, ELEMENT_TYPES, SCALARS, Space


@dataclass(frozen=True)
class LibraryName:
    """A dotted name such as `cuda.threadIdx`. It stands for an object that is never imported."""

    name: str

    def __repr__(self) -> str:
        return self.name  # so that ast.unparse writes it as source


# The element types, by their names in Numba.
TYPES_BY_NAME = {
    "boolean" if element == BOOL else element.name: element for element in ELEMENT_TYPES
}
# `cuda.threadIdx` and the other special registers that have an x, a y and a z.
SPECIAL_REGISTERS = {f"cuda.{register}" for register in REGISTERS}
# The functions that declare an array, and the memory that each puts it in.
ALLOCATORS: dict[str, Space] = {"cuda.shared.array": "shared", "cuda.local.array": "local"}
# `dynamic_array(shape, dtype, start)`, from ladder/cores.py, is a view of dynamic shared memory.
DYNAMIC_ARRAY = "dynamic_array"

# The operations by their spelling in Numba, without those that only a lowering or a pass may use.
# The keys are templates, in which `{}` and `...` are operands: "{} + {}", "abs(...)", "{}.shape".
OPERATION_BY_SPELLING = {
    operation.numba: operation for operation in OPERATIONS.values() if not operation.is_internal
}
# The operations that are written as a call of a function, by the function's name.
OPERATION_BY_FUNCTION = {
    spelling.removesuffix("(...)"): operation
    for spelling, operation in OPERATION_BY_SPELLING.items()
    if spelling.endswith("(...)") and "{}" not in spelling
}

# Each function that a kernel may call, with the fewest and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[int, int]] = {
    **{name: operation.arguments for name, operation in OPERATION_BY_FUNCTION.items()},
    **dict.fromkeys(
        [*TYPES_BY_NAME, "int", "float", "bool", "len", "cuda.grid", "cuda.gridsize"], (1, 1)
    ),
    **dict.fromkeys(ALLOCATORS, (2, 3)),  # shape, dtype and an optional alignment
    DYNAMIC_ARRAY: (3, 3),  # shape, dtype and start
}
# The names that are values without being called, such as `float32` and `cuda.laneid`.
VALUES = {
    *TYPES_BY_NAME,
    *SPECIAL_REGISTERS,
    *(spelling for spelling in OPERATION_BY_SPELLING if re.fullmatch(r"cuda\.\w+", spelling)),
}
# The attributes that a kernel may read from a value, such as `x` and `shape`.
ATTRIBUTES = {"x", "y", "z", "ndim", "dtype"} | {
    spelling.removeprefix("{}.")
    for spelling in OPERATION_BY_SPELLING
    if re.fullmatch(r"\{\}\.\w+", spelling)
}

# The library name that each bare name stands for if a text lacks its imports or uses `import *`.
USUAL_NAMES = {
    **{name: name for name in [*TYPES_BY_NAME, "cuda", "numba", "math", "numpy", "range", "print"]},
    **{name: name for name in FUNCTIONS if "." not in name},
    "np": "numpy",
    "nb": "numba",
}

# The prefixes that `canonical_name` drops: the packages that hold `cuda`, and the modules that hold
# Tilescope's intrinsics such as `load4`.
_OMITTED_PREFIX = re.compile(
    r"^numba(_cuda\.numba)?\.(?=cuda\b)|^tilescope\.kernels\.ladder\.(wide|cores)\."
)
# The modules from which an element type can be imported.
_TYPE_MODULE_PREFIX = re.compile(r"^((numba|cuda)(\.core)?(\.types)?|numpy|cupy)\.(?=\w+$)")
# NumPy's and Numba's other names for the element types.
_TYPE_ALIASES = {
    **dict.fromkeys(["f4", "single"], "float32"),
    **dict.fromkeys(["f8", "double"], "float64"),
    **dict.fromkeys(["i4", "intc"], "int32"),
    **dict.fromkeys(["i8", "intp", "int_"], "int64"),
    "u4": "uint32",
    "bool_": "boolean",
}


def canonical_name(path: str) -> LibraryName:
    """Returns the spelling of a dotted path that this module's tables use.

    For example, `numba.cuda.grid` becomes `cuda.grid`, and `numpy.single` becomes `float32`.
    """
    path = _OMITTED_PREFIX.sub("", path)
    type_name = _TYPE_MODULE_PREFIX.sub("", path)
    type_name = _TYPE_ALIASES.get(type_name, type_name)
    # SCALARS are the element types that a kernel can do arithmetic on, which leaves out bf16.
    return LibraryName(type_name if TYPES_BY_NAME.get(type_name) in SCALARS else path)
