"""Reads a kernel's file as one text, with what it imports from the other kernels copied in.

A copied line uses the importing file's constants, so the same function serves any tile. Only the
intrinsics stay imports.
"""

import ast
from functools import cache
from pathlib import Path

from tilescope.kernels.source.syntax import syntax_tree

Value = int | bool | str
LADDER = Path(__file__).parent.parent / "ladder"
PACKAGE, INTRINSICS = "tilescope.kernels.ladder.", ("wide", "cores")


@cache
def read_file(name: str) -> str:
    text = (LADDER / f"{name}.py").read_text(encoding="utf-8")
    body, lines = syntax_tree(text).body, text.splitlines(keepends=True)
    borrowing = [node for node in body if isinstance(node, ast.ImportFrom) and _lender(node)]
    own = {name for node in body if node not in borrowing for name in _defined(node)}
    rest = [node for node in body[1:] if type(node) is not ast.ImportFrom]
    constants = next(_start(node) for node in rest if not plain_constants(node))
    functions = next(_start(node) for node in rest if type(node) is ast.FunctionDef)
    copies = dict.fromkeys(range(len(lines)), "")  # what goes before each line
    for node in borrowing:
        lines[_start(node) : node.end_lineno] = [""] * len(lines[_start(node) : node.end_lineno])
        for part, copy in _borrowed(_lender(node), _defined(node), own):
            own |= _defined(part)
            if isinstance(part, ast.FunctionDef):
                copies[functions] += f"{copy}\n\n"
            else:
                copies[_start(node) if isinstance(part, ast.ImportFrom) else constants] += copy
    whole = "".join(copies[n] + line for n, line in enumerate(lines))
    return whole.replace("ndarray\n\n\n", "ndarray\n\n") if borrowing else whole


def plain_constants(node: ast.stmt) -> dict[str, Value]:
    match node:
        case ast.Assign([ast.Name(name)], ast.Constant(int() | str() as value)):
            return {name: value}
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if all(
            isinstance(value, ast.Constant) for value in values
        ):
            return dict(zip(map(ast.unparse, names), map(ast.literal_eval, values), strict=True))
    return {}


def _lender(node: ast.ImportFrom) -> str:
    name = str(node.module).removeprefix(PACKAGE)
    return "" if name in (node.module, *INTRINSICS) else name


def _borrowed(lender: str, wanted: set[str], own: set[str]) -> list[tuple[ast.stmt, str]]:
    """The statements for these names and for those that they use, in the lender's order."""
    lines, parts = read_file(lender).splitlines(keepends=True), []
    wanted = wanted | {f"{name.upper()}_{part}" for name in wanted for part in ("BLOCK", "GRID")}
    for node in reversed(syntax_tree(read_file(lender)).body):
        if _defined(node) & wanted - own:
            wanted |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            parts.append((node, "".join(lines[_start(node) : node.end_lineno])))
    return parts[::-1]


def _defined(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.ImportFrom):
        return {alias.name for alias in node.names}
    if isinstance(node, ast.FunctionDef):
        return {node.name}
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _start(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]) - 1
