"""Decides whether a kernel and its host code are right, without looking for a fix.

It sweeps each reading that is right at its probe, until one passes. The outcome, with the reading
that it rests on, is a *ruling*.
"""

from dataclasses import dataclass, field

from ..refusal import Refusal, WontCompile
from ..shape import Shape
from ..trace.findings import Finding
from ..trace.review import compile_errors_of
from .experiment import Experiment, HostFails, Submission
from .program import Program
from .readings import candidates
from .results import Outcome
from .sweep import Sweep, sweep
from .trial import compile_error

MAX_SWEEPS = 4  # for one experiment


@dataclass
class Ruling:
    outcome: Outcome
    program: Program | None = None  # None if an error stopped the program from being read
    swept: Sweep = field(default_factory=Sweep)
    early_errors: list[Finding] = field(default_factory=list)  # found before any shape was tried
    refusal: Refusal | None = None
    rivals: list[Program] = field(default_factory=list)  # other readings that come as close

    @property
    def errors(self) -> list[Finding]:
        return self.swept.failure.errors if self.swept.failure else self.early_errors

    @property
    def rank(self) -> int:
        """A number that is higher for a better outcome."""
        return list(Outcome).index(self.outcome)


def rule(submission: Submission, kernel: str, also: Shape | None = None) -> Ruling:
    """Returns the worst ruling among the kernel's experiments. `also` is a shape that must pass."""
    try:
        if flaws := compile_errors_of(submission.kernel(kernel).draft):
            return Ruling(Outcome.FAIL, early_errors=flaws)
        rulings = []
        for experiment in submission.experiments(kernel):
            rulings.append(_rule_experiment(experiment, also))
            if rulings[-1].outcome is Outcome.FAIL:
                break
        return min(rulings, key=lambda ruling: ruling.rank)
    except HostFails as failure:
        return Ruling(Outcome.FAIL, early_errors=[failure.finding])
    except WontCompile as refusal:
        return Ruling(Outcome.FAIL, early_errors=[compile_error(refusal)])
    except Refusal as refusal:
        return Ruling(Outcome.UNREADABLE, refusal=refusal.with_traceback(None))


def _rule_experiment(experiment: Experiment, also: Shape | None) -> Ruling:
    rulings: list[Ruling] = []
    wrong = []
    for candidate in candidates(experiment):
        if candidate.errors:
            if any(ruling.outcome is Outcome.PARTIAL for ruling in rulings):
                break  # the likelier readings are behind us
            wrong.append(candidate)
            continue
        rulings.append(_swept(candidate.program, also))
        if rulings[-1].outcome is Outcome.PASS or len(rulings) == MAX_SWEEPS:
            break
    if rulings:
        return max(rulings, key=lambda ruling: ruling.rank)
    wrong.sort(key=lambda candidate: candidate.errors)
    ruling = _swept(wrong[0].program, also)
    ruling.rivals = [candidate.program for candidate in wrong[1:3]]
    return ruling


def _swept(program: Program, also: Shape | None) -> Ruling:
    swept = sweep(program, also)
    if swept.failure:
        outcome = Outcome.PARTIAL if swept.failure.only_when_ragged else Outcome.FAIL
        return Ruling(outcome, program, swept)
    if not swept.passed:
        reason = "The host code takes no shape that is small enough to trace."
        raise Refusal(reason, program.experiment.history.run.line or None)
    return Ruling(Outcome.PASS, program, swept)
