"""Prints the typed tree as Numba. It leaves out the casts that Numba makes by itself."""

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.nodes import Block, Expression, Function, as_written
from tilescope.kernels.tree.operations import Takes
from tilescope.kernels.tree.types import BOOL, Array, ElementType, TypeName

IMPORTS = """\
import math
from numba import cuda
from numba import boolean, float32, float64, int8, int16, int32, int64
from numba import uint8, uint16, uint32, uint64
"""
_LOOSEST_FIRST = ["if", "or", "and", "not", "< <= > >= == !=", "|", "^", "&", "<< >>", "+ -"]
_LOOSEST_FIRST += ["* / // %", "sign", "**", "atom"]
_LEVEL = {symbol: n for n, symbols in enumerate(_LOOSEST_FIRST) for symbol in symbols.split()}


def module(launch: Launch) -> str:
    """The device functions, then the kernel with no decorator."""
    helpers = [f"@cuda.jit(device=True)\n{_function(f)}" for f in launch.helpers.values()]
    return "\n\n\n".join([*helpers, _function(launch.kernel)]) + "\n"


def _function(function: Function) -> str:
    head = f"def {function.name}({_listed(function.parameters)}):"
    return "\n".join([head, *_indented(function.body)])


def _indented(body: Block) -> list[str]:
    return ["    " + line for node in body for line in _statement(node)] or ["    pass"]


def _statement(node: nodes.Statement) -> list[str]:
    match node:
        case nodes.Assign(_, [target], nodes.Call(operation=op, arguments=[_, operand]), True):
            return [f"{expression(target)} {op.numba.split()[1]}= {expression(operand)}"]
        case nodes.Update(_, place, op, operand):
            return [f"{expression(place)} {op.numba.split()[1]}= {expression(operand)}"]
        case nodes.Assign(_, targets, value):
            return [" = ".join([*map(_target, targets), expression(value)])]
        case nodes.Evaluate(_, value):
            return [expression(value)]
        case nodes.If(_, test, body, otherwise):
            has_else = not all(isinstance(statement, nodes.Widen) for statement in otherwise)
            rest = ["else:", *_indented(otherwise)] if has_else else []
            return [f"if {expression(test)}:", *_indented(body), *rest]
        case nodes.For(_, variable, start, stop, step, body):
            head = f"for {variable.name} in range({_listed((start, stop, step))}):"
            return [head, *_indented(body)]
        case nodes.While(_, test, body):
            return [f"while {expression(test)}:", *_indented(body)]
        case nodes.Break():
            return ["break"]
        case nodes.Continue():
            return ["continue"]
        case nodes.Return(_, result):
            return [f"return {expression(result)}" if result else "return"]
        case nodes.Assert(_, test):
            return [f"assert {expression(test)}"]
        case nodes.Invalid(line, reason):
            raise Refusal(reason, line)
    assert isinstance(node, nodes.Widen)
    return []


def _target(node: Expression) -> str:
    is_bare = isinstance(node, nodes.Pack) and len(node.items) > 1
    return expression(node)[1:-1] if is_bare else expression(node)


def expression(node: Expression, needed: int = 0) -> str:
    """In brackets if it binds more loosely than the level that is `needed`."""
    text, level = _with_level(as_written(node))
    return f"({text})" if level < needed else text


