"""C's spelling of names and types."""

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree.types import FLOAT32, Group, Scalar, Type

FLOAT4 = Group((FLOAT32,) * 4)
VECTORS: dict[Type, str] = {FLOAT4: "float4", Group((FLOAT32,) * 2): "float2"}
_RESERVED = """auto bool case catch char const constexpr default delete do double enum explicit
    export extern false float friend goto inline int long mutable namespace new operator private
    protected public register short signed sizeof static struct switch template this throw true
    typedef typename union unsigned using virtual void volatile xor main min max threadIdx blockIdx
    blockDim gridDim warpSize dim3 float2 float4"""
_TYPES = {"float32": "float", "float64": "double", "int64": "int", "bool": "bool", "bf16": "bf16"}
_TYPES |= {"int32": "int", "int16": "short", "uint32": "unsigned", "uint64": "size_t"}


def no_plain_form(what: str, line: int | None) -> Refusal:
    return Refusal(f"{what} has no plain form in C.", line)


def spelled(name: str) -> str:
    return name + "_" * (name in _RESERVED.split())


def type_name(kind: Type, line: int) -> str:
    """Numba's integers have 64 bits, but an index in CUDA C is an `int`."""
    if kind in VECTORS:
        return VECTORS[kind]
    if isinstance(kind, Scalar) and kind.name in _TYPES:
        return _TYPES[kind.name]
    what = (
        f"The type {kind.name}" if isinstance(kind, Scalar) else "A tuple or a view in a variable"
    )
    raise no_plain_form(what, line)
