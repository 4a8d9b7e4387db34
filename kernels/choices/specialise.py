"""Makes the one text that is shown, traced and timed from a kernel's file.

It replaces constants, drops the branches that they decide, and copies in the edge helpers.
Every other line, comments too, stays as written.
"""

import ast
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tilescope.kernels.source.syntax import syntax_tree

Value = int | bool | str
LADDER = Path(__file__).parent.parent / "ladder"


@cache
def read_file(name: str) -> str:
    return (LADDER / f"{name}.py").read_text(encoding="utf-8")


def constants_in(name: str) -> dict[str, Value]:
    """The constants that the file sets to plain values: its default settings."""
    found = {}
    for node in syntax_tree(read_file(name)).body:
        if names := _plain_constants(node):
            found.update(names)
    return found


def setting_lines(text: str) -> list[str]:
    """Those of a specialised text that give sizes, for a listing that shows only the kernel."""
    lines = ((node, _plain_constants(node)) for node in syntax_tree(text).body)
    return [
        text.splitlines()[node.lineno - 1]
        for node, own in lines
        if {type(value) for value in own.values()} == {int}
    ]


def specialise(name: str, constants: Mapping[str, Value]) -> str:
    tree = syntax_tree(read_file(name))
    lines: list[str | None] = list(read_file(name).splitlines())
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and (taken := _decided(node.test, constants)) is not None:
            _keep_branch(lines, node, node.body if taken else node.orelse)
    helpers: list[str] = []
    for node in tree.body:
        if own := _plain_constants(node):
            values = [constants.get(key, default) for key, default in own.items()]
            spelled = [json.dumps(v) if isinstance(v, str) else str(v) for v in values]
            lines[node.lineno - 1] = f"{', '.join(own)} = {', '.join(spelled)}"
        elif isinstance(node, ast.ImportFrom) and node.module == "tilescope.kernels.ladder.edges":
            lines[node.lineno - 1] = None
            helpers = _helpers({alias.name for alias in node.names})
    kernel = next(node for node in tree.body if isinstance(node, ast.FunctionDef))
    first = kernel.decorator_list[0].lineno - 1
    lines[first:first] = [helper + "\n\n" for helper in helpers]
    text = "\n".join(line for line in lines if line is not None) + "\n"
    return text.replace("ndarray\n\n\n", "ndarray\n\n")


def _plain_constants(node: ast.stmt) -> dict[str, Value]:
    match node:
        case ast.Assign([ast.Name(name)], ast.Constant(int() | str() as value)):
            return {name: value}
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if all(
            isinstance(value, ast.Constant) for value in values
        ):
            return dict(zip(map(ast.unparse, names), map(ast.literal_eval, values), strict=True))
    return {}


def _decided(test: ast.expr, constants: Mapping[str, Value]) -> bool | None:
    match test:
        case ast.Name(name) if name in constants:
            return bool(constants[name])
        case ast.Compare(ast.Name(name), [ast.Eq()], [ast.Constant(value)]) if name in constants:
            return constants[name] == value
    return None


def _keep_branch(lines: list[str | None], branch: ast.If, kept: list[ast.stmt]) -> None:
    inside = range(kept[0].lineno - 1, kept[-1].end_lineno or 0) if kept else range(0)
    for number in range(branch.lineno - 1, branch.end_lineno or 0):
        line = lines[number]
        lines[number] = line[4:] if line is not None and number in inside else None


def _helpers(wanted: set[str]) -> list[str]:
    """The named device functions and those that they call, in the file's order."""
    lines, texts = read_file("edges").splitlines(), []
    for node in reversed(syntax_tree(read_file("edges")).body):
        if isinstance(node, ast.FunctionDef) and node.name in wanted:
            wanted = wanted | {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
            texts.append("\n".join(lines[node.decorator_list[0].lineno - 1 : node.end_lineno]))
    return texts[::-1]
