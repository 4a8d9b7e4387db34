"""16-byte loads and stores, which Numba does not offer. The tracer knows both by name."""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic

QUAD = types.UniTuple(types.float32, 4)
VECTOR = ir.VectorType(ir.FloatType(), 4)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    parts = [(args[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True))
    # One step per axis lets the compiler hoist the steps that a loop does not change.
    pointer = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    for (value, kind), stride in zip(
        parts, cgutils.unpack_tuple(builder, array.strides), strict=True
    ):
        offset = builder.mul(context.cast(builder, value, kind, types.intp), stride, flags=["nsw"])
        pointer = builder.gep(pointer, [offset], inbounds=True)
    return builder.bitcast(pointer, VECTOR.as_pointer())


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
