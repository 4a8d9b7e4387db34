"""Tells when the trips of a loop only repeat their steps, as those of a timing loop do.

A *step* is one recorded action of the host code, such as an allocation, a write or a launch.
loops.py skips the remaining trips of a loop once they repeat.
"""

from collections.abc import Sequence
from dataclasses import is_dataclass

from ..steps import Allocation, Read, Step, Write
from ..values import Buffer, Scalar
from .machine import Machine

_REPEATS = 2  # once a trip's steps have been repeated this often, the loop is a timing loop
_REPEATS_WITHOUT_STEPS = 64  # the repeats that are needed if the trips record no steps


class RepeatDetector:
    """Watches one loop. Call `is_repeating` once after each trip."""

    def __init__(self, machine: Machine) -> None:
        self._steps = machine.steps
        self._start = len(machine.steps)
        self._previous: object = None
        self._count = 0
        self.last_steps: Sequence[Step] = ()

    def is_repeating(self) -> bool:
        """Compares the trip that has just ended with the one before. True if enough match."""
        steps = self.last_steps = self._steps[self._start :]
        self._start = len(self._steps)
        new_buffers = {step.buffer for step in steps if isinstance(step, Allocation)}
        outline = [_comparable(step, new_buffers) for step in steps]
        self._count = self._count + 1 if outline == self._previous else 0
        self._previous = outline
        return self._count >= (_REPEATS if steps else _REPEATS_WITHOUT_STEPS)


def _comparable(part: object, new_buffers: set[Buffer]) -> object:
    """Returns a form of a step, or of one of its fields, that is equal when the step is repeated.

    `new_buffers` were allocated in this trip, so they are compared by their line and size.
    """
    if isinstance(part, Scalar):
        return part.value
    if isinstance(part, Read):
        return part.line, _comparable(part.source.buffer, new_buffers)
    # The offset is ignored, since it changes in `times[trip] = elapsed`.
    if isinstance(part, Write) and part.is_direct_cpu_access:
        return part.line, _comparable(part.target.buffer, new_buffers), part.bytes
    if isinstance(part, Buffer):
        if part not in new_buffers:
            return part
        return part.line, part.bytes.value if part.bytes else None
    if isinstance(part, dict):
        part = tuple(part.values())
    if isinstance(part, tuple):
        return [_comparable(item, new_buffers) for item in part]
    if is_dataclass(part):
        return [_comparable(item, new_buffers) for item in vars(part).values()]
    return part
