"""Judges a user's text: the verdict on each of its products, with the edit that would mend it.

The commands, the notebook and the page all call this module, in the sandbox (see sandbox.py).
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from ..message import HowToSetOperand, Line, Message, sentences
from ..refusal import Refusal, WontCompile
from ..shape import Shape
from ..source.job import Job
from ..trace.events import Counts
from ..trace.findings import Facts, Finding, FindingKind, Stated
from ..trace.limits import Budget
from ..trace.report import Report
from . import shapes
from .caveats import about_failure, caveats_of, coverage
from .experiment import HostFails, Submission
from .fixing.search import find_fix
from .operands import Alternative
from .program import Program
from .readings import best_program, right_alternatives
from .results import Answer, FileVerdict, Fix, Outcome, Question, Verdict
from .ruling import Ruling, rule, under_reading
from .trial import Examined, ShapeNotTaken, compile_error, errors_at, examine

MAX_SHRINKING_TRIALS = 12  # smaller shapes on which a failure is looked for, to show it more simply


class Case:
    """One text that is being judged. Each step is taken once, however many callers ask for it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.submission = Submission(job)
        self._programs: dict[str, Program] = {}

    def kernel_name(self) -> str:
        """Returns the one kernel that the job is about. A text with several products is refused."""
        return self.submission.only_kernel()

    def program(self, kernel: str | None = None) -> Program:
        """Returns the kernel with its host code, under the reading that suits it best.

        It raises HostFails or a Refusal for a program that cannot be read that far.
        """
        name = kernel or self.kernel_name()
        if name not in self._programs:
            self._programs[name] = best_program(self.submission.experiments(name)[0])
        return self._programs[name]

    def examine(self, log: bool = False) -> Examined:
        """Traces the job's own shape. `log` keeps the events, for an animation."""
        try:
            return examine(self.program(), self.job.shape, log)
        except HostFails as failure:
            error = failure.finding
        except WontCompile as refusal:
            error = compile_error(refusal)
        return Examined(Report(self.job.function or "", None, None, False, Counts(), [error]), None)

    def file_verdict(self, also: Shape | None = None, with_fix: bool = True) -> FileVerdict:
        """Judges every product in the text. A fix is sought only for the first that is worst."""
        names = self.submission.names()
        rulings = {name: rule(self.submission, name, also) for name in names.judged or [""]}
        worst = min(rulings, key=lambda name: rulings[name].rank)
        verdicts = [
            self._verdict(name, ruling, also, with_fix and name == worst)
            for name, ruling in rulings.items()
        ]
        return FileVerdict(verdicts, names.others)

    def verdict(self, also: Shape | None = None, with_fix: bool = True) -> Verdict:
        """Judges the job's one kernel on many shapes. `also` is one more that must pass."""
        name = self.kernel_name()
        return self._verdict(name, rule(self.submission, name, also), also, with_fix)

    def _verdict(self, name: str, ruling: Ruling, also: Shape | None, with_fix: bool) -> Verdict:
        program, swept = ruling.program, ruling.swept
        verdict = Verdict(ruling.outcome, name, errors=ruling.errors, refusal=ruling.refusal)
        if program:
            self._programs[name] = program
            verdict = replace(verdict, caveats=caveats_of(program, swept), tried=swept.tried)
        if ruling.outcome is Outcome.UNREADABLE:
            return verdict
        if program and not swept.failure:
            if also and not program.at(also).is_accepted:
                return _declining(verdict, program, also)
            return replace(verdict, summary=coverage(program, swept))

        question = (
            self._question(name, program) if program and ruling.outcome is Outcome.FAIL else None
        )
        if question and len(question.answers) > 1:
            refusal = Refusal(_asked(question))
            return Verdict(Outcome.UNREADABLE, name, refusal=refusal, question=question)
        if program and swept.failure:
            verdict = _with_account(verdict, program, ruling, swept.failure.shape)
        fix, mended = (
            find_fix(self.submission, name, ruling, verdict.errors) if with_fix else (None, None)
        )
        if mended and (rival := _rival_read_like(mended, ruling)):
            ruling = under_reading(ruling, rival, also)
            program = self._programs[name] = ruling.program or rival
            if ruling.swept.failure:
                verdict = _with_account(verdict, program, ruling, ruling.swept.failure.shape)
        if program and mended and (smaller := _simplest_failure(program, mended, ruling)):
            verdict = _with_account(verdict, program, ruling, smaller)
        errors = blamed(verdict.errors, fix)
        if question:
            errors[0] = replace(errors[0], advice=sentences(errors[0].advice, _asked(question)))
        return self._in_own_file(replace(verdict, errors=errors, fix=fix, question=question))

    def _question(self, name: str, program: Program) -> Question | None:
        """Returns what to ask, or to offer, if the program is right with other operands."""
        for alternative in right_alternatives(program):
            question = _question_about(program, alternative)
            values = question.answers[0].values
            stated = Submission(replace(self.job, values=(*self.job.values, *values)))
            if rule(stated, name).outcome in (Outcome.PASS, Outcome.PARTIAL):
                return question
        return None

    def _in_own_file(self, verdict: Verdict) -> Verdict:
        """Moves a fault in another file's host code to the kernel's own first line."""
        launcher = self.job.launcher
        host_kinds = (FindingKind.BAD_LAUNCH, FindingKind.BAD_MEMORY, FindingKind.HOST_ERROR)
        if not launcher or verdict.kernel not in self.submission.kernels:
            return verdict
        line = self.submission.kernel(verdict.kernel).draft.kernel.line
        errors = [
            replace(
                error,
                line=line,
                facts=Stated(Message(f"In {launcher.name}: ", error.facts.message)),
            )
            if error.kind in host_kinds
            else error
            for error in verdict.errors
        ]
        return replace(verdict, errors=errors)


