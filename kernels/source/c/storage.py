"""A C function's variables, and the statements that read and write them."""

import itertools
import keyword
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.api import USUAL_NAMES
from tilescope.kernels.source.c.clang import CType, Syntax
from tilescope.kernels.source.c.numbers import cast, held_as, known, number, stored_as
from tilescope.kernels.source.c.places import (
    Pointer,
    PointerVariable,
    Value,
    as_pointer,
    layout,
    leaves,
    rebuilt,
)
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import Expression, Variable, call, literal
from tilescope.kernels.tree.types import FLOAT32, INT64, Array, Space, Type, is_float

Place = Any  # a Variable, a PointerVariable, a Pointer, or for a struct a list of places


class Storage:
    def __init__(self, line: int) -> None:
        self.line = line
        self.body: list[nodes.Statement] = []
        self.places: dict[Syntax, Place] = {}
        self.names: set[str] = set()  # that are in scope
        self.arrays: set[str] = set()  # never used again, since a variable holds one array

    def emit(self, statement: nodes.Statement) -> None:
        self.body.append(statement)

    @contextmanager
    def nested(self) -> Iterator[list[nodes.Statement]]:
        outer, self.body = self.body, []
        try:
            yield self.body
        finally:
            self.body = outer

    def fresh(self, name: str, is_array: bool = False) -> str:
        """The name itself, unless it would hide another, or Python could not print it."""
        stem, count = name, itertools.count(2)
        while name in {*self.names, *self.arrays, *USUAL_NAMES} or keyword.iskeyword(name):
            name = f"{stem.rstrip('_')}_{next(count)}"
        (self.arrays if is_array else self.names).add(name)
        return name

    def variable(self, name: str, kind: Type) -> Variable:
        return Variable(self.line, kind, self.fresh(name, isinstance(kind, Array)))

    def assign(self, target: Expression, value: Expression) -> None:
        self.emit(nodes.Assign(self.line, (target,), value))

    def kept(self, value: Value) -> Value:
        """As it is now, whatever later statements change."""

        def keep(leaf: Expression) -> Expression:
            if isinstance(leaf, nodes.Constant):
                return leaf
            self.assign(variable := self.variable("_", leaf.type), leaf)
            return variable

        return rebuilt(value, keep)

    def allocate(self, name: str, kind: CType, space: Space, written: list[Expression]) -> Pointer:
        """`written` are its sizes as its author gave them, which may have names."""
        sides, inner = list[int](), kind
        while inner.element and inner.kind in ("array", "vector"):
            sides, inner = [*sides, inner.count], inner.element
        is_bytes = sides == [0] and inner.bytes == 1  # dynamic, to be cast to floats
        array = Array(FLOAT32 if is_bytes else stored_as(inner), len(sides) or 1, space)
        spelled = [
            next((w for w in written if known(w) == n), literal(n, self.line)) for n in sides or [1]
        ]
        if 0 in sides:
            array, spelled, sides = array._replace(rank=1), [literal(0, self.line)], []
        size = spelled[0] if len(spelled) == 1 else nodes.pack(self.line, *spelled)
        self.assign(
            variable := self.variable(name, array),
            nodes.Allocate(self.line, array, variable.name, size, 16),
        )
        return Pointer(variable, literal(0, self.line), tuple(sides), () if sides else None)

    def declare(self, name: str, kind: CType, in_memory: bool = False) -> Place:
        if kind.kind in ("array", "vector") or (in_memory and kind.is_number):
            return self.allocate(name, kind, "local", [])
        if kind.kind == "struct":
            return [self.declare(f"{name}_{member}", its) for member, its in kind.fields]
        if kind.kind == "pointer":
            name = self.fresh(name, is_array=True)
            return PointerVariable(name, self.variable(f"{name}_at", INT64))
        return self.variable(name, held_as(kind))

    def read(self, place: Place, kind: CType) -> Value:
        if isinstance(place, PointerVariable):
            if not place.array:
                raise Refusal(f"The pointer `{place.name}` is used before it has a value.")
            return Pointer(place.array, place.offset, place.sides)
        if isinstance(place, list):
            kind = kind.element or kind  # a pointer to a struct stands for the struct
            return [self.read(part, its) for part, (_, its) in zip(place, kind.fields, strict=True)]
        if not isinstance(place, Pointer) or kind.kind == "array":
            return place
        element = self.element(place, kind)
        if kind.kind != "vector":
            return cast(element, held_as(kind))
        parts = [self.variable("_", FLOAT32) for _ in range(kind.count)]
        self.assign(nodes.pack(self.line, *parts), call(f"load{kind.count}", self.line, element))
        return parts

    def element(self, place: Pointer, kind: CType) -> nodes.Index:
        if stored_as(kind.innermost) != place.kind.element:
            raise Refusal(
                f"Reading {place.kind.element.name} as `{kind.spelling}` is not supported."
            )
        return place.element(self.line)

    def write(self, place: Place, kind: CType, value: Value) -> None:
        if isinstance(place, Variable):
            self.assign(place, value)
        elif isinstance(place, PointerVariable):
            array, offset = leaves(as_pointer(value))
            if not place.array:
                place.array, place.sides = Variable(self.line, array.type, place.name), value.sides
            if layout(self.read(place, kind)) != layout(value):
                raise Refusal("A pointer that moves between unlike arrays is not supported.")
            if array is not place.array:
                self.assign(place.array, array)
            self.assign(place.offset, offset)
        elif isinstance(place, list):
            for part, (_, its), given in zip(place, kind.fields, value, strict=True):
                self.write(part, its, given)
        elif kind.kind == "array":
            self.fill(place, kind, value)
        elif kind.kind == "vector":
            store = call(
                f"store{kind.count}",
                self.line,
                self.element(place, kind),
                nodes.pack(self.line, *value),
            )
            self.emit(nodes.Evaluate(self.line, store))
        else:
            self.assign(self.element(place, kind), value)

    def fill(self, place: Pointer, kind: CType, values: Value) -> None:
        assert kind.element
        if not isinstance(values, list):
            raise Refusal("Copying a struct that holds an array is not supported.")
        for n, value in enumerate(values):
            self.write(place.item(literal(n, self.line), kind.element), kind.element, value)

    def clear(self, place: Pointer, kind: CType) -> None:
        everything = nodes.Index(
            self.line, place.kind, place.array, (nodes.Slice(self.line, None, None),), False, ""
        )
        self.assign(everything, number(0, kind.innermost, self.line))

    def garbage(self, place: Place) -> None:
        """A float that was never set must show in C if it is used."""
        for part in place if isinstance(place, list) else [place]:
            if isinstance(part, Variable):
                unset = math.nan if is_float(part.type) else 0
                self.assign(part, cast(literal(unset, self.line), part.type))  # type: ignore[arg-type]
