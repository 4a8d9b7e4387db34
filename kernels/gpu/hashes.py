"""Hashes the code that a timing was made with, so that a recording can tell when it is stale.

A recording is a file with a row for each timed choice (a built-in kernel, its settings and a
shape). Each row stores `code_hash(choice)`, and is stale once that function gives another value. So
a change to how this module hashes makes every stored row stale.

An intrinsic is a function that Tilescope defines for kernels to call, such as a PTX wrapper. A
launch is a kernel's IR with its matrices, its block and its grid.
"""

import ast
import hashlib
import json
import re
from functools import cache, lru_cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from ..choices.choice import Choice
from ..source.syntax import syntax_tree
from ..tree.binding import Launch
from .compile import INTRINSIC_FILES, compile_options, compiled_text


@lru_cache(maxsize=2048)
def code_hash(choice: Choice) -> str:
    """Return a hash of all that the compiler is given for `choice`, which excludes comments."""
    # `earlier` holds any launches that precede the main one, such as one that scales the matrix C.
    launches = [*choice.launch().earlier, choice.launch()]
    description = [[*compiler_input(launch), called_intrinsics(launch)] for launch in launches]
    return digest(description)


# One hash asks for this slow result twice. A `Launch` cannot be a cache's key, but its kernel can.
@cached(LRUCache(4), key=lambda launch: launch.kernel, lock=Lock())
def compiler_input(launch: Launch) -> list[Any]:
    """Return the launch's compiled text, compiler options, block and grid."""
    return [compiled_text(launch), compile_options(launch), launch.block, launch.grid]


def called_intrinsics(launch: Launch) -> dict[str, str]:
    """Return the name of each intrinsic that the launch calls, with a digest of its definition."""
    text, *_ = compiler_input(launch)
    called = set(re.findall(r"\b(\w+)\(", text))  # every name that precedes "("
    digests = _intrinsic_digests()
    return {name: digests[name] for name in sorted(digests) if name in called}


def digest(value: object) -> str:
    """Return 16 hexadecimal digits that identify `value`, which must convert to JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@cache
def _intrinsic_digests() -> dict[str, str]:
    """Return a digest of each definition in the files of intrinsics, by its name."""
    digests: dict[str, str] = {}
    for path in INTRINSIC_FILES:
        digests |= _definition_digests(path.read_text(encoding="utf-8"))
    return digests


def _definition_digests(module_text: str) -> dict[str, str]:
    """Return a digest of each top-level function and constant of a module, by its name.

    A digest also covers the functions and constants that the definition refers to.
    """
    definitions: dict[str, ast.stmt] = {}
    for node in syntax_tree(module_text).body:
        if isinstance(node, ast.FunctionDef):
            definitions[node.name] = node
        elif isinstance(node, ast.Assign):
            definitions[ast.unparse(node.targets[0])] = node
    return {
        name: digest([_normalised(node) for node in _with_dependencies(name, definitions)])
        for name in definitions
    }


def _with_dependencies(name: str, definitions: dict[str, ast.stmt]) -> list[ast.stmt]:
    """Return the definition of `name`, then the `definitions` that it uses, directly or not."""
    reached = [name]
    for current in reached:  # a breadth-first search: the list grows during the loop
        nodes = ast.walk(definitions[current])
        mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
        reached += sorted((mentioned & definitions.keys()) - set(reached))
    return [definitions[reached_name] for reached_name in reached]


def _normalised(node: Any) -> Any:
    """Return a syntax tree as plain data, without the parts that cannot affect compiled code.

    Docstrings and annotations are left out. So are empty fields, because new versions of Python
    keep adding those, and the hash must not depend on the version.
    """
    match node:
        case list():
            return [_normalised(item) for item in node if not _is_docstring(item)]
        case ast.Constant(value):
            return repr(value)
        case ast.AST():
            fields = {
                name: _normalised(value)
                for name, value in sorted(ast.iter_fields(node))
                if value and name not in ("annotation", "returns")
            }
            return [type(node).__name__, fields]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
