"""Reads the surveys: times from an H100, on which the time model is fitted and checked."""

import csv
from pathlib import Path

from tilescope.kernels.choices.choice import Choice, parse_choice
from tilescope.kernels.shape import parse_setting, parse_shape

SURVEY = Path(__file__).parent.parent / "data" / "survey.csv"


def surveyed(path: Path = SURVEY) -> dict[Choice, float]:
    with path.open(newline="") as file:
        return {
            parse_choice(
                row["kernel"],
                parse_shape(row["shape"]),
                map(parse_setting, row["settings"].split()),
            ): float(row["ms"])
            for row in csv.DictReader(file)
        }
