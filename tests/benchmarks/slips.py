"""Scores the judge on a seed's single slips, against what each did on an H100.

    python -m tests.benchmarks.slips [SEED]

Each miss is printed, and then the totals. Seed 1 is the default. Seed 3 is held out: score it, but
never tune the judge on its misses.
"""

import argparse
from collections import Counter

from tests.support.slips import OUTCOMES, Slip, digest, recorded_runs, slips
from tilescope.kernels.judge.results import Verdict, edited
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job

FALSE_PASS = "false pass"
RIGHT_NOT_PASSED = "right program not passed"
OTHER_VERDICT = "wrong program with another verdict than the run's"
OTHER_LINE = "not the slip's own line"
NO_FIX = "no working fix"


def verdict_on(text: str, with_fix: bool) -> Verdict:
    # A verdict sweeps shapes of its own, so the job's shape does not matter.
    return Case(Job(text, Shape(5, 7, 9))).file_verdict(with_fix=with_fix).worst


def misses_of(slip: Slip, expected: str, verdict: Verdict) -> list[str]:
    """Lists the ways in which the verdict falls short. `expected` is the outcome that is due."""
    if expected == "pass":
        return [] if verdict.outcome == "pass" else [RIGHT_NOT_PASSED]
    misses = []
    if verdict.outcome == "pass":
        misses.append(FALSE_PASS)
    elif verdict.outcome != expected:
        misses.append(OTHER_VERDICT)
    if not verdict.errors or verdict.errors[0].line != slip.line:
        misses.append(OTHER_LINE)
    mended = edited(slip.text, verdict.fix.edits) if verdict.fix else None
    if not mended or verdict_on(mended, with_fix=False).outcome != "pass":
        misses.append(NO_FIX)
    return misses


def score(seed: int) -> None:
    runs = recorded_runs()
    counts: Counter[str] = Counter()
    right = wrong = 0
    for slip in slips(seed):
        if digest(slip.text) != runs[slip.name]["hash"]:
            raise SystemExit(f"{slip.name} has changed. Run tests.benchmarks.slip_truth again.")
        expected = OUTCOMES[runs[slip.name]["truth"]]
        if expected == "pass":
            right += 1
        else:
            wrong += 1
        verdict = verdict_on(slip.text, with_fix=True)
        misses = misses_of(slip, expected, verdict)
        counts.update(misses)
        if misses:
            blamed = f" on line {verdict.errors[0].line}" if verdict.errors else ""
            print(
                f"{slip.name} ({slip.kind}, line {slip.line}): {expected} is due, and it got "
                f"{verdict.outcome}{blamed}: {', '.join(misses)}",
                flush=True,
            )
    print(f"False passes: {counts[FALSE_PASS]} of {wrong} wrong programs")
    print(f"Right programs not passed: {counts[RIGHT_NOT_PASSED]} of {right}")
    for title, miss in (("The slip's own line", OTHER_LINE), ("A working fix", NO_FIX)):
        hits = wrong - counts[miss]
        print(f"{title}: {hits} of {wrong} ({hits / wrong:.0%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=1, choices=(1, 2, 3))
    score(parser.parse_args().seed)
