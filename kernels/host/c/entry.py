"""Starts a run at a function, with stand-ins for the arguments that its caller would pass."""

from ..steps import Ending
from . import memory, nodes
from .functions import bind_template, entering, parameter_type, run_body
from .machine import Machine, Stop
from .objects import (
    Number,
    Record,
    Text,
    Type,
    Value,
    ValueList,
    Variable,
    VariableAddress,
)
from .stand_ins import stand_in
from .variables import initialise, load, new_variable


def run_entry(machine: Machine, function: nodes.Function, argc: int) -> None:
    machine.line = function.line
    machine.entry = function
    this = None
    if function.owner in machine.program.declared.structs:
        owner = Variable("this", "this", Type("struct", function.owner), machine.unknown())
        stand_in(machine, owner)
        this = owner.value if isinstance(owner.value, Record) else None
    with entering(machine, function, this=this):
        bind_template(machine, function, (), ())
        parameters = []
        for parameter in function.parameters:
            machine.line = parameter.line or machine.line
            variable = new_variable(machine, parameter.name, parameter_type(machine, parameter))
            if parameter.initialiser and variable.type.kind in ("int", "uint", "bool"):
                initialise(machine, variable, machine.evaluate(parameter.initialiser))
            elif function.name != "main":
                stand_in(machine, variable)
            machine.scope.names[parameter.name] = variable
            parameters.append(variable)
        if function.name == "main":
            arguments = ValueList([Text(f"argv[{at}]", is_argument=True) for at in range(argc)])
            given: list[Value] = [Number(argc), arguments]
            for variable, value in zip(parameters, given, strict=False):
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
