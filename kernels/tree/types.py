"""The types of the expressions in the typed tree, Tilescope's IR for a kernel.

A value is a number (`ElementType`), an array (`Array`), a tuple (`Group`), or the name of an
element type (`TypeName`).
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

# The memory that an array lies in. It is "any" if that depends on the branch taken.
Space = Literal["global", "shared", "local", "any"]
FLOAT32_SIGNIFICANT_BITS = 24


@dataclass(frozen=True, eq=False)
class ElementType:
    """The type of one number. Each is made once, in this file, and is compared by identity."""

    name: str  # as Numba spells it, such as "float32"; users see this name too
    kind: Literal["bool", "int", "uint", "float"]
    bytes: int
    c_name: str = ""  # its spelling in printed CUDA C, or empty if there is none
    significant_bits: int = 0  # the precision of a float's significand
    # True of bf16, whose bits are the top 16 of a float32. NumPy lacks it, so shifts convert it.
    is_upper_half_of_float32: bool = False
    # A kernel cannot do ordinary arithmetic on it, but only copy it or pass it to the `mma`
    # instruction of the matrix (tensor) cores.
    needs_matrix_cores: bool = False
    least_capability: tuple[int, int] = (0, 0)  # the lowest compute capability that supports it
    # Its value in the enum cudaDataType_t, for calling cuBLAS. None if it is not timed on a GPU.
    cuda_data_type: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return element_type, (self.name,)  # so that unpickling gives the one instance

    def __repr__(self) -> str:
        return self.name

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_low_precision(self) -> bool:
        """Whether it is a float less exact than float32, such as bf16."""
        return self.kind == "float" and self.significant_bits < FLOAT32_SIGNIFICANT_BITS

    @property
    def dtype(self) -> np.dtype:
        """The NumPy type that holds its values in the tracer.

        A matrix-core type is held as float32, the type in which its products are summed.
        """
        return np.dtype("float32" if self.needs_matrix_cores else self.name)

    def encoded(self, matrix: np.ndarray) -> np.ndarray:
        """Returns the matrix with the bits that it has in a GPU's memory, so bf16 as uint16."""
        if self.is_upper_half_of_float32:
            # The shift rounds towards zero. Only test inputs are encoded, so any rounding will do.
            return (matrix.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        return matrix.astype(self.name, copy=False)

    def rounded(self, matrix: np.ndarray) -> np.ndarray:
        """Returns the matrix rounded to this type, in an array of `dtype`."""
        if self.is_upper_half_of_float32:
            return (self.encoded(matrix).astype(np.uint32) << 16).view(np.float32)
        return self.encoded(matrix).astype(self.dtype, copy=False)


class Array(NamedTuple):
    """The type of an array, or of a view of one. `rank` is its number of axes."""

    element: ElementType
    rank: int
    space: Space


class Group(NamedTuple):
    """The type of a tuple, such as the four floats that a 16-byte load returns."""

    items: tuple["Type", ...]


class TypeName(NamedTuple):
    """The type of an expression that names an element type, such as `float32` or `A.dtype`."""

    scalar: ElementType


Type = ElementType | Array | Group | TypeName

BOOL = ElementType("bool", kind="bool", bytes=1, c_name="bool")
# Numba gives every index 64 bits. Printed C uses `int` for one, as a CUDA programmer would.
INT64 = ElementType("int64", kind="int", bytes=8, c_name="int")
UINT64 = ElementType("uint64", kind="uint", bytes=8, c_name="size_t")
FLOAT32 = ElementType(
    "float32",
    kind="float",
    bytes=4,
    c_name="float",
    significant_bits=FLOAT32_SIGNIFICANT_BITS,
    cuda_data_type=0,  # CUDA_R_32F
)
FLOAT64 = ElementType("float64", kind="float", bytes=8, c_name="double", significant_bits=53)
BF16 = ElementType(
    "bf16",
    kind="float",
    bytes=2,
    c_name="bf16",
    significant_bits=8,
    is_upper_half_of_float32=True,
    needs_matrix_cores=True,
    least_capability=(8, 0),
    cuda_data_type=14,  # CUDA_R_16BF
)
ELEMENT_TYPES = (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    ElementType("int8", kind="int", bytes=1),
    ElementType("int16", kind="int", bytes=2, c_name="short"),
    ElementType("int32", kind="int", bytes=4, c_name="int"),
    ElementType("uint8", kind="uint", bytes=1),
    ElementType("uint16", kind="uint", bytes=2),
    ElementType("uint32", kind="uint", bytes=4, c_name="unsigned"),
    BF16,
)
# The element types that a kernel can do ordinary arithmetic on.
ARITHMETIC_TYPES = tuple(element for element in ELEMENT_TYPES if not element.needs_matrix_cores)
FLOAT_TYPES = tuple(element for element in ELEMENT_TYPES if element.kind == "float")
VOID = Group(())  # the type of a call that has no result
LITERAL_TYPES = {bool: BOOL, int: INT64, float: FLOAT64}  # the type of each kind of Python literal
_BY_NAME = {element.name: element for element in ELEMENT_TYPES}


def element_type(name: str) -> ElementType:
    return _BY_NAME[name]


def is_float(value_type: Type) -> bool:
    return isinstance(value_type, ElementType) and value_type.kind == "float"


def space_of(value_type: Type) -> Space | None:
    """Returns the memory that an array lies in, or None if this is not an array's type."""
    return value_type.space if isinstance(value_type, Array) else None
