"""Parses a text as people save or paste it, and finds the kernel in it."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from tilescope.kernels.message import HowToNameKernel, Line, Message
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.source.fold import value_of
from tilescope.kernels.source.scope import Definition, Scope, named_constant, own_nodes
from tilescope.kernels.source.syntax import syntax_tree

MAX_CHARACTERS = 100_000
MAX_NESTING = 100
# %timeit, !pip, x = %time f(), np.size?
_NOTEBOOK_COMMAND = re.compile(r"^( *)((\w+ *= *)?(%%?|!)[a-z].*|! .*|[\w.]+\?+ *$)", re.MULTILINE)
_TIMED = re.compile(r"^( *(\w+ *= *)?)%time(it)? +(-[qo] +|-[nr] *\d+ +)*", re.MULTILINE)
_kernel_nodes: WeakKeyDictionary[ast.Module, dict[str, ast.FunctionDef]] = WeakKeyDictionary()


def tidy(text: str) -> str:
    """The same lines without a BOM, Windows line ends, tabs, web spaces or a paste's indent."""
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"The text is longer than the limit of {MAX_CHARACTERS:,} characters.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return textwrap.dedent(text.replace("\u00a0", " ").expandtabs(4))


@lru_cache(maxsize=32)
def parse(text: str) -> ast.Module:
    too_deep = Refusal(f"The code is nested more than {MAX_NESTING} levels deep.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = syntax_tree(_NOTEBOOK_COMMAND.sub(r"\1pass", _TIMED.sub(r"\1", text)))
    except (SyntaxError, ValueError) as error:
        reason = _python_complaint(error)
        advice = "Mend it, or delete it if it is host code."
        line = getattr(error, "lineno", None)
        raise Refusal(Message("This is not valid Python: ", reason, f". {advice}"), line) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


def _python_complaint(error: Exception) -> Message:
    """Reads Python's own message, which may name a line, as in "(detected at line 5)"."""
    complaint = str(getattr(error, "msg", error)).rstrip(".?")
    mention = re.search(r"\bline (\d+)", complaint)
    if not mention:
        return Message(complaint)
    return Message(complaint[: mention.start()], Line(int(mention[1])), complaint[mention.end() :])


def kernels_in(tree: ast.Module, top: Scope) -> dict[str, Definition]:
    has_factories = any(
        isinstance(n, ast.FunctionDef) and _has_functions(n) for n in own_nodes(tree)
    )
    everything = list(_definitions(tree, top, list(_calls(tree, top)) if has_factories else []))
    if tree not in _kernel_nodes:  # the same at every shape
        classes = (node for node in _within(tree) if isinstance(node, ast.ClassDef))
        owners = {member: f"{owner.name}." for owner in classes for member in owner.body}
        # As in Python, a later definition of a name replaces an earlier one.
        nodes = (found.node for found in _kernels(tree, everything))
        _kernel_nodes[tree] = {owners.get(node, "") + node.name: node for node in nodes}
    definitions = {found.node: found for found in everything}
    return {name: definitions[node] for name, node in _kernel_nodes[tree].items()}


def find_kernel(tree: ast.Module, top: Scope, wanted: str | None) -> Definition:
    kernels = kernels_in(tree, top)
    if wanted:
        held = named_constant(top, wanted)
        if isinstance(held, Definition):  # a function, a factory, or what a factory made
            inside = set(ast.walk(held.node)) - {held.node}
            return next((d for d in kernels.values() if d.node in inside), held)
        kernels = {name: d for name, d in kernels.items() if wanted in (name, d.node.name)}
        if not kernels:
            raise Refusal(f"There is no function called {quoted(wanted)} that could be a kernel.")
    if not kernels:
        raise Refusal("There is no kernel in this text: no function has @cuda.jit or __global__.")
    first, *others = [name for name, d in kernels.items() if len(d.node.args.args) >= 3] or kernels
    if others:
        raise several([first, *others])
    return kernels[first]


def several(names: list[str]) -> Refusal:
    listed = ", ".join(names)
    how = HowToNameKernel(names[0])
    return Refusal(Message(f"This text has several kernels: {listed}. Name one, ", how, "."))


@lru_cache(maxsize=8)
def passed_on(tree: ast.Module) -> set[str]:
    """The names that are given to some call, as a function is to cuda.jit."""
    calls = (node for node in _within(tree) if isinstance(node, ast.Call))
    return {arg.id for call in calls for arg in call.args if isinstance(arg, ast.Name)}


def jit_options(kernel: Definition) -> dict[str, Any]:
    """The constant keywords of the kernel's `@cuda.jit(...)`."""
    return {
        str(keyword.arg): kernel.scope.peek(keyword.value)
        for decorator in kernel.node.decorator_list
        if isinstance(decorator, ast.Call) and kernel.scope.is_jit(decorator)
        for keyword in decorator.keywords
    }


def _within(owner: ast.AST) -> Iterator[ast.AST]:
    for node in own_nodes(owner):
        yield node
        if isinstance(node, ast.FunctionDef):
            yield from _within(node)


def _calls(owner: ast.AST, scope: Scope) -> Iterator[tuple[ast.Call, Scope]]:
    for node in own_nodes(owner):
        if isinstance(node, ast.Call):
            yield node, scope
        elif isinstance(node, ast.FunctionDef):
            yield from _calls(node, scope.child(node, []))


def _definitions(
    owner: ast.AST, scope: Scope, calls: list[tuple[ast.Call, Scope]]
) -> Iterator[Definition]:
    for node in own_nodes(owner):
        if isinstance(node, ast.FunctionDef):
            yield Definition(node, scope)
            mine = [(call, at) for call, at in calls if _callee(call) == node.name]
            if _has_functions(node):
                yield from _definitions(node, scope.child(node, mine), calls)


@lru_cache(maxsize=256)
def _has_functions(owner: ast.AST) -> bool:
    return any(isinstance(node, ast.FunctionDef) for node in own_nodes(owner))


def _callee(call: ast.Call) -> str | None:
    return call.func.id if isinstance(call.func, ast.Name) else None


def _kernels(tree: ast.Module, everything: list[Definition]) -> list[Definition]:
    """The jitted functions that are not device functions and that no jitted function calls."""
    calls = [node for node in _within(tree) if isinstance(node, ast.Call)]
    jitted, device = [], set()
    for found in everything:
        jits = [d for d in found.node.decorator_list if found.scope.is_jit(d)]
        jits += [c for c in calls if (f := found.scope.jitted(c)) and f.id == found.node.name]
        if jits:
            jitted.append(found)
            called = {_callee(n) for n in _within(found.node) if isinstance(n, ast.Call)}
            device |= called - {found.node.name}
        for node in (node for jit in jits for node in ast.walk(jit)):
            if isinstance(node, ast.keyword) and node.arg == "device" and value_of(node.value):
                device.add(found.node.name)
    if not jitted:  # as in an exercise whose harness does the compiling
        places = {"threadIdx", "blockIdx"}
        return [
            d
            for d in everything
            if any(getattr(n, "attr", "") in places for n in own_nodes(d.node))
        ]
    return [found for found in jitted if found.node.name not in device]
