"""What the interpreter can tell about a piece of code from its shape alone."""

import ast
from functools import cache

from kernels.source.api import Api
from kernels.source.fold import number_of, value_of
from kernels.trace.expressions import Variable
from kernels.trace.memory import View
from kernels.trace.values import Value


class Outline:
    def __init__(self, functions: dict[str, ast.FunctionDef]) -> None:
        *_, kernel = functions.values()
        self._kernel_loops = _has_loop(kernel)
        self.shows_lines = cache(self._shows_lines)
        self._arrays_in = cache(_arrays_in)
        self._assigned = cache(_assigned)

    def _shows_lines(self, helper: ast.FunctionDef) -> bool:
        """The player follows a call into a helper only if the kernel's real work is there."""
        has_barrier = any(value_of(n) == Api("cuda.syncthreads") for n in ast.walk(helper))
        return has_barrier or (_has_loop(helper) and not self._kernel_loops)

    def is_register_loop(self, loop: ast.For, variables: dict[str, Variable]) -> bool:
        """Whether a run that only counts memory accesses can skip the loop."""
        names = self._arrays_in(loop)
        return bool(names) and all(n in variables and _is_local(variables[n].value) for n in names)

    def is_register_work(self, helper: ast.FunctionDef, args: list[Value]) -> bool:
        return bool(self._arrays_in(helper)) and all(map(_is_local, args))

    def rival_values(
        self, branch: ast.If, variables: dict[str, Variable]
    ) -> list[tuple[str, Value]]:
        """What each variable might hold after the `if`, had the threads gone the other way."""
        one_sided, constants = self._assigned(branch)
        return [(n, variables[n].value) for n in one_sided if n in variables] + constants


def _has_loop(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.For | ast.While) for node in ast.walk(function))


def _is_local(value: Value) -> bool:
    return isinstance(value, View) and value.buffer.space == "local"


def _arrays_in(code: ast.AST) -> frozenset[str]:
    """The names that `code` indexes; none if it calls anything but range, or returns."""
    nodes = list(ast.walk(code))
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    if any(value_of(f) != Api("range") for f in calls) or any(
        isinstance(n, ast.Return) for n in nodes
    ):
        return frozenset()
    return frozenset(ast.unparse(node.value) for node in nodes if isinstance(node, ast.Subscript))


def _assigned(branch: ast.If) -> tuple[set[str], list[tuple[str, Value]]]:
    names: list[set[str]] = [set(), set()]
    constants = []
    for side, body in zip(names, (branch.body, branch.orelse), strict=True):
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    side.add(name)
                    if number_of(value) is not None:
                        constants.append((name, number_of(value)))
    return names[0] ^ names[1], constants
