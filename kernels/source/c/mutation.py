"""Finds the variables that a piece of C code may change.

The C front end asks this to learn whether a loop's bounds are fixed, whether a parameter is
modified, and whether a variable needs an address.

A `Syntax` is a node of clang's tree. Its `kind` is libclang's name for it, such as "DECL_REF_EXPR"
for the use of a name, and its `parts` are its operands. A variable is identified by the node of its
declaration, which `referenced` gives for every use.
"""

from collections.abc import Iterable, Iterator

from .c_types import CType
from .clang import Syntax


def is_passed_by_address(parameter_type: CType) -> bool:
    """Returns whether a parameter is a C++ reference that is lowered to a pointer.

    `float &` and `const float4 &` are lowered to pointers. `const float &` and a reference to a
    struct are lowered to copies.
    """
    referent = parameter_type.element
    if parameter_type.kind != "reference" or not referent or referent.kind == "struct":
        return False
    return referent.is_array_or_vector or not referent.is_const


def changed_variables(*code: Syntax) -> set[Syntax]:
    """Returns the variables that the code assigns to, or might change through their addresses."""
    return assigned_variables(*code) | addressed_variables(*code)


def assigned_variables(*code: Syntax) -> set[Syntax]:
    """Returns the variables that the code assigns to, as a whole or in one member."""
    targets = []
    for node in _walk_all(code):
        # clang shows the assignment of a whole struct as a call of `operator=`.
        is_struct_assignment = node.kind == "CALL_EXPR" and node.name == "operator="
        # `is_update` is true for `+=`, `++` and the like.
        if node.operator == "=" or node.is_update or is_struct_assignment:
            targets.append(node.parts[0])
    return _variables_of(targets)


def addressed_variables(*code: Syntax) -> set[Syntax]:
    """Returns the variables whose address the code takes, with `&` or by passing a reference."""
    operands = []
    for node in _walk_all(code):
        if node.kind == "UNARY_OPERATOR" and node.operator == "&":
            operands.append(node.parts[0])
        elif node.kind == "CALL_EXPR":
            operands += _arguments_passed_by_address(node)
    return _variables_of(operands)


def _arguments_passed_by_address(call: Syntax) -> list[Syntax]:
    callee = call.referenced
    if not callee or callee.kind != "FUNCTION_DECL":
        return []
    pairs = zip(callee.parameters, call.arguments, strict=False)
    return [argument for parameter, argument in pairs if is_passed_by_address(parameter.type)]


def _walk_all(code: Iterable[Syntax]) -> Iterator[Syntax]:
    for root in code:
        yield from root.walk()


def _variables_of(lvalues: Iterable[Syntax]) -> set[Syntax]:
    """Returns the variable `v` of each lvalue `v` or `v.member`, and ignores `v[i]` or `*v`."""
    variables = set()
    for lvalue in lvalues:
        node = lvalue.unwrapped  # without parentheses and implicit conversions
        while node.kind == "MEMBER_REF_EXPR" and node.parts:
            node = node.parts[0].unwrapped
        if node.kind == "DECL_REF_EXPR" and node.referenced:
            variables.add(node.referenced)
    return variables
