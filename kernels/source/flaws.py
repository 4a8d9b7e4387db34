"""What is wrong with a text that the tracer can run all the same."""

import ast
import re
from collections.abc import Iterable, Iterator

from tilescope.kernels.source.api import ALLOCATORS, FUNCTIONS, Api
from tilescope.kernels.source.scope import Definition, own_nodes
from tilescope.kernels.tree.binding import Flaw, FlawKind


def flaws_in(functions: Iterable[Definition], passed_on: set[str]) -> Iterator[Flaw]:
    """The kernel is the last of `functions`."""
    *helpers, kernel = functions
    for helper in (definition.node for definition in helpers):
        if not helper.decorator_list and helper.name not in passed_on:
            yield Flaw(
                FlawKind.COMPILE_ERROR,
                helper.lineno,
                f"A kernel cannot call `{helper.name}`, which is plain Python. "
                "Put @cuda.jit(device=True) above it.",
            )
    for function in (*helpers, kernel):
        for node in own_nodes(function.node):
            match node:
                case ast.Expr(ast.Attribute() as named) if _api(function, named) in FUNCTIONS:
                    words = f"`{ast.unparse(named)}` lacks its (), so it does nothing."
                    is_barrier = _api(function, named).startswith("cuda.sync")
                    kind = FlawKind.UNCALLED_BARRIER if is_barrier else FlawKind.UNCALLED_FUNCTION
                    yield Flaw(kind, node.lineno, words)
                case ast.Call(named, args, keywords) if _api(function, named) in ALLOCATORS:
                    for size in [*args, *(k.value for k in keywords if k.arg == "shape")][:1]:
                        if part := _Sizes(function, function is kernel).not_plain(size):
                            yield Flaw(FlawKind.COMPILE_ERROR, node.lineno, _about_size(part))


def signature_flaws(kernel: ast.FunctionDef, ranks: dict[str, int]) -> Iterator[Flaw]:
    for decorator in (node for node in kernel.decorator_list if isinstance(node, ast.Call)):
        written = "".join(map(ast.unparse, decorator.args[:1]))
        declared = [sides.count(",") + 1 for sides in re.findall(r"\w\[([:,1 ]+)\]", written)]
        used = [(name, rank) for name, rank in ranks.items() if rank]
        for (name, rank), sides in zip(used, declared, strict=False):
            if sides < rank and len(declared) == len(used):
                words = f"The signature gives `{name}` one dimension, but it is indexed with two."
                yield Flaw(FlawKind.COMPILE_ERROR, decorator.lineno, words)


def _api(function: Definition, node: ast.expr) -> str:
    value = isinstance(node, ast.Name | ast.Attribute) and function.scope.peek(node)
    return value.name if isinstance(value, Api) else ""


def _about_size(part: ast.expr) -> str:
    written = ast.unparse(part)[:60]
    return (
        f"Numba rejects `{written}` as an array's size, which must be a whole number or the name "
        "of one. Work it out in a constant outside the kernel, and use that name here."
    )


class _Sizes:
    """Numba takes a literal, or a name for one. It does no arithmetic on names."""

    def __init__(self, function: Definition, is_kernel: bool) -> None:
        self.scope, self.assigned = function.scope, dict[str, list[ast.expr | None]]()
        for parameter in function.node.args.args:
            self.assigned[parameter.arg] = [None] * is_kernel  # a helper may be given a literal
        for node in own_nodes(function.node):
            if isinstance(node, ast.Assign):
                for target in node.targets:
                    self._note(target, node.value)
            elif isinstance(node, ast.AnnAssign):
                self._note(node.target, node.value)
            elif isinstance(node, ast.AugAssign | ast.For):
                self._note(node.target, None)

    def _note(self, target: ast.expr, value: ast.expr | None) -> None:
        if isinstance(target, ast.Name):
            self.assigned.setdefault(target.id, []).append(value)
        elif isinstance(target, ast.Tuple):
            values = value.elts if isinstance(value, ast.Tuple) else [value] * len(target.elts)
            for pair in zip(target.elts, values, strict=False):
                self._note(*pair)

    def not_plain(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> ast.expr | None:
        match node:
            case ast.Tuple(parts):
                return next(filter(None, (self.not_plain(part, seen) for part in parts)), None)
            case ast.Subscript(whole, ast.Constant()):
                return self.not_plain(whole, seen) and node
            case ast.IfExp(test) if self.scope.peek(test) is not None:
                return self.not_plain(node.body if self.scope.peek(test) else node.orelse, seen)
            case ast.Name(name) if name in self.assigned:
                values = self.assigned[name] if name not in seen else []
                is_plain = all(v and not self.not_plain(v, seen | {name}) for v in values)
                return None if is_plain else node
            case ast.Name() | ast.Attribute():
                value = self.scope.peek(node)
                sides = value if isinstance(value, tuple) else (value,)
                is_whole = all(type(side) is int for side in sides)
                return None if is_whole or getattr(node, "attr", "") == "warpsize" else node
        is_literal = not any(isinstance(part, ast.Name) for part in ast.walk(node))
        return None if is_literal and type(self.scope.peek(node)) is int else node
