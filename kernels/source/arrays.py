"""Models what NumPy, CuPy, PyTorch and Numba calls in host code do to an array's shape and layout.

Host code, which is the Python around a kernel, is never run. Its reader calls `call` and
`attribute` here to learn which arrays a launch passes. A call is recognised by its last name alone,
so `np.zeros` and `torch.zeros` are alike.

A *value* here is a HostArray, a Term, or a tuple of values. A Term is a number as a formula:
`known(4)` is a constant, `Term(operator.mul, (a, b))` is a product, and `Term()` is unknown.

An array's *sides* are the lengths of its axes. Its *layout* is HostArray's flags, such as
`is_fortran` for column-major order. It is *blank* if it has been allocated but not yet filled.
"""

import operator
from dataclasses import replace
from typing import Any

from ..tree.types import FLOAT32
from .terms import HostArray, Term, Unknown, known

# Functions that make an array of a given shape.
_UNINITIALISED = {"empty", "device_array", "pinned_array", "managed_array", "mapped_array"}
_FILLED = {"zeros", "ones", "full", "arange"}
_RANDOM = {"rand", "randn", "random", "random_sample", "standard_normal"}
_SHAPE_LAST = {"randint", "integers", "uniform", "normal"}  # as in randint(low, high, shape)
_CONSTRUCTORS = _UNINITIALISED | _FILLED | _RANDOM | _SHAPE_LAST
# Functions and methods whose result has the shape and the contents of their array.
_TRANSFERS = {"to_device", "as_cuda_array", "from_numpy", "asnumpy", "cuda", "to", "numpy", "cpu"}
_CONVERSIONS = {"asarray", "array", "tensor", "astype", "float", "float32"}
_COPIES = _TRANSFERS | _CONVERSIONS | {"copy", "clone", "detach"}


def as_array(value: Any) -> HostArray:
    """Returns the array that a value stands for, given that the host uses it as one.

    An unknown value, such as the result of `load_matrix()`, is taken to be a matrix with two
    unknown sides. Later calls for that value return the same array.
    """
    if isinstance(value, HostArray):
        return value
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):  # a nested list
        rows, columns = len(value), len(value[0])
        return _new_array((known(rows), known(columns)))
    # After `b = a`, both names have the same `root` term. The array is stored there, so that they
    # share it.
    attributes = value.root.attributes if isinstance(value, Term) else {}
    return attributes.setdefault("array", HostArray((Term(), Term())))


def _is_array(value: Any) -> bool:
    """Returns whether a value is an array, or is unknown and has been used as one."""
    if isinstance(value, Term):
        return "array" in value.root.attributes
    return isinstance(value, HostArray)


def _new_array(sides: Any, **layout: Any) -> HostArray:
    """Returns an array with the given sides, which are a sequence of values.

    Each side is wrapped in a new term that only forwards to it. In `np.zeros((n, n))` the two sides
    are then distinct terms, so the caller can later set one to M and the other to K.
    """
    terms = (side if isinstance(side, Term) else Term() for side in sides)
    return HostArray(tuple(Term(parts=(term,)) for term in terms), **layout)


def like(array: HostArray, is_blank: bool = False) -> HostArray:
    """Returns a new row-major array with the shape of `array`."""
    return _new_array(array.sides, is_flat=array.is_flat, is_blank=is_blank)


def attribute(owner: Any, name: str) -> Any:
    """Returns the value of `owner.name`, for the attributes that arrays have."""
    match name:
        case "itemsize":
            return known(FLOAT32.bytes)
        case "shape":
            return _shape(as_array(owner))
        case "size":
            return _size(as_array(owner))
        case "T":
            return _transposed(as_array(owner))
    return Term()


def _size(array: HostArray) -> Term:
    """Returns the number of elements in an array, as the product of its sides."""
    if not array.sides:
        return Term()
    size = array.sides[0]
    for side in array.sides[1:]:
        size = Term(operator.mul, (size, side))
    return size


def _shape(array: HostArray) -> tuple[Term, ...]:
    return (_size(array),) if array.is_flat else array.sides


