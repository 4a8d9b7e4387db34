"""What a front end learns from host code: its launches, its arrays, and its numbers as formulas.

Host code, which is the CPU code around a kernel, is read and never run. The readers of Python and
of C both describe it with these classes, and kernels/pasted/ uses them to choose a launch.

A number is kept as a formula, so that it can be evaluated again for other matrix sizes M, N and K.
For example, a grid of `(n + 15) // 16` blocks is a tree of `Term` nodes, one of which is `n`.
"""

import operator
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..tree.operations import MAX_INTEGER

_MAX_EXPONENT = 64  # the limit on b in `a ** b` and `a << b`, which are slow for a huge b


class Unknown(Exception):
    """Raised for a formula whose value could be found only by running the host code."""


@dataclass(eq=False)
class Term:
    """A node of a formula, which applies `function` to the values of its operands, `parts`.

    - `a + b` is `Term(operator.add, (a, b))`.
    - `m = a` makes `Term(parts=(a,), name="m")`, an *alias*: it has no function, and a's value.
    - `Term()` is an unknown value.

    Terms are compared by identity.
    """

    function: Callable[..., Any] | None = None
    parts: tuple["Term", ...] = ()
    name: str = ""  # the host's variable that was given this value, if any
    # If the host uses the value as an object, as in `config.tile = 16`, its attributes by name.
    attributes: dict[str, Any] = field(default_factory=dict)

    def aliases(self) -> Iterator["Term"]:
        """Yields this term, the term that it is an alias of, and so on.

        `int(x)` also counts as an alias of x.
        """
        term = self
        while True:
            yield term
            is_alias = term.function in (None, int) and bool(term.parts)
            if not is_alias:
                return
            term = term.parts[0]

    @property
    def root(self) -> "Term":
        """The term at the end of this term's chain of aliases."""
        return list(self.aliases())[-1]

    @property
    def factors(self) -> tuple["Term", ...]:
        """The two operands if this term is a multiplication, and otherwise nothing."""
        return self.root.parts if self.root.function is operator.mul else ()

    def dependencies(self, except_through: Container[str] = ()) -> set["Term"]:
        """Returns this term and all the terms that it is computed from.

        A term whose name is in `except_through` is left out, and its operands are not searched.
        """
        reached: set[Term] = set()
        stack = [self]
        while stack:
            term = stack.pop()
            if term not in reached and term.name not in except_through:
                reached.add(term)
                stack += term.parts
        return reached

    def value(self, values: dict["Term", Any]) -> Any:
        """Evaluates the formula, or raises Unknown.

        A term that is a key of `values` takes the value given there, where None means unknown.
        `values` is also the cache, so each term that is evaluated is added to it.
        """
        if self not in values:
            values[self] = self._evaluate(values)
        if values[self] is None:
            raise Unknown
        return values[self]

    def _evaluate(self, values: dict["Term", Any]) -> Any:
        """Applies the function. Returns None if that would fail, or give too large a number."""
        if self.function is choose:
            # Only the side that is taken is evaluated, since the other side may be unknown.
            test, if_true, if_false = self.parts
            return if_true.value(values) if test.value(values) else if_false.value(values)
        operands = [part.value(values) for part in self.parts]
        if not self.function:  # an alias, or an unknown value
            return operands[0] if operands else None
        # Arithmetic on a sequence, such as "x" * 10**9, could use up the memory.
        has_sequence = any(isinstance(operand, str | tuple) for operand in operands)
        if has_sequence and self.function not in (operator.eq, operator.ne):
            return None
        if self.function in (operator.pow, operator.lshift) and operands[1] > _MAX_EXPONENT:
            return None
        try:
            result = self.function(*operands)
        except (ArithmeticError, TypeError, ValueError):
            return None
        if type(result) is int and abs(result) >= MAX_INTEGER:  # too large for 64 bits
            return None
        return result


def choose(test: Any, if_true: Any, if_false: Any) -> Any:
    """The `function` of a term for a conditional expression, or for a variable set in an `if`."""
    return if_true if test else if_false


def known(value: Any) -> Term:
    """Returns a term that has a constant value."""
    return Term(lambda: value)


@dataclass(eq=False)
class HostArray:
    """The shape and layout of an array that the host makes."""

    sides: tuple[Term, ...]  # the length of each axis; for a flat array, before it was flattened
    is_flat: bool = False  # flattened to one dimension, as by `ravel`
    is_fortran: bool = False  # column-major
    is_transposed: bool = False  # as by `.T`
    is_blank: bool = False  # allocated, as by `np.empty`, and not yet filled
    is_padded: bool = False  # enlarged by `np.pad` or a similar call
    name: str = ""  # the pointer's name in CUDA C, where nothing else is known of an array


@dataclass
class HostLaunch:
    """One launch of the kernel in the host code. `grid` and `block` are empty if none is given."""

    line: int
    grid: tuple[Term, ...]
    block: tuple[Term, ...]
    shared_bytes: Term | None = None  # the size of the dynamic shared memory
    arguments: list[Any] = field(default_factory=list)  # mostly Terms and HostArrays
    names: Mapping[str, Any] = field(default_factory=dict)  # host variables visible to the kernel
    conditions: list[Term] = field(default_factory=list)  # what the host asserts before the launch
    fault: str = ""  # why the launch would fail whatever M, N and K are, or "" if it would not


class Outline(NamedTuple):
    """What a front end can tell about a kernel before any of its constants has a value."""

    parameters: list[str]  # the names of the kernel's parameters, in order
    names: set[str]  # the names that the kernel uses, for "Did you mean ...?" suggestions
    launches: list[HostLaunch]
