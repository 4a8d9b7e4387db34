"""The parsed form of a built-in kernel's file. Each file is read once, and is never executed.

A file has literal constants (the shape M, N, K and the settings, such as `BM = 128`), constants
that are derived from those, and functions. Given new values for the literal constants, a
`KernelFile` returns the derived constants, the sizes of the launch, and the text that is shown,
traced and timed.
"""

import ast
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..source.api import TYPES_BY_NAME
from ..source.scope import Scope
from ..source.syntax import syntax_tree
from ..tree.binding import Dim
from ..tree.types import FLOAT32, ElementType
from .formula import Constants, Formula
from .inlining import (
    SettingValue,
    Source,
    inlined_source,
    line_range,
    literal_constants,
)

INDENT = "    "


class LaunchSizes(NamedTuple):
    """What a launch of a built-in kernel asks of the GPU."""

    block: Dim
    grid: Dim
    shared_bytes: int  # for each block, static and dynamic together
    dynamic_bytes: int  # the dynamic part of `shared_bytes`
    tallest_grid: int  # the largest gridDim.y of any kernel in the file
    inputs: ElementType  # the element type of A and B


class _Condition(NamedTuple):
    """The test of an enclosing `if`, and the outcome with which a statement is reached."""

    test: Formula
    outcome: bool


@dataclass(frozen=True)
class _DerivedConstant:
    """A top-level constant that is computed from others, such as `WM = LM * TM`."""

    name: str
    formula: Formula
    conditions: tuple[_Condition, ...]


@dataclass(frozen=True)
class _SharedArray:
    """A call of `cuda.shared.array`."""

    shape: Formula
    element: ElementType
    conditions: tuple[_Condition, ...]


class KernelFile:
    """A file of kernels/ladder/, ready to be specialised to any settings and shape."""

    def __init__(self, source: Source) -> None:
        self.text = source.text
        self._statements = source.statements
        imports: list[ast.stmt] = [
            node for node in source.statements if isinstance(node, ast.ImportFrom)
        ]
        self._imports = Scope(overrides={}).read(imports)
        self.defaults: dict[str, SettingValue] = {}  # the literal constants, as the file has them
        for statement in source.statements:
            self.defaults |= literal_constants(statement)
        self._derived = list(self._find_derived_constants())
        self._shared_arrays = list(self._find_shared_arrays())
        self._setting_branches = list(self._find_setting_branches())
        self._launch_bounds = self._find_launch_bounds()
        # GRID, and the grid of any kernel that is launched first, such as SCALE_GRID.
        self._grid_names = [
            derived.name for derived in self._derived if derived.name.endswith("GRID")
        ]

    def constants(self, literals: Constants) -> Constants:
        """Returns all the file's constants, with `literals` in place of the defaults."""
        constants: dict[str, Any] = {**self.defaults, **literals}
        for derived in self._derived:
            if not derived.conditions or _all_hold(derived.conditions, constants):
                constants[derived.name] = derived.formula.value(constants)
        return constants

    def sizes(self, constants: Constants) -> LaunchSizes:
        """Returns the sizes of the launch, given all the file's constants.

        Every file defines BLOCK and GRID. It may define SHARED_BYTES, the size of its dynamic
        shared memory, and INPUTS, the element type of A and B.
        """
        static_bytes = 0
        for array in self._shared_arrays:
            if not array.conditions or _all_hold(array.conditions, constants):
                static_bytes += array.element.bytes * math.prod(array.shape.value(constants))
        dynamic_bytes = constants.get("SHARED_BYTES", 0)
        return LaunchSizes(
            block=Dim(*constants["BLOCK"]),
            grid=Dim(*constants["GRID"]),
            shared_bytes=static_bytes + dynamic_bytes,
            dynamic_bytes=dynamic_bytes,
            tallest_grid=max([constants[name][1] for name in self._grid_names]),
            inputs=TYPES_BY_NAME[constants["INPUTS"].name] if "INPUTS" in constants else FLOAT32,
        )

    def launch_bounds(self, constants: Constants) -> tuple[int, ...]:
        """Returns the kernel's `launch_bounds`, or () if it has none, given all the constants."""
        return self._launch_bounds.value(constants) if self._launch_bounds else ()

    def specialised_text(self, literals: Constants) -> str:
        """Returns the text with `literals` written in, less the branches that they rule out.

        Every other line stays as it was written, comments too.
        """
        literals = {**self.defaults, **literals}
        lines = dict(enumerate(self.text.splitlines()))
        for branch, test in self._setting_branches:
            _replace_with_arm(lines, branch, branch.body if test.value(literals) else branch.orelse)
        for statement in self._statements:
            if names := literal_constants(statement):
                values = [_as_python(literals[name]) for name in names]
                lines[statement.lineno - 1] = f"{', '.join(names)} = {', '.join(values)}"
        return "\n".join(lines.values()) + "\n"

    def _find_derived_constants(self) -> Iterator[_DerivedConstant]:
        for assignment, conditions in self._assignments_in(self._statements):
            is_default = not conditions and literal_constants(assignment)
            if not is_default:
                for name, expression in _single_assignments(assignment):
                    yield _DerivedConstant(name, Formula(expression, self._imports), conditions)

    def _find_shared_arrays(self) -> Iterator[_SharedArray]:
        functions = (node for node in self._statements if isinstance(node, ast.FunctionDef))
        bodies = [statement for function in functions for statement in function.body]
        for assignment, conditions in self._assignments_in(bodies):
            match assignment.value:
                case ast.Call(callee, [shape, ast.Name(element), *_]) if (
                    ast.unparse(callee) == "cuda.shared.array"
                ):
                    if not isinstance(shape, ast.Tuple):
                        shape = ast.copy_location(ast.Tuple([shape]), shape)
                    yield _SharedArray(
                        Formula(shape, self._imports), TYPES_BY_NAME[element], conditions
                    )

    def _find_setting_branches(self) -> Iterator[tuple[ast.If, Formula]]:
        """Yields each `if SETTING:` and `if SETTING == literal:`, with its test."""
        for node in self._all_nodes():
            match node:
                case ast.If(
                    ast.Name(name) | ast.Compare(ast.Name(name), [ast.Eq()], [ast.Constant()])
                ) if name in self.defaults:
                    yield node, Formula(node.test, self._imports)

    def _find_launch_bounds(self) -> Formula | None:
        for node in self._all_nodes():
            if isinstance(node, ast.keyword) and node.arg == "launch_bounds":
                return Formula(node.value, self._imports)
        return None

    def _all_nodes(self) -> Iterator[ast.AST]:
        for statement in self._statements:
            yield from ast.walk(statement)

    def _assignments_in(
        self, statements: list[ast.stmt], conditions: tuple[_Condition, ...] = ()
    ) -> Iterator[tuple[ast.Assign, tuple[_Condition, ...]]]:
        """Yields each assignment outside loops, with the conditions under which it is reached."""
        for statement in statements:
            if isinstance(statement, ast.Assign):
                yield statement, conditions
            elif isinstance(statement, ast.If):
                test = Formula(statement.test, self._imports)
                for arm, outcome in ((statement.body, True), (statement.orelse, False)):
                    yield from self._assignments_in(arm, (*conditions, _Condition(test, outcome)))