def _transposed(array: HostArray) -> HostArray:
    return replace(
        array,
        sides=array.sides[::-1],
        is_fortran=not array.is_fortran,
        is_transposed=not array.is_transposed,  # a second transpose undoes the first
    )


def _flattened(array: HostArray, in_fortran_order: bool) -> HostArray:
    if in_fortran_order:  # flattening column by column is flattening the transpose row by row
        array = _transposed(array)
    return replace(array, is_flat=True, is_fortran=False)


def call(name: str, owner: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Returns the value of `owner.name(*arguments, **keywords)`.

    `owner` is None for a call such as `len(A)`. `name` is "" if the callee is not written as a
    name, as in `functions[0](A)`.
    """
    first_argument = arguments[0] if arguments else None
    # NumPy's order "F", given by position or by keyword, asks for column-major order.
    is_fortran = any(_constant(value) == "F" for value in [*arguments, keywords.get("order")])
    # The array that is acted on, which is A in both A.ravel() and np.ravel(A).
    is_method = isinstance(owner, HostArray) or not arguments or name == "astype"
    subject = owner if is_method else first_argument

    if name in _CONSTRUCTORS:
        sides = _requested_sides(name, arguments, keywords)
        return _new_array(sides, is_fortran=is_fortran, is_blank=name in _UNINITIALISED)
    if name.endswith("_like") and arguments:
        is_blank = name.removesuffix("_like") in _UNINITIALISED
        return like(as_array(first_argument), is_blank=is_blank)
    # Padding is a library's `np.pad(...)`, or the author's own function, as in `pad_to_tile(A)`.
    if "pad" in name and arguments and (owner or _is_array(first_argument)):
        return HostArray((Term(), Term()), is_padded=True)
    if name == "len" and arguments:
        if isinstance(first_argument, tuple):
            return known(len(first_argument))
        return _shape(as_array(first_argument))[0]
    if name in ("transpose", "t"):
        return _transposed(as_array(subject))
    if name in ("ascontiguousarray", "contiguous", "asfortranarray"):
        return replace(as_array(subject), is_fortran=name == "asfortranarray")
    if name in ("ravel", "flatten"):
        return _flattened(as_array(subject), is_fortran)
    if name == "reshape" and owner is not None:
        sides = first_argument if isinstance(first_argument, tuple) else arguments
        if len(sides) == 2:
            return _new_array(sides)
        return replace(as_array(owner), is_flat=True)  # as in A.reshape(-1)
    if name in _COPIES and subject is not None:
        array = as_array(subject)
        if is_fortran or name == "copy":  # `A.copy()` is row-major even if A is not
            return replace(array, is_fortran=is_fortran)
        return array
    is_unknown_function = owner is None and name not in ("", "print")
    if is_unknown_function and len(arguments) == 1 and _is_array(first_argument):
        # An unknown function of one array is most likely the author's own `to_device`.
        array = as_array(first_argument)
        array.is_blank = False
        return array
    assume_filled([owner, *arguments])
    return Term()


def assume_filled(values: list[Any]) -> None:
    """Marks the arrays among `values` as not blank, since unknown code may have filled them."""
    for value in values:
        if isinstance(value, HostArray):
            value.is_blank = False


def _requested_sides(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Returns the shape in a call of a constructor such as `zeros` or `randint`."""
    shape = keywords.get("shape") or keywords.get("size") or None
    if shape is None and arguments:
        shape = arguments[-1] if name in _SHAPE_LAST else arguments[0]
    if isinstance(shape, tuple):
        return shape
    is_pytorch = name in ("zeros", "empty") and "device" in keywords
    if is_pytorch or name in ("rand", "randn"):  # these take each side as an argument
        return arguments
    return [shape]


def _constant(value: Any) -> Any:
    """Returns the constant that a value stands for, or None if it is not a constant."""
    if not isinstance(value, Term):
        return None
    try:
        return value.value(values={})  # with no term's value overridden
    except Unknown:
        return None
