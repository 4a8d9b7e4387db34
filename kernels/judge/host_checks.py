"""Holds the host's buffers and copies against what the product needs at one shape."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..host.steps import Copy
from ..host.values import Buffer, Memory, Pointer, Scalar
from ..refusal import Refusal
from ..shape import Shape
from ..trace.findings import Facts, Finding, FindingKind
from . import faults
from .history import History, Result, State
from .kernel import Kernel
from .operands import Operands


class HostChecks:
    """Checks the memory round one result: the launches that fill one C."""

    def __init__(
        self,
        kernel: Kernel,
        history: History,
        result: Result,
        operands: Operands,
        shape: Shape,
        counts: Callable[[Scalar | None], bool],
    ) -> None:
        """`counts` says whether a size is meant for this shape, unlike a literal for another."""
        self.kernel = kernel
        self.history = history
        self.result = result
        self.operands = operands
        self.shape = shape
        self.counts = counts
        self.call = result.calls[0]
        self.output = operands.parameter("C")
        self.inputs = [operands.parameter(role) for role in "AB"]
        self.targets = [
            copy.target for copy in result.copies_out if isinstance(copy.target, Pointer)
        ]

    def findings(self) -> list[Finding]:
        """Returns the faults, with each cause before its effects."""
        return [
            *self._ranks_and_types(),
            *self._allocations(),
            *self._memory_faults(),
            *self._inputs(),
            *self._delivery(),
        ]

    def _buffers_of(self, name: str) -> list[Buffer]:
        """Returns the buffers that a matrix passes through, on its way in or out."""
        buffers = [*self.call.contents[name].chain, self.call.pointers[name].buffer]
        if name == self.output:
            buffers += [target.buffer for target in self.targets]
        return list(dict.fromkeys(buffers))

    def _needed_bytes(self, name: str, buffer: Buffer) -> int:
        matrices = self.kernel.draft.binding.matrices.values()
        width = next(matrix.element.bytes for matrix in matrices if matrix.name == name)
        if buffer.element and (self.kernel.is_python or buffer.sides):
            width = np.dtype(buffer.element).itemsize
        return math.prod(self.shape.of(self.operands.by_parameter[name].role)) * width

    def spare_bytes(self) -> list[int]:
        """Returns by how much each of the kernel's buffers is larger than its matrix."""
        spare = []
        for name, pointer in self.call.pointers.items():
            size = pointer.buffer.bytes
            if size and self.counts(size):
                spare.append(int(size.value) - self._needed_bytes(name, pointer.buffer))
        return spare

    def _fault(self, line: int, facts: Facts) -> Finding:
        return Finding(FindingKind.BAD_MEMORY, line or self.call.launch.line, facts)

    def _ranks_and_types(self) -> Iterator[Finding]:
        if not self.kernel.is_python:
            return  # C's compiler has checked them
        for name, pointer in self.call.pointers.items():
            passed, indexed = len(pointer.sides), self.kernel.ranks[name]
            if passed and passed != indexed and not pointer.buffer.is_callers:
                is_assumed = self.call.contents[name].origin.is_callers  # to be 2D
                if not is_assumed and name in self.kernel.mentioned:
                    facts = faults.WrongRank(name, passed, indexed)
                    yield Finding(FindingKind.BAD_LAUNCH, self.call.launch.line, facts)
        input_types = [self.call.pointers[name].element for name in self.inputs]
        floats = [element for element in input_types if element.startswith("float")]
        output = self.call.pointers[self.output]
        loses_digits = output.element == "float16" and "float16" not in floats
        if floats and output.element and (loses_digits or "float" not in output.element):
            wrong_type = faults.WrongElementType(output.buffer.name, output.element, floats[0])
            yield self._fault(output.buffer.line, wrong_type)

    def _allocations(self) -> Iterator[Finding]:
        for name, pointer in self.call.pointers.items():
            operand = self.operands.by_parameter[name]
            needed_sides = tuple(getattr(self.shape, axis) for axis in operand.axes)
            sides = tuple(int(side.value) for side in pointer.sides)
            is_whole_array = len(sides) == 2 and not is_window(pointer)
            if is_whole_array and all(map(self.counts, pointer.sides)) and sides != needed_sides:
                origin = self.call.contents[name].origin
                facts = faults.WrongSides(origin.name, sides, operand.role, needed_sides)
                yield self._fault(origin.line, facts)
                continue
            for buffer in self._buffers_of(name):
                needed = self._needed_bytes(name, buffer)
                if buffer.bytes and self.counts(buffer.bytes) and buffer.bytes.value < needed:
                    size = int(buffer.bytes.value)
                    yield self._fault(
                        buffer.line, faults.BufferTooSmall(buffer.name, size, operand.role, needed)
                    )

    def _memory_faults(self) -> Iterator[Finding]:
        related = {buffer for name in self.call.pointers for buffer in self._buffers_of(name)}
        for fault in self.history.faults:
            if related.intersection(fault.buffers) and all(map(self.counts, fault.sizes)):
                yield fault.finding

    def _inputs(self) -> Iterator[Finding]:
        held = {name: self.call.contents[name] for name in self.inputs}
        unfilled = [name for name in self.inputs if held[name].state is State.GARBAGE]
        if len(unfilled) == 1:  # a program that fills neither is only timing the kernel
            facts = faults.NeverFilled(unfilled[0], held[unfilled[0]].origin.name)
            yield Finding(FindingKind.UNWRITTEN_READ, self.call.launch.line, facts)
        for name in self.inputs:
            contents = self.result.calls[-1].contents[name]  # it may arrive in parts
            needed = self._needed_bytes(name, self.call.pointers[name].buffer)
            limiting = [copy.bytes for copy in contents.copies if copy.line == contents.line]
            is_short = contents.filled is not None and contents.filled < needed
            if is_short and self.counts(limiting[0] if limiting else None):
                role = self.operands.by_parameter[name].role
                yield self._fault(
                    contents.line, faults.PartlyFilled(role, contents.filled or 0, needed)
                )
        first, second = held.values()
        if first.origin is second.origin and first.state is State.DATA:
            yield from self._same_matrix_twice(first.origin)

    def _same_matrix_twice(self, origin: Buffer) -> Iterator[Finding]:
        """One matrix for both inputs is a mistake if the program has made another."""
        outputs = self._buffers_of(self.output)
        callers = [buffer for buffer in self.history.run.parameters if buffer.is_read_only]
        for buffer in (*self.history.contents, *callers):
            contents = self.history.held_by(buffer)
            is_input = contents.state is State.DATA and not contents.is_derived
            if is_input and contents.origin is not origin and contents.origin not in outputs:
                copies = self.call.contents[self.inputs[1]].copies
                is_one_buffer = len({self.call.pointers[name].buffer for name in self.inputs}) == 1
                line = self.call.launch.line if is_one_buffer or not copies else copies[-1].line
                yield self._fault(line, faults.SameMatrixTwice(origin.name, contents.origin.name))
                return
        # Otherwise the program multiplies a matrix by itself, and two different ones test it better.

    def _delivery(self) -> Iterator[Finding]:
        """Checks that the whole result reaches the array in which the host looks for it."""
        output = self.call.pointers[self.output].buffer
        if self.result.copies_out:
            needed = self._needed_bytes(self.output, output)
            last = max(self.result.copies_out, key=_end_of_source)
            if _end_of_source(last) < needed and self.counts(last.bytes):
                yield self._fault(
                    last.line, faults.PartlyFilled("C", int(_end_of_source(last)), needed)
                )
        is_last = self.result is self.history.results[-1] and not self.result.is_passed_on
        if output.memory is not Memory.DEVICE or not is_last:
            return
        if any(earlier.is_used for earlier in self.history.results[:-1]):
            return  # the result was fetched, and these launches only time the kernel
        if self.result.is_used and (not self.targets or self._is_read_later(output)):
            return
        if any(self._reaches_the_user(target.buffer) for target in self.targets):
            return
        if waiting := self._waiting_buffer():
            copies = [
                copy
                for copy in self.history.held_by(waiting).copies
                if copy.line > self.call.launch.line
            ]
            line = (copies or self.result.copies_out or [self.call.launch])[-1].line
            yield self._fault(line, faults.NeverCopiedBack(output.name, waiting.name))

    def _is_read_later(self, buffer: Buffer) -> bool:
        return self.history.last_read.get(buffer, -1) > self.result.position

    def _reaches_the_user(self, target: Buffer) -> bool:
        """Returns whether a buffer that the result was copied to, or a copy of that, is used."""
        if target.is_callers or target.memory is not Memory.HOST or not self.kernel.is_python:
            inputs = {buffer for name in self.inputs for buffer in self._buffers_of(name)}
            return target not in inputs
        holders = [b for b, held in self.history.contents.items() if target in held.chain]
        return any(map(self._is_read_later, holders))

    def _waiting_buffer(self) -> Buffer | None:
        """Returns a host array that is meant for the result, and that never receives it."""
        inputs = {buffer for name in self.inputs for buffer in self._buffers_of(name)}
        if all(self.call.contents[name].origin.memory is Memory.DEVICE for name in self.inputs):
            return None  # the program keeps everything on the GPU
        received = [target.buffer for target in self.targets]
        for buffer in (*self.history.run.parameters, *self.history.contents):
            contents = self.history.held_by(buffer)
            if buffer in inputs or buffer in received or buffer.memory is Memory.DEVICE:
                continue
            if contents.is_derived or contents.state in (State.UNKNOWN, State.RESULT):
                continue  # it holds a reference result, or another kernel's
            is_twin = buffer in self.call.contents[self.output].chain
            is_fetched = any(earlier.memory is Memory.DEVICE for earlier in contents.chain)
            if is_fetched and not inputs.intersection(contents.chain):
                continue
            if buffer.is_callers:
                if not buffer.is_read_only and (not received or is_twin):
                    return buffer
            elif buffer.bytes and buffer.bytes.value == self._needed_bytes(self.output, buffer):
                is_unused = contents.state is State.GARBAGE and not self.kernel.is_python
                is_blank = is_twin or is_fetched or contents.state is not State.DATA
                if is_blank and (self._is_read_later(buffer) or (is_unused and not received)):
                    return buffer
        return None


def _end_of_source(copy: Copy) -> float:
    """Returns where a copy stops reading, in bytes, or infinity if it is whole or unknown."""
    if not isinstance(copy.source, Pointer) or copy.source.offset is None or not copy.bytes:
        return math.inf
    return copy.source.offset + copy.bytes.value


def is_window(pointer: Pointer) -> bool:
    """Returns whether a pointer or a view shows only a part of its buffer."""
    if pointer.offset is None:
        raise Refusal(
            "The kernel is given a pointer whose offset only running the text would tell."
        )
    if pointer.offset or pointer.order == "strided":
        return True
    if not pointer.sides or not pointer.buffer.sides:
        return False
    view, whole = (math.prod(side.value for side in of.sides) for of in (pointer, pointer.buffer))
    return view < whole
