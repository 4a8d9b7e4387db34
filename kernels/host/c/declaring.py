"""Makes the variable that a declaration declares, whether local, static or global."""

from ..values import Memory
from . import nodes
from .machine import Machine
from .objects import (
    OTHER,
    Element,
    Number,
    Place,
    Record,
    Value,
    ValueList,
    Variable,
)
from .resolution import resolve
from .variables import ZERO, convert, initialise, load, new_variable, type_of


def declare(machine: Machine, declarator: nodes.Declarator, is_static: bool = False) -> Place:
    """Makes the variable of a declaration. A static one starts as zeros."""
    written = declarator.type
    located = machine.locate(declarator.initialiser) if declarator.initialiser else None
    if written.is_reference and isinstance(located, Variable | Element):
        return located
    initial = None if located is None else load(machine, located)
    type = resolve(machine, written)
    if written.name in ("auto", "decltype"):
        type = type_of(initial)._replace(is_const=type.is_const) if initial else OTHER
    variable = new_variable(machine, declarator.name, type)
    function = machine.frame.function
    is_counter = function is not None and declarator.name in function.counters
    if is_counter and isinstance(initial, Number) and not initial.definitions:
        variable.key = ""
    if initial is None and is_static and "extern" not in written.specifiers:
        if type.kind in ("array", "pointer"):
            initial = ValueList([])
        elif type.is_number:  # its zero is no definition, since a later assignment gives the size
            variable.value = convert(machine, ZERO, type)
    if initial is None and "extern" in written.specifiers:
        return variable
    space = Memory.HOST
    if "__managed__" in written.specifiers:
        space = Memory.EITHER
    elif written.specifiers & {"__device__", "__constant__"}:
        space = Memory.DEVICE
    initialise(machine, variable, initial, isinstance(located, Variable | Element), space)
    return variable


def bind_parts(machine: Machine, declarator: nodes.Declarator, whole: Place) -> None:
    """Declares the names in `auto [m, n] = whole`, if the declarator has that form."""
    if not declarator.parts:
        return
    value = load(machine, whole)
    items: list[Value] = []
    if isinstance(value, ValueList):
        items = value.items
    elif isinstance(value, Record):
        items = [member.value for member in value.members.values()]
    for position, name in enumerate(declarator.parts):
        item = items[position] if position < len(items) else machine.unknown_data(name)
        variable = new_variable(machine, name, type_of(item))
        initialise(machine, variable, item)
        machine.scope.names[name] = variable