@cache
def kernel_file(kernel: str) -> KernelFile:
    """Returns the parsed form of kernels/ladder/`kernel`.py."""
    return KernelFile(inlined_source(kernel))


def setting_lines(text: str) -> list[str]:
    """Returns the lines of a kernel's text that set integer literals, such as `TM, TN = 8, 8`."""
    lines = text.splitlines()
    chosen_lines = []
    for statement in syntax_tree(text).body:
        values = literal_constants(statement).values()
        if values and all(type(value) is int for value in values):
            chosen_lines.append(lines[statement.lineno - 1])
    return chosen_lines


def _single_assignments(assignment: ast.Assign) -> list[tuple[str, ast.expr]]:
    """Splits `WM, WN = LM * TM, LN * TN` into a name and an expression for each constant."""
    match assignment:
        case ast.Assign([ast.Name(name)], value):
            return [(name, value)]
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)):
            return list(zip(map(ast.unparse, names), values, strict=True))
    raise ValueError(f"Give each constant an expression of its own: {ast.unparse(assignment)}")


def _all_hold(conditions: tuple[_Condition, ...], constants: Constants) -> bool:
    return all(bool(test.value(constants)) == outcome for test, outcome in conditions)


def _as_python(value: SettingValue) -> str:
    """Spells a value as the kernels' files do, which write strings in double quotes."""
    return json.dumps(value) if isinstance(value, str) else str(value)


def _replace_with_arm(lines: dict[int, str], branch: ast.If, arm: list[ast.stmt]) -> None:
    """Edits `lines` so that an `if` statement becomes one of its arms, indented one level less."""
    kept = range(line_range(arm[0]).start, line_range(arm[-1]).stop) if arm else range(0)
    for index in line_range(branch):
        if index not in lines:  # it went with an enclosing `if`
            continue
        if index in kept:
            lines[index] = lines[index].removeprefix(INDENT)
        else:
            del lines[index]
