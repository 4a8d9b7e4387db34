"""Prints an expression as C. A matrix is a flat pointer, and four floats are a float4."""

import math

from tilescope.kernels.printers import python
from tilescope.kernels.printers.c.names import VECTORS, no_plain_form, spelled, type_name
from tilescope.kernels.printers.c.signatures import Signature, path, sides_left
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import Expression, as_written, call
from tilescope.kernels.tree.types import BF16, BOOL, FLOAT32, FLOAT64, Array, ElementType, Group

_LOOSEST_FIRST = [
    "?",
    "||",
    "&&",
    "| ^ &",
    "== != < <= > >=",
    "<< >>",
    "+ -",
    "* / %",
    "sign",
    "atom",
]
LEVEL = {symbol: n for n, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols.split()}
_SIGN, _ATOM = LEVEL["sign"], LEVEL["atom"]


class ExpressionPrinter:
    def __init__(self, own: Signature, others: dict[str, Signature], is_huge: bool) -> None:
        """`is_huge`: a matrix has more elements than an `int` can count."""
        self.own, self.others, self.is_huge = own, others, is_huge

    def text(self, node: Expression, needed: int = 0) -> str:
        """In brackets if it binds more loosely than the level that is `needed`."""
        text, level = self._with_level(as_written(node))
        return f"({text})" if level < needed else text

    def _with_level(self, node: Expression) -> tuple[str, int]:
        match node:
            case nodes.Variable(name=name) | nodes.Constant(name=name) if name:
                return spelled(name), _ATOM
            case nodes.Constant(formula=Expression() as formula):
                return self._with_level(as_written(formula))
            case nodes.Constant(value=bool() | int() | float() as value) if math.isfinite(value):
                return str(value).lower(), _SIGN if value < 0 else _ATOM
            case nodes.Cast(_, to, nodes.Constant(name="", formula=None) as value) if to in (
                FLOAT32,
                BF16,
            ):
                number = self.text(nodes.literal(float(value.value or 0), node.line))
                return f"{number}f" if to == FLOAT32 else f"bf16({number}f)", _SIGN
            case nodes.Cast(line, to, value):
                return f"({type_name(to, line)}){self.text(value, _SIGN)}", _SIGN
            case nodes.Select(_, _, test, one, other):
                asked, taken = (self.text(part, LEVEL["||"]) for part in (test, one))
                return f"{asked} ? {taken} : {self.text(other)}", LEVEL["?"]
            case nodes.Logical(_, kind, is_and, left, right) if kind == BOOL:
                sides = (self._logical_side(side, is_and) for side in (left, right))
                return (" && " if is_and else " || ").join(sides), LEVEL["&&" if is_and else "||"]
            case nodes.Index():
                return self.element(node), _ATOM if isinstance(node.type, ElementType) else _SIGN
            case nodes.Item(_, _, group, nodes.Constant(value=int(at))):
                return self._with_level_of_part(group, at)
            case nodes.Item(_, _, nodes.Variable(_, kind, name), at) if kind in VECTORS:
                return f"((float *)&{spelled(name)})[{self.text(at)}]", _ATOM
            case nodes.Pack(_, kind, items) if kind in VECTORS:
                return f"make_{VECTORS[kind]}({self.listed(items)})", _ATOM
            case nodes.Invoke():
                return self.invoke(node), _ATOM
            case nodes.Call():
                return self._call(node)
        what = "A tuple" if isinstance(node.type, Group) else f"`{python.expression(node)[:40]}`"
        raise no_plain_form(what, node.line)

    def _logical_side(self, side: Expression, is_and: bool) -> str:
        """A chain of one word needs no brackets, and a mix is clearer with them."""
        is_chain = getattr(as_written(side), "is_and", None) == is_and
        return self.text(side, 0 if is_chain else LEVEL["&&"] + 1)

    def _with_level_of_part(self, group: Expression, at: int) -> tuple[str, int]:
        if group.type in VECTORS and not isinstance(group, nodes.Pack):
            return f"{self.text(group, _ATOM)}.{'xyzw'[at]}", _ATOM
        return self._with_level(as_written(self.parts(group)[at]))

    def parts(self, group: Expression) -> tuple[Expression, ...]:
        """Of a tuple, which C does not have."""
        line, group = group.line, as_written(group)
        name = group.operation.name if isinstance(group, nodes.Call) else ""
        match group:
            case nodes.Pack(items=items):
                return items
            case nodes.Call(arguments=[array]) if name == "shape":
                return sides_left(array, self.own)
            case nodes.Call(arguments=pair) if name == "floor_divmod":
                return call("floor_divide", line, *pair), call("floor_remainder", line, *pair)
            case nodes.Call(type=Group(items), arguments=[]):
                return tuple(_position(name, axis, line) for axis in "xyz"[: len(items)])
            case nodes.Variable(type=Group(items) as kind) if kind in VECTORS:
                return tuple(
                    nodes.Item(line, FLOAT32, group, nodes.literal(n, line))
                    for n in range(len(items))
                )
        raise no_plain_form(f"The tuple `{python.expression(group)[:40]}`", line)

    def _call(self, node: nodes.Call) -> tuple[str, int]:
        name, form, given = node.operation.name, node.operation.c, node.arguments
        is_float = isinstance(node.type, ElementType) and node.type.kind == "float"
        if name in ("grid(1)", "gridsize(1)"):
            return self._with_level(_position(name, "x", node.line))
        if name == "size":
            sides = sides_left(given[0], self.own)
            return " * ".join(self.text(side, LEVEL["*"]) for side in sides), LEVEL["*"]
        if not form or (is_float and name in ("floor_divide", "floor_remainder")):
            raise no_plain_form(f"`{python.expression(node)[:40]}`", node.line)
        if name == "divide" and all(as_written(a).type not in (FLOAT32, FLOAT64) for a in given):
            given = nodes.Cast(node.line, FLOAT64, as_written(given[0]), implicit=False), given[1]
        if form.endswith(" {}"):
            level = LEVEL[form.split()[1]]
            # Few readers know how C ranks the operators on bits, so their sides get brackets.
            left, right = (level, level + 1) if level >= LEVEL["+"] else (LEVEL["+"],) * 2
            left, right = (_SIGN, _SIGN) if level in (LEVEL["&"], LEVEL["<<"]) else (left, right)
            right -= name == "add" and not is_float
            return form.format(self.text(given[0], left), self.text(given[1], right)), level
        if form.endswith("{}") and len(given) == 1:
            return form.format(self.text(given[0], _ATOM)), _SIGN
        if name in ("min", "max") and len(given) > 2:
            given = given[0], call(name, node.line, *given[1:])
        first = [self.text(part) for part in given[: form.count("{}")]]
        return form.format(*first).replace("...", self.listed(given[len(first) :])), _ATOM

    def listed(self, parts: tuple[Expression, ...]) -> str:
        return ", ".join(map(self.text, parts))

    def element(self, node: nodes.Index) -> str:
        array, indices, _ = path(node)
        assert isinstance(array.type, Array)
        name, sides = spelled(array.name), sides_left(array, self.own)
        if array.type.space != "global" or len(sides) == 1:
            return name + "".join(f"[{self.text(index)}]" for index in indices)
        row = "(size_t)" * self.is_huge + self.text(
            indices[0], _SIGN if self.is_huge else LEVEL["*"]
        )
        start = f"{row} * {self.text(sides[1], _SIGN)}"
        if len(indices) == 1:
            return f"&{name}[{start}]"
        return f"{name}[{start} + {self.text(indices[1], LEVEL['+'])}]"

    def invoke(self, node: nodes.Invoke, results: tuple[Expression, ...] = ()) -> str:
        callee, given = self.others[node.function], list[Expression]()
        if callee.results and not results:
            raise no_plain_form("A tuple in a variable", node.line)
        for parameter, value in zip(callee.function.parameters, node.arguments, strict=True):
            if parameter.name in callee.sized:
                given += [value, *sides_left(value, self.own)]
            else:
                given.append(value)
        while callee.defaults and not results and given[-1].line == callee.function.line:
            given.pop()
        return f"{spelled(node.function)}({self.listed((*given, *results))})"


def _position(name: str, axis: str, line: int) -> Expression:
    """One axis of `cuda.grid` or `cuda.gridsize`."""
    thread, block, threads, blocks = (
        call(f"{register}.{axis}", line)
        for register in ("threadIdx", "blockIdx", "blockDim", "gridDim")
    )
    if name.startswith("gridsize"):
        return call("multiply", line, blocks, threads)
    return call("add", line, call("multiply", line, block, threads), thread)
