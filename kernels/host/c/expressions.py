"""Evaluates each kind of expression except calls and launches."""

from collections.abc import Callable
from typing import Any

from ..values import Memory
from . import arithmetic, memory, nodes
from .machine import Machine
from .names import look_up
from .objects import (
    BOOL,
    LIBRARY_TYPES,
    OTHER,
    Address,
    BadPointer,
    Container,
    Element,
    FunctionValue,
    Number,
    Opaque,
    Place,
    Record,
    Tensor,
    Text,
    Type,
    Value,
    ValueList,
    Variable,
    VariableAddress,
)
from .resolution import local_type, resolve
from .variables import (
    assign,
    cell_at,
    convert,
    distance,
    element_address,
    initialise,
    is_on_host,
    load,
    new_variable,
    store,
    type_of,
)

# After these, the first and the last trip of a loop need not give the extreme values.
_NOT_MONOTONIC = ("%", "&", "|", "^")
_TRUE, _FALSE = Number(1, BOOL), Number(0, BOOL)


def truth(value: Value) -> bool | None:
    """Returns what a value means as a condition, or None if that is unknown."""
    if isinstance(value, Number):
        return None if value.varies else bool(value.value)
    if isinstance(value, BadPointer):
        return False if value.is_null else None
    if isinstance(value, Container):
        return truth(value.start.value)
    if isinstance(value, Address | VariableAddress | Text | FunctionValue):
        return True
    return None


def combined(machine: Machine, *values: Value) -> Opaque:
    """Returns the unknown result of an operation on some values."""
    opaque = [value for value in values if isinstance(value, Opaque)]
    if not opaque:
        return machine.unknown_data()
    if len(opaque) == 1:
        return opaque[0]
    sources = tuple(dict.fromkeys(buffer for value in opaque for buffer in value.sources))
    first = max(opaque, key=lambda value: value.is_undeclared)
    return first._replace(sources=sources, is_data=any(value.is_data for value in opaque))


def operate(machine: Machine, symbol: str, left: Value, right: Value) -> Value:
    """Applies a binary operator to two values."""
    if isinstance(left, Number) and isinstance(right, Number):
        if symbol in _NOT_MONOTONIC and (left.varies or right.varies):
            return machine.unknown_data()
        result = arithmetic.binary(symbol, left, right)
        if (
            result is None
            and symbol in ("/", "%")
            and left.type.is_integer
            and right.type.is_integer
        ):
            machine.crash("This line divides an integer by zero.")
        return result or machine.unknown_data()
    if isinstance(right, Address) and symbol in ("+", "==", "!=") and not isinstance(left, Address):
        left, right = right, left
    if isinstance(left, Address) and isinstance(right, Address):
        if symbol in ("==", "!=") and left.buffer is not right.buffer:
            return Number(int(symbol == "!="), BOOL)
        apart = distance(machine, right, left)
        return apart if symbol == "-" else operate(machine, symbol, apart, Number(0))
    if isinstance(left, Address) and symbol in ("+", "-"):
        return memory.moved(left, right, sign=1 if symbol == "+" else -1)
    if symbol in ("==", "!="):
        sides = truth(left), truth(right)
        if None not in sides and False in sides:  # a comparison with the null pointer
            return Number(int((sides[0] == sides[1]) == (symbol == "==")), BOOL)
    for operand in (left, right):
        if isinstance(operand, Tensor | Record | Container):
            memory.let_unknown_code_read(machine, operand)
    return combined(machine, left, right)


def _binary(machine: Machine, node: nodes.Binary) -> Value | Place:
    symbol = node.operator
    left = machine.evaluate(node.left)
    if symbol == ",":
        return machine.locate(node.right)
    if symbol in ("&&", "||"):
        return _logical(machine, node, left)
    if symbol == ">>" and isinstance(left, Opaque) and not left.is_data:
        place = machine.locate(node.right)
        if isinstance(place, Variable | Element):  # `stream >> n`
            read_input(machine, place)
        return left
    right = machine.evaluate(node.right)
    if symbol == "<<" and isinstance(left, Opaque) and not isinstance(right, Tensor):
        return left._replace(is_undeclared=False)  # `cout << x`
    return operate(machine, symbol, left, right)


def read_input(machine: Machine, place: Place) -> None:
    """Stores a value that the user types in, or that comes from a file."""
    if isinstance(place, Variable) and place.type.is_integer and place.key and not machine.summary:
        machine.update(place, machine.define_open(place.key, place.name, place.type))
    elif isinstance(place, Element) or not place.type.is_const:
        store(machine, place, machine.unknown("the input"))


