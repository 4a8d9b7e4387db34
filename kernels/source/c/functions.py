"""Lowers a C kernel, and the device functions that it calls, to functions of the typed tree.

The tree has no pointers or structs, so one C parameter may become several: a pointer is an array
and an offset, and a struct is its members. These parts are the *leaves* of a `Value` (places.py).
"""

import re
from dataclasses import replace

from ...refusal import Refusal
from ...tree import nodes
from ...tree.nodes import Expression, Variable, literal
from ...tree.types import NOTHING, Array, Group, Type
from ..api import USUAL_NAMES
from .c_types import CType
from .calls import LoweredFunction, Specialiser
from .clang import MAIN, Syntax
from .errors import check_function
from .mutation import (
    addressed_variables,
    assigned_variables,
    is_passed_by_address,
)
from .numbers import memory_type, register_type
from .places import (
    HOST_POINTER_OFFSET,
    Place,
    Pointer,
    PointerVariable,
    Value,
    layout,
    leaves,
)
from .statements import StatementLowering
from .storage import TEMPORARY_NAME

_MIN_MATRIX_ELEMENT_BYTES = 4  # a kernel may not take a pointer to `char`, `short` or `bool`


def lower_kernel(kernel: Syntax) -> tuple[nodes.Function, dict[str, nodes.Function]]:
    """Returns the lowered kernel, and the lowered device functions by their names."""
    arguments = [
        _placeholder_argument(parameter.type, parameter.lines.start)
        for parameter in kernel.parameters
    ]
    program = _ProgramLowering()
    lowered = program.lower(kernel, arguments, kernel.lines.start)
    return lowered.function, program.device_functions


def _placeholder_argument(c_type: CType, line: int) -> Value:
    """Returns a stand-in for an argument that the host passes. Only its types are used."""
    if c_type.is_number:
        return Variable(line, register_type(c_type), name="")
    if c_type.kind == "struct":
        return [_placeholder_argument(member_type, line) for _, member_type in c_type.fields]
    if c_type.kind in ("pointer", "array") and c_type.element:
        element = c_type.element.innermost
        if element.is_number and element.bytes >= _MIN_MATRIX_ELEMENT_BYTES:
            array_type = Array(memory_type(element), rank=1, space="global")
            return Pointer(Variable(line, array_type, name=""), HOST_POINTER_OFFSET)
    raise Refusal(f"A kernel's parameter of type `{c_type.spelling}` is not supported.", line)


class _ProgramLowering:
    """Lowers a kernel's device functions on demand, once for each list of argument types.

    One C function may need several copies, because an array's type includes its memory space.
    """

    def __init__(self) -> None:
        self.device_functions: dict[str, nodes.Function] = {}
        self._specialisations: dict[tuple[Syntax, object], LoweredFunction] = {}
        self._call_stack: list[Syntax] = []

    def specialise(self, callee: Syntax, arguments: list[Value], call_line: int) -> LoweredFunction:
        """Returns the copy of a device function for the types of these arguments."""
        if callee in self._call_stack:
            raise Refusal("Recursion is not supported in a kernel.")
        # `layout` gives the arguments' types, and the inner dimensions of any arrays.
        key = (callee, layout(arguments))
        if key not in self._specialisations:
            self._call_stack.append(callee)
            function, returned = self.lower(callee, arguments, call_line)
            self._call_stack.pop()
            function = replace(function, name=self._unused_name(callee.name))
            self.device_functions[function.name] = function
            self._specialisations[key] = LoweredFunction(function, returned)
        return self._specialisations[key]

    def _unused_name(self, c_name: str) -> str:
        name = re.sub(r"\W", "_", c_name)  # the C name may be `operator+`
        # The tree may be printed as Numba, where USUAL_NAMES such as `min` are the library's.
        while name in self.device_functions or name in USUAL_NAMES:
            name += "_"
        return name

    def lower(self, definition: Syntax, arguments: list[Value], call_line: int) -> LoweredFunction:
        """Lowers one function, and gives any refusal the line that the lowering had reached."""
        check_function(definition, definition.unit)
        # Lines refer to the user's text, MAIN, so a function in a header takes that of its call.
        line = definition.lines.start if definition.file == MAIN else call_line
        lowering = _FunctionLowering(definition, line, self.specialise)
        try:
            return lowering.lower(arguments)
        except Refusal as refusal:
            refusal.line = refusal.line or lowering.line
            refusal.args = (refusal.reason, refusal.line)  # pickling rebuilds it from `args`
            raise
        except (AttributeError, AssertionError, LookupError, TypeError, ValueError):
            # C++ is vast. A construct that the lowering did not foresee is refused, not a crash.
            raise Refusal("This is C++ that the tracer does not support.", lowering.line) from None


