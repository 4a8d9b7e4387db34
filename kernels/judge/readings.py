"""Tries the readings of a program that the evidence leaves open, to find those that are right.

Each reading is tried on one small shape of whole tiles, the *probe*. A program that is right under
a reading is right. A wrong one is explained under the readings that come closest.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ..refusal import Refusal
from ..trace.findings import FindingKind
from ..trace.limits import Budget, StillRunning
from ..tree.binding import Dim
from .blocks import likely_blocks
from .experiment import Experiment
from .operands import Alternative, Evidence, Operands, alternatives, column_major
from .program import Program, Reading
from .shapes import probe_shape
from .sizes import SizeReading, size_readings
from .trial import errors_at, is_traceable, sampled_errors_at

PROBE_STEPS = 40_000
MAX_PROBES = 60  # for one experiment
MIN_LITERAL_SIZE = 4  # a smaller number in a kernel is never taken for the host's size
FAVOUR = (
    2.5  # the errors that the likeliest reading may have beyond another's, and still come first
)
_HOPELESS = 100  # the count of errors for a reading that cannot even be tried


class Candidate(NamedTuple):
    program: Program
    errors: int  # how many kinds of error it has at the probe; 0 if it is right there


def _errors_at_probe(program: Program) -> int:
    shape = probe_shape(program)
    if not shape:
        return _HOPELESS
    try:
        if shape in program.own_shapes and not is_traceable(shape):
            return len(sampled_errors_at(program, shape))
        errors = errors_at(program, shape, Budget(PROBE_STEPS), is_quick=False)
    except StillRunning:
        return _HOPELESS - 2
    except Refusal:
        return _HOPELESS - 1
    return len([error for error in errors if error.kind is not FindingKind.COMPILE_ERROR])


def candidates(experiment: Experiment) -> Iterator[Candidate]:
    """Yields the readings with their errors at the probe, the likeliest reading first."""
    tried: list[Candidate] = []

    def probed(readings: Iterator[Reading]) -> Iterator[Candidate]:
        for reading in readings:
            if len(tried) == MAX_PROBES:
                return
            program = Program(experiment, reading)
            tried.append(Candidate(program, _errors_at_probe(program)))
            yield tried[-1]

    readings = list(_readings(experiment, experiment.operands))
    blocks = _blocks(Program(experiment, readings[0]))
    yield from probed(replace(reading, block=blocks[0]) for reading in readings)
    closest = [one.program.reading for one in sorted(tried, key=lambda one: one.errors)[:2]]
    yield from probed(replace(reading, block=block) for block in blocks[1:] for reading in closest)

    # These are accepted only where they are right, so a wrong program is not explained by them.
    block = min(tried, key=lambda one: one.errors).program.reading.block
    others = (replace(one, block=block) for one in _conventions(experiment, tried[0].program))
    yield from (candidate for candidate in probed(others) if not candidate.errors)


def _readings(experiment: Experiment, operands: Operands) -> Iterator[Reading]:
    _, sizes = size_readings(experiment.kernel, experiment.call, operands, experiment.candidates)
    return (Reading(operands, reading) for reading in sizes)


def _blocks(program: Program) -> list[Dim | None]:
    """Returns the blocks to try, or only None if the user or the host gives the block."""
    if program.job.block or program.has_host_block:
        return [None]
    given = {name: int(text) for name, text in program.job.constants.items() if text.isdigit()}
    values = {**program.kernel.constants, **given}
    return [*likely_blocks(program.kernel, program.cover, values)] or [None]


def _conventions(experiment: Experiment, first: Program) -> Iterator[Reading]:
    """Yields the readings in which the program follows a less usual convention."""
    kernel, call, operands = experiment.kernel, experiment.call, experiment.operands
    if by_columns := column_major(kernel, operands, experiment.code.text):
        yield from _readings(experiment, by_columns)
    # The host may make an input in the transposed shape, such as N x K for B.
    misfits, _ = size_readings(kernel, call, operands, experiment.candidates)
    for role in "BA":
        if misfits and operands.evidence[operands.parameter(role)] is not Evidence.STATED:
            turned = operands.transposing(role, Evidence.HOST)
            if not size_readings(kernel, call, turned, experiment.candidates)[0]:
                yield from _readings(experiment, turned)
    if square := _as_square(experiment):
        yield square
    for reading in _readings(experiment, operands):
        if with_literals := _following_literals(Program(experiment, reading)):
            yield with_literals


def _as_square(experiment: Experiment) -> Reading | None:
    """Returns the reading for square matrices, if the program asks for only one side of any."""
    sides = set(
        re.findall(r"\w+\.shape\[\s*-?\d\s*\]|len\(\w+\)|\w+\.size\(\d\)", experiment.code.text)
    )
    asks_for_more = re.search(r"\.shape\b(?!\[)", experiment.code.text)
    sizes = experiment.candidates.primary
    if len(sides) != 1 or asks_for_more or not all(size.is_open for size in sizes):
        return None
    keys = [size.key for size in sizes] or [min(sides)]
    return Reading(experiment.operands, SizeReading(dict.fromkeys(keys, "MNK")))


def _following_literals(program: Program) -> Reading | None:
    """Returns the reading in which a number in the kernel is the host's size, if one equals it."""
    if len(program.own_shapes) != 1:
        return None
    own = program.own_shapes[0]
    written = {side for side in own if side >= MIN_LITERAL_SIZE and side in program.kernel.literals}
    if not written:
        return None
    axes = dict(program.reading.sizes.axes)
    for side in written:  # one number cannot follow two sides that differ
        equal = "".join(axis for axis, length in own._asdict().items() if length == side)
        axes = {key: equal if old[0] in equal else old for key, old in axes.items()}
        axes.setdefault(f"the literal {side}", equal)
    sizes = SizeReading(axes, program.reading.sizes.unit)
    return replace(program.reading, sizes=sizes, follows_literals=True)


def best_program(experiment: Experiment) -> Program:
    """Returns the first reading that is right at its probe, or else the closest."""
    wrong = []
    for candidate in candidates(experiment):
        if not candidate.errors:
            return candidate.program
        wrong.append(candidate)
    return closest_first(wrong)[0]


def closest_first(wrong: list[Candidate]) -> list[Program]:
    """Orders readings that are all wrong, which come in the order of their likelihood."""

    def distance(position: int) -> float:
        # One slip can cause any number of errors, so the reading that the names suggest is favoured.
        return wrong[position].errors - (FAVOUR if position == 0 else 0)

    return [wrong[position].program for position in sorted(range(len(wrong)), key=distance)]


def right_alternatives(program: Program) -> Iterator[Alternative]:
    """Yields the other operands under which a wrong program is right at its probe."""
    experiment = program.experiment
    for alternative in alternatives(experiment.kernel, experiment.operands, experiment.call):
        with suppress(Refusal):
            for reading in list(_readings(experiment, alternative.operands)):
                other = Program(experiment, replace(reading, block=program.reading.block))
                if not _errors_at_probe(other):
                    yield alternative
                    break
