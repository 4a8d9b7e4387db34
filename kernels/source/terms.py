"""What a front end learns from host code: its launches, its arrays, and its numbers as formulas.

Host code is read and never run. A number such as a side of the grid is kept as a formula, so that
it can be evaluated again for other sizes M, N and K.
"""

import operator
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..tree.operations import MAX_INTEGER

_MAX_EXPONENT = 64  # of a power or a left shift, since a huge one would take too long to compute


class Unknown(Exception):
    """Raised for a formula whose value could be found only by running the host code."""


@dataclass(eq=False)
class Term:
    """A node of a formula, which applies `function` to the values of `parts`.

    A term with no function is an *alias* of its only part, as an assignment makes. With no part
    either, as in `Term()`, it is an unknown value. Terms are compared by identity.
    """

    function: Callable[..., Any] | None = None
    parts: tuple["Term", ...] = ()
    name: str = ""  # the host's variable that was given this value, if any
    # If the host uses the value as an object, the attributes that it has been given.
    attributes: dict[str, Any] = field(default_factory=dict)

    def aliases(self) -> Iterator["Term"]:
        """Yields this term, and then each term behind it through aliases and `int(...)`."""
        term = self
        while True:
            yield term
            if term.function not in (None, int) or not term.parts:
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
        """Returns this term and all the terms that it depends on.

        The search leaves out, and does not look behind, terms with a name in `except_through`.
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

        `values` overrides the terms that it has, with None for an unknown value. It is also the
        cache, so each term that is evaluated is added to it.
        """
        if self not in values:
            values[self] = self._evaluate(values)
        if values[self] is None:
            raise Unknown
        return values[self]

    def _evaluate(self, values: dict["Term", Any]) -> Any:
        """Applies the function. Returns None if that would fail, or give too large a number."""
        if self.function is choose:  # the branch that is not taken may be unknown
            test, if_true, if_false = self.parts
            return if_true.value(values) if test.value(values) else if_false.value(values)
        operands = [part.value(values) for part in self.parts]
        if not self.function:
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
        return None if type(result) is int and abs(result) >= MAX_INTEGER else result


def choose(test: Any, if_true: Any, if_false: Any) -> Any:
    """The function of a term that stands for a conditional expression, or merges two branches."""
    return if_true if test else if_false


def known(value: Any) -> Term:
    """Returns a term that has a constant value."""
    return Term(lambda: value)


@dataclass(eq=False)
class HostArray:
    """The shape and layout of an array that the host makes."""

    sides: tuple[Term, ...]  # the shape, or for a flattened array the shape that it had before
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
    shared_bytes: Term | None = None  # of dynamic shared memory
    arguments: list[Any] = field(default_factory=list)  # mostly Terms and HostArrays
    names: Mapping[str, Any] = field(default_factory=dict)  # host variables the kernel can see
    conditions: list[Term] = field(default_factory=list)  # what the host asserts before the launch
    fault: str = ""  # a message, if the launch would fail at every shape


class Outline(NamedTuple):
    """What a front end can tell about a kernel before any of its constants has a value."""

    parameters: list[str]  # their names, in order
    names: set[str]  # the names in its body, from which to suggest one for a misspelling
    launches: list[HostLaunch]
