"""Numba intrinsics for the PTX of matrix cores and asynchronous copies (compute capability 8.0).

Each takes its arguments' types, and returns its signature and `emit`, which writes its LLVM IR.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic

from tilescope.kernels.ladder.wide import _address  # emits the IR for &array[index]

bf16 = types.uint16  # just the bits, since only the matrix cores do arithmetic on them
WORD, FLOAT, VOID, SHARED_SPACE = ir.IntType(32), ir.FloatType(), ir.VoidType(), 3  # LLVM's terms


def _ptx(builder: Any, text: str, limits: str, given: list[Any], result: Any = VOID) -> Any:
    kind = ir.FunctionType(result, [value.type for value in given])  # `given`: the PTX's operands
    return builder.asm(kind, text, limits, given, side_effect=True)  # `limits`: LLVM's constraints


def _in_shared(builder: Any, pointer: Any) -> Any:
    """Converts a pointer to the 32-bit offset into shared memory that these instructions take."""
    bytewise = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    offset = builder.addrspacecast(bytewise, ir.IntType(8).as_pointer(SHARED_SPACE))
    return builder.ptrtoint(offset, WORD)


def _registers(context: Any, builder: Any, kind: Any, array: Any, each: Any, count: int) -> Any:
    first = builder.bitcast(  # `kind` is the array's Numba type, and `each` an LLVM element type
        context.make_array(kind)(context, builder, array).data, each.as_pointer()
    )
    return [builder.gep(first, [WORD(n)], inbounds=True) for n in range(count)]  # &array[n]


@intrinsic
def dynamic_array(typing: Any, sides: Any, element: Any, start: Any) -> Any:
    """An array that begins `start` bytes into dynamic shared memory, which may exceed 48 KB."""
    kind = types.Array(element.instance_type, len(sides), "C")  # `sides` is its shape

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not (memory := builder.module.globals.get("dynamic_memory")):
            empty = ir.ArrayType(ir.IntType(8), 0)
            memory = ir.GlobalVariable(builder.module, empty, "dynamic_memory", SHARED_SPACE)
            memory.linkage, memory.align = "external", 128
        first = builder.gep(builder.addrspacecast(memory, ir.IntType(8).as_pointer()), [args[2]])
        shape, array = (
            cgutils.unpack_tuple(builder, args[0]),
            context.make_array(kind)(context, builder),
        )
        strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for side in shape[:0:-1]:  # row-major: from the last side back to the second
            strides.insert(0, builder.mul(side, strides[0]))
        data = builder.bitcast(first, array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return kind(types.UniTuple(types.intp, len(sides)), element, types.intp), emit


@intrinsic
def copy_async(typing: Any, shared: Any, to: Any, matrix: Any, at: Any) -> Any:
    """Starts to copy 16 bytes from matrix[at] to shared[to], without using a register."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = _in_shared(builder, _address(context, builder, signature, args))
        source = _address(context, builder, types.none(matrix, at), args[2:])  # &matrix[at]
        text = (
            "{ .reg .u64 at; cvta.to.global.u64 at, $1; cp.async.cg.shared.global [$0], [at], 16; }"
        )
        _ptx(builder, text, "r,l,~{memory}", [target, builder.ptrtoint(source, ir.IntType(64))])
        return context.get_dummy_value()

    return types.none(shared, to, matrix, at), emit


@intrinsic
def commit_copies(typing: Any) -> Any:
    """Closes a batch (PTX's group) of the copies that this thread has started since the last."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _ptx(builder, "cp.async.commit_group;", "~{memory}", [])
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def wait_for_copies(typing: Any, groups: Any) -> Any:
    """Waits until at most `groups` (a constant) of this thread's batches of copies are pending."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _ptx(builder, "cp.async.wait_group $0;", "n,~{memory}", list(args))
        return context.get_dummy_value()

    return types.none(types.int32), emit


def _ldmatrix(suffix: str) -> Any:  # returns the `emit` of an ldmatrix instruction
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = f"ldmatrix.sync.aligned.m8n8.x4{suffix}.shared.b16 {{$0, $1, $2, $3}}, [$4];"
        row = _in_shared(builder, _address(context, builder, signature, args))
        words = _ptx(
            builder, text, "=r,=r,=r,=r,r,~{memory}", [row], ir.LiteralStructType([WORD] * 4)
        )
        for n, place in enumerate(
            _registers(context, builder, signature.args[2], args[2], WORD, 4)
        ):
            builder.store(builder.extract_value(words, n), place)
        return context.get_dummy_value()

    return emit


@intrinsic
def load_fragments(typing: Any, shared: Any, at: Any, fragment: Any) -> Any:
    """Each lane addresses 8 values, shared[at], and gets its `fragment` of four 8 x 8 matrices."""
    return types.none(shared, at, fragment), _ldmatrix("")


@intrinsic
def load_transposed(typing: Any, shared: Any, at: Any, fragment: Any) -> Any:
    """Like load_fragments, but transposes each 8 x 8 matrix, as mma needs for B."""
    return types.none(shared, at, fragment), _ldmatrix(".trans")


@intrinsic
def mma(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """The warp does sums += a @ b, 16 x 16 by 16 x 8. A lane holds 4 sums, 8 of a and 4 of b."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        totals = _registers(context, builder, sums, args[0], FLOAT, 4)
        factors = _registers(context, builder, a, args[1], WORD, 4)
        factors += _registers(context, builder, b, args[2], WORD, 2)
        text = (
            "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
            "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
        )
        given, limits = [*map(builder.load, factors + totals)], "=f,=f,=f,=f,r,r,r,r,r,r,f,f,f,f"
        results = _ptx(builder, text, limits, given, ir.LiteralStructType([FLOAT] * 4))
        for n, place in enumerate(totals):
            builder.store(builder.extract_value(results, n), place)
        return context.get_dummy_value()

    return types.none(sums, a, b), emit
