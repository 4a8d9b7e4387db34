"""Turns a checked Python expression into the typed tree, by Numba's rules."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.source.api import (
    ALLOCATORS,
    DIMS,
    DYNAMIC_ARRAY,
    LIBRARY,
    SPELLED,
    TYPES,
    Api,
)
from tilescope.kernels.source.fold import number_of, value_of
from tilescope.kernels.source.promotion import (
    MISMATCH,
    MIXED_KINDS,
    common,
    converted,
    operand_type,
    refuse_arithmetic_on,
    scalar_of,
    truth,
)
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import (
    Cast,
    Constant,
    Expression,
    Index,
    Item,
    Pack,
    call,
    literal,
    pack,
)
from tilescope.kernels.tree.operations import AccessKind, Operation, Takes, named
from tilescope.kernels.tree.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    Array,
    ElementType,
    Group,
    Type,
    TypeName,
    space_of,
)

# fmt: off
OPERATORS: dict[type, Operation] = {kind: SPELLED[f"{{}} {symbol} {{}}"] for kind, symbol in {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|",
    ast.BitXor: "^", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==",
    ast.NotEq: "!=",
}.items()}
# fmt: on
Types = dict[str, Type | None]  # of the variables; None where the paths so far cannot agree


def arithmetic(operation: Operation, line: int, *operands: Expression) -> nodes.Call:
    if len(operands) == 2 and {type(operand.type) for operand in operands} == {Group, ElementType}:
        raise WontCompile("One side is a tuple: pick a part of it, with `.x` or `[0]`.")
    shared = operand_type(operation, list(map(scalar_of, operands)))
    return call(operation.name, line, *(converted(operand, shared) for operand in operands))


class ExpressionTyper:
    def __init__(self, invoke: Callable[[str, list[Expression], int], Expression]) -> None:
        self.invoke = invoke
        self.types: Types = {}
        self.array_name = ""  # what a new array will be called

    def value(self, node: ast.expr) -> Expression:
        line = node.lineno
        match node:
            case ast.Name(name):
                # A name with no value yet gets the type that widens nothing. A later trip of a
                # loop may type it properly, and the tracer refuses a thread that reads it unset.
                if (held := self.types.get(name, BOOL)) is None:
                    raise WontCompile(MIXED_KINDS)
                return nodes.Variable(line, held, name)
            case ast.Constant():
                return self._constant(node)
            case ast.BinOp(left, op, right):
                return arithmetic(OPERATORS[type(op)], line, self.value(left), self.value(right))
            case ast.Subscript(base, index):
                owner = self.value(base)
                if isinstance(owner.type, Group):
                    return self._item(owner, owner.type.items, index)
                return self.place(owner, base, index)
            case ast.Tuple(items):
                return pack(line, *map(self.value, items))
            case ast.Call():
                return self._call(node)
            case ast.Attribute(owner_node, name):
                return _attribute(self.value(owner_node), name)
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp(op, values):
                sides = map(self.value, values)
                return reduce(lambda a, b: _logical(isinstance(op, ast.And), a, b), sides)
            case ast.IfExp(test, body, orelse):
                asked, one, other = truth(self.value(test)), self.value(body), self.value(orelse)
                either = common(one.type, other.type)
                return nodes.Select(
                    line, either, asked, converted(one, either), converted(other, either)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return call("not", line, truth(self.value(operand)))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.UnaryOp(op, operand):
                name = "negate" if isinstance(op, ast.USub) else "invert"
                return arithmetic(named(name), line, self.value(operand))
        raise Refusal(MISMATCH)

    def _constant(self, node: ast.Constant) -> Expression:
        value, line = value_of(node), node.lineno
        if isinstance(value, int | float):
            match getattr(node, "written", None):
                case ast.Name(name):
                    return replace(literal(value, line), name=name)
                case ast.BinOp() | ast.Compare(
                    ast.Constant(int()), [_], [ast.Constant(int())]
                ) as formula:
                    return replace(literal(value, line), formula=self.value(formula))
            return literal(value, line)
        if not isinstance(value, Api):
            raise Refusal(MISMATCH)
        if value.name in TYPES:
            return Constant(line, TypeName(TYPES[value.name]), None)
        if value.name in DIMS:
            return pack(line, *(call(SPELLED[f"{value}.{axis}"].name, line) for axis in "xyz"))
        return call(SPELLED[value.name].name, line)

    def _comparison(self, node: ast.Compare) -> Expression:
        """`a < b < c` is `a < b and b < c`."""
        left, tests = self.value(node.left), []
        for op, side in zip(node.ops, node.comparators, strict=True):
            right = again = self.value(side)
            if side is not node.comparators[-1]:
                right, again = _twice(right, side)
            tests.append(arithmetic(OPERATORS[type(op)], node.lineno, left, right))
            left = again
        return reduce(lambda a, b: _logical(True, a, b), tests[1:], tests[0])  # type: ignore[arg-type,return-value]

    def _items(self, node: ast.expr) -> list[Expression]:
        """The values in a tuple, or the one value that is not a tuple."""
        value = self.value(node)
        if isinstance(value, Pack):
            return list(value.items)
        if not isinstance(value.type, Group):
            return [value]
        first, again = _twice(value, node)
        return [
            Item(value.line, item, again if n else first, literal(n, value.line))
            for n, item in enumerate(value.type.items)
        ]

    def _item(self, group: Expression, items: tuple[Type, ...], index: ast.expr) -> Expression:
        line = group.line
        if isinstance(index, ast.Slice):
            bounds = [number_of(b) if b else None for b in (index.lower, index.upper)]
            if bounds.count(None) != [index.lower, index.upper].count(None):
                raise Refusal("A slice of a tuple needs constant bounds.")
            chosen = range(len(items))[slice(*bounds)]
            return pack(line, *(Item(line, items[n], group, literal(n, line)) for n in chosen))
        at, known = _whole(self.value(index)), number_of(index)
        if not items or (known is not None and not -len(items) <= known < len(items)):
            raise WontCompile(f"This index is outside a tuple of {len(items)} values.")
        if known is not None:
            return Item(line, items[known], group, at)
        if len(set(items)) > 1:
            raise WontCompile("A tuple of several types needs a constant index.")
        each = common(*items)
        return Item(line, each, converted(group, Group((each,) * len(items))), at)

    def place(self, array: Expression, written: ast.expr, index: ast.expr) -> Index:
        label = written.id if isinstance(written, ast.Name) else ast.unparse(written)
        if not isinstance(array.type, Array):
            raise WontCompile(f"`{label[:40]}` is not an array.")
        indices: list[Expression | nodes.Slice] = []
        for part in index.elts if isinstance(index, ast.Tuple) else [index]:
            if isinstance(part, ast.Slice):
                start, stop = (
                    _whole(self.value(b)) if b else None for b in (part.lower, part.upper)
                )
                indices.append(nodes.Slice(array.line, start, stop))
            else:
                indices += map(_whole, self._items(part))
        element, rank, space = array.type
        if len(indices) > rank:
            name = label.partition("[")[0]
            raise WontCompile(f"`{name}` has {rank} dimensions here, not {len(indices)}.")
        left = rank - sum(isinstance(part, Expression) for part in indices)
        result = Array(element, left, space) if left else element
        return Index(array.line, result, array, tuple(indices), wraps=True, label=label)

    def _call(self, node: ast.Call) -> Expression:
        line, name = node.lineno, getattr(value_of(node.func), "name", "")
        if name in LIBRARY and LIBRARY[name].takes is Takes.ELEMENT:
            return self._access(LIBRARY[name], node)
        arguments = list(map(self.value, node.args))
        match node.func, arguments:
            case ast.Name(helper), _:
                return self.invoke(helper, arguments, line)
            case ast.Attribute(owner, "reshape"), _:
                return _reshape(self.value(owner), arguments)
            case ast.Attribute(owner, "type"), [value]:
                return _cast(value, _element(self.value(owner)))
            case ast.Attribute(), _:
                raise Refusal(MISMATCH)
        if name in (*ALLOCATORS, DYNAMIC_ARRAY):
            sides, element = arguments[0], _element(arguments[1])
            rank = len(sides.type.items) if isinstance(sides.type, Group) else 1
            array = Array(element, rank, ALLOCATORS.get(name, "shared"))
            if name == DYNAMIC_ARRAY:
                return nodes.Allocate(line, array, self.array_name, sides, 16, _whole(arguments[2]))
            alignment = number_of(node.args[2]) if node.args[2:] else None
            return nodes.Allocate(line, array, self.array_name, sides, alignment)
        if name not in LIBRARY:
            return _built_in(name, arguments[0])
        if LIBRARY[name].takes is Takes.AS_GIVEN:
            return _with_fragments(LIBRARY[name], line, arguments)
        return arithmetic(LIBRARY[name], line, *arguments)

    def _access(self, operation: Operation, node: ast.Call) -> Expression:
        if operation.element.needs_matrix_cores:
            return self._matrix_core_access(operation, node)
        array, index, *rest = node.args
        owner, values, width = self.value(array), list(map(self.value, rest)), operation.width
        for value in values:
            if width == 1:
                scalar_of(value)
            elif not isinstance(value.type, Group) or len(value.type.items) != width:
                raise Refusal(f"{operation.name} takes a tuple of {width} floats.")
        place = self.place(owner, array, index)
        if not isinstance(place.type, ElementType) or (width > 1 and place.type != FLOAT32):
            raise WontCompile(
                "This call needs one float32 element: give an index for each dimension."
            )
        if operation.name == "add4" and space_of(owner.type) != "global":
            raise Refusal("add4 works on global arrays only.")
        if operation.access is AccessKind.ATOMIC_ADD and space_of(owner.type) == "local":
            raise Refusal("cuda.atomic.add works on global and shared arrays only.")
        return call(operation.name, node.lineno, place, *values)

    def _matrix_core_access(self, operation: Operation, node: ast.Call) -> Expression:
        given: list[Expression] = []
        for n, space in enumerate(("shared", "global")[: operation.places]):
            array, index = node.args[2 * n : 2 * n + 2]
            given.append(place := self.place(self.value(array), array, index))
            if place.type != operation.element or space_of(place.array.type) != space:
                element = operation.element.name
                raise WontCompile(
                    f"{operation.name} needs one {element} element of a {space} array."
                )
        given += map(self.value, node.args[2 * operation.places :])
        return _with_fragments(operation, node.lineno, given)


def _with_fragments(operation: Operation, line: int, given: list[Expression]) -> Expression:
    for (element, _), value in zip(operation.fragments[::-1], given[::-1], strict=False):
        if not isinstance(value.type, Array) or value.type[::2] != (element, "local"):
            raise WontCompile(f"{operation.name} needs a local array of {element.name} here.")
    return call(operation.name, line, *given)


def _built_in(name: str, value: Expression) -> Expression:
    """The calls that are no operation of their own."""
    line = value.line
    match name, value.type:
        case "cuda.grid" | "cuda.gridsize", _:
            if not isinstance(value, Constant) or f"{name}({value.value})" not in SPELLED:
                raise WontCompile(f"{name} takes 1, 2 or 3.")
            return call(SPELLED[f"{name}({value.value})"].name, line)
        case "len", Group(items):
            return literal(len(items), line)
        case "len", Array():
            return Item(line, INT64, call("shape", line, value), literal(0, line))
        case "len", _:
            raise Refusal(MISMATCH)
        case "float", _:
            return value if scalar_of(value).kind == "float" else _cast(value, FLOAT64)
    return _cast(value, {**TYPES, "int": INT64, "bool": BOOL}[name])


def _attribute(owner: Expression, name: str) -> Expression:
    line = owner.line
    match owner.type, name:
        case Group((_, _, _) as items), "x" | "y" | "z":  # threadIdx and its like
            axis = "xyz".index(name)
            if isinstance(owner, Pack):
                return owner.items[axis]
            return Item(line, items[axis], owner, literal(axis, line))
        case Array(rank=rank), "ndim":
            return literal(rank, line)
        case Array(element), "dtype":
            return Constant(line, TypeName(element), None)
        case Array(), _ if f"{{}}.{name}" in SPELLED:
            return call(SPELLED[f"{{}}.{name}"].name, line, owner)
    raise WontCompile(f"This value has no `.{name}`.")


def _reshape(array: Expression, sides: list[Expression]) -> Expression:
    if not isinstance(array.type, Array):
        raise Refusal("`.reshape` is supported on an array, with sizes that all threads share.")
    is_grouped = len(sides) == 1 and isinstance(sides[0].type, Group)
    return call("reshape", array.line, array, sides[0] if is_grouped else pack(array.line, *sides))


def _logical(is_and: bool, left: Expression, right: Expression) -> Expression:
    either = common(scalar_of(left), right.type)
    return nodes.Logical(
        left.line, either, is_and, converted(left, either), converted(right, either)
    )


def _twice(value: Expression, at: ast.expr) -> tuple[Expression, Expression]:
    """`value` for a first use and for later ones, so that it touches memory only once."""
    if not any(isinstance(node, Index | nodes.Invoke) for node in nodes.walk(value)):
        return value, value
    kept = nodes.Variable(value.line, value.type, f"kept_{at.lineno}_{at.col_offset}")
    return nodes.Keep(value.line, value.type, kept, value), kept


def _cast(value: Expression, to: ElementType) -> Cast:
    if not isinstance(value.type, ElementType):
        raise WontCompile(f"Only a single number can be made a {to.name}.")
    if getattr(value, "value", None) != 0:
        refuse_arithmetic_on((to, value.type))
    return Cast(value.line, to, value, implicit=False)


def _element(value: Expression) -> ElementType:
    if not isinstance(value.type, TypeName):
        raise WontCompile("An element type such as float32 is needed here.")
    return value.type.scalar


def _whole(value: Expression) -> Expression:
    if not isinstance(value.type, ElementType) or not value.type.is_integer:
        raise WontCompile(
            "An index must be an integer. `/` and math.ceil give floats: use `//` or int()."
        )
    return converted(value, INT64)
