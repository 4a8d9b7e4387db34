"""Evaluates an expression for all the threads of a mask at once."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernels.refusal import Refusal
from kernels.source.api import ALLOCATORS, Api
from kernels.source.fold import COMPARISONS, number_of, value_of
from kernels.trace import library
from kernels.trace.events import Product
from kernels.trace.machine import FLOAT32, Machine
from kernels.trace.memory import View, locate, whole_number
from kernels.trace.values import (
    Data,
    Mask,
    Value,
    arithmetic,
    both,
    dtype_of,
    plain,
    select,
    truth,
    without,
)


@dataclass(slots=True)
class Variable:
    value: Value
    holders: Mask  # the threads that have given it a value


class Expressions:
    def __init__(
        self, machine: Machine, call_helper: Callable[[str, list[Value], Mask], Value]
    ) -> None:
        self.machine, self.call_helper = machine, call_helper
        self.variables: dict[str, Variable] = {}
        self.target_name = ""  # what a new array will be called
        self._rules: dict[type, Callable[[Any, Mask], Value]] = {
            ast.Constant: self._constant,
            ast.Name: self._name,
            ast.Tuple: lambda node, mask: tuple([self.value(item, mask) for item in node.elts]),
            ast.Slice: self._slice,
            ast.BinOp: self._binary,
            ast.UnaryOp: self._unary,
            ast.BoolOp: self._boolean,
            ast.Compare: self._compare,
            ast.IfExp: self._conditional,
            ast.Attribute: self._attribute,
            ast.Subscript: self._subscript,
            ast.Call: self._call,
        }

    def value(self, node: ast.expr, mask: Mask) -> Value:
        return self._rules[type(node)](node, mask)

    def _constant(self, node: ast.Constant, mask: Mask) -> Value:
        is_lane = type(node.value) is Api and node.value == Api("cuda.laneid")
        return self.machine.threads.in_block % 32 if is_lane else node.value

    def _name(self, node: ast.Name, mask: Mask) -> Value:
        if node.id not in self.variables:
            if mask is False:
                return 0
            raise Refusal(f"`{node.id}` is used before it has a value.")
        return self.variables[node.id].value

    def _slice(self, node: ast.Slice, mask: Mask) -> Value:
        return slice(*(bound and self.value(bound, mask) for bound in (node.lower, node.upper)))

    def _attribute(self, node: ast.Attribute, mask: Mask) -> Value:
        return library.attribute(self.value(node.value, mask), node.attr, self.machine.threads)

    def _binary(self, node: ast.BinOp, mask: Mask) -> Value:
        return self.combine(
            type(node.op), self.value(node.left, mask), self.value(node.right, mask), mask
        )

    def combine(self, op: type, a: Value, b: Value, mask: Mask) -> Value:
        if type(a) is not Data and type(b) is not Data:
            return arithmetic(op, a, b)
        machine, result = self.machine, Data(arithmetic(op, plain(a), plain(b)))
        if machine.checks and mask is not False and dtype_of(result) == np.float64:
            machine.checks.float64(mask)
        sides = [side for side in (a, b) if type(side) is Data]
        if op is ast.Mult and len(sides) == 1:  # scaled by alpha, it is still that element
            result.origin, result.product = sides[0].origin, sides[0].product
        elif op is ast.Mult and a.origin is not None and b.origin is not None and mask is not False:
            result.product = Product(machine.shown_line, mask, a, b, result.value)
            machine.log(result.product)
        elif op is ast.Add:
            for side in sides:
                if side.product:
                    side.product.total = result.value
        return result

    def _unary(self, node: ast.UnaryOp, mask: Mask) -> Value:
        value = self.value(node.operand, mask)
        match node.op:
            case ast.Not():
                return without(True, truth(value))
            case ast.Invert():
                return without(True, truth(value)) if dtype_of(value).kind == "b" else ~value
            case ast.USub():
                return (
                    Data(-value.value) if type(value) is Data else arithmetic(ast.Sub, False, value)
                )
        return value

    def _boolean(self, node: ast.BoolOp, mask: Mask) -> Value:
        result = self.value(node.values[0], mask)
        for rest in node.values[1:]:
            # Only undecided threads go on, so that `i < n and A[i] > 0` reads nothing outside.
            go_on = truth(result) if isinstance(node.op, ast.And) else without(True, truth(result))
            if go_on is False:
                break
            result = select(go_on, self.value(rest, both(mask, go_on)), result)
        return result

    def _compare(self, node: ast.Compare, mask: Mask) -> Value:
        result: Mask = True
        left = self.value(node.left, mask)
        for op, side in zip(node.ops, node.comparators, strict=True):
            right = self.value(side, both(mask, result))
            dtype_of(left), dtype_of(right)  # refuses what is not a number
            result = both(result, truth(COMPARISONS[type(op)](plain(left), plain(right))))
            left = right
        return result

    def _conditional(self, node: ast.IfExp, mask: Mask) -> Value:
        test = both(True, truth(self.value(node.test, mask)))
        # A side that no thread takes touches no memory, but still has a say in the type.
        return select(
            test,
            self.value(node.body, both(mask, test)),
            self.value(node.orelse, without(mask, test)),
        )

    def _subscript(self, node: ast.Subscript, mask: Mask) -> Value:
        base, index = self.value(node.value, mask), self.value(node.slice, mask)
        if isinstance(base, tuple):
            return self._item(base, index, mask)
        at, inside = self.place(base, index, mask, node.value)
        if at.shape:
            return at
        value = self.machine.load(at, inside)[0]
        return value if inside is mask else select(inside, value, at.buffer.dtype.type(0))

    def _item(self, items: tuple[Value, ...], index: Value, mask: Mask) -> Value:
        if type(index) is slice:
            return items[index]
        result = items[0]
        for position, choosers in self.machine.threads.by_value(whole_number(index), mask):
            if not -len(items) <= position < len(items):
                raise Refusal(f"This index is outside a tuple of {len(items)} values.")
            result = (
                items[position] if choosers is mask else select(choosers, items[position], result)
            )
        return result

    def place(self, base: Value, index: Value, mask: Mask, named: ast.expr) -> tuple[View, Mask]:
        """Where `base[index]` is, and the threads for which that is inside the array."""
        if type(base) is not View:
            raise Refusal(f"`{ast.unparse(named)[:40]}` is not an array.")
        index = index if type(index) is tuple else (index,)
        at, outside = locate(base, index)
        if outside is False or (outside := both(mask, truth(outside))) is False:
            return at, mask
        if self.machine.checks:
            self.machine.checks.out_of_bounds(base, ast.unparse(named), index, outside)
        return at, without(mask, outside)

    def _element(
        self, node: ast.Call, args: list[Value], mask: Mask, width: int
    ) -> tuple[View, Mask]:
        at, inside = self.place(args[0], args[1], mask, node.args[0])
        if at.shape or (width > 1 and at.buffer.dtype != FLOAT32):
            raise Refusal("This call needs one float32 element: give an index for each dimension.")
        bad = both(inside, truth((at.offset % width != 0) | (at.offset + width > at.buffer.size)))
        if bad is not False and self.machine.checks:
            self.machine.checks.misaligned(at.buffer, at.offset, bad)
        return at, without(inside, bad)

    def _call(self, node: ast.Call, mask: Mask) -> Value:
        args = [self.value(arg, mask) for arg in node.args]
        machine = self.machine
        match node.func:
            case ast.Name(helper):
                return self.call_helper(helper, args, mask)
            case ast.Attribute(owner, "reshape"):
                return library.reshape(self.value(owner, mask), args)
            case ast.Attribute(owner, "type"):
                return library.call(
                    library.dtype_named(self.value(owner, mask)).name, args, machine.threads
                )
        match name := value_of(node.func).name:
            case "cuda.syncthreads":
                return machine.barrier(mask)
            case "load4":
                return tuple(machine.load(*self._element(node, args, mask, 4), width=4))
            case "store4":
                if not isinstance(args[2], tuple) or len(args[2]) != 4:
                    raise Refusal("store4 takes a tuple of four floats.")
                at, inside = self._element(node, args, mask, 4)
                return machine.store(at, list(args[2]), inside)
            case "cuda.atomic.add":
                at, inside = self._element(node, args, mask, 1)
                if at.buffer.space == "local":
                    raise Refusal("cuda.atomic.add works on global and shared arrays only.")
                return machine.store(at, [args[2]], inside, add=True)
            case "cuda.fma":
                return self.combine(
                    ast.Add, self.combine(ast.Mult, args[0], args[1], mask), args[2], mask
                )
            case _ if name in ALLOCATORS:
                return self._allocate(node, name.split(".")[1], args)
        return library.call(name, args, machine.threads)

    def _allocate(self, node: ast.Call, space: str, args: list[Value]) -> View:
        shape = args[0] if isinstance(args[0], tuple) else (args[0],)
        is_dynamic = space == "shared" and number_of(node.args[0]) == 0
        if not is_dynamic and not all(type(side) is int and side > 0 for side in shape):
            raise Refusal("An array's sizes must be positive constants.")
        return self.machine.allocate(
            node, self.target_name, space, shape, library.dtype_named(args[1])
        )
