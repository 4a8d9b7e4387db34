"""Makes the one text that is shown, traced and timed from a kernel's file.

It replaces constants, and drops the branches that they decide. Every other line, comments too,
stays as written.
"""

import ast
import json
from collections.abc import Mapping

from tilescope.kernels.choices.files import Value, plain_constants, read_file
from tilescope.kernels.source.syntax import syntax_tree


def constants_in(name: str) -> dict[str, Value]:
    """The constants that the file sets to plain values: its default settings."""
    found = {}
    for node in syntax_tree(read_file(name)).body:
        if names := plain_constants(node):
            found.update(names)
    return found


def setting_lines(text: str) -> list[str]:
    """Those of a specialised text that give sizes, for a listing that shows only the kernel."""
    lines = ((node, plain_constants(node)) for node in syntax_tree(text).body)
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
    for node in tree.body:
        if own := plain_constants(node):
            values = [constants.get(key, default) for key, default in own.items()]
            spelled = [json.dumps(v) if isinstance(v, str) else str(v) for v in values]
            lines[node.lineno - 1] = f"{', '.join(own)} = {', '.join(spelled)}"
    return "\n".join(line for line in lines if line is not None) + "\n"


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
