"""C's spelling of names and types."""

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree.types import FLOAT32, ElementType, Group, Type

FLOAT4 = Group((FLOAT32,) * 4)
VECTORS: dict[Type, str] = {FLOAT4: "float4", Group((FLOAT32,) * 2): "float2"}
_RESERVED = """auto bool case catch char const constexpr default delete do double enum explicit
    export extern false float friend goto inline int long mutable namespace new operator private
    protected public register short signed sizeof static struct switch template this throw true
    typedef typename union unsigned using virtual void volatile xor main min max threadIdx blockIdx
    blockDim gridDim warpSize dim3 float2 float4"""


def no_plain_form(what: str, line: int | None) -> Refusal:
    return Refusal(f"{what} has no plain form in C.", line)


def spelled(name: str) -> str:
    return name + "_" * (name in _RESERVED.split())


def type_name(kind: Type, line: int) -> str:
    if kind in VECTORS:
        return VECTORS[kind]
    if isinstance(kind, ElementType) and kind.c_name:
        return kind.c_name
    what = (
        f"The type {kind.name}"
        if isinstance(kind, ElementType)
        else "A tuple or a view in a variable"
    )
    raise no_plain_form(what, line)
