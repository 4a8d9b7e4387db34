"""Runs a kernel's statements with all threads in lockstep. It only walks the typed tree.

Each statement takes the mask of threads that reach it, and returns those that go on after it.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.trace.events import Assignment, Left, NoTrip
from tilescope.kernels.trace.expressions import Expressions, Held
from tilescope.kernels.trace.limits import Budget, StillRunning
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.memory import locate, whole
from tilescope.kernels.trace.routine import Routine, key_of, outer_products
from tilescope.kernels.trace.structure import effects_in, followed_helpers, register_work
from tilescope.kernels.trace.values import (
    Mask,
    Value,
    both,
    cast,
    chosen_on,
    either,
    plain,
    select,
    without,
)
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.operations import MULTIPLY
from tilescope.kernels.tree.types import ElementType


@dataclass
class _Call:
    shows_lines: bool
    is_kernel: bool = False
    returned: Mask = False
    result: Value = None
    continued: Mask = False


class Interpreter(Expressions):
    def __init__(self, machine: Machine, budget: Budget | None = None) -> None:
        super().__init__(machine, self._invoke)
        self.launch, self.budget = machine.launch, budget
        self.effects = effects_in(self.launch)
        self.followed = followed_helpers(self.launch, self.effects)
        self.skipped = set() if machine.has_values else register_work(self.effects)
        self.outer_products = outer_products(
            register_work(self.effects) if machine.has_values else ()
        )
        self.routines: dict[tuple[object, ...], Routine] = {}
        self.failed: Mask = False  # an assert
        self.learning: Routine | None = None
        self.call = _Call(shows_lines=True, is_kernel=True)
        self._steps: dict[type, Callable[[Any, Mask], Mask]] = {
            nodes.Assign: self._assign,
            nodes.Update: self._update,
            nodes.Widen: self._widen,
            nodes.Evaluate: self._evaluate,
            nodes.If: self._if,
            nodes.For: self._routine if self.outer_products else self._for,
            nodes.While: self._while,
            nodes.Break: lambda node, mask: False,
            nodes.Continue: self._continue,
            nodes.Return: self._return,
            nodes.Assert: self._assert,
            nodes.Invalid: self._refuse,
        }

    def run(self, alpha: float, beta: float) -> None:
        machine, factors = self.machine, {"alpha": alpha, "beta": beta}
        given = {buffer.name: whole(buffer) for buffer in machine.matrices.values()}
        for number in self.launch.binding.numbers:
            given[number.name] = cast(factors.get(number.role, number.value), number.type)
        parameters = self.launch.kernel.parameters
        self.variables = {(p.name, p.type): Held(given.get(p.name), True) for p in parameters}
        try:
            with np.errstate(all="ignore"):
                self._block(self.launch.kernel.body, True)
        except Refusal as refusal:
            raise type(refusal)(refusal.reason, refusal.line or machine.line) from None
        except (TypeError, ValueError, OverflowError, RecursionError):
            raise Refusal(
                "The types of the values here do not go together.", machine.line
            ) from None

    def _enter(self, node: nodes.Node) -> None:
        self.machine.line = node.line
        if self.call.shows_lines:
            self.machine.shown_line = node.line
        if self.budget:
            self.budget.spend()

    def _block(self, body: nodes.Block, mask: Mask) -> Mask:
        for node in body:
            if mask is False:
                break
            if node not in self.skipped:
                self._enter(node)
                mask = self._steps[type(node)](node, mask)
                mask = mask if self.failed is False else without(mask, self.failed)
        return mask

    def _invoke(self, node: nodes.Invoke, arguments: list[Value], mask: Mask) -> Value:
        machine, function = self.machine, self.launch.helpers[node.function]
        saved = self.call, self.variables, machine.line, machine.shown_line
        self.call = call = _Call(function.name in self.followed)
        self.variables = {
            (parameter.name, parameter.type): Held(argument, mask)
            for parameter, argument in zip(function.parameters, arguments, strict=True)
        }
        self._block(function.body, mask)
        self.call, self.variables, machine.line, machine.shown_line = saved
        if call.result is None and isinstance(node.type, ElementType):
            if without(mask, self.failed) is False:
                return cast(0, node.type)
            raise Refusal("Using the result of this call is not supported.")
        return call.result

    def _refuse(self, node: nodes.Invalid, mask: Mask) -> Mask:
        raise (WontCompile if node.wont_compile else Refusal)(node.reason)

    def _evaluate(self, node: nodes.Evaluate, mask: Mask) -> Mask:
        self.value(node.value, mask)
        return mask

    def _assign(self, node: nodes.Assign, mask: Mask) -> Mask:
        value = self.value(node.value, mask)
        for target in node.targets:
            self._put(target, value, mask)
        return mask

    def _put(self, target: nodes.Expression, value: Value, mask: Mask) -> None:
        machine = self.machine
        if isinstance(target, nodes.Variable):
            if (
                self.call.shows_lines
                and isinstance(target.type, ElementType)
                and target.name[0] != "_"
            ):
                where = machine.line, machine.shown_line, mask
                machine.tell(Assignment(*where, target.name, plain(value)))
            if self.learning:
                self.learning.counters[target] = value
                self.learning.is_alike &= type(value) is int and mask is self.learning.mask
            self.set(target, value, mask)
        elif isinstance(target, nodes.Pack):
            for part, item in zip(target.items, value, strict=True):
                self._put(part, item, mask)
        elif isinstance(target, nodes.Index):
            at, inside = self.place(target, mask)
            if not all(type(side) is int for side in at.shape):
                raise Refusal("Only filling a slice of a fixed size with one number is supported.")
            for index in itertools.product(*map(range, at.shape)):
                if index and self.budget:
                    self.budget.spend()
                machine.store(locate(at, index, False)[0] if index else at, [value], inside)

    def _update(self, node: nodes.Update, mask: Mask) -> Mask:
        (at, inside), shared = self.place(node.place, mask), node.operand.type
        old = self.machine.load(at, inside)[0]
        old = old if shared == node.place.type else cast(old, shared)
        new = self.apply(node.operation, [old, self.value(node.operand, mask)], shared, mask)
        self.machine.store(at, [new], inside)
        if routine := self.learning:
            factors = [self.place(factor, mask) for factor in node.operand.arguments]  # type: ignore[attr-defined]
            routine.products.append((node, at, factors[0][0], factors[1][0]))
            for place, threads in [(at, inside), *factors]:
                routine.is_alike &= threads is routine.mask and type(place.offset) is int
        return mask

    def _routine(self, node: nodes.For, mask: Mask) -> Mask:
        if self.learning or node not in self.outer_products:
            return self._for(node, mask)
        held = [self.variables.get((v.name, v.type)) for v in self.outer_products[node]]
        key = node, *(key_of(one.value) if one else "unset" for one in held)
        if None in key:
            return self._for(node, mask)
        if key not in self.routines:
            self.routines[key] = self.learning = Routine(mask)
            self._for(node, mask)
            self.learning = None
        elif self.routines[key].is_alike:
            self._repeat(self.routines[key], mask)
        else:
            self._for(node, mask)
        return mask

    def _repeat(self, routine: Routine, mask: Mask) -> None:
        machine = self.machine
        for counter, value in routine.counters.items():
            self._enter(counter)
            self._put(counter, value, mask)
        for node, total, a, b in routine.products:
            self._enter(node)
            kind, old = node.place.type, machine.load(total, mask)[0]
            product = self.apply(
                MULTIPLY, machine.load(a, mask) + machine.load(b, mask), kind, mask
            )
            machine.store(total, [self.apply(node.operation, [old, product], kind, mask)], mask)

    def _widen(self, node: nodes.Widen, mask: Mask) -> Mask:
        if held := self.variables.get((node.source.name, node.source.type)):
            self.set(node.target, cast(held.value, node.target.type), mask)
        return mask

    def _if(self, node: nodes.If, mask: Mask) -> Mask:
        test = self.decide(node.test, mask)
        branches = [(node.body, both(mask, test)), (node.otherwise, without(mask, test))]
        if node.otherwise and isinstance(node.otherwise[-1], nodes.Return):
            branches.reverse()  # a barrier in the other branch does not wait for these threads
        after = [self._block(body, threads) for body, threads in branches]
        if after[0] is branches[0][1] and after[1] is branches[1][1]:
            return mask
        return either(*after)

    def _for(self, node: nodes.For, mask: Mask) -> Mask:
        start, stop, step = self.values((node.start, node.stop, node.step), mask)
        if both(mask, step == 0) is not False:
            raise StillRunning("This loop's step is zero, or leads away from its end.")
        trips = itertools.count()

        def advance(active: Mask) -> Mask:
            now = start + (trip := next(trips)) * step
            going = both(active, (now < stop) & (step > 0) | (now > stop) & (step < 0))
            if going is not False:
                self._put(node.variable, now, going)
            elif not trip and self.machine.tells_hazards:
                self.machine.tell(NoTrip(node.line, self.machine.shown_line, mask))
            return going

        return self._loop(node, mask, advance)

    def _while(self, node: nodes.While, mask: Mask) -> Mask:
        return self._loop(node, mask, lambda active: both(active, self.value(node.test, active)))

    def _loop(
        self, node: nodes.For | nodes.While, mask: Mask, going_on: Callable[[Mask], Mask]
    ) -> Mask:
        call = self.call
        outer, returned, active = call.continued, call.returned, mask
        while active is not False:
            self._enter(node)
            call.continued = False
            active = either(self._block(node.body, going_on(active)), call.continued)
        call.continued = outer
        return mask if call.returned is returned else without(mask, call.returned)

    def _continue(self, node: nodes.Continue, mask: Mask) -> Mask:
        self.call.continued = either(self.call.continued, mask)
        return False

    def _return(self, node: nodes.Return, mask: Mask) -> Mask:
        call = self.call
        if node.value:
            value = self.value(node.value, mask)
            mixed = value if call.result is None else select(mask, value, call.result)
            call.result = chosen_on(self.machine.line, mixed)
        call.returned = either(call.returned, mask)
        if call.is_kernel:
            self._end(mask, by_assert=False)
        return False

    def _assert(self, node: nodes.Assert, mask: Mask) -> Mask:
        if (failing := without(mask, self.value(node.test, mask))) is not False:
            self.failed = either(self.failed, failing)
            self._end(failing, by_assert=True)
        return mask

    def _end(self, mask: Mask, by_assert: bool) -> None:
        machine = self.machine
        machine.alive = without(machine.alive, mask)
        if machine.tells_hazards:
            machine.tell(Left(machine.line, machine.shown_line, mask, by_assert))
