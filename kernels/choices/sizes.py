"""What a built-in kernel's own text says about its sizes, quickly enough to ask of every choice."""

import ast
import math
from collections.abc import Mapping
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from tilescope.kernels.choices.files import Value, read_file
from tilescope.kernels.source.api import TYPES
from tilescope.kernels.source.syntax import syntax_tree
from tilescope.kernels.tree.binding import Dim
from tilescope.kernels.tree.types import FLOAT32, ElementType


class Sizes(NamedTuple):
    block: Dim
    grid: Dim
    shared_bytes: int
    dynamic_bytes: int  # of those
    tallest_grid: int  # of its launches
    inputs: ElementType  # the elements of A and B


def all_constants(kernel: str, given: Mapping[str, Value]) -> dict[str, Any]:
    """Those that the file works out from the given ones, and `shared_bytes` and `bounds`."""
    names: dict[str, Any] = {"ceil": math.ceil, "prod": math.prod, **TYPES, **given}
    exec(_arithmetic(kernel, frozenset(given)), names)  # our own file, never a paste
    return names


def sizes_of(names: Mapping[str, Any]) -> Sizes:
    block, grid, dynamic = Dim(*names["BLOCK"]), Dim(*names["GRID"]), names.get("SHARED_BYTES", 0)
    tallest = max(sides[1] for name, sides in names.items() if name.endswith("GRID"))
    shared, inputs = names["shared_bytes"] + dynamic, names.get("INPUTS", FLOAT32)
    return Sizes(block, grid, shared, dynamic, tallest, inputs)


@cache
def _arithmetic(kernel: str, given: frozenset[str]) -> CodeType:
    """The file's other constants, then the sum of its shared arrays."""
    module = syntax_tree(read_file(kernel)).body
    lines = [
        ast.unparse(node)
        for node in module
        if isinstance(node, ast.If)
        or (isinstance(node, ast.Assign) and ast.unparse(node).split()[0].strip(",") not in given)
    ]
    body = [line for node in module if isinstance(node, ast.FunctionDef) for line in node.body]
    keywords = (node for top in module for node in ast.walk(top) if isinstance(node, ast.keyword))
    bounds = next((ast.unparse(k.value) for k in keywords if k.arg == "launch_bounds"), "()")
    lines += [f"shared_bytes = {_shared_bytes(body)}", f"bounds = {bounds}"]
    return compile("\n".join(lines), kernel, "exec")


def _shared_bytes(body: list[ast.stmt]) -> str:
    terms = []
    for node in body:
        match node:
            case ast.If(test, taken, otherwise) if "cuda.shared.array" in ast.unparse(node):
                one, other = _shared_bytes(taken), _shared_bytes(otherwise)
                terms.append(f"({one} if {ast.unparse(test)} else {other})")
            case ast.Assign(value=ast.Call(function, [sides, ast.Name(element), *_])):
                if ast.unparse(function) == "cuda.shared.array":
                    factors = map(ast.unparse, getattr(sides, "elts", [sides]))
                    terms.append(f"prod([{TYPES[element].bytes}, {', '.join(factors)}])")
    return " + ".join(terms) or "0"
