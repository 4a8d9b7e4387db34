"""What can be told about a text from its syntax alone. Each fact is worked out only once."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from ...source.find import kernels_in
from ...source.scope import Scope
from ...source.syntax import nodes_in_scope

Fact = TypeVar("Fact")

# The last parts of the names of calls that use the GPU.
_GPU_CALLS = frozenset(
    ("to_device", "device_array", "device_array_like", "copy_to_host", "copy_to_device")
    + ("managed_array", "mapped_array", "synchronize", "cuda", "cpu", "asnumpy")
)
_MODULES = ("np", "numpy", "cp", "cupy", "torch", "math", "random", "time")
# The functions that make an array, by where they take its sides.
_TAKING_SIDES = ("rand", "randn")
_TAKING_A_SHAPE = ("zeros", "ones", "empty", "full", "random", "standard_normal", "device_array")
_TAKING_BOUNDS_AND_A_SHAPE = ("uniform", "normal", "randint", "integers")
_SHAPE_WORDS = ("shape", "size")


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
        return any(self._may_reach(statement, frozenset()) for statement in statements)

    def may_use_gpu(self, code: ast.AST) -> bool:
        """Returns whether some code may launch a kernel, or allocate, copy or wait on the GPU."""
        return self._may_reach(code, _GPU_CALLS)

    def _may_reach(self, code: ast.AST, library_calls: frozenset[str]) -> bool:
        """Returns whether some code may come to a launch, or to one of some library calls."""

        def work_out() -> bool:
            if self._reaches_directly(code, library_calls):
                return True
            names = self.remembered(
                ("reaching", library_calls), lambda: self._functions_reaching(library_calls)
            )
            return not names.isdisjoint(self._names_called(code))

        return self.remembered(("may reach", code, library_calls), work_out)

    def _reaches_directly(self, code: ast.AST, library_calls: frozenset[str]) -> bool:
        return any(
            last_name(call.func) in library_calls or self._may_be_launch(call)
            for call in self.calls_in(code)
        )

    def _functions_reaching(self, library_calls: frozenset[str]) -> set[str]:
        """Returns the names of the functions that may come to a launch or to some library calls."""
        callers: dict[str, list[str]] = {}
        pending = []
        for name, meanings in self.meanings.items():
            for code in meanings:
                if isinstance(code, ast.FunctionDef | ast.Lambda) and code not in self.kernel_names:
                    for callee in self._names_called(code):
                        callers.setdefault(callee, []).append(name)
                    if self._reaches_directly(code, library_calls):
                        pending.append(name)
        reaching = set()
        for name in pending:
            if name not in reaching:
                reaching.add(name)
                pending += callers.get(name, ())
        return reaching

    def _names_called(self, code: ast.AST) -> set[str]:
        """Returns the names that some code calls, or passes on to be called, as to `timeit`."""
        names = set()
        for call in self.calls_in(code):
            callee = call.func
            if not (isinstance(callee, ast.Attribute) and last_name(callee.value) in _MODULES):
                names.add(last_name(callee))
            names.update(map(last_name, call.args))
            names.update(last_name(keyword.value) for keyword in call.keywords)
        return names

    def _may_be_launch(self, call: ast.Call) -> bool:
        """Returns whether a call is of a kernel, or of a variable, which may hold anything."""
        callee = call.func
        if isinstance(callee, ast.Subscript):
            return True
        if isinstance(callee, ast.Call):
            return last_name(callee.func) not in ("jit", "njit")
        # `np.matmul` and `x.size()` have nothing to do with the text's own `matmul` and `size`.
        if isinstance(callee, ast.Attribute) and last_name(callee.value) != "self":
            return False
        return last_name(callee) in self._kernels_and_variables

    @cached_property
    def _kernels_and_variables(self) -> set[str]:
        names = {p.arg for function in self.host_functions for p in all_parameters(function)}
        for name, meanings in self.meanings.items():
            for code in meanings:
                if code in self.kernel_names or not isinstance(code, ast.FunctionDef | ast.Lambda):
                    names.add(name)
        return names

    def side_names(self, scope: ast.AST) -> set[str]:
        """Returns the variables that a function uses as the shape of a new array, or as a side."""

        def work_out() -> set[str]:
            names = set()
            for call in self.calls_in(scope):
                maker = last_name(call.func)
                shapes = [keyword.value for keyword in call.keywords if keyword.arg in _SHAPE_WORDS]
                if maker in _TAKING_SIDES:
                    shapes += call.args
                elif maker in _TAKING_A_SHAPE:
                    shapes += call.args[:1]
                elif maker in _TAKING_BOUNDS_AND_A_SHAPE:
                    shapes += call.args[2:3]
                for shape in shapes:
                    for side in getattr(shape, "elts", [shape]):
                        names.add(last_name(side.value if isinstance(side, ast.Starred) else side))
            return names

        return self.remembered(("sides", scope), work_out)

    def sides_of_array_helper(self, function: ast.FunctionDef | ast.Lambda) -> set[str]:
        """Returns `side_names` for a function that launches nothing and has several calls."""
        name = getattr(function, "name", "")
        if self._call_counts[name] > 1 and not self.may_launch([function]):
            return self.side_names(function)
        return set()

    @cached_property
    def _call_counts(self) -> Counter[str]:
        return Counter(last_name(n.func) for n in self.host_nodes if isinstance(n, ast.Call))

    def while_counters(self, scope: ast.AST) -> set[str]:
        """Returns the variables that a `while` in a function tests, and adds to or takes from."""

        def work_out() -> set[str]:
            counters: set[str] = set()
            tested: set[str] = set()
            for loop in self.nodes(scope):
                if isinstance(loop, ast.While):
                    for node in self.nodes(loop):
                        match node:
                            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub()):
                                counters.add(name)
                            case ast.Assign(
                                [ast.Name(name)], ast.BinOp(ast.Name(same), ast.Add() | ast.Sub())
                            ) if name == same:
                                counters.add(name)
                    tested.update(self.names_in(loop.test))
            return counters & tested

        return self.remembered(("counters", scope), work_out)

    def free_names(self, function: ast.FunctionDef | ast.Lambda) -> list[str]:
        """Returns the variables that a function reads from outside itself."""

        def work_out() -> list[str]:
            own = {*self.assigned_names(function), *(p.arg for p in all_parameters(function))}
            names = [node.id for node in self.nodes(function) if isinstance(node, ast.Name)]
            return [name for name in dict.fromkeys(names) if name not in own]

        return self.remembered(("free", function), work_out)
