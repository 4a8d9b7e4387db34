"""Facts about a launch that Numba cannot see, handed to its optimiser."""

from typing import Any

from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic


@intrinsic
def with_shape(typing: Any, array: Any, shape: Any) -> Any:
    """The same array with a constant shape, so that its strides and bounds fold away."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fixed = context.make_array(array)(context, builder, args[0])
        sides = cgutils.unpack_tuple(builder, args[1])
        item = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        fixed.shape = cgutils.pack_array(builder, sides)
        fixed.strides = cgutils.pack_array(
            builder, [*(builder.mul(s, item) for s in sides[1:]), item]
        )
        return fixed._getvalue()

    return array(array, types.UniTuple(types.intp, array.ndim)), emit


@intrinsic
def assume(typing: Any, index: Any, limit: Any) -> Any:
    """Promises that 0 <= index < limit, so that sign fixes and bounds tests fold away."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.assume(builder.icmp_unsigned("<", *args))
        return context.get_dummy_value()

    return types.none(types.int32, types.int32), emit
