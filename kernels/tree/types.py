"""The types that a value in the tree can have."""

from typing import Literal, NamedTuple

Space = Literal["global", "shared", "local", "any"]  # "any": it depends on the path taken


class Scalar(NamedTuple):
    name: str
    kind: Literal["bool", "int", "uint", "float"]
    bytes: int

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")


class Array(NamedTuple):
    element: Scalar
    rank: int
    space: Space


class Group(NamedTuple):
    """A fixed number of values, such as the four of a 16-byte load."""

    items: tuple["Type", ...]


class TypeName(NamedTuple):
    """An element type that is handed round as a value."""

    scalar: Scalar


Type = Scalar | Array | Group | TypeName

BOOL = Scalar("bool", "bool", 1)
INT64, UINT64 = Scalar("int64", "int", 8), Scalar("uint64", "uint", 8)
FLOAT32, FLOAT64 = Scalar("float32", "float", 4), Scalar("float64", "float", 8)
BF16 = Scalar("bf16", "float", 2)  # only ever moved, or multiplied by the matrix cores
NOTHING = Group(())  # what a call with no result gives
LITERALS = {bool: BOOL, int: INT64, float: FLOAT64}
SCALARS = (
    *(BOOL, FLOAT32, FLOAT64, INT64, UINT64),
    *(Scalar(f"int{8 * size}", "int", size) for size in (1, 2, 4)),
    *(Scalar(f"uint{8 * size}", "uint", size) for size in (1, 2, 4)),
)
