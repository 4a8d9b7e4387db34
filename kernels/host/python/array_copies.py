"""Models of the calls that move, convert or reshape an array, as functions and as methods.

A method's array is the call's first argument, so `np.ravel(x)` and `x.ravel()` share one model.

A *model* imitates a library's function: it records the call's effects on memory, and returns a
stand-in for the result. A *side* of an array is the length of one of its axes. An array's `order`
is "C" for row-major, "F" for column-major, or "strided" for a view with gaps. `Memory.EITHER` is
memory that both the host and the GPU may use, or whose place is unknown.
"""

import operator
from collections.abc import Callable
from dataclasses import replace

from ..steps import Copy
from ..values import Memory, Scalar
from .arithmetic import compute, product
from .array_makers import from_values, memory_of_device, placement, sides_from
from .arrays import (
    allocate,
    copy_into,
    dense_strides,
    duplicate,
    give_to_unknown_code,
    have_equal_sides,
    known_sides,
    nearest_dense_order,
    pointer_to,
    read,
    shape_text,
    transposed,
    write,
)
from .containers import items_of
from .element_types import element_named, element_of
from .objects import Array, ElementType, Order, Value, is_integer
from .recorder import Call

Model = Callable[[Call, Array], Value]


def as_array(call: Call) -> Value:
    """Models `np.array`, `cp.asarray`, `torch.tensor` and the other functions in CONVERTERS."""
    source = call.argument(0, "object", "a", "data")
    dtype = call.argument(1, "dtype")
    if not isinstance(source, Array):
        return from_values(call, source, dtype)
    memory, library = placement(call, like=source)
    element = element_of(dtype, source.element)
    order = _stated_order(call, None) or source.order
    if call.name == "ascontiguousarray":
        order = "C"
    elif call.name == "asfortranarray":
        order = "F"
    is_in_right_memory = source.buffer.memory in (memory, Memory.EITHER)
    always_copies = call.name in ("array", "matrix", "tensor")
    is_unchanged = (element, order) == (source.element, source.order)
    if is_in_right_memory and is_unchanged and not always_copies:
        return replace(source, library=library)
    if order == "strided":
        order = nearest_dense_order(source)
    return duplicate(call.recorder, source, library, memory, element, order)


def to_device(call: Call) -> Value:
    source = call.argument(0, "obj", "ary")
    if not isinstance(source, Array):
        source = from_values(Call(call.recorder, "numpy.array", []), source, dtype=None)
    target = call.argument(3, "to")
    if isinstance(target, Array):
        _transfer(call, target, source)
        return target
    if call.argument(2, "copy") == Scalar(False):
        return allocate(
            call.recorder, "cuda", Memory.DEVICE, source.sides, source.element, source.order
        )
    return duplicate(call.recorder, source, "cuda", Memory.DEVICE)


def _stated_order(call: Call, position: int | None) -> Order | None:
    """Returns the call's `order` argument if it is "C" or "F", and otherwise None."""
    order = call.argument(position, "order")
    if order == "F":
        return "F"
    return "C" if order == "C" else None


def _transfer(call: Call, target: Array, source: Array) -> None:
    """Copies bytes between the host and the device. Numba requires equal types and shapes."""
    recorder = call.recorder
    if target.element and source.element and target.element != source.element:
        recorder.crash(
            f"`{call.name}` cannot copy an array of {source.element} to one of {target.element}."
        )
    if target.sides is not None and source.sides is not None:
        # Numba ignores the axes of length 1.
        target_sides = [side for side in target.sides if side.value != 1]
        source_sides = [side for side in source.sides if side.value != 1]
        differ = recorder.certainly_differ(product(target.sides), product(source.sides))
        if len(target_sides) == len(source_sides):
            differ = differ or any(map(recorder.certainly_differ, target_sides, source_sides))
        if differ:
            recorder.crash(
                f"`{call.name}` cannot copy an array of shape {shape_text(source.sides)} "
                f"to one of shape {shape_text(target.sides)}."
            )
    if have_equal_sides(target, source):
        copy_into(recorder, target, source)
    else:
        recorder.record(Copy(recorder.line, pointer_to(target), pointer_to(source), bytes=None))


def _require_numba_array(call: Call, array: Array) -> None:
    if array.library == "numpy" and array.buffer.memory is Memory.HOST:
        call.recorder.crash(
            f"A NumPy array has no `{call.name}`. Only an array on the device has that method."
        )


def _copy_to_host(call: Call, array: Array) -> Value:
    """Models Numba's `copy_to_host`, and CuPy's `get` and `asnumpy`."""
    if call.name == "copy_to_host":
        _require_numba_array(call, array)
    target = call.argument(1 if call.name == "copy_to_host" else None, "ary", "out")
    if isinstance(target, Array):
        _transfer(call, target, array)
        return target
    return duplicate(call.recorder, array, "numpy", Memory.HOST)


