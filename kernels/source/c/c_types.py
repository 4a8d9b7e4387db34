"""C's types, reduced from libclang's description to what the C front end needs.

`from_clang` converts the type of a node in clang's syntax tree to a `CType`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from clang.cindex import TypeKind

POINTER_BYTES = 8
# Types are followed only this deep, so that a struct that points to its own type is finite.
_MAX_NESTING = 6
# fmt: off
_NUMBER_KINDS = {
    TypeKind.BOOL: "bool", TypeKind.FLOAT: "float", TypeKind.DOUBLE: "float",
    TypeKind.CHAR_S: "int", TypeKind.SCHAR: "int", TypeKind.SHORT: "int", TypeKind.INT: "int",
    TypeKind.LONG: "int", TypeKind.LONGLONG: "int", TypeKind.ENUM: "int",
    TypeKind.CHAR_U: "uint", TypeKind.UCHAR: "uint", TypeKind.USHORT: "uint",
    TypeKind.UINT: "uint", TypeKind.ULONG: "uint", TypeKind.ULONGLONG: "uint",
}
# fmt: on
_ADDRESS_KINDS = {
    TypeKind.POINTER: "pointer",
    TypeKind.LVALUEREFERENCE: "reference",
    TypeKind.RVALUEREFERENCE: "reference",
}
_VECTOR_NAME = re.compile(r"(const |volatile )*(float[24]|u?int4)")


@dataclass(frozen=True)
class CType:
    """A C type with its typedefs resolved.

    A "vector" is a float2, a float4, or an int4 that moves floats. CUDA's other vector types, such
    as int2, are ordinary structs.
    """

    kind: str  # bool, int, uint, float, pointer, reference, array, vector, struct, void or other
    spelling: str = field(compare=False)  # as the author wrote the type, for messages
    bytes: int = 0
    element: "CType | None" = None  # the type that is pointed to, or that of each item
    count: int = 0  # the length of an array or a vector; 0 for an array declared with `[]`
    fields: tuple[tuple[str, "CType"], ...] = ()  # the name and the type of each member
    is_const: bool = field(default=False, compare=False)
    # Where a kernel copies four floats at once as an int4, Tilescope declares int4 to clang with
    # float members. This flag lets the front end refuse code that uses those members as integers.
    is_int4: bool = field(default=False, compare=False)

    @property
    def is_number(self) -> bool:
        return self.kind in ("bool", "int", "uint", "float")

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_array_or_vector(self) -> bool:
        return self.kind in ("array", "vector")

    @property
    def innermost(self) -> "CType":
        """The type without its array and vector dimensions, such as `float` for `float4[2][8]`."""
        return self.element.innermost if self.element and self.is_array_or_vector else self

    def member_index(self, name: str) -> int:
        """Returns the position of a member in this struct or vector."""
        return [member for member, _ in self.fields].index(name)


C_BOOL = CType(kind="bool", spelling="bool", bytes=1)
C_INT = CType(kind="int", spelling="int", bytes=4)
C_LONG = CType(kind="int", spelling="long long", bytes=8)


def from_clang(clang_type: Any, depth: int = 0) -> CType:
    """Converts a `clang.cindex.Type`. `depth` counts the types that enclose this one."""
    canonical = clang_type.get_canonical()  # with its typedefs resolved
    spelling = clang_type.spelling
    if canonical.kind in _NUMBER_KINDS:
        is_const = canonical.is_const_qualified()
        kind = _NUMBER_KINDS[canonical.kind]
        return CType(kind, spelling, canonical.get_size(), is_const=is_const)
    if depth > _MAX_NESTING:
        return CType("other", spelling)
    if canonical.kind in _ADDRESS_KINDS:
        pointee = from_clang(canonical.get_pointee(), depth + 1)
        return CType(_ADDRESS_KINDS[canonical.kind], spelling, POINTER_BYTES, pointee)
    if canonical.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY):
        element = from_clang(canonical.get_array_element_type(), depth + 1)
        count = max(0, canonical.get_array_size())  # libclang gives -1 for `[]`
        return CType("array", spelling, count * element.bytes, element, count)
    if canonical.kind == TypeKind.RECORD:
        return _struct_or_vector(canonical, spelling, depth)
    return CType("void" if canonical.kind == TypeKind.VOID else "other", spelling)


def _struct_or_vector(record: Any, spelling: str, depth: int) -> CType:
    """Converts a record, which is libclang's word for a struct, a class or a union."""
    fields = tuple(
        (member.spelling, from_clang(member.type, depth + 1)) for member in record.get_fields()
    )
    is_const = record.is_const_qualified()
    has_float_members = bool(fields) and all(member.kind == "float" for _, member in fields)
    if not (has_float_members and _VECTOR_NAME.fullmatch(record.spelling)):
        kind = "struct" if fields else "other"
        return CType(kind, spelling, record.get_size(), fields=fields, is_const=is_const)
    _, element = fields[0]  # all the components of a vector have the same type
    return CType(
        "vector",
        spelling,
        record.get_size(),
        element,
        count=len(fields),
        fields=fields,
        is_const=is_const,
        is_int4=record.spelling.endswith("int4"),
    )
