"""Lists the edits that might mend a wrong program, the likeliest first."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from ...shape import Shape
from ...trace.findings import Finding, FindingKind
from ..code import Code
from ..history import History
from ..program import Program
from ..results import LineEdit
from . import host_edits
from .edit import NAME, Edit, replacement, replacing
from .guards import Guards
from .names import NameGroups, host_names, kernel_names
from .statements import statement_edits, widened_indices
from .suspects import distances, is_function_header
from .tokens import round_ups, token_edits

UNRELATED = 3.5  # the distance of a kernel's line that does not feed the fault
UNSUSPECTED = (
    6.0  # added to every edit of the host code, or of the kernel, if the other is at fault
)
SLOW = 1.0  # added to an edit that has no preview, and so takes longer to try
CUDA_WORDS = ("__syncthreads", "syncthreads", "threadIdx", "blockIdx", "blockDim", "gridDim")
_WORD = re.compile(r"[A-Za-z_]\w*")
HOST_FAULTS = {FindingKind.BAD_LAUNCH, FindingKind.BAD_MEMORY, FindingKind.HOST_ERROR}


def lines_of_kernel(program: Program) -> set[int]:
    """Returns the lines of the kernel and of its device functions."""
    draft = program.kernel.draft
    functions = (draft.kernel, *draft.helpers.values())
    spans = (range(function.line, function.last_line + 1) for function in functions)
    return {line for span in spans for line in span} | set(program.kernel.outline.lines)


def _seeds(errors: list[Finding]) -> dict[int, float]:
    """Returns the lines on which the errors were seen or came in, each with its distance."""
    seeds: dict[int, float] = {}
    for position, error in enumerate(errors):
        for rank, line in enumerate((*error.lines[:1], error.line, *error.lines[1:])):
            distance = 0.4 * position + 0.3 * min(rank, 3)
            seeds[line] = min(distance, seeds.get(line, distance))
    return seeds


def _costlier(edits: Iterator[Edit], cost: float) -> Iterator[Edit]:
    return (replace(edit, cost=edit.cost + cost + (0 if edit.tokens else SLOW)) for edit in edits)


def edits_for(
    program: Program,
    code: Code,
    errors: list[Finding],
    probe: Shape,
    is_ragged: bool,
    is_host_suspect: bool,
) -> list[Edit]:
    """`probe` is a shape whose sides differ. `is_ragged` says that the fault may be at an edge."""
    is_host_fault = errors[0].kind in HOST_FAULTS or errors[0].line not in lines_of_kernel(program)
    kernel_cost = UNSUSPECTED if is_host_fault else 1.0 if is_host_suspect else 0.0
    host_cost = 0.0 if is_host_fault or is_host_suspect else UNSUSPECTED
    edits = [*_costlier_by(_kernel_edits(program, code, errors), kernel_cost)]
    if program.experiment.has_launch and not program.job.launcher:
        edits += _costlier_by(_host_edits(program, code, errors), host_cost)
    if is_ragged:
        edits += _guard_edits(program, code, probe)
    edits.sort(key=lambda edit: edit.cost)
    return _distinct(edits)


def _costlier_by(edits: Iterator[Edit], cost: float) -> Iterator[Edit]:
    return (replace(edit, cost=edit.cost + cost) for edit in edits)


def _distinct(edits: list[Edit]) -> list[Edit]:
    first_of_each: dict[tuple[LineEdit, ...], Edit] = {}
    for edit in edits:
        first_of_each.setdefault(edit.changes, edit)
    return list(first_of_each.values())


def _kernel_edits(program: Program, code: Code, errors: list[Finding]) -> Iterator[Edit]:
    kernel = program.kernel
    distance = distances(code, _seeds(errors), lines_of_kernel(program))
    for function in (kernel.draft.kernel, *kernel.draft.helpers.values()):
        names = kernel_names(kernel, function, code)
        # A parameter list is left alone, since an edit there only renames the arguments.
        first_line = min((statement.line for statement in function.body), default=function.line)
        first_line = min(first_line, code.statement_at(function.line)[-1] + 1)
        for line in range(first_line, function.last_line + 1):
            yield from _costlier(token_edits(code, line, names), distance.get(line, UNRELATED))
    kinds = {error.kind for error in errors}
    for edit in statement_edits(kernel, code, kinds):
        yield replace(edit, cost=edit.cost + SLOW + min(distance.get(edit.line, 1.0), 1.0))
    if not code.is_python and getattr(errors[0].facts, "has_wrapped_round", False):
        yield from widened_indices(code, errors[0].line)
    for line in kernel.outline.lines:
        if bound := re.search(r"(?<=launch_bounds)(?:__\(|=\(?)\s*(\w+)", code.line(line)):
            for sequence in program.at(program.fitted(program.cover.tile)).sequences[:1]:
                threads = str(sequence[0].block.size)
                yield replacement(code, line, bound.span(1), threads, -UNSUSPECTED)


def _host_edits(program: Program, code: Code, errors: list[Finding]) -> Iterator[Edit]:
    experiment = program.experiment
    history = experiment.history
    kernel_lines = lines_of_kernel(program)
    seeds = {
        line: distance for line, distance in _seeds(errors).items() if line not in kernel_lines
    }
    is_seen_on_host = bool(seeds)
    for launch in history.run.launches:
        if launch.kernel == program.kernel.name:
            seeds.setdefault(launch.line, 1.0 if is_seen_on_host else 0.0)
    for step in history.run.steps:
        seeds.setdefault(step.line, 1.5 if is_seen_on_host else 3.0)
    if program.kernel.may_read_its_output:  # what C starts with then matters
        seeds[experiment.call.contents[experiment.output].line] = 0.0
    for definition in history.run.definitions:
        if definition.name in program.kernel.constants:
            seeds.setdefault(definition.line, 1.5)
    # The sizes themselves are what the sweep varies, so an edit of one could change nothing.
    size_lines = {
        one.line
        for one in experiment.candidates.primary
        if one.name.isidentifier() and not one.is_open
    }
    host_lines = set(range(1, len(code) + 1)) - kernel_lines
    for line, distance in distances(code, seeds, host_lines).items():
        if not is_function_header(code, line):
            extra = 3.0 if line in size_lines else 0.0
            yield from _host_line_edits(history, code, line, kernel_lines, distance + extra)
    yield from host_edits.missing_steps(program, code)


def _host_line_edits(
    history: History | None, code: Code, line: int, kernel_lines: set[int], distance: float
) -> Iterator[Edit]:
    names = host_names(history, code, line, kernel_lines) if history else NameGroups(others=[[]])
    for edit in (*token_edits(code, line, names), *host_edits.line_edits(code, line, names)):
        yield replace(edit, cost=edit.cost + distance, tokens=())


def _guard_edits(program: Program, code: Code, probe: Shape) -> Iterator[Edit]:
    guards = Guards(program, code, probe)
    yield from _costlier(guards.edits(), 0.0)
    # A kernel that is written for whole tiles lacks every guard, and rounds its counts down too.
    kernel_lines = lines_of_kernel(program)
    launch_line = program.experiment.call.launch.line
    feeding = distances(code, {launch_line: 0.0}, set(range(1, len(code) + 1)) - kernel_lines)
    loops = [
        line
        for line in sorted(kernel_lines)
        if re.search(r"\bfor\b|(?i:tiles|steps|phases)\w*\s*=", code.line(line))
    ]
    rounded = {
        line: replacing(code, line, pieces)
        for line in (*loops, *(feeding if not program.job.launcher else ()))
        if (pieces := round_ups(code, line))
    }
    for changes in ((), *guards.all_guards()):
        guarded = {change.line for change in changes}
        more = tuple(change for line, change in rounded.items() if line not in guarded)
        for combination in (changes, (*changes, *more)):
            if len(combination) > 1:
                yield Edit(combination, 3.2)


def edits_for_early_error(code: Code, error: Finding, history: History | None) -> list[Edit]:
    """Lists the edits for a program that does not compile, or whose host code stops early.

    `history` is what the host did before it stopped, or None if the error is in the kernel.
    """
    quoted = set(re.findall(r"[`'](?:\w+\.)*(\w+)[`']", error.message))
    edits = list(_respellings(code, error.line, quoted))
    for line in (error.line, error.line - 1):
        text = code.line(line)
        if text and not code.is_python and not text.endswith((";", "{", "}")):
            edits.append(replacement(code, line, (len(text), len(text)), ";", 0.1))
    seeds = {step.line: 1.5 for step in history.run.steps} if history else {}
    seeds[error.line] = -1.0
    for line, distance in distances(code, seeds, range(1, len(code) + 1)).items():
        if is_function_header(code, line):
            continue
        for edit in _host_line_edits(history, code, line, set(), distance):
            # The message names what is missing, so an edit that brings that name in is likely.
            added = set(NAME.findall(edit.changes[0].text)) - set(NAME.findall(code.line(line)))
            edits.append(replace(edit, cost=edit.cost - 2.0) if added & quoted else edit)
    return _distinct(sorted(edits, key=lambda edit: edit.cost))


def _respellings(code: Code, line: int, suspects: set[str]) -> Iterator[Edit]:
    """Replaces each of the `suspects` on a line by the known words that are most like it."""
    known = sorted({*_WORD.findall(code.text), *CUDA_WORDS})
    for match in _WORD.finditer(code.line(line)):
        if match[0] in suspects:
            others = [word for word in known if word != match[0]]
            similar = [word for word in others if word.lower() == match[0].lower()]
            similar += difflib.get_close_matches(match[0], others, n=3, cutoff=0.5)
            for word in similar:
                yield replacement(code, line, match.span(), word, -2.0)
