"""Runs a kernel's statements with all threads in lockstep. It only walks the syntax tree.

Each statement takes the mask of threads that reach it, and returns those that go on after it.
"""

import ast
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.refusal import Refusal
from kernels.source.launch import Launch
from kernels.trace.events import Assignment
from kernels.trace.expressions import Expressions, Variable
from kernels.trace.limits import Budget
from kernels.trace.machine import Machine
from kernels.trace.memory import View, locate
from kernels.trace.outline import Outline
from kernels.trace.values import (
    Mask,
    Value,
    both,
    cast,
    either,
    is_number,
    select,
    truth,
    without,
)


@dataclass
class _Call:
    shows_lines: bool
    is_kernel: bool = False
    returned: Mask = False
    result: Value = None
    continued: Mask = False


class Interpreter:
    def __init__(self, launch: Launch, machine: Machine, budget: Budget | None) -> None:
        self.launch, self.machine, self.budget = launch, machine, budget
        self.outline = Outline(launch.functions)
        self.expressions = Expressions(machine, self._call_helper)
        self.value = self.expressions.value
        self.call = _Call(shows_lines=True, is_kernel=True)
        self._rules: dict[type, Callable[[Any, Mask], Mask]] = {
            ast.Assign: self._assign,
            ast.AugAssign: self._update,
            ast.Expr: self._evaluate,
            ast.If: self._if,
            ast.For: self._for,
            ast.While: lambda node, mask: self._loop(
                node, mask, lambda m: self.value(node.test, m)
            ),
            ast.Break: lambda node, mask: False,
            ast.Continue: self._continue,
            ast.Return: self._return,
            ast.Pass: lambda node, mask: mask,
        }

    def run(self, alpha: float, beta: float) -> None:
        arguments = {buffer.name: buffer.whole() for buffer in self.machine.matrices}
        arguments |= self.launch.scalars
        factors = {"alpha": np.float32(alpha), "beta": np.float32(beta)}
        arguments |= {name: factors[name] for name in self.launch.factors}  # type: ignore[misc]
        self.expressions.variables = {name: Variable(v, True) for name, v in arguments.items()}
        try:
            with np.errstate(all="ignore"):
                self._block(self.launch.kernel.body, True)
        except Refusal as refusal:
            raise Refusal(refusal.reason, refusal.line or self.machine.line) from None
        except (TypeError, ValueError, OverflowError, RecursionError):
            raise Refusal(
                "The types of the values here do not go together.", self.machine.line
            ) from None

    def _enter(self, node: ast.stmt) -> None:
        self.machine.line = node.lineno
        if self.call.shows_lines:
            self.machine.shown_line = node.lineno
        if self.budget:
            self.budget.spend()

    def _block(self, body: list[ast.stmt], mask: Mask) -> Mask:
        for node in body:
            if mask is False:
                break
            self._enter(node)
            mask = self._rules[type(node)](node, mask)
        return mask

    def _call_helper(self, name: str, args: list[Value], mask: Mask) -> Value:
        function = self.launch.functions[name]
        if mask is False:
            return np.float32(0)
        if not self.machine.has_values and self.outline.is_register_work(function, args):
            return None
        machine = self.machine
        saved = self.call, self.expressions.variables, machine.line, machine.shown_line
        self.call = call = _Call(self.outline.shows_lines(function))
        self.expressions.variables = {
            parameter.arg: Variable(arg, mask)
            for parameter, arg in zip(function.args.args, args, strict=True)
        }
        self._block(function.body, mask)
        self.call, self.expressions.variables, machine.line, machine.shown_line = saved
        return call.result

    def _evaluate(self, node: ast.Expr, mask: Mask) -> Mask:
        self.value(node.value, mask)
        return mask

    def _assign(self, node: ast.Assign, mask: Mask) -> Mask:
        self.expressions.target_name = getattr(node.targets[0], "id", "tile")
        value = self.value(node.value, mask)
        if value is None:
            raise Refusal("Using the result of this call is not supported.")
        for target in node.targets:
            self._put(target, value, mask)
        return mask

    def _update(self, node: ast.AugAssign, mask: Mask) -> Mask:
        target, combine = node.target, self.expressions.combine
        if isinstance(target, ast.Subscript):
            at, inside = self._place(target, mask)
            old = at if at.shape else self.machine.load(at, inside)[0]
            self.machine.store(
                at, [combine(type(node.op), old, self.value(node.value, mask), mask)], inside
            )
        else:
            old = self.value(target, mask)
            self._put(target, combine(type(node.op), old, self.value(node.value, mask), mask), mask)
        return mask

    def _place(self, target: ast.Subscript, mask: Mask) -> tuple[View, Mask]:
        base, index = self.value(target.value, mask), self.value(target.slice, mask)
        return self.expressions.place(base, index, mask, target.value)

    def _put(self, target: ast.expr, value: Value, mask: Mask) -> None:
        if isinstance(target, ast.Name):
            self._set(target.id, value, mask)
        elif isinstance(target, ast.Tuple):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise Refusal(f"The right side does not hold {len(target.elts)} values.")
            for part, item in zip(target.elts, value, strict=True):
                self._put(part, item, mask)
        elif isinstance(target, ast.Subscript):
            at, inside = self._place(target, mask)
            if at.shape and not (is_number(value) and all(type(n) is int for n in at.shape)):
                raise Refusal("Only filling a slice of a fixed size with one number is supported.")
            for index in itertools.product(*map(range, at.shape)):
                if at.shape and self.budget:
                    self.budget.spend()
                self.machine.store(locate(at, index)[0], [value], inside)

    def _set(self, name: str, value: Value, mask: Mask) -> None:
        if self.call.shows_lines and is_number(value):
            self.machine.log(Assignment(self.machine.shown_line, mask, name, value))
        old = self.expressions.variables.get(name)
        if old is None or old.holders is mask or without(old.holders, mask) is False:
            self.expressions.variables[name] = Variable(value, mask)
        else:
            kept = select(mask, value, old.value)
            self.expressions.variables[name] = Variable(kept, either(old.holders, mask))

    def _if(self, node: ast.If, mask: Mask) -> Mask:
        test = truth(self.value(node.test, mask))
        variables = self.expressions.variables
        rivals = self.outline.rival_values(node, variables)
        branches = [(node.body, both(mask, test)), (node.orelse, without(mask, test))]
        if node.orelse and isinstance(node.orelse[-1], ast.Return):
            branches.reverse()  # a barrier in the other branch does not wait for these threads
        after = [self._block(body, threads) for body, threads in branches]
        for name, rival in rivals:  # where branches meet, Numba gives a variable the wider type
            if name in variables and is_number(rival) and is_number(variables[name].value):
                variables[name].value = select(True, variables[name].value, rival)
        if after[0] is branches[0][1] and after[1] is branches[1][1]:
            return mask
        return either(*after)

    def _for(self, node: ast.For, mask: Mask) -> Mask:
        assert isinstance(node.iter, ast.Call) and isinstance(node.target, ast.Name)
        if not self.machine.has_values and self.outline.is_register_loop(
            node, self.expressions.variables
        ):
            return mask
        name = node.target.id
        start, stop, step = (cast(self.value(b, mask), np.dtype(np.int64)) for b in node.iter.args)
        if both(mask, truth(step == 0)) is not False:
            raise Refusal("The step of this range is zero.")
        trips = itertools.count()

        def advance(active: Mask) -> Mask:
            now = start + next(trips) * step
            if type(now) is type(stop) is int:
                going = active if (stop - now) * step > 0 else False
            else:
                going = both(active, truth((now < stop) & (step > 0) | (now > stop) & (step < 0)))
            if going is not False:
                self._set(name, now, going)
            return going

        return self._loop(node, mask, advance)

    def _loop(self, node: ast.For | ast.While, mask: Mask, test: Callable[[Mask], Value]) -> Mask:
        call = self.call
        outer, returned, active = call.continued, call.returned, mask
        while active is not False:
            self._enter(node)
            going = test(active)
            call.continued = False
            active = self._block(
                node.body, going if going is active else both(active, truth(going))
            )
            active = either(active, call.continued)
        call.continued = outer
        return mask if call.returned is returned else without(mask, call.returned)

    def _continue(self, node: ast.Continue, mask: Mask) -> Mask:
        self.call.continued = either(self.call.continued, mask)
        return False

    def _return(self, node: ast.Return, mask: Mask) -> Mask:
        call = self.call
        if node.value:
            value = self.value(node.value, mask)
            call.result = value if call.result is None else select(mask, value, call.result)
        call.returned = either(call.returned, mask)
        if call.is_kernel:
            self.machine.alive = without(self.machine.alive, mask)
        return False