def _with_level(node: Expression) -> tuple[str, int]:
    match node:
        case nodes.Constant(_, TypeName(scalar)):
            return _type(scalar), _LEVEL["atom"]
        case nodes.Constant(value=value):
            text = repr(value).replace("inf", "1e309").replace("nan", "(1e309 - 1e309)")
            return text, _LEVEL["sign" if text.startswith("-") else "atom"]
        case nodes.Select(_, _, test, if_true, if_false):
            taken, asked = (expression(part, _LEVEL["or"]) for part in (if_true, test))
            return f"{taken} if {asked} else {expression(if_false)}", _LEVEL["if"]
        # Numba cannot type `:=`, so what keeps a value is printed as it was written.
        case nodes.Keep(value=value):
            return _with_level(as_written(value))
        case nodes.Logical(_, _, _, left, nodes.Call(_, _, op, [kept, last])) if _keeps(left, kept):
            chain = op.numba.format(expression(left), expression(last, _LEVEL["<"] + 1))
            return chain, _LEVEL["and"]
        case nodes.Logical(_, _, is_and, left, right):
            word = "and" if is_and else "or"
            sides = expression(left, _LEVEL[word]), expression(right, _LEVEL["not"])
            return f" {word} ".join(sides), _LEVEL[word]
        case nodes.Call(_, _, op, [left, right]) if op.numba.endswith(" {}"):
            level = _LEVEL[op.numba.split()[1]]
            # Only operators that group to the left can do without brackets there.
            first = expression(left, level + (level in (_LEVEL["<"], _LEVEL["**"])))
            return op.numba.format(first, expression(right, level + 1)), level
        case nodes.Call(_, _, op, [operand]) if op.numba.endswith("{}"):
            level = _LEVEL.get(op.name, _LEVEL["sign"])
            return op.numba.format(expression(operand, level)), level
    return _atom(node), _LEVEL["atom"]


def _keeps(earlier: Expression, later: Expression) -> bool:
    keeps = (node for node in nodes.walk(earlier) if isinstance(node, nodes.Keep))
    return any(keep.variable is as_written(later) for keep in keeps)


def _atom(node: Expression) -> str:
    atom = _LEVEL["atom"]
    match node:
        case nodes.Variable(name=name):
            return name
        case nodes.Cast(_, ElementType() as scalar, value):
            return f"{_type(scalar)}({expression(value)})"
        case nodes.Pack(items=items):
            return f"({_listed(items)}{',' * (len(items) == 1)})"
        case nodes.Item(_, _, group, index):
            return f"{expression(group, atom)}[{expression(index)}]"
        case nodes.Index(_, _, array, indices):
            return f"{expression(array, atom)}[{_listed(indices)}]"
        case nodes.Allocate(_, Array(element), _, sides, _, Expression() as start):
            return f"dynamic_array({expression(sides)}, {_type(element)}, {expression(start)})"
        case nodes.Allocate(_, Array(element, _, space), _, sides, alignment):
            aligned = f", {alignment}" if alignment else ""
            return f"cuda.{space}.array({expression(sides)}, {_type(element)}{aligned})"
        case nodes.Invoke(_, _, function, arguments):
            return f"{function}({_listed(arguments)})"
        case nodes.Call(_, _, op, given) if op.takes is Takes.ELEMENT:
            parts = [*map(_place, given[: op.places]), *map(expression, given[op.places :])]
            return op.numba.replace("...", ", ".join(parts))
    assert isinstance(node, nodes.Call)
    owners = node.operation.numba.count("{}")
    form = node.operation.numba.replace("...", _listed(node.arguments[owners:]))
    return form.format(*(expression(owner, atom) for owner in node.arguments[:owners]))


def _place(at: Expression) -> str:
    """As an array and an index."""
    assert isinstance(at, nodes.Index)
    where = f"({_listed(at.indices)})" if at.indices[1:] else _listed(at.indices)
    return f"{expression(at.array)}, {where}"


def _listed(parts: tuple[Expression | nodes.Slice, ...]) -> str:
    match parts:
        case [
            nodes.Item(group=nodes.Keep() as whole)
            | nodes.Cast(value=nodes.Item(group=nodes.Keep() as whole)),
            *_,
        ]:
            return expression(whole)
    return ", ".join(
        ":".join(expression(bound) if bound else "" for bound in (part.start, part.stop))
        if isinstance(part, nodes.Slice)
        else expression(part)
        for part in parts
    )


def _type(scalar: ElementType) -> str:
    return "boolean" if scalar == BOOL else scalar.name
