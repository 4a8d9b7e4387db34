"""Recognises a loop that counts, and works out its number of trips without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from . import nodes
from .machine import Machine
from .objects import (
    Number,
    Variable,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


@dataclass
class Counting:
    """A loop whose variable steps by addition towards a known bound."""

    counter: Variable
    first: Number
    stride: int
    trips: int

    def value_at(self, trip: int, varies: bool = False) -> Number:
        value = self.first.value + trip * self.stride
        return Number(value, self.first.type, self.first.definitions, varies)


def updates(step: nodes.Expression | None) -> Iterator[tuple[str, str, nodes.Expression]]:
    """Yields the variable, the operator and the operand of each update in a loop's step."""
    if isinstance(step, nodes.Binary) and step.operator == ",":
        yield from updates(step.left)
        yield from updates(step.right)
    elif isinstance(step, nodes.Assignment) and isinstance(step.target, nodes.Name):
        name, value = step.target.name, step.value
        if step.operator:
            yield name, step.operator, value
        elif isinstance(value, nodes.Binary) and getattr(value.left, "name", "") == name:
            yield name, value.operator, value.right


def counting_of(machine: Machine, node: nodes.Loop) -> Counting | None:
    """Recognises `for (...; i < bound; i += stride)` and its like."""
    test = node.condition
    if not isinstance(test, nodes.Binary) or test.operator not in _MIRRORED:
        return None
    for name, symbol, operand in updates(node.step):
        if symbol not in ("+", "-") or _is_assigned_in(node.body, name):
            continue
        if isinstance(test.left, nodes.Name) and test.left.name == name:
            comparison, own_side, bound_side = test.operator, test.left, test.right
        elif isinstance(test.right, nodes.Name) and test.right.name == name:
            comparison, own_side, bound_side = _MIRRORED[test.operator], test.right, test.left
        else:
            continue
        counter = machine.locate(own_side)
        bound, stride = machine.evaluate(bound_side), machine.evaluate(operand)
        if not isinstance(counter, Variable) or not isinstance(first := counter.value, Number):
            return None
        if not isinstance(bound, Number) or not isinstance(stride, Number):
            return None
        step = int(stride.value) if symbol == "+" else -int(stride.value)
        if not first.type.is_integer or not step or comparison[0] == ("<" if step < 0 else ">"):
            return None
        span = bound.value - first.value
        trips = span // step + 1 if comparison in ("<=", ">=") else -(-span // step)
        if trips <= 0 and (first.varies or bound.varies):  # other outer trips may enter it
            return None
        return Counting(counter, first, step, max(int(trips), 0))
    return None


def _is_assigned_in(body: nodes.Statement, name: str) -> bool:
    if name not in body.words:
        return False
    for first, second in pairwise(token.text for token in body.tokens):
        if first == name and second in ("=", "+=", "-=", "*=", "++", "--"):
            return True
        if second == name and first in ("++", "--"):
            return True
    return False
