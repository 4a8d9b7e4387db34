"""Shortens the steps of loops: merges a loop's loads and stores, and recognises a repeated trip."""

from dataclasses import replace

from ..steps import Allocation, Copy, HostProduct, KernelLaunch, Read, Step, Write
from ..values import Buffer, Pointer, Scalar


def merged(steps: list[Step]) -> list[Step]:
    """Returns the steps with one Read and one Write for each buffer, in the place of the first."""
    result: list[Step] = []
    read_buffers: set[Buffer] = set()
    write_positions: dict[Buffer, int] = {}
    for step in steps:
        if isinstance(step, Read):
            if step.source.buffer in read_buffers:
                continue
            read_buffers.add(step.source.buffer)
            step = replace(step, source=_into_whole_array(step.source, step.source.offset))
        elif isinstance(step, Write):
            position = write_positions.setdefault(step.target.buffer, len(result))
            earlier = result[position] if position < len(result) else None
            if isinstance(earlier, Write):
                result[position] = _merged_writes(earlier, step)
                continue
            step = _merged_writes(step, step)
        result.append(step)
    return result


def _into_whole_array(pointer: Pointer, offset: int | None) -> Pointer:
    """Returns a pointer at an offset, with the sides and the layout of its buffer's own array."""
    whole = Pointer(pointer.buffer, offset, pointer.element, pointer.buffer.sides)
    if pointer.order == "F" and not pointer.is_transposed:
        return replace(whole, order="F")
    return whole


def _merged_writes(first: Write, second: Write) -> Write:
    start = extent = None
    first_start, second_start = first.target.offset, second.target.offset
    if first_start is not None and second_start is not None:
        start = min(first_start, second_start)
        if first.bytes is not None and second.bytes is not None:
            extent = max(first_start + first.bytes, second_start + second.bytes) - start
    return Write(
        first.line,
        _into_whole_array(first.target, start),
        extent,
        is_zero=first.is_zero and second.is_zero,
        sources=tuple(dict.fromkeys(first.sources + second.sources)),
        by_host_code=first.by_host_code or second.by_host_code,
        is_certain=first.is_certain or second.is_certain,
    )


def fingerprint(steps: list[Step]) -> list[object]:
    """Returns a value that is equal for two trips that do the same, with equal numbers.

    A buffer is known by where and how large it was made, so fresh ones count as the same.
    """
    return [(type(step), step.line, *map(_plain, _operands_of(step))) for step in steps]


def _operands_of(step: Step) -> list[object]:
    match step:
        case KernelLaunch():
            numbers = [*step.grid, *step.block, step.shared_bytes, *step.constants.values()]
            return [step.kernel, *numbers, *step.arguments.values()]
        case Allocation():
            return [step.buffer]
        case Write():
            return [step.target, step.bytes, step.is_zero]
        case Copy():
            return [step.target, step.source]
        case Read():
            return [step.source.buffer]
        case HostProduct():
            return [step.left, step.right]
    return []


def _plain(operand: object) -> object:
    if isinstance(operand, Scalar):
        return operand.value
    if isinstance(operand, Buffer):
        return operand.line, operand.element, [side.value for side in operand.sides]
    if isinstance(operand, Pointer):
        sides = [side.value for side in operand.sides]
        return _plain(operand.buffer), operand.offset, sides, operand.order
    return operand
