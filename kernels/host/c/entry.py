"""Starts a run at a function, with stand-ins for the arguments that its caller would pass."""

from ..steps import Ending
from . import memory, nodes
from .functions import bind_template, entering, parameter_type, run_body
from .library.tensors import callers_tensor
from .machine import Machine, Stop
from .objects import (
    DIM3,
    OTHER,
    SIZE,
    Container,
    Number,
    Record,
    Text,
    Type,
    ValueList,
    Variable,
    VariableAddress,
    pointer_to,
)
from .resolution import inside_struct, members_of, resolve
from .variables import initialise, load, new_variable, part_of

_MAX_STRUCT_DEPTH = 3  # a struct may point to one of its own type


def run_entry(machine: Machine, function: nodes.Function, argc: int) -> None:
    machine.line = function.line
    this = None
    if function.owner in machine.program.declared.structs:
        owner = Variable("this", "this", Type("struct", function.owner), machine.unknown())
        _stand_in(machine, owner)
        this = owner.value if isinstance(owner.value, Record) else None
    with entering(machine, function, this=this):
        bind_template(machine, function, (), ())
        parameters = []
        for parameter in function.parameters:
            machine.line = parameter.line or machine.line
            variable = new_variable(machine, parameter.name, parameter_type(machine, parameter))
            if parameter.initialiser and variable.type.is_integer:
                initialise(machine, variable, machine.evaluate(parameter.initialiser))
            elif function.name != "main":
                _stand_in(machine, variable)
            machine.scope.names[parameter.name] = variable
            parameters.append(variable)
        if function.name == "main":
            arguments = ValueList([Text(f"argv[{at}]", is_argument=True) for at in range(argc)])
            for variable, value in zip(parameters, [Number(argc), arguments], strict=False):
                variable.value = value
        result = load(machine, run_body(machine, function))
        if function.name == "main" and isinstance(result, Number) and result.value != 0:
            raise Stop(Ending.DECLINED)
        memory.let_unknown_code_read(machine, result)
        for parameter, variable in zip(function.parameters, parameters, strict=True):
            if parameter.type.is_reference or isinstance(variable.value, VariableAddress):
                memory.let_unknown_code_read(machine, variable.value)
        if this:
            memory.let_unknown_code_read(machine, this)


def _stand_in(machine: Machine, variable: Variable, depth: int = 0) -> None:
    """Gives a parameter open sizes and the caller's buffers. Any other value stays unknown."""
    machine.spend()
    type = variable.type
    target = type.target or OTHER
    if type.is_integer:
        variable.value = machine.define_open(variable.key, variable.name, type)
    elif type.kind == "tensor":
        variable.value = callers_tensor(machine, variable)
    elif type.kind == "container":
        start = part_of(variable, "", pointer_to(target), machine.unknown(variable.name))
        _stand_in(machine, start, depth + 1)
        length = machine.unknown(f"{variable.name}.size()")
        variable.value = Container(type, start, Variable("", "", SIZE, length))
    elif depth > _MAX_STRUCT_DEPTH:
        return
    elif target.kind == "struct" or (target.kind == "pointer" and type.kind == "pointer"):
        pointee = part_of(variable, "", target, machine.unknown(variable.name))
        if target.kind == "struct":
            _stand_in(machine, pointee, depth + 1)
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
                _stand_in(machine, part, depth + 1)
                members[member.name] = part
        variable.value = Record(type, members)
