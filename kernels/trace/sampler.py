"""Runs a launch of any size in milliseconds: a few blocks, a few trips of each loop, no values.

Each trip that is run stands for those that are skipped, and `weight` says for how many.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tilescope.kernels.choices.rules import Constants
from tilescope.kernels.trace.interpreter import Interpreter
from tilescope.kernels.trace.limits import Budget
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.structure import Effect
from tilescope.kernels.trace.values import Mask, Value, both, either
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.operations import FMA, MULTIPLY, Operation
from tilescope.kernels.tree.types import ElementType, Type

NEIGHBOURS = 4  # trips in a row, enough to see the loads that a compiler would merge
LONGEST = 1 << 40


def _looks_ahead(loop: nodes.For) -> bool:
    """Whether a trip asks if there is a next one, so that the last differs from the rest."""
    tests = (nodes.walk(node.test) for node in loop.body if isinstance(node, nodes.If))
    return any(getattr(part, "name", "") == loop.variable.name for test in tests for part in test)


def _trips_until(has_ended: Callable[[int], bool]) -> int:
    """The first trip at which a loop's test fails, or LONGEST if none is found.

    It searches outwards by doubling. Far past the loop's end a 32-bit counter wraps round and
    passes the test again, which would mislead a bisection of the whole range.
    """
    low, high = 0, 1
    while not has_ended(high - 1):
        if high == LONGEST:
            return LONGEST
        low, high = high, 2 * high
    return bisect.bisect(range(high), False, low, key=has_ended)


class Sampler(Interpreter):
    def __init__(
        self, machine: Machine, constants: Constants | None = None, budget: Budget | None = None
    ) -> None:
        """`constants` replace those of the same names in the tree: see choices/retune.py."""
        super().__init__(machine, budget)
        self.skipped, self.weight, self.constants = set(), 1.0, constants or {}
        if constants:
            self._rules[nodes.Constant] = self._constant

    def _constant(self, node: nodes.Constant, mask: Mask) -> Value:
        if node.formula:
            return self.value(node.formula, mask)
        return self.constants.get(node.name, node.value)

    def multiplied(self, mask: Mask, kind: ElementType) -> None:
        """For a subclass to count."""

    def tested(self, test: Value, mask: Mask) -> None:
        """For a subclass to count."""

    def apply(self, operation: Operation, operands: list[Value], gives: Type, mask: Mask) -> Value:
        if (
            operation in (MULTIPLY, FMA)
            and isinstance(gives, ElementType)
            and gives.kind == "float"
        ):
            self.multiplied(mask, gives)
        return super().apply(operation, operands, gives, mask)

    def decide(self, test: nodes.Expression, mask: Mask) -> Value:
        self.tested(outcome := super().decide(test, mask), mask)
        return outcome

    def _for(self, node: nodes.For, mask: Mask) -> Mask:
        start, stop, step = self.values((node.start, node.stop, node.step), mask)
        if Effect.LEAVES in self.effects[node] or np.any(step == 0):
            return super()._for(node, mask)
        trips = -((start - stop) // step)
        most = trips if type(trips) is int else int(self.machine.threads.active(trips, mask).max())
        chosen = self._chosen(node, most)
        outer, continued = self.weight, self.call.continued
        weights = dict.fromkeys(chosen, most / max(1, len(chosen)))
        if len(chosen) == 1 < most and _looks_ahead(node):
            weights = {0: most - 1, most - 1: 1}
        for trip, weight in weights.items():
            self.weight = outer * weight
            if (going := both(mask, trip < trips)) is not False:
                self._enter(node)
                self._put(node.variable, start + trip * step, going)
                self._block(node.body, going)
        self.weight, self.call.continued = outer, continued
        return mask

    def _chosen(self, loop: nodes.For | nodes.While, trips: int) -> Sequence[int]:
        effects = self.effects[loop]
        if Effect.STORES in effects and trips > 2:
            return 0, trips - 1  # the corners of what the block covers
        merges = Effect.USES_MEMORY in effects and Effect.WAITS not in effects
        return range(min(trips, NEIGHBOURS if merges else 1))

    def _while(self, node: nodes.While, mask: Mask) -> Mask:
        """Two trips show how the counters move. If they move evenly, the rest is a `for`."""
        if Effect.LEAVES in self.effects[node]:
            return super()._while(node, mask)
        states, going, continued = [self._counters()], mask, self.call.continued
        for _ in range(3):  # the first may give some counters their first value
            going = self._trip(node, going)
            states.append(self._counters())
        _, first, second, now = states
        steps = {key: now[key] - second[key] for key in first}

        def skip_to(trip: int) -> Mask:
            for key, step in steps.items():
                self.variables[key] = replace(self.variables[key], value=now[key] + trip * step)
            return both(going, self.value(node.test, going))

        if going is not False:
            left = LONGEST
            if all(np.all(second[key] - first[key] == step) for key, step in steps.items()):
                left = _trips_until(lambda trip: skip_to(trip) is False)
                skip_to(0)
            if left == LONGEST:
                super()._while(node, going)
            else:
                outer, chosen = self.weight, self._chosen(node, left)
                for trip in chosen:
                    self.weight = outer * left / len(chosen)
                    self._trip(node, skip_to(trip))
                self.weight = outer
                skip_to(left)
        self.call.continued = continued
        return mask

    def _trip(self, node: nodes.While, mask: Mask) -> Mask:
        if mask is False:
            return False
        self._enter(node)
        self.call.continued = False
        going = self._block(node.body, both(mask, self.value(node.test, mask)))
        return either(going, self.call.continued)

    def _counters(self) -> dict[tuple[str, Type], Value]:
        return {
            (name, kind): held.value
            for (name, kind), held in self.variables.items()
            if isinstance(kind, ElementType) and kind.is_integer
        }
