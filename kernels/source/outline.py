"""Defines `Outline`, which a front end's `describe` returns for a kernel that is not lowered yet.

A caller needs a kernel's outline to decide what values to give its parameters and constants.
"""

from typing import NamedTuple


class Outline(NamedTuple):
    """What can be read from a kernel's definition before any of its constants has a value."""

    parameters: list[str]  # the names of the kernel's parameters, in order
    names: set[str]  # every name that the definition uses, for "Did you mean ...?" suggestions
    template_parameters: list[str]  # in order; empty unless the kernel is a C++ template
    lines: range  # the numbers of the definition's lines, from any decorator or `template` on
    # The array parameters in a Numba signature, each with NumPy's name for its element type.
    declared_element_types: tuple[tuple[str, str], ...] = ()
