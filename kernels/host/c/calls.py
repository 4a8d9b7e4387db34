"""Evaluates a call, by the user's own function, a model of a library's, or as an unknown one."""

import re

from ..steps import Ending
from . import memory, nodes
from .expressions import cast
from .functions import locate_all, pass_to_unknown_code, unknown_result
from .library import containers, cuda, standard, tensors
from .library.call import LibraryCall
from .machine import Machine, Stop
from .names import look_up
from .objects import (
    FLOAT,
    Address,
    BadPointer,
    Container,
    FunctionValue,
    Number,
    Place,
    Record,
    Tensor,
    Value,
    Variable,
    VariableAddress,
)
from .resolution import local_type, template_arguments
from .variables import load

_MODELS = {**standard.FUNCTIONS, **containers.FUNCTIONS, **cuda.FUNCTIONS}
_ONLY_READS = re.compile(r"print|check|verif|compare|valid|allclose|equal|display|show|save", re.I)
_RETURNS_STATUS = re.compile(r"(cuda|cublas|curand|cudnn|cu|hip)[A-Z]")
_MAY_WRITE = re.compile(r"init|fill|load|read|alloc|rand|gen|set|copy|cpy", re.I)
_GIVES_DATA = re.compile(r"rand|time|clock|now|count", re.I)


def evaluate_call(machine: Machine, node: nodes.Call) -> Value | Place:
    callee = node.callee
    if isinstance(callee, nodes.Member):
        return _call_method(machine, callee, node.arguments)
    if type := local_type(machine, callee):
        return cast(machine, machine.evaluate(nodes.Braces(node.arguments, is_round=True)), type)
    place = look_up(machine, callee) if isinstance(callee, nodes.Name) else machine.locate(callee)
    function = load(machine, place)
    arguments = locate_all(machine, node.arguments)
    if isinstance(function, FunctionValue):
        first = function.overloads[0]
        if all(overload.is_kernel for overload in function.overloads):
            reason = f"`{first.name}` is a kernel, so its call needs `<<<grid, block>>>`."
            raise Stop(Ending.WONT_COMPILE, reason)
        is_method = first.owner.rpartition("::")[2] in machine.program.declared.structs
        if first.body or first.name not in _MODELS:
            return machine.call(function, arguments, machine.frame.this if is_method else None)
    if isinstance(function, Record) and (found := machine.program.functions_named("operator()")):
        return machine.call(FunctionValue(found), arguments, function)
    if not isinstance(callee, nodes.Name):
        return _call_unknown(machine, "", arguments)
    if isinstance(place, Variable):  # an object of the library's, such as a random distribution
        _call_unknown(machine, callee.name, arguments)
        return machine.unknown_data(f"{callee.name}()")
    name = re.sub(r"^hip(?=[A-Z])", "cuda", callee.name)
    call = LibraryCall(machine, name, arguments, template_arguments(machine, callee.arguments))
    model = _MODELS.get(name)
    if callee.qualifier in ("torch", "at"):
        model = tensors.FUNCTIONS.get(name, tensors.unknown_operation)
    result = model(call) if model else None
    return _call_unknown(machine, callee.name, arguments) if result is None else result


def _call_method(
    machine: Machine, callee: nodes.Member, written: list[nodes.Expression]
) -> Value | Place:
    owner = machine.evaluate(callee.owner)
    arguments = locate_all(machine, written)
    template = template_arguments(machine, callee.arguments)
    if isinstance(owner, Record) and (overloads := machine.program.functions_named(callee.name)):
        return machine.call(FunctionValue(overloads, template), arguments, owner)
    call = LibraryCall(machine, callee.name, arguments, template)
    result: Value | Place | None = None
    if isinstance(owner, Container):
        result = containers.call_method(owner, call)
    elif isinstance(owner, Tensor):
        result = tensors.call_method(owner, call)
    elif callee.name in ("c_str", "get"):
        result = owner
    if result is not None:
        return result
    memory.let_unknown_code_use(machine, owner)
    return _call_unknown(machine, callee.name, arguments)


def _call_unknown(machine: Machine, name: str, arguments: list[Value | Place]) -> Value:
    values = [load(machine, argument) for argument in arguments]
    only_reads = _ONLY_READS.search(name) and not _MAY_WRITE.search(name)
    # Of the arrays that a product of cuBLAS is given, only the last is written.
    is_product = name.startswith("cublas") and "gemm" in name.lower()
    last = max((at for at, value in enumerate(values) if isinstance(value, Address)), default=0)
    for position, (argument, value) in enumerate(zip(arguments, values, strict=True)):
        if isinstance(value, FunctionValue) and value.scope:
            _call_lambda(machine, name, value)
        elif (
            is_product
            and position != last
            or only_reads
            and not isinstance(value, VariableAddress | BadPointer)
        ):
            memory.let_unknown_code_read(machine, value)
        else:
            passed = argument if isinstance(argument, Variable) else value
            pass_to_unknown_code(machine, passed, name)
    if _RETURNS_STATUS.match(name):
        return Number(0)
    result = unknown_result(machine, name, values)
    return result._replace(is_data=True) if _GIVES_DATA.search(name) else result


def _call_lambda(machine: Machine, receiver: str, function: FunctionValue) -> None:
    """Calls a lambda once, as the unknown function that was given it probably does."""
    count = len(function.overloads[0].parameters)
    if function.scope and receiver.startswith("AT_DISPATCH"):
        function.scope.names["scalar_t"] = FLOAT
    machine.call(function, [machine.unknown_data()] * count)
