"""Tries small edits of a wrong program, the likeliest first, until one makes it right.

An edit meets up to three tests, each dearer than the last: a preview on the kernel's tree, the
edited text on the few shapes that have broken earlier edits, and the whole judgement of the edited
text. Only an edit that has been through the last is offered. The work is counted in the tracer's
steps and never timed, so the same text gets the same fix on any machine.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...refusal import Refusal
from ...shape import Shape
from ...trace.findings import Finding, FindingKind
from ...trace.limits import Budget
from ...trace.run import FoundError, trace
from .. import shapes
from ..code import Code
from ..experiment import HostFails, Submission
from ..kernel import Kernel
from ..program import Program, Reading
from ..results import Fix, Outcome, edited
from ..ruling import Ruling, rule
from ..setup import Setup, Trees
from ..sizes import size_readings
from ..trial import errors_at, sampled_errors_at
from .candidates import edits_for, edits_for_early_error, lines_of_kernel
from .edit import Edit
from .honesty import does_less, hides_something
from .indents import with_own_indents
from .other_launches import other_launches
from .preview import Previews

SEARCH_STEPS = 200_000  # for one search, which is about 4 s of an idle core
# What the other work costs, in steps that take about as long.
TRACE_STEPS = 60  # to set up a trace
READING_STEPS = {True: 400, False: 1500}  # to read an edited text, by whether it is Python
HOST_READING_STEPS = 700
RULING_STEPS = 15_000  # to judge an edited text in full
LARGE_KERNEL_STEPS = 15_000  # a kernel whose traces may take more gets a longer search
MAX_CHEAPER_SHAPES = 15
SHARE_AFTER_FIRST_FAULT = 0.4  # of the search that goes on, once an edit removes the first fault


class _Test(NamedTuple):
    """A shape that has broken the program or an edit of it."""

    shape: Shape
    is_sampled: bool = False
    is_ragged: bool = False  # an edit that fails only this may still have removed the first fault


def find_fix(
    submission: Submission, kernel: str, ruling: Ruling, errors: list[Finding]
) -> tuple[Fix | None, Program | None]:
    """Returns the first edit that passes, with the edited program, or None twice."""
    if not errors:
        return None, None
    return _Search(submission, kernel, ruling, errors).run()


class _Search:
    def __init__(
        self, submission: Submission, kernel: str, ruling: Ruling, errors: list[Finding]
    ) -> None:
        self.submission = submission
        self.job = submission.job
        self.name = kernel
        self.ruling = ruling
        self.errors = errors
        self.code = Code(self.job.text, submission.is_python)
        self.steps_left = float(SEARCH_STEPS)
        self.tests: list[_Test] = []
        self._previewed: dict[object, bool] = {}

    def run(self) -> tuple[Fix | None, Program | None]:
        best: tuple[Fix | None, Program | None] = None, None
        for edit, program in self._attempts():
            if self.steps_left <= 0:
                break
            must_pass_ragged = bool(best[0]) or self.ruling.outcome is Outcome.PARTIAL
            if program and not self._survives(edit, program, must_pass_ragged):
                continue
            fix, mended = self._judged(edit)
            if fix and not fix.remaining:
                return fix, mended
            if fix and not best[0]:
                best = fix, mended
                self.steps_left *= SHARE_AFTER_FIRST_FAULT
        return best

    def _attempts(self) -> Iterator[tuple[Edit, Program | None]]:
        """Yields each edit with the reading under which to try it, if the program has one."""
        program, failure = self.ruling.program, self.ruling.swept.failure
        if not program or not failure:
            history = self.submission.history_of_failed_host()
            for edit in edits_for_early_error(self.code, self.errors[0], history):
                if self._is_in_text(edit):
                    yield edit, None
            return
        probe = shapes.probe_shape(program) or failure.shape
        is_ragged = not shapes.is_whole(program, failure.shape)
        self.tests = [_Test(failure.shape, failure.is_sampled)]
        if cheaper := self._cheaper_failure(program, failure.shape):
            self.tests.insert(0, _Test(cheaper))
        if probe != failure.shape and probe not in program.own_shapes:
            self.tests.append(_Test(probe))
        if self._step_limit(program, failure.shape) > LARGE_KERNEL_STEPS:
            self.steps_left *= 1.5
        if failure.only_when_ragged:  # guards come first, and little else mends such a kernel
            self.steps_left *= 0.5
        self.previews = Previews(program.kernel, self.code)
        self.kernel_lines = lines_of_kernel(program)
        is_host_suspect = self._another_launch_is_right(program)
        edits = edits_for(program, self.code, self.errors, probe, is_ragged, is_host_suspect)
        # A less likely reading of the sizes gets its turn as if its edits cost more.
        attempts = [(edit.cost, edit, program) for edit in edits]
        for rival in self.ruling.rivals:
            attempts += [
                (edit.cost + 2.5, edit, rival) for edit in edits if edit.line in self.kernel_lines
            ]
        for _, edit, reading in sorted(attempts, key=lambda attempt: attempt[0]):
            if self._is_in_text(edit):
                yield edit, reading

    def _cheaper_failure(self, program: Program, failing: Shape) -> Shape | None:
        """Returns a failing shape with fewer K steps, on which the kernel's guards hold."""
        if 2 * program.cover.step >= failing.K:
            return None
        shallow = [s for s in shapes.smaller_shapes(program, failing) if s.K < failing.K // 2]
        for shape in shallow[:MAX_CHEAPER_SHAPES]:
            with suppress(Refusal):
                budget = Budget(self._step_limit(program, shape))
                kinds = {error.kind for error in errors_at(program, shape, budget, is_quick=False)}
                if kinds - {FindingKind.WRONG_RESULT}:
                    return None  # it may lack its guards too, and then no single edit passes here
                if kinds:
                    return shape
        return None

    def _is_in_text(self, edit: Edit) -> bool:
        """Returns whether the edited lines are code as written, unlike C in a Python f-string."""
        for line, text in edit.changes:
            code, written = self.code.line(line), self.code.as_written[line - 1]
            is_same = all(a in (b, " ") for a, b in zip(code, written, strict=False))
            if not is_same or text == written:
                return False
        return True

    # The quick tests

    def _survives(self, edit: Edit, program: Program, must_pass_ragged: bool) -> bool:
        tests = [test for test in self.tests if must_pass_ragged or not test.is_ragged]
        try:
            if all(line in self.kernel_lines for line, _ in edit.changes):
                if not self._preview_passes(edit, program, tests):
                    return False
                programs = [
                    Program(program.experiment, program.reading, self._kernel_with(edit, program))
                ]
            else:
                programs = self._programs_with_host(edit, program)
            return any(self._passes(one, tests) for one in programs)
        except (Refusal, HostFails):
            return False

    def _preview_passes(self, edit: Edit, program: Program, tests: list[_Test]) -> bool:
        key = edit.line, tuple(sorted(edit.tokens)), id(program)
        if key not in self._previewed:
            kernels = self.previews.of(edit)
            self._previewed[key] = kernels is None or any(
                self._passes(Program(program.experiment, program.reading, kernel), tests)
                for kernel in kernels
            )
        return self._previewed[key]

    def _text_with(self, edit: Edit) -> str:
        return edited("\n".join(self.code.as_written), edit.changes)

    def _kernel_with(self, edit: Edit, program: Program) -> Kernel:
        self.steps_left -= READING_STEPS[self.code.is_python]
        kernel = program.kernel
        trees = Trees(replace(kernel.job, text=self._text_with(edit)))
        sequences = (program.at(test.shape).sequences for test in self.tests)
        setup = next((found[0][0] for found in sequences if found), None)
        if not setup:
            raise Refusal("No shape reaches the kernel.")
        return kernel.edited(trees, trees.tree(setup))

    def _programs_with_host(self, edit: Edit, program: Program) -> list[Program]:
        """Returns the edited program under each reading that its new host code leaves."""
        self.steps_left -= HOST_READING_STEPS
        changed = " ".join(self.code.line(line) for line, _ in edit.changes)
        touches_kernel = (
            any(line in self.kernel_lines for line, _ in edit.changes)
            or any(
                one.line in dict(edit.changes) and one.name in program.kernel.constants
                for one in program.experiment.history.run.definitions
            )
            or "define" in changed
        )
        job = replace(self.job, text=self._text_with(edit))
        submission = Submission(job, None if touches_kernel else self.submission.kernels)
        if touches_kernel:
            self.steps_left -= READING_STEPS[self.code.is_python]
        experiments = submission.experiments(self.name)
        same = (
            one
            for one in experiments
            if one.call.launch.line == program.experiment.call.launch.line
        )
        experiment = next(same, experiments[0])
        if not experiment.has_launch or hides_something(
            experiment.history.run, program.experiment.history.run, edit
        ):
            return []
        _, sizes = size_readings(
            experiment.kernel, experiment.call, experiment.operands, experiment.candidates
        )
        if len(sizes) > 2:
            sizes = [one for one in sizes if one == program.reading.sizes] or sizes[:2]
        return [
            Program(experiment, Reading(experiment.operands, one, program.reading.block))
            for one in sizes
        ]

    def _passes(self, program: Program, tests: list[_Test]) -> bool:
        for test in tests:
            if not program.at(test.shape).is_accepted:
                return False  # refusing the shape that showed the fault is no fix
            budget = Budget(self._step_limit(program, test.shape))
            try:
                if test.is_sampled:
                    errors = sampled_errors_at(program, test.shape)
                else:
                    errors = errors_at(program, test.shape, budget)
            except Refusal:
                return False
            finally:
                self.steps_left -= TRACE_STEPS + budget.spent
            if errors:
                return False
        return True

    def _step_limit(self, program: Program, shape: Shape) -> int:
        """Returns several times the steps that a right kernel takes, so an endless edit is cheap."""
        sequences = program.at(shape).sequences
        if not sequences:
            return 2000
        setups = sequences[0]
        threads = max(1, setups[0].block.size * setups[0].grid.size)
        padded = shapes.rounded_up(self.ruling.program or program, shape)
        trips = padded.K * len(setups) + math.prod(padded) / min(threads, padded.M * padded.N)
        return min(100_000, 2000 + round(8 * trips * (1 + min(threads, 16_000) / 1024)))

    def _another_launch_is_right(self, program: Program) -> bool:
        """Returns whether the kernel is right with other arguments, or another block or grid."""
        shapes_to_pass = [test.shape for test in self.tests if not test.is_sampled]
        sequences = [found for shape in shapes_to_pass for found in program.at(shape).sequences[:1]]

        def is_right(setup: Setup) -> bool:
            budget = Budget(self._step_limit(program, setup.shape))
            try:
                launch = program.kernel.trees.launch((program.for_sweep(setup),))
                run = trace(launch, check=True, count=False, stops_at_error=True, budget=budget)
            except (Refusal, FoundError):
                return False
            return not run.errors

        if not sequences or not program.experiment.has_launch:
            return False
        by_shape = [other_launches(program, sequence[-1]) for sequence in sequences]
        return any(all(map(is_right, alike)) for alike in zip(*by_shape, strict=True))

    # The whole judgement

    def _judged(self, edit: Edit) -> tuple[Fix | None, Program | None]:
        changes = with_own_indents(self.job.text, self.code, edit.changes)
        try:
            submission = Submission(replace(self.job, text=edited(self.job.text, changes)))
        except Refusal:
            return None, None
        ruling = rule(submission, self.name)
        self.steps_left -= READING_STEPS[self.code.is_python]
        if not ruling.program:
            return None, None
        self.steps_left -= RULING_STEPS
        old_run = self.ruling.program.experiment.history.run if self.ruling.program else None
        is_hidden = hides_something(ruling.program.experiment.history.run, old_run, edit)
        has_lost_launch = not ruling.program.experiment.has_launch and bool(
            self.submission.host.entries(self.name)
        )
        if is_hidden or has_lost_launch or does_less(ruling.program, self.ruling.program):
            return None, None
        failure = ruling.swept.failure
        if not failure:
            return Fix(changes, len(ruling.swept.passed)), ruling.program
        self.tests.append(_Test(failure.shape, failure.is_sampled, failure.only_when_ragged))
        if ruling.outcome is Outcome.PARTIAL and self.ruling.outcome is Outcome.FAIL:
            remaining = failure.shape, failure.errors[0]
            return Fix(changes, len(ruling.swept.passed), remaining), ruling.program
        return None, None