class _FunctionLowering(StatementLowering):
    """Adds a function's parameters and its result to the lowering of statements."""

    def __init__(self, definition: Syntax, line: int, specialise: Specialiser) -> None:
        super().__init__(line, specialise)
        self.definition = definition
        self.assigned: set[Syntax] = set()  # the variables that the body assigns to
        self.parameters: list[Variable] = []

    def lower(self, arguments: list[Value]) -> LoweredFunction:
        definition = self.definition
        first_line = self.line
        body = definition.body
        assert body
        self.assigned = assigned_variables(body)
        self.addressed = addressed_variables(body)
        for parameter, argument in zip(definition.parameters, arguments, strict=True):
            self.places[parameter.canonical] = self._bind_parameter(parameter, argument)
        self.statement(body)
        function = nodes.Function(
            first_line,
            definition.name,
            tuple(self.parameters),
            _result_type(self.returned),
            tuple(self.statements),
            last_line=definition.lines[-1] if definition.file == MAIN else first_line,
        )
        return LoweredFunction(function, self.returned)

    def _bind_parameter(self, parameter: Syntax, argument: Value) -> Place:
        """Returns the place (the lvalue) that a C parameter's name stands for in the body."""
        name = parameter.name or TEMPORARY_NAME
        is_assigned = parameter.canonical in self.assigned
        is_addressed = parameter.canonical in self.addressed
        c_type = parameter.type
        # A pointer to a struct is passed as the struct itself, which is a list of its members.
        is_struct_pointer = c_type.kind == "pointer" and isinstance(argument, list)
        if c_type.element and (c_type.kind == "reference" or is_struct_pointer):
            c_type = c_type.element
            if c_type.kind == "struct" and is_assigned:  # the function gets only a copy
                raise Refusal(f"Changing the members of `{name}` for the caller is not supported.")
        place = self._add_parameters(name, c_type, argument, is_changed=is_assigned or is_addressed)
        if is_passed_by_address(parameter.type):
            return self.read(place, c_type) if isinstance(place, PointerVariable) else place
        if c_type.kind == "vector" or (c_type.is_number and is_addressed):
            local_copy = self.declare(name, c_type, needs_address=True)
            self.write(local_copy, c_type, place)
            return local_copy
        return place

    def _add_parameters(
        self, name: str, c_type: CType, argument: Value, *, is_changed: bool
    ) -> Place:
        """Adds a parameter for each leaf of an argument, and returns the place that they form.

        `is_changed` says that the body assigns to the C parameter, or takes its address.
        """
        if isinstance(argument, list):
            members = zip(c_type.fields, argument, strict=True)
            return [
                self._add_parameters(f"{name}_{member}", member_type, value, is_changed=is_changed)
                for (member, member_type), value in members
            ]
        if not isinstance(argument, Pointer):
            number = self.new_variable(name, argument.type)
            self.parameters.append(number)
            return number
        array = self.new_variable(name, argument.array.type)
        self.parameters.append(array)
        # A pointer from the host starts at offset 0, so its offset needs no parameter.
        is_from_host = argument.offset is HOST_POINTER_OFFSET
        if is_from_host and not is_changed:
            return PointerVariable(array.name, literal(0, self.line), array, argument.shape)
        offset = self.new_offset_variable(array.name)
        if is_from_host:
            self.assign(offset, literal(0, self.line))
        else:
            self.parameters.append(offset)
        return PointerVariable(array.name, offset, array, argument.shape)


def _result_type(returned: Value) -> Type:
    if returned is None:
        return NOTHING
    if isinstance(returned, Expression):
        return returned.type
    return Group(tuple(leaf.type for leaf in leaves(returned)))
