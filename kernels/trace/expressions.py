"""Evaluates an expression for all the threads of a mask at once. The mask is never empty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.trace import cores
from tilescope.kernels.trace.events import (
    Float64,
    Misaligned,
    OutOfBounds,
    Product,
    WarpBarrier,
    Wrapped,
)
from tilescope.kernels.trace.lineage import Strayed, Worked
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.memory import View, locate
from tilescope.kernels.trace.values import (
    Data,
    Mask,
    Value,
    both,
    cast,
    chosen_on,
    compute,
    either,
    is_whole,
    making_of,
    plain,
    select,
    without,
)
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.operations import (
    ADD,
    BARRIER,
    FMA,
    MULTIPLY,
    WARP_BARRIER,
    AccessKind,
    Operation,
    Takes,
)
from tilescope.kernels.tree.types import (
    BOOL,
    FLOAT64,
    FLOAT_TYPES,
    INT64,
    Array,
    ElementType,
    Type,
)


@dataclass(slots=True)
class Held:
    value: Value
    holders: Mask  # the threads that have given the variable a value


class Expressions:
    def __init__(
        self, machine: Machine, invoke: Callable[[nodes.Invoke, list[Value], Mask], Value]
    ) -> None:
        self.machine = machine
        self.stray: OutOfBounds | None = None  # the latest
        self.variables: dict[tuple[str, Type], Held] = {}
        self._rules: dict[type, Callable[[Any, Mask], Value]] = {
            nodes.Constant: lambda node, mask: node.value,
            nodes.Variable: self._variable,
            nodes.Cast: lambda node, mask: cast(self.value(node.value, mask), node.type),
            nodes.Call: self._call,
            nodes.Invoke: lambda node, mask: invoke(node, self.values(node.arguments, mask), mask),
            nodes.Select: self._select,
            nodes.Logical: self._logical,
            nodes.Keep: self._keep,
            nodes.Pack: lambda node, mask: tuple(self.values(node.items, mask)),
            nodes.Item: self._item,
            nodes.Allocate: self._allocate,
            nodes.Slice: self._slice,
            nodes.Index: self._index,
        }

    def value(self, node: nodes.Node, mask: Mask) -> Value:
        return self._rules[type(node)](node, mask)

    def values(self, several: tuple[nodes.Node, ...], mask: Mask) -> list[Value]:
        return [self._rules[type(node)](node, mask) for node in several]

    def set(self, variable: nodes.Variable, value: Value, mask: Mask) -> None:
        key = variable.name, variable.type
        old = self.variables.get(key)
        if old is None or old.holders is mask or without(old.holders, mask) is False:
            self.variables[key] = Held(value, mask)
        else:
            mixed = chosen_on(self.machine.line, select(mask, value, old.value))
            self.variables[key] = Held(mixed, either(old.holders, mask))

    def _variable(self, node: nodes.Variable, mask: Mask) -> Value:
        if held := self.variables.get((node.name, node.type)):
            return held.value
        raise Refusal(f"`{node.name}` is used before it has a value.")

    def _keep(self, node: nodes.Keep, mask: Mask) -> Value:
        self.set(node.variable, value := self.value(node.value, mask), mask)
        return value

    def _call(self, node: nodes.Call, mask: Mask) -> Value:
        operation = node.operation
        if operation.access:
            return self._access(node, operation.access, mask)
        if operation.takes is Takes.POSITION:
            return operation.meaning(self.machine.threads)
        if operation is WARP_BARRIER:
            machine = self.machine
            return machine.tell(WarpBarrier(machine.line, machine.shown_line, mask))
        if operation is BARRIER:
            return self.machine.barrier(mask)
        operands = self.values(node.arguments, mask)
        match operation.name:
            case "commit_copies":
                return self.machine.commit(mask)
            case "wait_for_copies":
                return self.machine.wait(operands[0], mask)
            case "mma":
                return self.multiply_matrices(operation, operands, mask)
        return self.apply(operation, operands, node.type, mask)

    def multiply_matrices(self, operation: Operation, fragments: list[View], mask: Mask) -> None:
        if self.machine.has_values:
            cores.check(self.machine, operation, fragments, mask)
            cores.multiply(self.machine, self.apply, fragments, mask)

    def apply(self, operation: Operation, operands: list[Value], gives: Type, mask: Mask) -> Value:
        """Works out the operation, and follows values from the matrices through it."""
        data = [operand for operand in operands if type(operand) is Data]
        if not data:
            return compute(operation, operands)
        machine, value = self.machine, compute(operation, list(map(plain, operands)))
        if not isinstance(gives, ElementType) or gives.kind != "float":
            if gives != INT64 or not is_whole(data[0]):
                return value
            if operation.name.startswith("wrap"):
                return replace(data[0], value=value)
        if machine.tells_hazards and operation.flops and gives == FLOAT64:
            machine.tell(Float64(machine.line, machine.shown_line, mask, operation.flops))
        made = None
        if machine.lineage:
            made = Worked(machine.line, operation, list(map(making_of, operands)), mask)
            machine.lineage.multiplies += [made] * (operation is MULTIPLY or operation is FMA)
        if operation is MULTIPLY and len(data) == 1:  # scaled by alpha, it is still that element
            return Data(value, data[0].origin, data[0].product, made)
        if operation is MULTIPLY or operation is FMA:
            a, b = getattr(operands[0], "origin", None), getattr(operands[1], "origin", None)
            if a is not None and b is not None:
                product = Product(machine.line, machine.shown_line, mask, (a, b), value)
                machine.tell(product)
                return Data(value, None, product if operation is MULTIPLY else None, made)
        if operation is ADD or operation is FMA:
            for term in data:
                if term.product:
                    term.product.total = value
        return Data(value, made=made)

    def decide(self, test: nodes.Expression, mask: Mask) -> Value:
        return self.value(test, mask)

    def _select(self, node: nodes.Select, mask: Mask) -> Value:
        test = self.decide(node.test, mask)
        takers = both(mask, test)
        if takers is mask or takers is False:
            return self.value(node.if_false if takers is False else node.if_true, mask)
        taken = self.value(node.if_true, takers)
        other = self.value(node.if_false, without(mask, test))
        return chosen_on(node.line, select(test, taken, other))

    def _logical(self, node: nodes.Logical, mask: Mask) -> Value:
        left = self.value(node.left, mask)
        is_true = left if node.type == BOOL else cast(left, BOOL)
        undecided = both(True, is_true) if node.is_and else without(True, is_true)
        if (going_on := both(mask, undecided)) is False:
            return left
        return select(undecided, self.value(node.right, going_on), left)

    def _item(self, node: nodes.Item, mask: Mask) -> Value:
        items, index, result = self.value(node.group, mask), self.value(node.index, mask), None
        for position, choosers in self.machine.threads.by_value(index, mask):
            if not -len(items) <= position < len(items):
                raise Refusal(f"This index is outside a tuple of {len(items)} values.")
            chosen = items[position]
            result = chosen if result is None else select(choosers, chosen, result)
        return result

    def _allocate(self, node: nodes.Allocate, mask: Mask) -> View:
        assert isinstance(node.type, Array)
        sides = self.value(node.sides, mask)
        if node.type.space == "shared" and isinstance(node.sides, nodes.Constant) and sides == 0:
            return self.machine.dynamic(node.name, node.type.element)
        shape = sides if type(sides) is tuple else (sides,)
        if not all(type(side) is int and side > 0 for side in shape):
            raise WontCompile("An array's sizes must be positive constants.")
        start = node.start and self.value(node.start, mask)
        return self.machine.allocate(node, node.name, node.type, shape, start)

    def _slice(self, node: nodes.Slice, mask: Mask) -> slice:
        return slice(*(bound and self.value(bound, mask) for bound in (node.start, node.stop)))

    def _index(self, node: nodes.Index, mask: Mask) -> Value:
        at, inside = self.place(node, mask)
        if at.shape:  # a row that is outside its array has no elements
            return (
                at
                if inside is mask
                else replace(at, shape=(select(inside, at.shape[0], 0), *at.shape[1:]))
            )
        value = self.machine.load(at, inside)[0]
        return value if inside is mask else self._or_garbage(inside, value, node.type)

    def _or_garbage(self, inside: Mask, value: Value, kind: Type) -> Value:
        """Nobody knows what a read outside its array gives, so C must show that it was used."""
        if kind not in FLOAT_TYPES:
            return select(inside, value, cast(0, kind))
        made = self.machine.lineage and self.stray and Strayed(self.machine.line, self.stray)
        return select(inside, value, Data(cast(np.nan, kind), made=made))

    def place(self, node: nodes.Index, mask: Mask) -> tuple[View, Mask]:
        """Where the index leads, and the threads for which that is inside the array."""
        array, index = self.value(node.array, mask), tuple(self.values(node.indices, mask))
        at, outside = locate(array, index, node.wraps)
        if outside is False:
            return at, mask
        machine, outside = self.machine, both(mask, outside)
        if machine.tells_hazards:
            what = at.buffer, node.label, index, array.shape
            if outside is not False:
                self.stray = OutOfBounds(machine.line, machine.shown_line, outside, *what)
                machine.tell(self.stray)
            for written, value in zip(node.indices, index, strict=True):
                is_meant = isinstance(written, nodes.Constant | nodes.Slice)
                if not is_meant and (below := both(without(mask, outside), value < 0)) is not False:
                    machine.tell(Wrapped(machine.line, machine.shown_line, below, *what))
        return at, without(mask, outside)

    def _access(self, node: nodes.Call, kind: AccessKind, mask: Mask) -> Value:
        machine, operation, width = self.machine, node.operation, node.operation.width
        place, *rest = node.arguments
        if operation.places == 2:
            at, safe = self._aligned(place, width, mask)
            copied = self._wide_load(rest[0], width, mask, at.offset)
            return machine.store(at, copied, safe, is_async=True)
        given = self.values(tuple(rest), mask)
        if kind is not AccessKind.LOAD:
            at, safe = self._aligned(place, width, mask)
            return machine.store(at, given if width == 1 else given[0], safe, kind)
        values = self._wide_load(place, width, mask)
        if not operation.fragments:
            return tuple(values)
        if machine.has_values:
            cores.check(machine, operation, given, mask)
            machine.store(given[0], cores.dealt(machine, values, cores.DEALS[operation.name]), mask)
        return None

    def _wide_load(
        self, place: nodes.Expression, width: int, mask: Mask, bound_for: Value = None
    ) -> list[Value]:
        at, safe = self._aligned(place, width, mask)
        values = self.machine.load(at, safe, width, bound_for)
        return [v if safe is mask else self._or_garbage(safe, v, place.type) for v in values]

    def _aligned(self, place: nodes.Expression, width: int, mask: Mask) -> tuple[View, Mask]:
        """As `place`, for an access to so many neighbours."""
        assert isinstance(place, nodes.Index)
        machine, (at, inside) = self.machine, self.place(place, mask)
        bad = both(inside, (at.offset % width != 0) | (at.offset + width > at.buffer.size))
        if bad is not False and machine.tells_hazards:
            machine.tell(
                Misaligned(machine.line, machine.shown_line, bad, at.buffer, at.offset, width)
            )
        return at, without(inside, bad)
