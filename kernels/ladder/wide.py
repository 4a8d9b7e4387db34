"""Numba intrinsics for vector accesses. Each returns its signature, and `emit` to write its IR."""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, dispatcher, types
from numba.cuda.extending import intrinsic

QUAD = types.UniTuple(types.float32, 4)  # Numba's type for four floats
VECTOR = ir.VectorType(ir.FloatType(), 4)  # LLVM's type for four floats
PAIR = types.UniTuple(types.float32, 2)  # Numba's type for two floats
HALF_VECTOR = ir.VectorType(ir.FloatType(), 2)  # LLVM's type for two floats


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:  # &array[index]
    array_type, index_type = signature.args[:2]  # the intrinsic's first two arguments
    array = context.make_array(array_type)(context, builder, args[0])
    parts = [(args[1], index_type)]  # the value and type of the index along each axis
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True))
    # Adding each axis's offset separately lets the compiler hoist those that a loop leaves fixed.
    pointer = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    for (value, kind), stride in zip(
        parts, cgutils.unpack_tuple(builder, array.strides), strict=True
    ):
        offset = builder.mul(context.cast(builder, value, kind, types.intp), stride, flags=["nsw"])
        pointer = builder.gep(pointer, [offset], inbounds=True)
    return builder.bitcast(pointer, VECTOR.as_pointer())  # load2 and store2 cast it again


@intrinsic
def load4(typing: Any, array: Any, index: Any) -> Any:
    """The four floats from array[index] on, in one access. The address must divide by 16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, args), align=16)
        floats = [builder.extract_element(vector, ir.IntType(32)(i)) for i in range(4)]
        return context.make_tuple(builder, QUAD, floats)

    return QUAD(array, index), emit


@intrinsic
def store4(typing: Any, array: Any, index: Any, quad: Any) -> Any:
    """Stores four floats from array[index] on, in one access. The address must divide by 16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(VECTOR, ir.Undefined)
        for i, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(i))
        builder.store(vector, _address(context, builder, signature, args), align=16)
        return context.get_dummy_value()

    return types.none(array, index, QUAD), emit


@intrinsic
def add4(typing: Any, array: Any, index: Any, quad: Any) -> Any:
    """Adds four floats atomically, from array[index] on: in one access on an H100 or later."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = " ".join(f"red.global.add.f32 [at + {4 * n}], ${n + 1};" for n in range(4))
        if dispatcher.get_current_device().compute_capability >= (9, 0):
            text = "red.global.add.v4.f32 [at], {$1, $2, $3, $4};"  # one PTX atomic, not four
        text = f"{{ .reg .u64 at; cvta.to.global.u64 at, $0; {text} }}"
        at = builder.ptrtoint(_address(context, builder, signature, args), ir.IntType(64))
        given = [at, *cgutils.unpack_tuple(builder, args[2])]  # the operands $0 to $4
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.asm(kind, text, "l,f,f,f,f,~{memory}", given, side_effect=True)
        return context.get_dummy_value()

    return types.none(array, index, QUAD), emit


@intrinsic
def load2(typing: Any, array: Any, index: Any) -> Any:
    """The two floats from array[index] on, in one access. The address must divide by 8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = builder.bitcast(_address(context, builder, signature, args), HALF_VECTOR.as_pointer())
        vector = builder.load(at, align=8)
        floats = [builder.extract_element(vector, ir.IntType(32)(i)) for i in range(2)]
        return context.make_tuple(builder, PAIR, floats)

    return PAIR(array, index), emit


@intrinsic
def store2(typing: Any, array: Any, index: Any, pair: Any) -> Any:  # two floats, in one access
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = builder.bitcast(_address(context, builder, signature, args), HALF_VECTOR.as_pointer())
        vector = ir.Constant(HALF_VECTOR, ir.Undefined)
        for i, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            vector = builder.insert_element(vector, value, ir.IntType(32)(i))
        builder.store(vector, at, align=8)
        return context.get_dummy_value()

    return types.none(array, index, PAIR), emit