def _copy_to_device(call: Call, array: Array) -> Value:
    """Models Numba's `array.copy_to_device(source)` and CuPy's `array.set(source)`."""
    if call.name == "copy_to_device":
        _require_numba_array(call, array)
    source = call.argument(1, "ary", "arr")
    if isinstance(source, Array):
        _transfer(call, array, source)
    else:
        write(call.recorder, array, [source])
    return None


def _copy_from(call: Call, array: Array) -> Value:
    """Models `np.copyto(array, source)`, `array.copy_(source)` and `array.fill(value)`."""
    source = call.argument(1, "src", "value")
    if isinstance(source, Array):
        copy_into(call.recorder, array, source)
    else:
        write(call.recorder, array, [Scalar(0) if call.name == "zero_" else source])
    return array


def _randomise(call: Call, array: Array) -> Value:
    write(call.recorder, array)
    return array


def _copy(call: Call, array: Array) -> Value:
    return duplicate(call.recorder, array, order=_stated_order(call, 1))


def _copy_method(call: Call, array: Array) -> Value:
    """Models `array.copy()`, which unlike `np.copy(array)` is row-major by default."""
    # These two orders keep the layout of the original.
    if call.argument(1, "order") in ("K", "A"):
        return duplicate(call.recorder, array)
    return duplicate(call.recorder, array, order=_stated_order(call, 1) or "C")


def _astype(call: Call, array: Array) -> Value:
    element = element_of(call.argument(1, "dtype"))
    order = _stated_order(call, 2) or nearest_dense_order(array)
    may_share = call.argument(None, "copy") == Scalar(False)
    if may_share and (element, order) == (array.element, array.order):
        return array
    return duplicate(call.recorder, array, element=element, order=order)


def _move_tensor(call: Call, array: Array) -> Value:
    """Models PyTorch's `.to(device, dtype)`, `.cuda()`, `.cpu()`, `.float()` and their kin."""
    memory = {"cuda": Memory.DEVICE, "cpu": Memory.HOST}.get(call.name, array.buffer.memory)
    element = element_named(call.name, "torch") or array.element
    if call.name in ("to", "type"):
        stated = [call.argument(None, "device"), call.argument(None, "dtype")]
        for argument in [*call.arguments[1:], *stated]:
            if isinstance(argument, ElementType):
                element = argument.name
            elif isinstance(argument, Array):
                memory, element = argument.buffer.memory, argument.element
            elif argument is not None:
                memory = memory_of_device(argument)
    if (memory, element) == (array.buffer.memory, array.element):
        return array
    return duplicate(call.recorder, array, "torch", memory, element)


def _contiguous(call: Call, array: Array) -> Value:
    return array if array.order == "C" else duplicate(call.recorder, array, order="C")


def _view_in(library: str) -> Model:
    """Returns the model of a call that gives the same memory as another library's array."""
    return lambda call, array: replace(array, library=library)


def _transpose(call: Call, array: Array) -> Value:
    """Models `transpose`, `t`, `permute` and `swapaxes`. Only a matrix keeps a known shape."""
    axes = call.arguments[1:]
    if len(axes) == 1:
        axes = items_of(axes[0]) or axes
    if not axes:
        return transposed(array)
    if array.sides and len(array.sides) == len(axes) == 2 and all(map(is_integer, axes)):
        # The remainder turns the axes -2 and -1 into 0 and 1.
        first, second = (axis.value % 2 for axis in axes)
        # PyTorch's `transpose` names two axes to exchange, and NumPy's gives their new order.
        # An array whose library is "" came from outside the program, and may be a tensor.
        exchanges = call.name == "swapaxes" or (
            call.name == "transpose" and array.library in ("torch", "")
        )
        if first != second and (exchanges or first == 1):
            return transposed(array)
        return array
    return replace(array, sides=None, strides=(), order="strided")


