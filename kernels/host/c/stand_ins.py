"""Makes up the values that a caller outside the text would have supplied."""

from . import memory
from .machine import Machine
from .objects import (
    DIM3,
    LONG,
    OTHER,
    SIZE,
    Container,
    Record,
    Tensor,
    Variable,
    VariableAddress,
    pointer_to,
)
from .resolution import inside_struct, members_of, resolve
from .variables import part_of

_MAX_STRUCT_DEPTH = 3  # a struct may point to one of its own type


def stand_in(machine: Machine, variable: Variable, depth: int = 0) -> None:
    """Gives a parameter open sizes and the caller's buffers. Any other value stays unknown."""
    machine.spend()
    type = variable.type
    target = type.target or OTHER
    if type.is_integer:
        variable.value = machine.define_open(variable.key, variable.name, type)
    elif type.kind == "tensor":
        variable.value = _callers_tensor(machine, variable)
    elif type.kind == "container":
        start = part_of(variable, "", pointer_to(target), machine.unknown(variable.name))
        stand_in(machine, start, depth + 1)
        length = machine.unknown(f"{variable.name}.size()")
        variable.value = Container(type, start, Variable("", "", SIZE, length))
    elif depth > _MAX_STRUCT_DEPTH:
        return
    elif target.kind == "struct" or (target.kind == "pointer" and type.kind == "pointer"):
        pointee = part_of(variable, "", target, machine.unknown(variable.name))
        if target.kind == "struct":
            stand_in(machine, pointee, depth + 1)
        variable.value = VariableAddress(pointee)
    elif type.kind in ("pointer", "array"):
        variable.value = memory.callers_buffer(machine, variable.name, target)
    elif type.kind == "struct" and type.name != DIM3.name:
        members = {}
        with inside_struct(machine, type):
            for member in members_of(machine, type):
                member_type = resolve(machine, member.type)
                part = part_of(
                    variable, f".{member.name}", member_type, machine.unknown(member.name)
                )
                stand_in(machine, part, depth + 1)
                members[member.name] = part
        variable.value = Record(type, members)


def _callers_tensor(machine: Machine, variable: Variable) -> Tensor:
    """Returns a matrix with open sides, for a parameter of the function at which a run starts."""
    sides = tuple(
        machine.define_open(f"{variable.key}.size({axis})", f"{variable.name}.size({axis})", LONG)
        for axis in range(2)
    )
    buffer = memory.callers_buffer(machine, variable.name, OTHER).buffer
    buffer.sides = tuple(memory.as_scalar(side) for side in sides)
    return Tensor(buffer, sides)
