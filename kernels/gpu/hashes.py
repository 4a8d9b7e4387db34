"""Names the code that a timing was made with, so that a recording can tell when it is stale."""

import ast
import hashlib
import json
import re
from functools import cache, lru_cache
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.compile import INTRINSICS, compile_options, compiled_text
from tilescope.kernels.source.syntax import syntax_tree
from tilescope.kernels.tree.binding import Launch


@lru_cache(maxsize=2048)
def code_hash(choice: Choice) -> str:
    """Of all that the compiler is given, so a reworded comment does not change it."""
    launches = [*choice.launch().earlier, choice.launch()]
    return digest([[*given_to_compiler(one), intrinsics_of(one)] for one in launches])


@cached(LRUCache(4), key=lambda launch: launch.kernel, lock=Lock())
def given_to_compiler(launch: Launch) -> list[Any]:
    return [compiled_text(launch), compile_options(launch), launch.block, launch.grid]


def intrinsics_of(launch: Launch) -> dict[str, str]:
    """A digest of each intrinsic that the launch calls."""
    called = set(re.findall(r"\b(\w+)\(", given_to_compiler(launch)[0]))
    return {name: meaning for name, meaning in sorted(_meanings().items()) if name in called}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


@cache
def _meanings() -> dict[str, str]:
    texts = (path.read_text(encoding="utf-8") for path in INTRINSICS)
    return {name: meaning for text in texts for name, meaning in meanings_in(text).items()}


def meanings_in(text: str) -> dict[str, str]:
    """For each name that a module defines, a digest of it and of all in the module that it uses."""
    defined = {
        node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0]): node
        for node in syntax_tree(text).body
        if isinstance(node, ast.FunctionDef | ast.Assign)
    }

    def meaning(name: str) -> str:
        used = [name]
        for one in used:
            mentioned = {n.id for n in ast.walk(defined[one]) if isinstance(n, ast.Name)}
            used += sorted((mentioned & defined.keys()) - set(used))
        return digest([_plain(defined[one]) for one in used])

    return {name: meaning(name) for name in defined}


def _plain(node: Any) -> Any:
    """Like ast.dump, but without docstrings, annotations or the empty fields that versions add."""
    match node:
        case list():
            return [_plain(item) for item in node if not _is_docstring(item)]
        case ast.Constant(value):
            return repr(value)
        case ast.AST():
            parts = sorted(ast.iter_fields(node))
            kept = {k: _plain(v) for k, v in parts if v and k not in ("annotation", "returns")}
            return [type(node).__name__, kept]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
