"""Tells from its use whether a parameter is a scalar (0), a flat array (1) or a matrix (2)."""

import ast

from tilescope.kernels.source.api import LIBRARY, Api
from tilescope.kernels.source.fold import number_of, value_of
from tilescope.kernels.source.scope import own_nodes

_INDEXING = {Api(name): op.places for name, op in LIBRARY.items() if op.access}


def _places(function: ast.expr) -> int:
    """How many pairs of an array and an index a library call begins with."""
    called = value_of(function)
    return _INDEXING.get(called, 0) if isinstance(called, Api) else 0


def ranks(kernel: ast.FunctionDef, functions: dict[str, ast.FunctionDef]) -> dict[str, int]:
    parents = {
        child: node
        for function in functions.values()
        for node in own_nodes(function)
        if isinstance(node, ast.Subscript | ast.Assign | ast.Call | ast.Attribute)
        for child in ast.iter_child_nodes(node)
    }

    def of_name(name: str, function: ast.FunctionDef, seen: frozenset[tuple[str, str]]) -> int:
        if (function.name, name) in seen:
            return 0
        seen |= {(function.name, name)}
        uses = [n for n in own_nodes(function) if isinstance(n, ast.Name) and n.id == name]
        return max((of_use(use, function, seen) for use in uses), default=0)

    def of_use(use: ast.AST, function: ast.FunctionDef, seen: frozenset[tuple[str, str]]) -> int:
        match parent := parents.get(use):
            case ast.Subscript(base, index) if base is use:
                parts = index.elts if isinstance(index, ast.Tuple) else [index]
                taken = sum(not isinstance(part, ast.Slice) for part in parts)
                return max(len(parts), taken + of_use(parent, function, seen))
            case ast.Assign([ast.Name(alias)], value) if value is use:
                return of_name(alias, function, seen)
            case ast.Call(ast.Name(helper), args) if use in args:
                parameter = functions[helper].args.args[args.index(use)].arg  # type: ignore[arg-type]
                return of_name(parameter, functions[helper], seen)
            case ast.Call(func, args) if use in args[: 2 * _places(func) : 2]:
                index = args[args.index(use) + 1]  # type: ignore[arg-type]
                return len(index.elts) if isinstance(index, ast.Tuple) else 1
            case ast.Attribute(attr="T"):
                return 2
            case ast.Attribute(attr="shape"):
                match parents.get(parent):
                    case ast.Subscript(slice=axis) if number_of(axis) == 1:
                        return 2
                    case ast.Assign([ast.Tuple(sides)]):
                        return len(sides)
        return 0

    return {p.arg: of_name(p.arg, kernel, frozenset()) for p in kernel.args.args}
