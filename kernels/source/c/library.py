"""The functions of C's <math.h> that a kernel may call, such as `sqrtf`.

They are derived from OPERATIONS, the table of the typed tree's operations. The parser needs their
prototypes (`math_declarations`), and the lowering of calls needs their meanings (MATH_FUNCTIONS).
"""

from ...tree.operations import OPERATIONS

# The operations that Numba takes from Python's `math`, by their names in C. An operation's `c` and
# `numba` are its spellings, such as "sqrt(...)" and "math.sqrt(...)". `c` is "" if C lacks it.
_MATH_OPERATIONS = {
    operation.c.removesuffix("(...)"): operation
    for operation in OPERATIONS.values()
    if operation.numba.startswith("math.") and operation.c
}
_TYPE_BY_SUFFIX = {"": "double", "f": "float"}  # `sqrt` and `sqrtf`

# The name of the tree's operation for each C function. `sqrt` and `sqrtf` share one operation.
MATH_FUNCTIONS = {
    name + suffix: operation.name
    for name, operation in _MATH_OPERATIONS.items()
    for suffix in _TYPE_BY_SUFFIX
}


def math_declarations() -> str:
    """Returns the C prototypes of MATH_FUNCTIONS, which clang reads before the user's text."""
    lines = []
    for name, operation in _MATH_OPERATIONS.items():
        for suffix, c_type in _TYPE_BY_SUFFIX.items():
            fewest_arguments, _ = operation.arguments
            parameters = ", ".join([c_type] * fewest_arguments)
            lines.append(f"__host__ __device__ {c_type} {name}{suffix}({parameters});")
        lines.append(f"namespace std {{ using ::{name}; }}")
    return "\n".join(lines) + "\n"
