"""Host code's numbers as formulas, so that they can be worked out again for another shape."""

import operator
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilescope.kernels.tree.operations import MAX_INTEGER


class Unknown(Exception):
    """Only running the host code would tell."""


@dataclass(eq=False)
class Term:
    """`work` on `parts`. With no work it is another name for its one part, or else unknown."""

    work: Callable[..., Any] | None = None
    parts: tuple["Term", ...] = ()
    name: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)  # of what turns out to be an object

    def aliases(self) -> Iterator["Term"]:
        """Itself, and then each term that it is just another name for."""
        term = self
        while True:
            yield term
            if term.work not in (None, int) or not term.parts:
                return
            term = term.parts[0]

    @property
    def root(self) -> "Term":
        return list(self.aliases())[-1]

    @property
    def factors(self) -> tuple["Term", ...]:
        return self.root.parts if self.root.work is operator.mul else ()

    def below(self, but: Container[str] = ()) -> set["Term"]:
        """Itself and all that it is worked out from, except by way of those names."""
        seen, waiting = set[Term](), [self]
        while waiting:
            if (term := waiting.pop()) not in seen and term.name not in but:
                seen.add(term)
                waiting += term.parts
        return seen

    def value(self, known: dict["Term", Any]) -> Any:
        """`known` overrides terms, with None for unknown, and remembers what is worked out."""
        if self not in known:
            known[self] = self._worked_out(known)
        if known[self] is None:
            raise Unknown
        return known[self]

    def _worked_out(self, known: dict["Term", Any]) -> Any:
        if self.work is choose:
            return self.parts[1 if self.parts[0].value(known) else 2].value(known)
        values = [part.value(known) for part in self.parts]
        if not self.work:
            return values[0] if values else None
        is_odd = any(isinstance(value, str | tuple) for value in values)
        if is_odd and self.work not in (operator.eq, operator.ne):
            return None
        if self.work in (operator.pow, operator.lshift) and values[1] > 64:
            return None
        try:
            result = self.work(*values)
        except (ArithmeticError, TypeError, ValueError):
            return None
        return None if type(result) is int and abs(result) >= MAX_INTEGER else result


def choose(test: Any, one: Any, other: Any) -> Any:
    return one if test else other


def known(value: Any) -> Term:
    return Term(lambda: value)


@dataclass(eq=False)
class HostArray:
    """An array as the host makes it. A flattened one keeps the sides that it had."""

    sides: tuple[Term, ...]
    is_flat: bool = False
    is_fortran: bool = False
    is_turned: bool = False  # by .T
    is_blank: bool = False
    is_padded: bool = False  # by np.pad or its like
    name: str = ""  # in C, where that is all that is known of it


@dataclass
class HostLaunch:
    line: int
    grid: tuple[Term, ...]
    block: tuple[Term, ...]
    shared_bytes: Term | None = None
    arguments: list[Any] = field(default_factory=list)
    names: Mapping[str, Any] = field(default_factory=dict)  # that the kernel can see
    conditions: list[Term] = field(default_factory=list)  # that the host asserts first
    fault: str = ""  # why it would fail at any shape


class Outline(NamedTuple):
    """What a front end can tell about a kernel before any of its constants has a value."""

    parameters: list[str]
    names: set[str]  # the other names in its body, from which to suggest one for a misspelling
    launches: list[HostLaunch]
