"""The functions of C's <math.h> that a kernel may call, derived from tree/operations.py."""

from ...tree.operations import OPERATIONS

# The operations that Numba takes from Python's `math`, by their names in C. An operation's `c` and
# `numba` are its spellings, such as "sqrt(...)" and "math.sqrt(...)". `c` is "" if C lacks it.
_MATH_OPERATIONS = {
    operation.c.removesuffix("(...)"): operation
    for operation in OPERATIONS.values()
    if operation.numba.startswith("math.") and operation.c
}
_TYPE_BY_SUFFIX = {"": "double", "f": "float"}  # `sqrt` and `sqrtf`

# The name of the operation that each C function stands for.
MATH_FUNCTIONS = {
    name + suffix: operation.name
    for name, operation in _MATH_OPERATIONS.items()
    for suffix in _TYPE_BY_SUFFIX
}


def math_declarations() -> str:
    """Returns the prototypes of MATH_FUNCTIONS, to append to prelude.h, which clang reads first."""
    lines = []
    for name, operation in _MATH_OPERATIONS.items():
        for suffix, c_type in _TYPE_BY_SUFFIX.items():
            fewest_arguments = operation.arguments[0]
            parameters = ", ".join([c_type] * fewest_arguments)
            lines.append(f"__host__ __device__ {c_type} {name}{suffix}({parameters});")
        lines.append(f"namespace std {{ using ::{name}; }}")
    return "\n".join(lines) + "\n"
