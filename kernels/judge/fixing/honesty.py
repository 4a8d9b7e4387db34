"""Recognises an edit that passes without mending anything.

The judge gives a program the benefit of the doubt where it cannot follow the host code, and tries
only the shapes that the program claims. So an edit could pass by making the host code obscure, or
by claiming less.
"""

from collections import Counter

from ...host.steps import Allocation, Copy, HostRun, KernelLaunch, Step, Write
from ...host.values import Unknown
from ..program import Program
from .edit import Edit


def hides_something(run: HostRun, original: HostRun | None, edit: Edit) -> bool:
    """Returns whether the host code is less well known after an edit.

    `original` is None if the host code stopped before it had launched anything.
    """
    if not original:
        lines = {change.line for change in edit.changes}
        return any(_is_obscure(step) and step.line in lines for step in run.steps)
    if sum(map(_is_obscure, run.steps)) > sum(map(_is_obscure, original.steps)):
        return True
    old, new = (Counter(type(step) for step in one.steps) for one in (original, run))
    removes_lines = any(not change.text for change in edit.changes)
    has_lost_steps = new[Copy] < old[Copy] or new[Write] + new[Copy] < old[Write] + old[Copy]
    return len(run.parameters) > len(original.parameters) or (has_lost_steps and not removes_lines)


def _is_obscure(step: Step) -> bool:
    match step:
        case Allocation():
            return step.buffer.bytes is None
        case Write():
            return not step.is_certain
        case Copy():
            lacks_count = bool(step.stated_direction) and not step.bytes
            return lacks_count or Unknown in (type(step.source), type(step.target))
        case KernelLaunch():
            values = (*step.grid, *step.block, step.shared_bytes, *step.arguments.values())
            buffers = (getattr(value, "buffer", None) for value in values)
            is_made_up = any(buffer and not buffer.line for buffer in buffers)  # see hosts.py
            return is_made_up or any(isinstance(value, Unknown) for value in values)
    return False


def does_less(edited_program: Program, original: Program | None) -> bool:
    """Returns whether an edit passes only by narrowing what the program claims to do."""
    if not original:
        return False
    old, new = original.reading, edited_program.reading
    has_more_ties = len("".join(new.sizes.ties)) > len("".join(old.sizes.ties))
    transposed = [
        sum(operand.is_transposed for operand in reading.operands.by_parameter.values())
        for reading in (old, new)
    ]
    return has_more_ties or transposed[1] > transposed[0]
