"""Finds the kernels among the functions of a Python module, and picks the one to analyse.

A kernel may be defined at the top level, in a class, or inside a factory, which is a host function
such as `make_kernel(tile)`. A `Definition` is a function with the `Scope` that gives values to its
free names (see scope.py).
"""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from ..message import HowToNameKernel, Message
from ..refusal import Refusal, quoted
from .fold import value_of
from .scope import Definition, Scope, ScopedCall, named_constant
from .syntax import nodes_in_scope

_FEWEST_PARAMETERS = 3  # of a matrix product: A, B and C
# Each module's kernels by name. Only their nodes are cached, as their scopes hold M, N and K.
_kernel_nodes: WeakKeyDictionary[ast.Module, dict[str, ast.FunctionDef]] = WeakKeyDictionary()


def kernels_in(module: ast.Module, module_scope: Scope) -> dict[str, Definition]:
    """Returns the module's kernels by name. A kernel in a class is called `Class.kernel`."""
    has_factories = any(
        isinstance(node, ast.FunctionDef) and _defines_functions(node)
        for node in nodes_in_scope(module)
    )
    calls = list(_scoped_calls(module, module_scope)) if has_factories else []
    functions = list(_definitions(module, module_scope, calls))
    if module not in _kernel_nodes:
        _kernel_nodes[module] = _by_qualified_name(module, _select_kernels(module, functions))
    definition_of = {function.node: function for function in functions}
    return {name: definition_of[node] for name, node in _kernel_nodes[module].items()}


def find_kernel(module: ast.Module, module_scope: Scope, wanted_name: str | None) -> Definition:
    """Returns the kernel called `wanted_name`, or the module's only kernel if no name is given.

    The name may also be that of a factory, or of a variable that holds a factory's result.
    """
    kernels = kernels_in(module, module_scope)
    if wanted_name:
        function = named_constant(module_scope, wanted_name)
        if isinstance(function, Definition):
            inner_nodes = set(ast.walk(function.node)) - {function.node}
            inner_kernels = [kernel for kernel in kernels.values() if kernel.node in inner_nodes]
            return inner_kernels[0] if inner_kernels else function
        kernels = {
            name: kernel
            for name, kernel in kernels.items()
            if wanted_name in (name, kernel.node.name)
        }
        if not kernels:
            raise Refusal(
                f"There is no function called {quoted(wanted_name)} that could be a kernel."
            )
    if not kernels:
        raise Refusal("There is no kernel in this text: no function has @cuda.jit or __global__.")
    possible_matmuls = [
        name for name, kernel in kernels.items() if len(kernel.node.args.args) >= _FEWEST_PARAMETERS
    ]
    candidates = possible_matmuls or list(kernels)
    if len(candidates) > 1:
        raise several_kernels_refusal(candidates)
    return kernels[candidates[0]]


def several_kernels_refusal(names: list[str]) -> Refusal:
    """Builds the refusal that asks the user to choose among the kernels with these names."""
    listed = ", ".join(names)
    how_to_name = HowToNameKernel(names[0])  # worded later, such as "as in FILE.py:matmul"
    return Refusal(
        Message(f"This text has several kernels: {listed}. Name one, ", how_to_name, ".")
    )


@lru_cache(maxsize=8)
def names_passed_to_calls(module: ast.Module) -> set[str]:
    """Returns the names that are a positional argument of any call, as `f` is in `cuda.jit(f)`."""
    arguments = (argument for call in _calls_in(module) for argument in call.args)
    return {argument.id for argument in arguments if isinstance(argument, ast.Name)}


def jit_options(kernel: Definition) -> dict[str, Any]:
    """Returns the keywords of the kernel's `@cuda.jit(...)`, with None for an unknown value."""
    return {
        str(keyword.arg): kernel.scope.peek(keyword.value)
        for decorator in kernel.node.decorator_list
        if isinstance(decorator, ast.Call) and kernel.scope.is_jit(decorator)
        for keyword in decorator.keywords
    }


