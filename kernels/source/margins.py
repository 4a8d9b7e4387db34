"""Reads the comments of a Numba text, and the formulas of a built-in kernel's constants."""

import ast
import io
import tokenize
from dataclasses import replace

from tilescope.kernels.source.api import TYPES
from tilescope.kernels.source.find import parse
from tilescope.kernels.source.resolve import resolve
from tilescope.kernels.source.scope import Definition, Scope
from tilescope.kernels.source.statements import typed
from tilescope.kernels.source.syntax import syntax_tree
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.margins import Margins


def remarks_of(launch: Launch) -> Margins:
    """A function's docstring counts as a remark on the line of its `def`."""
    tree, tokens = parse(launch.text), tokenize.generate_tokens(io.StringIO(launch.text).readline)
    remarks = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and (said := ast.get_docstring(node)):
            remarks[node.lineno] = said
    indents = (len(line) - len(line.lstrip()) for line in ["", *launch.text.split("\n")])
    return Margins(ast.get_docstring(tree) or "", remarks, tuple(indents))


def margins_of(launch: Launch) -> Margins:
    """For a built-in kernel, whose constants are plain assignments at the top."""
    tree = parse(launch.text)
    bounds: list[str] = []
    for node in ast.walk(tree.body[-1]):
        match node:
            case ast.keyword("launch_bounds", ast.Tuple(parts)):
                bounds += map(ast.unparse, parts)
    return replace(remarks_of(launch), constants=_constants(tree), bounds=tuple(bounds))


def _constants(tree: ast.Module) -> tuple[nodes.Assign, ...]:
    """Typed as a function's body, in which each name stays a name."""
    [function] = syntax_tree("def constants(): pass").body
    assert isinstance(function, ast.FunctionDef)
    assignments = (node for node in tree.body if isinstance(node, ast.Assign))
    function.body = [node for node in assignments if not _is_word(node.value)]
    [checked] = resolve(Definition(function, Scope({}).read(tree.body))).values()
    body = typed({function.name: _WholeCeilings().visit(checked)}, [])[0].body
    return tuple(node for node in body if isinstance(node, nodes.Assign))


def _is_word(node: ast.expr) -> bool:
    """A layout or a type, which the text has put to use already."""
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_text or ast.unparse(node) in TYPES


class _WholeCeilings(ast.NodeTransformer):
    """On the host `ceil(a / b)` is an integer, and not the float that it is in a kernel."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match self.generic_visit(node):
            case ast.Call(ast.Constant(callee), [ast.BinOp(a, ast.Div(), b)]) if (
                str(callee) == "math.ceil"
            ):
                raised = ast.BinOp(ast.BinOp(a, ast.Add(), b), ast.Sub(), ast.Constant(1))
                made = ast.copy_location(ast.BinOp(raised, ast.FloorDiv(), b), node)
                return ast.fix_missing_locations(made)
        return node
