"""Refits the time model, and prints its error on shapes that it was not fitted on.

python -m tests.benchmarks.fit                  writes kernels/costs/fit.json
python -m tests.benchmarks.fit --check FILE     a survey or a recording, against today's fit
"""

import argparse
import csv
import json
from collections import defaultdict
from dataclasses import asdict, astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.support.surveys import surveyed
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.model import FIT, Costs, Fit, estimate, fitted
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.costs.work_record import Work
from tilescope.kernels.gpu import recording
from tilescope.kernels.model.devices import Device
from tilescope.kernels.shape import Shape

FOLDS = 4
RIVALS = 10  # a shape needs this many choices for its fastest to mean something
NEAR_TIE, PICK_WEIGHT = 0.04, 5


class Case(NamedTuple):
    work: Work
    ms: float


def all_times() -> dict[Choice, float]:
    return {row.choice: row.timing.ms for row in recording.shipped().rows.values()} | surveyed()


def by_shape(times: dict[Choice, float]) -> dict[Shape, list[Case]]:
    cases = defaultdict(list)
    for choice, ms in times.items():
        cases[choice.shape].append(Case(work_of_choice(choice), ms))
    return cases


def ratios(cases: list[Case], device: Device, costs: Costs) -> np.ndarray:
    return np.array([estimate(work, device, costs).ms / ms for work, ms in cases])


def misfit(cases: list[Case], device: Device, costs: Costs) -> np.ndarray:
    """Each time's error, then what the model's pick loses. A shape counts as 30 choices at most."""
    errors, ms = np.log(ratios(cases, device, costs)), np.log([case.ms for case in cases])
    # The compiler's accidents must not pull the constants about, so large errors count for less.
    softened = errors / (1 + (errors / 0.16) ** 2) ** 0.25 * min(1, 30 / len(cases)) ** 0.5
    # Near ties share the pick, so that the loss has a slope.
    modelled = errors + ms
    chances = np.exp((modelled.min() - modelled) / NEAR_TIE)
    lost = np.average(np.minimum(ms - ms.min(), 0.3), weights=chances)
    return np.append(softened, PICK_WEIGHT * lost * (len(cases) >= RIVALS))


def fit(shapes: list[list[Case]], device: Device) -> Costs:
    from scipy.optimize import least_squares

    def misfits(logs: np.ndarray) -> np.ndarray:
        costs = Costs(*np.exp(logs).tolist())
        return np.concatenate([misfit(cases, device, costs) for cases in shapes])

    found = least_squares(misfits, np.log(astuple(fitted().costs)), ftol=1e-4)
    return Costs(*(float(f"{value:.3g}") for value in np.exp(found.x)))


def judged(
    trials: list[tuple[list[Case], Costs]], device: Device
) -> tuple[float, float, list[float]]:
    """The median error, the share within 25%, and for each shape how slow the model's pick is."""
    errors, picks = [], []
    for cases, costs in trials:
        ratio, ms = ratios(cases, device, costs), np.array([case.ms for case in cases])
        errors += np.abs(ratio - 1).tolist()
        picks += [ms[np.argmin(ratio * ms)] / ms.min()] * (len(cases) >= RIVALS)
    return (
        round(float(np.median(errors)), 3),
        round(np.mean(np.less(errors, 0.25)).item(), 3),
        picks,
    )


def report(trials: list[tuple[list[Case], Costs]], device: Device) -> tuple[float, float]:
    median, within, picks = judged(trials, device)
    print(
        f"{sum(len(cases) for cases, _ in trials)} choices on {len(trials)} shapes, {device.name}"
    )
    print(f"Median error {median:.1%}; {within:.0%} within 25%")
    report_picks("Pick among those timed", picks)
    return median, within


def report_picks(title: str, picks: list[float]) -> None:
    if picks:
        print(
            f"{title}: within 10% of the fastest on {sum(p <= 1.1 for p in picks)} of {len(picks)} "
            f"shapes; median {np.median(picks):.2f}, worst {max(picks):.2f}"
        )


def searched_picks(path: Path) -> list[float]:
    """A pick test times the search's first row before its rivals."""
    rows = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            rows[row["shape"]].append(row)
    return [
        float(shape[0]["ms"]) / min(float(row["ms"]) for row in shape)
        for shape in rows.values()
        if shape[0]["picked"] == "model"
    ]


def refit() -> None:
    shipped, times = recording.shipped(), all_times()
    shapes = [cases for _, cases in sorted(by_shape(times).items(), key=lambda pair: pair[0].flop)]
    trials = []
    for fold in range(FOLDS):
        costs = fit([cases for n, cases in enumerate(shapes) if n % FOLDS != fold], shipped.device)
        trials += [(cases, costs) for cases in shapes[fold::FOLDS]]
    result = Fit(fit(shapes, shipped.device), shipped.device.name, *report(trials, shipped.device))
    FIT.write_text(json.dumps(asdict(result), indent=2) + "\n")
    print(result.costs)


def check(path: Path) -> None:
    if path.suffix == ".csv":
        device, times = recording.shipped().device, surveyed(path)
    else:
        kept = recording.load(path)
        device, times = kept.device, {row.choice: row.timing.ms for row in kept.rows.values()}
    report([(cases, fitted().costs) for cases in by_shape(times).values()], device)
    if path.suffix == ".csv":
        report_picks("The search's first row, when surveyed", searched_picks(path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", type=Path, metavar="FILE")
    args = parser.parse_args()
    check(args.check) if args.check else refit()
