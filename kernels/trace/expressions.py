"""Evaluates an expression of the typed tree for many threads at once.

A value is one number that all threads share, or an array with an element for each thread. A mask
says which threads take part, and is never empty here. values.py describes both. A value that came
from a matrix is wrapped in `Data`, which carries its provenance: its *origin*, the element of A or
B that it is a copy of, and its *derivation*, the record of how it was computed. `plain` unwraps it.

`both`, `either` and `without` are the intersection, union and difference of masks. `machine.emit`
reports an event. A *hazard* is an event that only the checks need, and a run may leave those out.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..refusal import Refusal, WontCompile
from ..tree import nodes
from ..tree.operations import (
    ADD,
    BARRIER,
    FMA,
    MULTIPLY,
    WARP_BARRIER,
    AccessKind,
    Operation,
    Takes,
)
from ..tree.types import (
    BOOL,
    FLOAT64,
    FLOAT_TYPES,
    INT64,
    Array,
    ElementType,
    Type,
)
from . import cores
from .events import (
    Float64,
    Misaligned,
    NegativeIndex,
    OutOfBounds,
    Product,
    WarpBarrier,
)
from .lineage import Computed, LoadedOutOfBounds
from .machine import Machine
from .memory import View, locate
from .values import (
    Data,
    Mask,
    Value,
    both,
    cast,
    compute,
    derivation_of,
    either,
    has_integer_type,
    note_selection_line,
    plain,
    select,
    without,
)

VariableKey = tuple[str, Type]  # one name with two types is two variables


@dataclass(slots=True)
class VariableState:
    """The present value of one variable, in all threads."""

    value: Value
    assigned: Mask  # the threads that have given the variable a value


class ExpressionEvaluator:
    """The half of the interpreter that evaluates expressions. `Interpreter` adds statements."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.variables: dict[VariableKey, VariableState] = {}  # of the function that is running
        self._latest_out_of_bounds: OutOfBounds | None = None
        self._evaluators: dict[type, Callable[[Any, Mask], Value]] = {
            nodes.Constant: self.constant,
            nodes.Variable: self._variable,
            nodes.Cast: lambda node, mask: cast(self.value(node.value, mask), node.type),
            nodes.Call: self._call,
            nodes.Invoke: self._invoke,
            nodes.Select: self._select,
            nodes.Logical: self._logical,
            nodes.NamedValue: self._named_value,
            nodes.Pack: lambda node, mask: tuple(self.values(node.items, mask)),
            nodes.Item: self._item,
            nodes.Allocate: self._allocate,
            nodes.Slice: self._slice,
            nodes.Index: self._index,
        }

    def value(self, node: nodes.Node, mask: Mask) -> Value:
        """Returns the value of an expression for the threads in `mask`."""
        return self._evaluators[type(node)](node, mask)

    def values(self, expressions: tuple[nodes.Node, ...], mask: Mask) -> list[Value]:
        """Returns the values of several expressions, evaluated in order."""
        return [self._evaluators[type(node)](node, mask) for node in expressions]

    # Hooks: `constant`, `branch_test`, `multiply_matrices` and `apply` may be overridden.

    def constant(self, node: nodes.Constant, mask: Mask) -> Value:
        """Returns the value of a constant."""
        return node.value

    def branch_test(self, test: nodes.Expression, mask: Mask) -> Value:
        """Returns the value of the test of an `if` statement or of a conditional expression."""
        return self.value(test, mask)

    def multiply_matrices(self, operation: Operation, fragments: list[View], mask: Mask) -> None:
        """Runs a matrix-core instruction on `fragments`, the lanes' parts of its operands."""
        if self.machine.has_values:  # false in a run that only counts accesses
            cores.check(self.machine, operation, fragments, mask)
            cores.multiply(self.machine, self.apply, fragments, mask)

    def apply(
        self, operation: Operation, operands: list[Value], result_type: Type, mask: Mask
    ) -> Value:
        """Returns the result of an arithmetic operation, with the provenance of its operands.

        This is the interpreter's hottest path, so it is kept in one function.
        """
        from_matrices = [operand for operand in operands if type(operand) is Data]
        if not from_matrices:
            return compute(operation, operands)
        machine = self.machine
        result = compute(operation, list(map(plain, operands)))

        # Provenance survives arithmetic on floats, and on the integers of an integer matrix.
        if not isinstance(result_type, ElementType) or result_type.kind != "float":
            if result_type != INT64 or not has_integer_type(from_matrices[0]):
                return result
            if operation.name.startswith("wrap"):  # it only narrows a C integer to its own width
                return replace(from_matrices[0], value=result)
        if machine.reports_hazards and operation.flops and result_type == FLOAT64:
            machine.emit(Float64(machine.line, machine.shown_line, mask, operation.flops))

        multiplies = operation is MULTIPLY or operation is FMA
        derivation = None
        if machine.lineage:
            derivation = Computed(machine.line, operation, list(map(derivation_of, operands)), mask)
            if multiplies:
                machine.lineage.multiplies.append(derivation)
        if operation is MULTIPLY and len(from_matrices) == 1:
            # Scaled by alpha, say, an element of a matrix is still that element.
            return Data(result, from_matrices[0].origin, from_matrices[0].product, derivation)
        if multiplies:
            left_origin = getattr(operands[0], "origin", None)
            right_origin = getattr(operands[1], "origin", None)
            if left_origin is not None and right_origin is not None:
                origins = left_origin, right_origin
                product = Product(machine.line, machine.shown_line, mask, origins, result)
                machine.emit(product)
                unsummed = product if operation is MULTIPLY else None  # an FMA has added it already
                return Data(result, product=unsummed, derivation=derivation)
        if operation is ADD or operation is FMA:
            for term in from_matrices:
                if term.product:  # its event shows the running sum that it went into
                    term.product.total = result
        return Data(result, derivation=derivation)

    # Variables and calls

    def _set_variable(self, variable: nodes.Variable, value: Value, mask: Mask) -> None:
        """Assigns to a variable in the threads of `mask`. Other threads keep their old values."""
        key = variable.name, variable.type
        old = self.variables.get(key)
        if old is None or old.assigned is mask or without(old.assigned, mask) is False:
            self.variables[key] = VariableState(value, mask)
        else:
            # The line goes into the derivation, so that a wrong cell can be blamed on it.
            merged = note_selection_line(self.machine.line, select(mask, value, old.value))
            self.variables[key] = VariableState(merged, either(old.assigned, mask))

    def _variable(self, node: nodes.Variable, mask: Mask) -> Value:
        if state := self.variables.get((node.name, node.type)):
            return state.value
        raise Refusal(f"`{node.name}` is used before it has a value.")

    def _named_value(self, node: nodes.NamedValue, mask: Mask) -> Value:
        """Evaluates `variable := value`."""
        value = self.value(node.value, mask)
        self._set_variable(node.variable, value, mask)
        return value

    def _invoke(self, node: nodes.Invoke, mask: Mask) -> Value:
        """Calls a device function. That runs statements, so `Interpreter` implements it."""
        raise NotImplementedError

    def _call(self, node: nodes.Call, mask: Mask) -> Value:
        """Evaluates an operator, or a call of a library function or an intrinsic."""
        operation = node.operation
        if operation.access:
            return self._memory_intrinsic(node, operation.access, mask)
        if operation.takes is Takes.POSITION:  # such as threadIdx.x
            return operation.meaning(self.machine.threads)
        if operation is WARP_BARRIER:
            machine = self.machine
            return machine.emit(WarpBarrier(machine.line, machine.shown_line, mask))
        if operation is BARRIER:
            return self.machine.barrier(mask)
        operands = self.values(node.arguments, mask)
        match operation.name:
            case "commit_copies":
                return self.machine.commit(mask)
            case "wait_for_copies":
                return self.machine.wait(operands[0], mask)
        if operation.fragments:  # `mma`, since `ldmatrix` was handled above as an access
            return self.multiply_matrices(operation, operands, mask)
        return self.apply(operation, operands, node.type, mask)

    # Expressions in which threads may diverge

    def _select(self, node: nodes.Select, mask: Mask) -> Value:
        test = self.branch_test(node.test, mask)
        true_threads = both(mask, test)
        if true_threads is False:
            return self.value(node.if_false, mask)
        if true_threads is mask:
            return self.value(node.if_true, mask)
        if_true = self.value(node.if_true, true_threads)
        if_false = self.value(node.if_false, without(mask, test))
        return note_selection_line(node.line, select(test, if_true, if_false))

    def _logical(self, node: nodes.Logical, mask: Mask) -> Value:
        left = self.value(node.left, mask)
        is_true = left if node.type == BOOL else cast(left, BOOL)
        all_threads = True
        undecided = both(all_threads, is_true) if node.is_and else without(all_threads, is_true)
        needs_right = both(mask, undecided)
        if needs_right is False:
            return left
        return select(undecided, self.value(node.right, needs_right), left)

    def _item(self, node: nodes.Item, mask: Mask) -> Value:
        """Indexes a tuple. Each thread may ask for a different position."""
        items = self.value(node.group, mask)
        index = self.value(node.index, mask)
        result = None
        for position, threads in self.machine.threads.by_value(index, mask):
            if not -len(items) <= position < len(items):
                raise Refusal(f"This index is outside a tuple of {len(items)} values.")
            item = items[position]
            result = item if result is None else select(threads, item, result)
        return result

    # Arrays

    def _allocate(self, node: nodes.Allocate, mask: Mask) -> View:
        assert isinstance(node.type, Array)
        sides = self.value(node.sides, mask)
        if node.type.space == "shared" and isinstance(node.sides, nodes.Constant) and sides == 0:
            return self.machine.dynamic(node.name, node.type.element)
        shape = sides if type(sides) is tuple else (sides,)
        if not all(type(side) is int and side > 0 for side in shape):
            raise WontCompile("An array's sizes must be positive constants.")
        start = self._optional_value(node.start, mask)  # its offset in dynamic shared memory
        return self.machine.allocate(node, node.name, node.type, shape, start)

    def _slice(self, node: nodes.Slice, mask: Mask) -> slice:
        return slice(self._optional_value(node.start, mask), self._optional_value(node.stop, mask))

    def _optional_value(self, node: nodes.Expression | None, mask: Mask) -> Value:
        return None if node is None else self.value(node, mask)

    def _index(self, node: nodes.Index, mask: Mask) -> Value:
        """Loads an element, or returns a view of a smaller array such as a row."""
        view, in_bounds = self._locate(node, mask)
        if view.shape:
            if in_bounds is mask:
                return view
            length = select(in_bounds, view.shape[0], 0)  # a row outside its array has no elements
            return replace(view, shape=(length, *view.shape[1:]))
        value = self.machine.load(view, in_bounds)[0]
        return value if in_bounds is mask else self._with_garbage(in_bounds, value, node.type)

    def _with_garbage(self, in_bounds: Mask, value: Value, value_type: Type) -> Value:
        """Returns a loaded value, with NaN or 0 for the threads that read outside the array.

        A NaN spreads to every cell of C that the read affects, which shows whether it was used.
        """
        if value_type not in FLOAT_TYPES:
            return select(in_bounds, value, cast(0, value_type))
        derivation = None
        if self.machine.lineage and self._latest_out_of_bounds:
            derivation = LoadedOutOfBounds(self.machine.line, self._latest_out_of_bounds)
        return select(in_bounds, value, Data(cast(np.nan, value_type), derivation=derivation))

    def _locate(self, node: nodes.Index, mask: Mask) -> tuple[View, Mask]:
        """Returns the place that an index refers to, and the threads for which it is in bounds."""
        array = self.value(node.array, mask)
        index = tuple(self.values(node.indices, mask))
        view, outside = locate(array, index, node.wraps)
        if outside is False:
            return view, mask
        outside = both(mask, outside)
        if self.machine.reports_hazards:
            self._report_bad_index(node, array, index, outside, mask)
        return view, without(mask, outside)

    def _report_bad_index(
        self, node: nodes.Index, array: View, index: tuple[Value, ...], outside: Mask, mask: Mask
    ) -> None:
        """Reports the threads that are `outside` the array, and those whose index wraps round."""
        machine = self.machine
        details = array.buffer, node.label, index, array.shape
        if outside is not False:
            self._latest_out_of_bounds = OutOfBounds(
                machine.line, machine.shown_line, outside, *details
            )
            machine.emit(self._latest_out_of_bounds)
        for subscript, value in zip(node.indices, index, strict=True):
            if isinstance(subscript, nodes.Constant | nodes.Slice):  # a literal -1 is deliberate
                continue
            negative = both(without(mask, outside), value < 0)
            if negative is not False:
                machine.emit(NegativeIndex(machine.line, machine.shown_line, negative, *details))

    # Vector accesses, atomics and asynchronous copies

    def _memory_intrinsic(self, node: nodes.Call, kind: AccessKind, mask: Mask) -> Value:
        """Runs a call whose first argument is a place in an array, such as `load4` or an atomic."""
        machine = self.machine
        operation = node.operation
        width = operation.width
        place = node.arguments[0]
        if operation.places == 2:  # an asynchronous copy, from its second place to its first
            target, valid = self._locate_aligned(place, width, mask)
            copied = self._vector_load(node.arguments[1], width, mask, copy_target=target.offset)
            return machine.store(target, copied, valid, is_async=True)
        arguments = self.values(node.arguments[1:], mask)
        if kind is not AccessKind.LOAD:
            target, valid = self._locate_aligned(place, width, mask)
            stored = arguments if width == 1 else arguments[0]  # a vector comes as one tuple
            return machine.store(target, stored, valid, kind)
        loaded = self._vector_load(place, width, mask)
        if not operation.fragments:
            return tuple(loaded)
        # `ldmatrix` spreads what the warp loaded over its lanes' fragments of a matrix operand.
        if machine.has_values:
            cores.check(machine, operation, arguments, mask)
            fragment = cores.shuffle(machine, loaded, cores.LDMATRIX_SHUFFLES[operation.name])
            machine.store(arguments[0], fragment, mask)
        return None

    def _vector_load(
        self, place: nodes.Expression, width: int, mask: Mask, copy_target: Value = None
    ) -> list[Value]:
        """Loads `width` neighbours. `copy_target` is an asynchronous copy's shared address."""
        view, valid = self._locate_aligned(place, width, mask)
        values = self.machine.load(view, valid, width, copy_target)
        if valid is mask:
            return values
        return [self._with_garbage(valid, value, place.type) for value in values]

    def _locate_aligned(self, place: nodes.Expression, width: int, mask: Mask) -> tuple[View, Mask]:
        """Returns a place, and the threads for which a vector there is in bounds and aligned."""
        assert isinstance(place, nodes.Index)
        machine = self.machine
        view, in_bounds = self._locate(place, mask)
        is_misaligned = (view.offset % width != 0) | (view.offset + width > view.buffer.size)
        misaligned = both(in_bounds, is_misaligned)
        if misaligned is not False and machine.reports_hazards:
            lines = machine.line, machine.shown_line
            machine.emit(Misaligned(*lines, misaligned, view.buffer, view.offset, width))
        return view, without(in_bounds, misaligned)