def _reshape(call: Call, array: Array) -> Value:
    """Models `reshape`, `ravel`, `flatten` and `view`."""
    recorder = call.recorder
    shape = call.arguments[1:] or [call.argument(None, "shape", "newshape")]
    order = _stated_order(call, None) or "C"
    if call.name in ("ravel", "flatten"):
        shape, order = [Scalar(-1)], _stated_order(call, 1) or "C"
    elif isinstance(shape[-1], str):
        order = "F" if shape.pop() == "F" else "C"
    if call.name == "view" and (not shape or element_of(shape[0])):
        # `view(dtype)` reads the bytes as another type, which is not modelled.
        give_to_unknown_code(recorder, [array], may_write=True)
        return call.unknown()
    size = call.unknown() if array.sides is None else product(array.sides)
    # One side may be given as -1, and is then inferred from the number of elements.
    wanted = sides_from(recorder, shape)
    stated = [side for side in wanted if not (is_integer(side) and side.value == -1)]
    inferred = compute(operator.floordiv, size, product(stated)) if stated else size
    sides = known_sides([side if side in stated else inferred for side in wanted])

    if sides is not None and isinstance(size, Scalar) and product(sides).value != size.value:
        if recorder.are_comparable(product(stated), size):
            recorder.crash(
                f"An array of {size.value:,} elements cannot be reshaped to "
                f"{shape_text(tuple(wanted))}."
            )
        # The sizes differ only because the judge changed one of them, as when a 4 changes in
        # `np.arange(16).reshape(4, 4)`. So carry on with a new array of the wanted shape.
        result = allocate(recorder, array.library, array.buffer.memory, sides, array.element, order)
        copy_into(recorder, result, array)
        return result

    if have_equal_sides(array, replace(array, sides=sides)) and call.name != "flatten":
        return replace(array, sides=sides)
    is_vector = array.sides is not None and len(array.sides) == 1 and array.order == "C"
    always_copies = call.name == "flatten" and array.library != "torch"
    if always_copies or (array.order != order and not is_vector):
        array = duplicate(recorder, array, order=order)
    if sides is not None and len(sides) < 2:
        order = "C"
    strides = dense_strides(sides, order)
    return replace(array, sides=sides, strides=strides, order=order, is_transposed=False)


def _pad(call: Call, array: Array) -> Value:
    """Models `pad`, as a larger array whose elements are computed from the original."""
    widths = call.argument(1, "pad_width", "pad")
    pairs = _padding_of_axes(widths, len(array.sides or ()), call.library)
    sides = None
    if array.sides and pairs and len(pairs) == len(array.sides):
        sides = known_sides(
            [
                compute(lambda *parts: sum(parts), side, *pair)
                for side, pair in zip(array.sides, pairs, strict=True)
            ]
        )
    read(call.recorder, array)
    result = allocate(call.recorder, array.library, array.buffer.memory, sides, array.element)
    write(call.recorder, result, [array])
    return result


def _padding_of_axes(widths: Value, axis_count: int, library: str) -> list[list[Value]] | None:
    """Returns the elements that `pad` adds before and after each axis, or None if unknown."""
    items = [widths, widths] if isinstance(widths, Scalar) else items_of(widths)
    if not items:
        return None
    if library == "torch":  # one flat list, with the last axis first
        pairs = [items[start : start + 2] for start in range(0, len(items), 2)]
        return [[]] * (axis_count - len(pairs)) + pairs[::-1]
    # In NumPy one width stands for both ends of an axis, and one pair stands for all axes.
    if all(isinstance(item, Scalar) for item in items):
        return [_before_and_after(items)] * axis_count
    pairs = [_before_and_after(items_of(item) or [item]) for item in items]
    return pairs * axis_count if len(pairs) == 1 else pairs


def _before_and_after(widths: list[Value]) -> list[Value]:
    return [widths[0], widths[0]] if len(widths) == 1 else widths[:2]


# The functions that `as_array` models.
CONVERTERS = (
    *("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray"),
    *("matrix", "asmatrix", "tensor", "as_tensor"),
)
# The functions whose first argument is an array.
FUNCTIONS: dict[str, Model] = {
    **dict.fromkeys(["reshape", "ravel", "flatten"], _reshape),
    **dict.fromkeys(["transpose", "t", "permute", "swapaxes"], _transpose),
    **dict.fromkeys(["copy", "clone", "deepcopy"], _copy),
    "astype": _astype,
    "copyto": _copy_from,
    "asnumpy": _copy_to_host,
    "as_cuda_array": _view_in("cuda"),
    "from_numpy": _view_in("torch"),
    "pad": _pad,
}
METHODS: dict[str, Model] = {
    **FUNCTIONS,
    **dict.fromkeys(["copy_to_host", "get"], _copy_to_host),
    **dict.fromkeys(["copy_to_device", "set"], _copy_to_device),
    **dict.fromkeys(["copy_", "fill", "fill_", "zero_"], _copy_from),
    **dict.fromkeys(["uniform_", "normal_", "random_"], _randomise),
    **dict.fromkeys(["to", "type", "cuda", "cpu", "float", "double", "half"], _move_tensor),
    **dict.fromkeys(["bfloat16", "int", "long"], _move_tensor),
    **dict.fromkeys(["detach", "pin_memory", "requires_grad_"], _view_in("torch")),
    "copy": _copy_method,
    "view": _reshape,
    "contiguous": _contiguous,
    "numpy": _view_in("numpy"),
    "bind": _view_in("cuda"),
}
