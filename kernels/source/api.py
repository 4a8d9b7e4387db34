"""The library names that a Numba kernel may use, such as `cuda.grid`, `math.sqrt` and `float32`.

The Numba front end reduces each imported name to one spelling with `canonical_name`, and then looks
it up in the tables here. Most of the tables are derived from OPERATIONS, which has an entry for
each operator and library call of the typed tree.
"""

import re
from dataclasses import dataclass

from ..tree.operations import OPERATIONS, SPECIAL_REGISTER_NAMES
from ..tree.types import ARITHMETIC_TYPES, BOOL, ELEMENT_TYPES, ElementType, Space


@dataclass(frozen=True)
class LibraryName:
    """A dotted name such as `cuda.threadIdx`. It stands for an object that is never imported."""

    name: str

    def __repr__(self) -> str:
        return self.name  # so that ast.unparse writes it as source


def _name_in_numba(element: ElementType) -> str:
    return "boolean" if element == BOOL else element.name


# The element types, such as float32, by their names in Numba.
TYPES_BY_NAME = {_name_in_numba(element): element for element in ELEMENT_TYPES}
# `cuda.threadIdx` and the other special registers that have an x, a y and a z.
SPECIAL_REGISTERS = {f"cuda.{register}" for register in SPECIAL_REGISTER_NAMES}
# The functions that declare an array, and the memory that each puts it in.
ALLOCATORS: dict[str, Space] = {"cuda.shared.array": "shared", "cuda.local.array": "local"}
# Tilescope's own function `dynamic_array(shape, dtype, start)`: a view of dynamic shared memory.
DYNAMIC_ARRAY = "dynamic_array"

# The operations that a user may write, by their spelling in Numba. A spelling is a template in
# which `{}` is one operand and `...` is all of them: "{} + {}", "abs(...)", "{}.shape".
OPERATION_BY_SPELLING = {
    operation.numba: operation for operation in OPERATIONS.values() if not operation.is_internal
}
# The operations that are written as a call of a function, by the function's name.
OPERATION_BY_FUNCTION = {
    spelling.removesuffix("(...)"): operation
    for spelling, operation in OPERATION_BY_SPELLING.items()
    if spelling.endswith("(...)") and "{}" not in spelling
}

# The casts, `len`, `cuda.grid` and `cuda.gridsize`. No single operation stands for any of them.
_ONE_ARGUMENT_FUNCTIONS = [
    *TYPES_BY_NAME,
    "int",
    "float",
    "bool",
    "len",
    "cuda.grid",
    "cuda.gridsize",
]
# Each function that a kernel may call, with the fewest and the most arguments that it takes.
LIBRARY_FUNCTIONS: dict[str, tuple[int, int]] = {
    **{name: operation.arity for name, operation in OPERATION_BY_FUNCTION.items()},
    **dict.fromkeys(_ONE_ARGUMENT_FUNCTIONS, (1, 1)),
    **dict.fromkeys(ALLOCATORS, (2, 3)),  # shape, dtype and an optional alignment
    DYNAMIC_ARRAY: (3, 3),  # shape, dtype and start
}
# The names that are values without being called, such as `float32` and `cuda.laneid`.
LIBRARY_VALUES = {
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

# What each undotted name is assumed to mean if a text lacks its imports or uses `import *`.
BARE_LIBRARY_NAMES = {
    **{name: name for name in [*TYPES_BY_NAME, "cuda", "numba", "math", "numpy", "range", "print"]},
    **{name: name for name in LIBRARY_FUNCTIONS if "." not in name},
    "np": "numpy",
    "nb": "numba",
}

# The prefixes that `canonical_name` drops: `numba.` or `numba_cuda.numba.` before `cuda`, and the
# two modules from which a kernel imports Tilescope's own functions, such as `load4`.
_OMITTED_PREFIX = re.compile(
    r"^numba(_cuda\.numba)?\.(?=cuda\b)|^tilescope\.kernels\.ladder\.(wide|cores)\."
)
# The module before an element type's name, such as `numpy.` or `numba.core.types.`.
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
    # This leaves out bf16, which a kernel can only copy or pass to the matrix cores.
    if TYPES_BY_NAME.get(type_name) in ARITHMETIC_TYPES:
        return LibraryName(type_name)
    return LibraryName(path)
