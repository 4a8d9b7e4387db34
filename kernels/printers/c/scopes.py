"""Analyses a function's variables in order to declare them: with what type, and in which block.

A Python variable lives in its whole function and may change type. A C variable lives in one block
and has one type. The C printer (statements.py) uses the liveness analysis here to find the
variables that must be declared outside a branch or a loop.

The IR identifies a variable by its name and type. Where two paths join that gave one name different
types, a `Widen` statement copies the narrower variable (its `source`) to the wider one.
"""

from typing import NamedTuple

from ...tree import nodes
from ...tree.nodes import Block, Expression, Variable, walk
from ...tree.types import ElementType, Type
from ..base import cannot_express


def names_in(*roots: nodes.Node) -> set[str]:
    """Returns the names of all variables that occur in the nodes, whether read or written."""
    return {node.name for node in walk(*roots) if isinstance(node, Variable)}


def unpacked_targets(statement: nodes.Assign) -> list[Expression]:
    """Returns an assignment's targets, with a tuple of targets replaced by its items."""
    targets: list[Expression] = []
    for target in statement.targets:
        if isinstance(target, nodes.Pack):  # a tuple
            targets += target.items
        else:
            targets.append(target)
    return targets


def target_variables(statement: nodes.Assign) -> list[Variable]:
    """Returns the variables that an assignment writes, leaving out elements of arrays."""
    return [target for target in unpacked_targets(statement) if isinstance(target, Variable)]


def assigned_names(*statements: nodes.Statement) -> list[str]:
    """Returns the variables that the statements may assign, in order of first assignment."""
    names: list[str] = []
    for node in walk(*statements):
        if isinstance(node, nodes.Assign):
            names += (target.name for target in target_variables(node))
        elif isinstance(node, nodes.For):
            names.append(node.variable.name)
    return list(dict.fromkeys(names))


def live_in(body: Block) -> set[str]:
    """Returns the variables that a block may read before it has assigned them."""
    return _block_liveness(body).live_in


class _Liveness(NamedTuple):
    live_in: set[str]  # variables that the code may read before it assigns them
    defined: set[str]  # variables that are definitely assigned after the code has run


def _block_liveness(body: Block) -> _Liveness:
    block = _Liveness(set(), set())
    for node in body:
        statement = _statement_liveness(node)
        block.live_in.update(statement.live_in - block.defined)
        block.defined.update(statement.defined)
    return block


def _statement_liveness(node: nodes.Statement) -> _Liveness:
    match node:
        case nodes.Assign():
            # A store to `A[i]` reads the variables A and i.
            elements = [part for part in walk(*node.targets) if isinstance(part, nodes.Index)]
            defined = {target.name for target in target_variables(node)}
            return _Liveness(names_in(node.value, *elements), defined)
        case nodes.If():
            if_true = _block_liveness(node.body)
            if_false = _block_liveness(node.otherwise)
            reads = names_in(node.test) | if_true.live_in | if_false.live_in
            return _Liveness(reads, if_true.defined & if_false.defined)
        # A loop may run zero times, so no variable is definitely assigned after it.
        case nodes.For():
            body_reads = live_in(node.body) - {node.variable.name}
            return _Liveness(names_in(node.start, node.stop, node.step) | body_reads, set())
        case nodes.While():
            return _Liveness(names_in(node.test) | live_in(node.body), set())
        case nodes.Widen():  # it only changes a variable's type, and is not printed
            return _Liveness(set(), set())
    return _Liveness(names_in(node), set())


def declared_types(function: nodes.Function) -> dict[str, Type]:
    """Returns the type to declare each variable with: the widest that it has on any path."""
    all_nodes = list(walk(function))
    # A variable that is later widened is ignored, because the wider variable decides the type.
    widened = {
        (node.source.name, node.source.type) for node in all_nodes if isinstance(node, nodes.Widen)
    }
    types: dict[str, Type] = {}
    for node in all_nodes:
        if not isinstance(node, Variable) or (node.name, node.type) in widened:
            continue
        type_so_far = types.get(node.name, node.type)
        if not _can_share_a_variable(type_so_far, node.type):
            raise cannot_express(f"Using `{node.name}` for two kinds of value", node.line)
        types[node.name] = max(type_so_far, node.type, key=_size_in_bytes)
    return types


def _can_share_a_variable(first: Type, second: Type) -> bool:
    """Returns whether one C variable may stand for both types, as it may not for int and float."""
    kinds = {_kind(first), _kind(second)}
    # An unsigned integer or a truth value is left to C's implicit conversions.
    return len(kinds) == 1 or "uint" in kinds or "bool" in kinds


def _kind(value_type: Type) -> str | None:
    """Returns "bool", "int", "uint" or "float" for a number, and None for an array or a tuple."""
    return value_type.kind if isinstance(value_type, ElementType) else None


def _size_in_bytes(value_type: Type) -> int:
    return value_type.bytes if isinstance(value_type, ElementType) else 0
