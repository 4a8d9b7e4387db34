"""Calls in C: of CUDA's own functions, of constructors, and of the author's device functions."""

from collections.abc import Callable

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.c.clang import CType, Syntax
from tilescope.kernels.source.c.expressions import ExpressionTranslator, unsupported
from tilescope.kernels.source.c.library import MATH_FUNCTIONS
from tilescope.kernels.source.c.numbers import worked
from tilescope.kernels.source.c.places import Value, as_pointer, leaves, rebuilt
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import Expression, call

# fmt: off
_OPERATIONS = {
    "fmaf": "fma", "__fmaf_rn": "fma", "fma": "fma", "__fmul_rn": "multiply", "__fadd_rn": "add",
    "min": "min", "fminf": "min", "max": "max", "fmaxf": "max", "abs": "abs",
    **MATH_FUNCTIONS,
}
# fmt: on
_BARRIERS = {"__syncthreads": "barrier", "__syncwarp": "warp_barrier", "sync": "barrier"}
# Gives the helper for these arguments, and its result as a value of the same arrangement.
Helper = Callable[[Syntax, list[Value], int], tuple[nodes.Function, Value]]


def is_by_address(parameter: CType) -> bool:
    """A reference to a constant, or to a struct that is only read, may as well be a copy."""
    if parameter.kind != "reference" or not (referred := parameter.element):
        return False
    return referred.kind != "struct" and (
        not referred.is_const or referred.kind in ("array", "vector")
    )


class CallTranslator(ExpressionTranslator):
    def __init__(self, line: int, helper: Helper) -> None:
        super().__init__(line)
        self.helper = helper

    def call(self, node: Syntax) -> Value:
        callee, line = node.target, self.line
        if not callee:
            return (
                self.initial(None, node.type)
                if node.type.fields and not node.parts
                else self.cast(node.parts[-1], node.type)
            )
        if callee.kind == "CONSTRUCTOR" or node.name == "operator=":
            return self.copy(node, callee)
        if callee.file.endswith("prelude.h"):
            return self.built_in(node)
        if callee.kind != "FUNCTION_DECL":
            raise Refusal(
                f"`{node.name}` is a member function or a pointer, which is not supported."
            )
        if not callee.having("COMPOUND_STMT"):
            raise Refusal(f"`{node.name}` has no body in this text, so it cannot be traced.")
        given = []
        for parameter, argument in zip(callee.having("PARM_DECL"), node.arguments, strict=False):
            argument = argument if argument.span != (0, 0) else parameter.parts[-1]  # its default
            given.append(
                self.address(argument, parameter.type)
                if is_by_address(parameter.type)
                else self.value(argument)
            )
        self.line = line
        function, result = self.helper(callee, given, line)
        invoke = nodes.Invoke(line, function.result, function.name, tuple(leaves(given)))
        if isinstance(result, Expression):
            return invoke
        if result is None:
            return self.emit(nodes.Evaluate(line, invoke))
        result = rebuilt(result, lambda leaf: self.variable("_", leaf.type))
        self.assign(nodes.pack(line, *leaves(result)), invoke)
        return result

    def address(self, argument: Syntax, parameter: CType) -> Value:
        assert (kind := parameter.element)
        if kind.kind == "pointer":
            raise Refusal(f"A parameter of type `{parameter.spelling}` is not supported.")
        if argument.bare.kind == "CALL_EXPR":  # a temporary
            self.write(place := self.declare("_", kind, in_memory=True), kind, self.value(argument))
            return place
        return as_pointer(self.place(argument))

    def copy(self, node: Syntax, callee: Syntax) -> Value:
        if "{" in callee.text and callee.name != "dim3":  # the author's own, not the plain copy
            raise unsupported(node)
        if node.name == "operator=":
            return self.assignment("", node.parts[0], node.parts[-1], is_used=False)
        return self.value(node.parts[0]) if node.parts else self.initial(None, node.type)

    def built_in(self, node: Syntax) -> Value:
        name, line, arguments = node.name, self.line, node.arguments
        if name == "printf":
            return None
        if name == "this_thread_block":
            return self.initial(None, node.type)
        if name in _BARRIERS:
            return self.emit(nodes.Evaluate(line, call(_BARRIERS[name], line)))
        if name == "__assert":
            return self.emit(nodes.Assert(line, self.truth(arguments[0])))
        if name == "__ldg":
            return self.read(as_pointer(self.value(arguments[0])), node.type)
        if name == "atomicAdd":
            place, value = as_pointer(self.value(arguments[0])), self.value(arguments[1])
            return self.emit(
                nodes.Evaluate(
                    line, call("atomic_add", line, self.element(place, node.type), value)
                )
            )
        if name == "memset" and arguments[1].constant == 0:
            place = as_pointer(self.place(whole := arguments[0].bare))
            if place.kind.space == "local" and whole.type.bytes == arguments[2].constant:
                return self.clear(place, whole.type)
        if name.startswith("make_"):
            return list(map(self.value, arguments))
        if name not in _OPERATIONS:
            raise unsupported(node)
        return worked(
            _OPERATIONS[name], *(self.cast(argument, node.type) for argument in arguments)
        )
