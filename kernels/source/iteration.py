"""Rewrites a Numba `for` over an array, a tuple, `zip` or `enumerate` as a `for` over a `range`.

The typed tree has only counting loops, so name resolution calls `as_range_loop` on any other `for`.
For example, `for k, a in enumerate(A[i])` becomes:

    items_1 = A[i]
    for position_2 in range(len(items_1)):
        k = position_2
        a = items_1[position_2]
"""

import ast
from collections.abc import Callable
from typing import NamedTuple

from ..refusal import Refusal, WontCompile
from .api import LibraryName


class _Sequence(NamedTuple):
    """What a loop iterates over, described so that its items can be reached by position."""

    length: ast.expr  # may be negative for an empty sequence
    item_at: Callable[[ast.expr], ast.expr]  # builds the item at a position


def as_range_loop(
    loop: ast.For, library_name: Callable[[ast.expr], str], new_variable: Callable[[str], str]
) -> list[ast.stmt]:
    """Returns assignments to temporaries, and then a loop over `range` that acts as `loop` does.

    `library_name(callee)` gives a name such as "zip", or "" for a function of the user's.
    `new_variable(stem)` gives a name that the function does not use yet.
    """
    reader = _SequenceReader(library_name, new_variable)
    sequence = reader.sequence(loop.iter)
    position = new_variable("position")
    item = sequence.item_at(ast.Name(position, ast.Load()))
    body = [*_assignments(loop.target, item), *loop.body]
    positions = _library_call("range", sequence.length)
    counting_loop = ast.For(ast.Name(position, ast.Store()), positions, body, loop.orelse)
    statements = [*reader.setup, counting_loop]
    for statement in statements:
        # New nodes get the position of the loop's first line, and the body keeps its own.
        ast.fix_missing_locations(ast.copy_location(statement, loop.iter))
    return statements


def _assignments(target: ast.expr, value: ast.expr) -> list[ast.stmt]:
    """Builds `target = value`. `a, b = x, y` is split, so that no tuple hides an array's uses."""
    match target, value:
        case ast.Tuple(parts), ast.Tuple(part_values) if len(parts) == len(part_values):
            statements = []
            for part, part_value in zip(parts, part_values, strict=True):
                statements += _assignments(part, part_value)
            return statements
    return [ast.Assign([target], value)]


def _library_call(name: str, *arguments: ast.expr) -> ast.expr:
    """Builds a call of a built-in function, which no variable of the same name can hide."""
    callee = ast.Constant(LibraryName(name))  # type: ignore[arg-type]
    return ast.Call(callee, list(arguments), [])


class _SequenceReader:
    """Describes the iterable of one loop. `setup` collects the statements that must run first."""

    def __init__(
        self, library_name: Callable[[ast.expr], str], new_variable: Callable[[str], str]
    ) -> None:
        self.library_name = library_name
        self.new_variable = new_variable
        self.setup: list[ast.stmt] = []

    def sequence(self, iterable: ast.expr) -> _Sequence:
        if isinstance(iterable, ast.Call):
            name = self.library_name(iterable.func)
            if name == "reversed":
                raise WontCompile(
                    "Numba has no `reversed` in a kernel. Count down with range(n - 1, -1, -1).",
                    iterable.lineno,
                )
            if name in ("range", "zip", "enumerate"):
                return self._built_in(name, iterable)
        items = self._saved(iterable, "items")  # an array or a tuple
        return _Sequence(
            _library_call("len", items), lambda position: ast.Subscript(items, position, ast.Load())
        )

    def _built_in(self, name: str, call: ast.Call) -> _Sequence:
        match name, call.args, call.keywords:
            case "range", [stop], []:
                return _Sequence(stop, lambda position: position)
            case "range", [start, stop], []:
                return self._range(start, stop, step=ast.Constant(1))
            case "range", [start, stop, step], []:
                return self._range(start, stop, step)
            case "zip", [_, *_], []:
                return self._zip(call.args)
            case "enumerate", [iterable], []:
                return self._enumerate(iterable, start=None)
            case "enumerate", [iterable, start], []:
                return self._enumerate(iterable, start)
        raise Refusal(f"`{name}` with these arguments is not supported in a kernel.", call.lineno)

    def _range(self, start: ast.expr, stop: ast.expr, step: ast.expr) -> _Sequence:
        start = self._saved(start, "start")
        step = self._saved(step, "step")
        # -((start - stop) // step) is (stop - start) / step, rounded up.
        quotient = ast.BinOp(ast.BinOp(start, ast.Sub(), stop), ast.FloorDiv(), step)
        return _Sequence(
            ast.UnaryOp(ast.USub(), quotient),
            lambda position: ast.BinOp(start, ast.Add(), ast.BinOp(position, ast.Mult(), step)),
        )

    def _zip(self, iterables: list[ast.expr]) -> _Sequence:
        parts = [self.sequence(iterable) for iterable in iterables]
        lengths = [part.length for part in parts]
        shortest = _library_call("min", *lengths) if len(lengths) > 1 else lengths[0]

        def item_at(position: ast.expr) -> ast.expr:
            return ast.Tuple([part.item_at(position) for part in parts], ast.Load())

        return _Sequence(shortest, item_at)

    def _enumerate(self, iterable: ast.expr, start: ast.expr | None) -> _Sequence:
        inner = self.sequence(iterable)
        first_count = self._saved(start, "start") if start else None

        def item_at(position: ast.expr) -> ast.expr:
            count = ast.BinOp(first_count, ast.Add(), position) if first_count else position
            return ast.Tuple([count, inner.item_at(position)], ast.Load())

        return _Sequence(inner.length, item_at)

    def _saved(self, value: ast.expr, stem: str) -> ast.expr:
        """Evaluates `value` before the loop, as Python does, since the body may reassign a name."""
        if isinstance(value, ast.Constant):
            return value
        name = self.new_variable(stem)
        self.setup.append(ast.Assign([ast.Name(name, ast.Store())], value))
        return ast.Name(name, ast.Load())
