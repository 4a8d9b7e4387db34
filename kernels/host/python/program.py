"""What can be told about a text from its syntax alone. Each fact is worked out only once."""

import ast
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from ...source.find import kernels_in
from ...source.scope import Scope
from ...source.syntax import nodes_in_scope

Fact = TypeVar("Fact")

# The last parts of the names of calls that use the GPU.
_GPU_CALLS = {
    *("to_device", "device_array", "device_array_like", "copy_to_host", "copy_to_device"),
    *("managed_array", "mapped_array", "synchronize", "cuda", "cpu", "asnumpy"),
}


def last_name(node: ast.AST) -> str:
    """Returns "f" for the expression `f` or `module.f`, and "" for any other."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def all_parameters(function: ast.FunctionDef | ast.Lambda) -> list[ast.arg]:
    signature = function.args
    return [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]


class Program:
    """A module's syntax tree, with its kernels and the answers to questions about its parts."""

    def __init__(self, module: ast.Module) -> None:
        self.module = module
        kernels = kernels_in(module, Scope({}).read(module.body))
        self.kernel_names: dict[ast.AST, str] = {
            kernel.node: name for name, kernel in kernels.items()
        }
        self._facts: dict[tuple[object, ...], object] = {}

    def remembered(self, key: tuple[object, ...], work_out: Callable[[], Fact]) -> Fact:
        if key not in self._facts:
            self._facts[key] = work_out()
        return self._facts[key]  # type: ignore[return-value]

    def nodes(self, owner: ast.AST) -> list[ast.AST]:
        """Returns a node and its descendants, without entering the functions defined under it."""
        if isinstance(owner, ast.Module | ast.FunctionDef):
            return self.remembered(("nodes", owner), lambda: [owner, *nodes_in_scope(owner)])
        # This leaves the small shared cache to modules and functions.
        return self.remembered(
            ("nodes", owner), lambda: [owner, *nodes_in_scope.__wrapped__(owner)]
        )

    @cached_property
    def owners(self) -> dict[ast.FunctionDef, ast.AST]:
        """Every function, with the module, class or function that it is defined in."""
        owners: dict[ast.FunctionDef, ast.AST] = {}
        scopes: list[ast.AST] = [self.module]
        for scope in scopes:
            for node in self.nodes(scope)[1:]:
                if isinstance(node, ast.ClassDef):
                    owners |= {f: node for f in node.body if isinstance(f, ast.FunctionDef)}
                elif isinstance(node, ast.FunctionDef):
                    owners.setdefault(node, scope)
                    scopes.append(node)
        return owners

    @cached_property
    def host_functions(self) -> list[ast.FunctionDef]:
        return [function for function in self.owners if function not in self.kernel_names]

    @cached_property
    def host_nodes(self) -> list[ast.AST]:
        """All the nodes outside the kernels."""
        scopes: list[ast.AST] = [self.module, *self.host_functions]
        return [node for scope in scopes for node in self.nodes(scope)]

    @cached_property
    def meanings(self) -> dict[str, list[ast.AST]]:
        """The code that each name may stand for, in any scope: functions and assigned values."""
        meanings: dict[str, list[ast.AST]] = {}
        for function, owner in self.owners.items():
            meanings.setdefault(function.name, []).append(function)
            if isinstance(owner, ast.ClassDef) and function.name in ("__init__", "__call__"):
                meanings.setdefault(owner.name, []).append(function)
        for node in self.host_nodes:
            if isinstance(node, ast.Assign | ast.For):
                value = node.value if isinstance(node, ast.Assign) else node.iter
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for part in getattr(target, "elts", [target]):
                        name = last_name(part.value if isinstance(part, ast.Subscript) else part)
                        meanings.setdefault(name, []).append(value)
        meanings.pop("", None)
        return meanings

    def reachable(self, start: ast.AST) -> list[ast.AST]:
        """Returns `start` and all the code that its names may stand for, at any remove."""

        def work_out() -> list[ast.AST]:
            found = [start]
            seen_names = set()
            for code in found:
                for name in () if code in self.kernel_names else self.names_in(code):
                    if name not in seen_names:
                        seen_names.add(name)
                        found += self.meanings.get(name, ())
            return found

        return self.remembered(("reachable", start), work_out)

    def names_in(self, owner: ast.AST) -> list[str]:
        """Returns the names and attributes that some code reads, in the order of the text."""

        def work_out() -> list[str]:
            names = [
                last_name(node)
                for node in self.nodes(owner)
                if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
            ]
            return list(dict.fromkeys(names))

        return self.remembered(("names", owner), work_out)

    def assigned_names(self, owner: ast.AST) -> list[str]:
        def work_out() -> list[str]:
            names = [
                node.id
                for node in self.nodes(owner)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            ]
            return list(dict.fromkeys(names))

        return self.remembered(("assigned", owner), work_out)

    def calls_in(self, owner: ast.AST) -> list[ast.Call]:
        return self.remembered(
            ("calls", owner), lambda: [n for n in self.nodes(owner) if isinstance(n, ast.Call)]
        )

    def may_launch(self, statements: Iterable[ast.AST]) -> bool:
        """Returns whether some code may launch a kernel, itself or through the text's functions."""
        return any(self._calls_any(statement, frozenset()) for statement in statements)

    def may_use_gpu(self, code: ast.AST) -> bool:
        """Returns whether some code may launch a kernel, or allocate, copy or wait on the GPU."""
        return self._calls_any(code, frozenset(_GPU_CALLS))

    def _calls_any(self, start: ast.AST, library_calls: frozenset[str]) -> bool:
        def work_out() -> bool:
            pending = [start]
            seen = {start}
            for code in pending:
                for call in self.calls_in(code):
                    if self._may_be_launch(call) or last_name(call.func) in library_calls:
                        return True
                    # A function that is an argument, as of `timeit`, is taken to be called too.
                    for name in map(last_name, [call.func, *call.args]):
                        for meaning in self.meanings.get(name, ()):
                            is_function = isinstance(meaning, ast.FunctionDef | ast.Lambda)
                            if is_function and meaning not in (*self.kernel_names, *seen):
                                seen.add(meaning)
                                pending.append(meaning)
            return False

        return self.remembered(("calls any", start, library_calls), work_out)

    def _may_be_launch(self, call: ast.Call) -> bool:
        """Returns whether a call is of a kernel, or of a variable, which may hold anything."""
        callee = call.func
        if isinstance(callee, ast.Subscript):
            return True
        if isinstance(callee, ast.Call):
            return last_name(callee.func) not in ("jit", "njit")
        if isinstance(callee, ast.Name) and callee.id in self._parameter_names:
            return True
        return any(
            meaning in self.kernel_names or not isinstance(meaning, ast.FunctionDef | ast.Lambda)
            for meaning in self._meanings_of_callee(callee)
        )

    def _meanings_of_callee(self, callee: ast.expr) -> list[ast.AST]:
        # `np.matmul` and `x.size()` have nothing to do with the text's own `matmul` and `size`.
        if isinstance(callee, ast.Attribute) and last_name(callee.value) != "self":
            return []
        return self.meanings.get(last_name(callee), [])

    @cached_property
    def _parameter_names(self) -> set[str]:
        return {
            parameter.arg
            for function in self.host_functions
            for parameter in all_parameters(function)
        }

    def while_counters(self, scope: ast.AST) -> set[str]:
        """Returns the variables that a `while` in a function tests, and adds to or takes from."""

        def work_out() -> set[str]:
            counters = set()
            for loop in self.nodes(scope):
                if isinstance(loop, ast.While):
                    for node in self.nodes(loop):
                        match node:
                            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub()):
                                if name in self.names_in(loop.test):
                                    counters.add(name)
            return counters

        return self.remembered(("counters", scope), work_out)

    def free_names(self, function: ast.FunctionDef | ast.Lambda) -> list[str]:
        """Returns the variables that a function reads from outside itself."""

        def work_out() -> list[str]:
            own = {*self.assigned_names(function), *(p.arg for p in all_parameters(function))}
            names = [node.id for node in self.nodes(function) if isinstance(node, ast.Name)]
            return [name for name in dict.fromkeys(names) if name not in own]

        return self.remembered(("free", function), work_out)