def _logical(machine: Machine, node: nodes.Binary, left: Value) -> Value:
    deciding = node.operator == "||"  # the value of one side that decides the whole
    if truth(left) is deciding:
        return (
            left._replace(value=int(deciding), type=BOOL)
            if isinstance(left, Number)
            else Number(int(deciding), BOOL)
        )
    right = machine.evaluate(node.right)
    if isinstance(left, Number) and isinstance(right, Number) and truth(right) is not deciding:
        return operate(machine, node.operator, left, right)
    if truth(right) is deciding or None not in (truth(left), truth(right)):
        definitions = right.definitions if isinstance(right, Number) else frozenset()
        return Number(int(bool(truth(right))), BOOL, definitions)
    return combined(machine, left, right)


def _conditional(machine: Machine, node: nodes.Conditional) -> Value | Place:
    condition = machine.evaluate(node.condition)
    holds = truth(condition)
    if holds is None:
        with machine.uncertainty():
            sides = machine.evaluate(node.if_true), machine.evaluate(node.if_false)
        for side in sides:
            memory.let_unknown_code_use(machine, side)
        return combined(machine, *sides, condition)
    chosen, other = (node.if_true, node.if_false) if holds else (node.if_false, node.if_true)
    result = machine.locate(chosen)
    if isinstance(other, nodes.Literal) and isinstance(value := load(machine, result), Number):
        return convert(
            machine, value, arithmetic.common_type(value.type, LIBRARY_TYPES[other.type])
        )
    return result


def _unary(machine: Machine, node: nodes.Unary) -> Value | Place:
    if node.operator == "&":
        place = machine.locate(node.operand)
        if isinstance(place, Variable):
            return place.value if place.type.kind == "array" else VariableAddress(place)
        return place.address if isinstance(place, Element) else place
    operand = machine.evaluate(node.operand)
    if node.operator == "*":
        return dereference(machine, operand)
    if isinstance(operand, Number):
        return arithmetic.unary(node.operator, operand) or machine.unknown_data()
    if node.operator == "!" and truth(operand) is not None:
        return _FALSE if truth(operand) else _TRUE
    return combined(machine, operand)


def dereference(machine: Machine, pointer: Value) -> Value | Place:
    if isinstance(pointer, Container) and pointer.type.name.endswith("_ptr"):
        pointer = pointer.start.value
    if isinstance(pointer, VariableAddress):
        return pointer.variable
    if isinstance(pointer, Address):
        is_object = pointer.target.kind in ("struct", "container")
        if is_object and (cell := cell_at(machine, pointer)):
            is_new = not machine.summary and not pointer.buffer.is_callers
            if isinstance(cell.value, Opaque) and pointer.target.kind == "struct" and is_new:
                initialise(machine, cell, None)
            return cell
        return Element(pointer)
    if isinstance(pointer, BadPointer):
        return machine.unknown_data(pointer.name)
    return pointer if isinstance(pointer, Opaque) else machine.unknown_data()


def _subscript(machine: Machine, node: nodes.Subscript) -> Value | Place:
    base = machine.evaluate(node.base)
    index = machine.evaluate(node.index)
    if isinstance(base, Record) and (overloads := machine.program.functions_named("operator[]")):
        return machine.call(FunctionValue(overloads), [index], base)
    if isinstance(base, Tensor):
        memory.let_unknown_code_use(machine, base)
    if isinstance(base, Container):
        if not is_on_host(base):  # Thrust copies the element to or from the GPU
            memory.let_unknown_code_use(machine, base)
            return machine.unknown_data()
        base = base.start.value
    if isinstance(base, ValueList):  # `argv`
        is_inside = isinstance(index, Number) and 0 <= index.value < len(base.items)
        if isinstance(index, Number) and not index.varies:
            return base.items[int(index.value)] if is_inside else BadPointer("", OTHER, True)
    if isinstance(base, Address):
        base = element_address(base, index)
    elif isinstance(base, VariableAddress) and index != Number(0):
        return machine.unknown_data()
    return dereference(machine, base)


def _member(machine: Machine, node: nodes.Member) -> Value | Place:
    place = machine.locate(node.owner)
    if isinstance(place, Element) and place.address.target.element == "float32":  # of a `float4`
        return Element(place.address._replace(offset=None, target=LIBRARY_TYPES["float"]))
    owner = load(machine, place)
    if isinstance(owner, Record) and node.name in owner.members:
        return owner.members[node.name]
    if isinstance(owner, ValueList) and node.name in ("first", "second") and len(owner.items) == 2:
        return owner.items[node.name == "second"]
    if isinstance(owner, Opaque):
        return Opaque(owner.line, f"{owner.what}.{node.name}", owner.sources, owner.is_data)
    return machine.unknown(node.name)


