"""Tells when the trips of a loop only repeat their steps, as those of a timing loop do."""

from collections.abc import Sequence
from dataclasses import is_dataclass

from ..steps import Allocation, Read, Step, Write
from ..values import Buffer, Scalar
from .machine import Machine

_REPEATS = 2  # of a trip's steps, after which a loop is taken to be a timing loop
_IDLE_REPEATS = 64  # the same for trips that make no steps


class Repeats:
    """Tells when the trips of a loop have begun to repeat their steps."""

    def __init__(self, machine: Machine) -> None:
        self._steps = machine.steps
        self._start = len(machine.steps)
        self._previous: object = None
        self._count = 0
        self.last_steps: Sequence[Step] = ()

    def is_repeating(self) -> bool:
        """Takes in the steps of the trip that has just ended."""
        steps = self.last_steps = self._steps[self._start :]
        self._start = len(self._steps)
        fresh = {step.buffer for step in steps if isinstance(step, Allocation)}
        outline = [_outline(step, fresh) for step in steps]
        self._count = self._count + 1 if outline == self._previous else 0
        self._previous = outline
        return self._count >= (_REPEATS if steps else _IDLE_REPEATS)


def _outline(part: object, fresh: set[Buffer]) -> object:
    """Returns what must be equal in two steps for one to repeat the other."""
    if isinstance(part, Scalar):
        return part.value
    if isinstance(part, Read):
        return part.line, _outline(part.source.buffer, fresh)
    if isinstance(part, Write) and part.by_host_code:  # as in `times[trip] = elapsed`
        return part.line, _outline(part.target.buffer, fresh), part.bytes
    if isinstance(part, Buffer):
        return (part.line, part.bytes and part.bytes.value) if part in fresh else part
    if isinstance(part, dict):
        part = tuple(part.values())
    if isinstance(part, tuple):
        return [_outline(item, fresh) for item in part]
    if is_dataclass(part):
        return [_outline(item, fresh) for item in vars(part).values()]
    return part