def _rival_read_like(mended: Program, ruling: Ruling) -> Program | None:
    """Returns the wrong program under the sizes that its fix needs, if it was ruled on others."""
    return next(
        (
            one
            for one in ruling.rivals
            if one.reading.sizes == mended.reading.sizes
            and ruling.program
            and one.reading.sizes != ruling.program.reading.sizes
        ),
        None,
    )


def _declining(verdict: Verdict, program: Program, shape: Shape) -> Verdict:
    """Fails a program that does not take the shape that it must pass."""
    try:
        examine(program, shape)
    except ShapeNotTaken as refusal:
        line = refusal.line or program.kernel.draft.kernel.line
        error = Finding(FindingKind.BAD_LAUNCH, line, Stated(refusal.reason))
    return replace(verdict, outcome=Outcome.FAIL, shape=shape, errors=[error])


def _with_account(verdict: Verdict, program: Program, ruling: Ruling, shape: Shape) -> Verdict:
    """Adds the full account of the failure at a shape, which a sweep is too hurried to work out."""
    failure = ruling.swept.failure
    assert failure
    verdict = replace(verdict, shape=shape, summary=about_failure(program, failure, shape))
    if failure.is_sampled or failure.errors[0].kind is FindingKind.ENDLESS:
        return verdict
    with suppress(Refusal):
        report, run = examine(program, shape, as_swept=True)
        usual_grids = [sequence[-1].grid for sequence in program.at(shape).sequences]
        grid = None if report.grid in usual_grids else report.grid
        if report.errors:
            return replace(verdict, errors=report.errors, can_be_shown=bool(run), grid=grid)
    return verdict


def _simplest_failure(program: Program, mended: Program, ruling: Ruling) -> Shape | None:
    """Returns a smaller shape on which the fix makes the difference between wrong and right."""
    failure = ruling.swept.failure
    if not failure or failure.is_sampled or failure.only_when_ragged:
        return None
    with suppress(Refusal):
        for shape in shapes.smaller_shapes(program, failure.shape)[:MAX_SHRINKING_TRIALS]:
            if mended.at(shape).is_accepted and errors_at(program, shape, Budget(5000)):
                if not errors_at(mended, shape, Budget(5000)):
                    return shape
    return None


@dataclass(frozen=True)
class ShownOnAnotherLine:
    """The facts of an error that appears on a line other than the one that causes it."""

    line: int
    facts: Facts

    @property
    def message(self) -> Message:
        return Message("It shows on ", Line(self.line), ". ", self.facts.message)


def blamed(findings: list[Finding], fix: Fix | None) -> list[Finding]:
    """Moves the first error to the line of the fix, and folds the errors that the fix removes."""
    if not fix or not findings or not findings[0].is_error:
        return list(findings)
    first, *others = findings
    subject = (
        "An edit of this line" if len(fix.edits) == 1 else f"An edit of {len(fix.edits)} lines"
    )
    advice: str = f"{subject} makes it right on all {fix.shapes_passed} shapes tried."
    if fix.remaining:
        shape, second = fix.remaining
        advice = Message(
            f"{subject} makes it right on whole tiles. A second fault, on ",
            Line(second.line),
            f", then shows at {shape}.",
        )
    facts = first.facts if first.line == fix.line else ShownOnAnotherLine(first.line, first.facts)
    return [
        replace(first, line=fix.line, facts=facts, advice=advice),
        *(replace(other, is_folded=True) if other.is_error else other for other in others),
    ]


def _question_about(program: Program, alternative: Alternative) -> Question:
    """Words an alternative. Its first answer states it, and any second states the usual operands."""
    usual = program.experiment.operands.by_parameter
    changed = {
        name: operand
        for name, operand in alternative.operands.by_parameter.items()
        if operand != usual[name]
    }
    yes = tuple((name, str(operand)) for name, operand in changed.items())
    no = tuple((name, str(usual[name])) for name in changed)
    name, operand = next(iter(changed.items()))
    if len(changed) == 2:
        left, right = map(alternative.operands.parameter, "AB")
        text = f"Is the product `{left}` @ `{right}`, or `{right}` @ `{left}`?"
        answers = [Answer(f"{left} @ {right}", yes), Answer(f"{right} @ {left}", no)]
    else:
        role = operand.role
        labels = [f"{name} holds {role} transposed", f"{name} holds {role} as it is"]
        if not operand.is_transposed:
            labels.reverse()
        text = f"Does `{name}` hold {role} transposed, or as it is?"
        answers = [Answer(labels[0], yes), Answer(labels[1], no)]
    if alternative.is_open:
        return Question(text, tuple(answers))
    return Question(f"It would be right if {answers[0].label}.", (answers[0],))


def _asked(question: Question) -> Message:
    """Words a question with how to answer it."""
    first, *second = (HowToSetOperand(*answer.values[0]) for answer in question.answers)
    if not second:
        return Message(question.text, " If so, say that ", first, ".")
    return Message(
        question.text,
        " The kernel is right only in the first case. Answer ",
        first,
        ", or ",
        second[0],
        ".",
    )