def _assignment(machine: Machine, node: nodes.Assignment) -> Value | Place:
    source = machine.locate(node.value)
    value = load(machine, source)
    place = machine.locate(node.target)
    if not node.operator:
        if isinstance(place, Variable):
            assign(machine, place, value, is_copy=isinstance(source, Variable | Element))
            return place
        store(machine, place, value)
        return value
    old = load(machine, place)
    value = operate(machine, node.operator, old, value)
    if isinstance(place, Variable) and isinstance(old, Number):  # an update is no definition
        value = convert(machine, value, place.type)
        machine.update(place, value)
    else:
        store(machine, place, value)
    return old if node.gives_old_value else value


def _cast(machine: Machine, node: nodes.Cast) -> Value:
    return cast(machine, machine.evaluate(node.operand), resolve(machine, node.type))


def cast(machine: Machine, value: Value, type: Type) -> Value:
    if type.kind in ("struct", "container"):
        temporary = new_variable(machine, "", type)
        temporary.depth += 1
        initialise(machine, temporary, value)
        return temporary.value
    if isinstance(value, ValueList) and len(value.items) == 1:
        value = value.items[0]
    if type.kind == "other" and isinstance(value, Number):
        return machine.unknown(type.name)
    return convert(machine, value, type)


def _size_of(machine: Machine, node: nodes.SizeOf) -> Value:
    operand = node.operand
    if isinstance(operand, nodes.TypeName):
        type = resolve(machine, operand)
    else:
        type = local_type(machine, operand) or _static_type(machine, operand)
    return memory.size_of(type) or machine.unknown_data("sizeof")


def _static_type(machine: Machine, node: nodes.Expression) -> Type:
    """Returns the type of an expression, even if it goes through a pointer that has no value."""
    is_dereference = isinstance(node, nodes.Unary) and node.operator == "*"
    if isinstance(node, nodes.Unary) and is_dereference:
        return _static_type(machine, node.operand).target or OTHER
    if isinstance(node, nodes.Subscript):
        return _static_type(machine, node.base).target or OTHER
    place = machine.locate(node)
    if isinstance(place, Variable):
        return place.type
    return place.address.target if isinstance(place, Element) else type_of(place)


def _new(machine: Machine, node: nodes.New) -> Value:
    type = resolve(machine, node.type)
    initial = machine.evaluate(node.initialiser) if node.initialiser else None
    if node.count is None:
        variable = new_variable(machine, "", type)
        initialise(machine, variable, initial)
        return VariableAddress(variable)
    count = machine.evaluate(node.count)
    memory.check_declared(count)
    size = memory.bytes_of(count, type)
    address = memory.allocate(machine, Memory.HOST, size, type)
    if isinstance(initial, ValueList):
        is_zero = all(truth(item) is False for item in initial.items)
        memory.record_write(machine, address, size, Number(0) if is_zero else None)
    return address


def _macro_use(machine: Machine, node: nodes.MacroUse) -> Value:
    value = machine.evaluate(node.value)
    if isinstance(value, Number) and node.name not in machine.program.unbracketed_macros:
        return machine.define(node.name, node.name, value, node.line)
    return value


def _braces(machine: Machine, node: nodes.Braces) -> Value:
    items = [machine.evaluate(item) for item in node.items]
    return ValueList(items, node.designators, node.is_round)


def _literal(machine: Machine, node: nodes.Literal) -> Value:
    type = LIBRARY_TYPES[node.type]
    value = arithmetic.fitted(node.value, type) if type.kind == "float" else node.value
    return machine.unknown_data() if value is None else Number(value, type)


def _string(machine: Machine, node: nodes.String) -> Value:
    return Text(node.text)


def _lambda(machine: Machine, node: nodes.Lambda) -> Value:
    return FunctionValue([node.function], scope=machine.scope)


EVALUATORS: dict[type, Callable[[Machine, Any], Value | Place]] = {
    nodes.Literal: _literal,
    nodes.String: _string,
    nodes.Name: look_up,
    nodes.MacroUse: _macro_use,
    nodes.Unary: _unary,
    nodes.Binary: _binary,
    nodes.Assignment: _assignment,
    nodes.Conditional: _conditional,
    nodes.Subscript: _subscript,
    nodes.Member: _member,
    nodes.Braces: _braces,
    nodes.Cast: _cast,
    nodes.SizeOf: _size_of,
    nodes.New: _new,
    nodes.Lambda: _lambda,
}
