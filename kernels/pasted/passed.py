"""Works out what a file's host code would pass to its kernel at another shape.

The host's numbers are formulas (see source/terms.py). Once we know which of them are M, N and K,
its grid and arguments can be evaluated for any shape.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..shape import Shape, cube
from ..source.arrays import as_array
from ..source.terms import HostArray, HostLaunch, Term, Unknown, known
from ..tree.problem import Operand

# Its sides all differ and common tiles divide them, so it stands in for a general shape.
UNLIKE = Shape(61 * 64, 67 * 64, 71 * 64)


def as_written(value: Any) -> Any:
    """Evaluates a formula, or a tuple of them, with the host's own numbers. None means unknown."""
    if isinstance(value, tuple):
        parts = tuple(map(as_written, value))
        return None if None in parts else parts
    try:
        return value.value({}) if isinstance(value, Term) else None
    except Unknown:
        return None


class Passed:
    """The host's launch of one kernel, and which of its numbers stand for M, N and K."""

    def __init__(self, launch: HostLaunch, parameters: list[str]) -> None:
        self.launch = launch
        self.arguments = dict(zip(parameters, launch.arguments, strict=False))
        # For each of the host's numbers, which of M, N and K it stands for.
        self.axes: dict[Term, set[str]] = defaultdict(set)
        # For each number that counts the tiles along a side: its axes, and the tile's length.
        self.multiples: dict[Term, tuple[set[str], int]] = {}
        self.own: dict[str, int] = {}  # by axis, the length that the host itself chose
        self.periods: dict[str, int] = {}  # by axis, the multiple that the host rounds up to
        self.clashes: list[tuple[str, int]] = []  # axes to which it also gives another length

    def override(self, name: str, value: int) -> None:
        """Gives the host a value that the user has set, so that its launch follows that value."""
        if isinstance(term := self.arguments.get(name) or self.launch.names.get(name), Term):
            term = term.root if name in self.arguments else term
            term.function, term.parts = known(value).function, ()

    def array(self, name: str) -> HostArray | None:
        """Returns the array that the host passes for the parameter `name`, if it is known."""
        return as_array(self.arguments[name]) if self.arguments.get(name) else None

    def learn(self, operands: Mapping[str, Operand], tiles: set[str]) -> None:
        """Finds the host's numbers that are M, N and K, from the sides of the arrays it passes.

        `tiles` names the kernel's tile sizes, which must not be taken for sides.
        """
        sides: dict[Term, set[str]] = defaultdict(set)
        factors: dict[Term, list[str]] = defaultdict(list)
        for name, operand in operands.items():
            array, axes = self.array(name), operand.axes
            if array and len(array.sides) == 2:
                for side, axis in zip(array.sides, axes, strict=True):
                    sides[side].add(axis)
                    self.periods[axis] = max(
                        self.periods.get(axis, 1), self._period(array, side, tiles)
                    )
            elif array and len(array.sides) == 1:
                for factor in array.sides[0].factors:
                    factors[factor.root].append(axes)
        for factor, among in factors.items():  # of m * k and m * n, m is what the two share
            if len(among) > 1 and not any(side.root is factor for side in sides):
                shared = set.intersection(*map(set, among))
                sides[factor] = (
                    shared if shared and len(among) == len(set(among)) else set("".join(among))
                )
        for side, its in sides.items():
            if type(number := as_written(side)) is int:
                self.own = dict.fromkeys(its, number) | self.own
                self.clashes += [(axis, number) for axis in its if self.own[axis] != number]
            for term in side.aliases():
                if term.name in tiles - set("MNK") or (term in sides and term is not side):
                    break
                self.axes[term] |= its
            for count, tile in (side.factors, side.factors[::-1]) if side.factors else ():
                if count.name and tile.name in tiles and type(depth := as_written(tile)) is int:
                    self.multiples.setdefault(count, (set(), depth))[0].update(its)

    def _period(self, array: HostArray, side: Term, tiles: set[str]) -> int:
        """Returns the multiple that the host rounds an array's side up to, or 1 if it does not.

        The side's formula is evaluated for a few sizes, and the results' common divisor is taken.
        """
        block = [n for n in as_written(self.launch.block) or () if type(n) is int]
        if array.is_padded:
            return max(block, default=1)
        parts = side.root.dependencies(tiles)
        free = [t for t in parts if not t.root.parts and (t.name or not t.root.function)]
        results = set()
        for trial in (1, 17, 33, 70, 131) if side.root.parts and free else ():
            with suppress(Unknown):
                results.add(side.value(dict.fromkeys(free, trial)))
        is_rounded = len(results) > 1 and all(type(n) is int and n < 400 for n in results)
        return math.gcd(*results) if is_rounded else 1

    def adopt(self, value: Any, axes: set[str]) -> None:
        """Notes that a host's number is one of `axes`, where only the kernel's use shows that."""
        if isinstance(value, Term) and not self.axes_of(value):
            if type(number := as_written(value)) is int:
                self.own = dict.fromkeys(axes, number) | self.own
            self.axes[value.root] |= axes

    def axes_of(self, value: Any) -> set[str]:
        """Returns those of M, N and K that a host's number stands for. There may be none."""
        aliases = value.aliases() if isinstance(value, Term) else ()
        return next((self.axes[term] for term in aliases if term in self.axes), set())

    def follows_shape(self, *terms: Term) -> bool:
        """Whether any of the formulas depends on M, N or K."""
        return any(term.dependencies() & {*self.axes, *self.multiples} for term in terms)

    @property
    def knows_rows_and_columns(self) -> bool:
        return {"M", "N"} <= set().union(*self.axes.values())

    @property
    def own_shape(self) -> Shape | None:
        """The shape that the host itself chose, if all three of its sides are known."""
        return Shape(**self.own) if len(self.own) == 3 and min(self.own.values()) > 0 else None

    def at(self, shape: Shape, *terms: Term) -> tuple[Any, ...] | None:
        """Evaluates formulas as if the host's matrices had this shape.

        The result is None if a formula is unknown, or if it rests on one number that stands for two
        sides which differ in this shape.
        """

        def side(axes: set[str]) -> int | None:
            """Returns the length that all these axes have in the shape, or None if they differ."""
            first, *others = {getattr(shape, axis) for axis in axes}
            return None if others else first

        held: dict[Term, Any] = {term: side(axes) for term, axes in self.axes.items()}
        for term, (axes, tile) in self.multiples.items():
            held[term] = (whole := side(axes)) and -(-whole // tile)
        try:
            return tuple(term.value(held) for term in terms)
        except (Unknown, RecursionError):
            return None

    def fault(self, shape: Shape, output: str, is_transposed: bool) -> str:
        """Says what is wrong with the arrays that the host makes, or returns an empty string."""
        if self.launch.fault:
            return self.launch.fault
        if self.clashes:
            axis, other = self.clashes[0]
            return (
                f"The arrays that the host passes do not fit together: {axis} is "
                f"{self.own[axis]} in one and {other} in another. Check their order and shapes."
            )
        array = self.array(output)
        made = (
            array
            and all(side.parts for side in array.sides)
            and self.at(shape, *(s.parts[0] for s in array.sides))
        )
        due = (shape.N, shape.M) if is_transposed else (shape.M, shape.N)
        if not made or self.own or made == due or (len(made) == 1 and made[0] >= shape.M * shape.N):
            return ""  # a host with sizes of its own need fit only those
        size = " × ".join(map(str, made)) + " long" * (len(made) == 1)
        return f"The host makes `{output}` {size}, but C is {due[0]} × {due[1]}."

    def allows(self, shape: Shape) -> bool:
        """Whether the host would reach its launch at this shape, given its tests and rounding."""
        if any(getattr(shape, axis) % period for axis, period in self.periods.items()):
            return False
        for axes, tile in self.multiples.values():
            if any(getattr(shape, axis) % tile for axis in axes):
                return False
        tests = [t for t in self.launch.conditions if as_written(t) in (True, None)]
        failures = [Term(operator.not_, (test,)) for test in tests]
        # A test of the one number that a square host has must hold for each side.
        cubes = [cube(side) for side in shape]
        return not any(
            (self.at(shape, failure) or [any(self.at(c, failure) == (True,) for c in cubes)])[0]
            for failure in failures
        )