def _descendants(owner: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes under `owner` in the text's order, including those in nested functions."""
    for node in nodes_in_scope(owner):
        yield node
        if isinstance(node, ast.FunctionDef):
            yield from _descendants(node)


def _calls_in(owner: ast.AST) -> list[ast.Call]:
    return [node for node in _descendants(owner) if isinstance(node, ast.Call)]


def _scoped_calls(owner: ast.AST, scope: Scope) -> Iterator[ScopedCall]:
    """Yields each call under `owner`, with the scope that its arguments are evaluated in."""
    for node in nodes_in_scope(owner):
        if isinstance(node, ast.Call):
            yield node, scope
        elif isinstance(node, ast.FunctionDef):
            yield from _scoped_calls(node, scope.function_scope(node, calls=[]))


def _definitions(owner: ast.AST, scope: Scope, calls: list[ScopedCall]) -> Iterator[Definition]:
    """Yields each function under `owner`. A factory's parameters get their values from `calls`."""
    for node in nodes_in_scope(owner):
        if not isinstance(node, ast.FunctionDef):
            continue
        yield Definition(node, scope)
        if _defines_functions(node):
            factory_calls = [
                (call, caller_scope)
                for call, caller_scope in calls
                if _callee_name(call) == node.name
            ]
            yield from _definitions(node, scope.function_scope(node, factory_calls), calls)


@lru_cache(maxsize=256)
def _defines_functions(owner: ast.AST) -> bool:
    return any(isinstance(node, ast.FunctionDef) for node in nodes_in_scope(owner))


def _callee_name(call: ast.Call) -> str | None:
    return call.func.id if isinstance(call.func, ast.Name) else None


def _by_qualified_name(module: ast.Module, kernels: list[Definition]) -> dict[str, ast.FunctionDef]:
    """Indexes the kernels by name. As in Python, a later definition replaces an earlier one."""
    classes = (node for node in _descendants(module) if isinstance(node, ast.ClassDef))
    prefixes = {member: f"{owner.name}." for owner in classes for member in owner.body}
    return {prefixes.get(kernel.node, "") + kernel.node.name: kernel.node for kernel in kernels}


def _select_kernels(module: ast.Module, functions: list[Definition]) -> list[Definition]:
    """Returns the jitted functions that are not marked or called as device functions.

    If no function is jitted, it returns those that read `threadIdx` or `blockIdx`.
    """
    module_calls = _calls_in(module)
    jitted = []
    device_function_names: set[str | None] = set()
    for function in functions:
        jit_uses = _jit_uses(function, module_calls)
        if not jit_uses:
            continue
        jitted.append(function)
        callees = {_callee_name(call) for call in _calls_in(function.node)}
        device_function_names |= callees - {function.node.name}
        if any(map(_has_device_option, jit_uses)):
            device_function_names.add(function.node.name)
    if not jitted:  # as in an exercise whose harness does the compiling
        return [function for function in functions if _reads_thread_position(function.node)]
    return [function for function in jitted if function.node.name not in device_function_names]


def _jit_uses(function: Definition, calls: list[ast.Call]) -> list[ast.expr]:
    """Returns the decorators and the calls that apply `cuda.jit` to the function."""
    scope = function.scope
    uses = [decorator for decorator in function.node.decorator_list if scope.is_jit(decorator)]
    for call in calls:
        jitted_name = scope.jitted_function(call)
        if jitted_name and jitted_name.id == function.node.name:
            uses.append(call)
    return uses


def _has_device_option(jit_use: ast.expr) -> bool:
    return any(
        isinstance(node, ast.keyword) and node.arg == "device" and value_of(node.value)
        for node in ast.walk(jit_use)
    )


def _reads_thread_position(function: ast.FunctionDef) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr in ("threadIdx", "blockIdx")
        for node in nodes_in_scope(function)
    )
