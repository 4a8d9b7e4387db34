"""Times seeded choices on seeded shapes, for the time model to be fitted on or held against.

python -m tests.benchmarks.survey FILE.csv [--seed N] [--seconds S]     (needs a GPU)
"""

import argparse
import csv
import random
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, spell
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.gpu.batch import measure_all
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.shape import Shape

COLUMNS = ["shape", "kernel", "settings", "picked", "ms", "cublas_ms", "registers", "spill_bytes"]
DRAWS = {"flat": 2, "block2d": 1, "whole_rows": 1, "tiled": 3}
DRAWS |= {"register": 4, "vector": 3, "warp": 3, "pipelined": 5}
LIKELY_DRAWS = 8


def random_shape(rng: random.Random) -> Shape:
    """Square, skinny or deep; with sides that tiles divide, or that nothing does."""
    while True:
        unit = rng.choice([1, 4, 64, 256, 256])
        sides = [2 ** rng.uniform(5.5, 14) for _ in range(3)]
        sides = [2 ** rng.uniform(8, 12.2)] * 3 if rng.random() < 0.25 else sides
        shape = Shape(*(round(s / unit) * unit or 2 ** round(rng.uniform(5, 7)) for s in sides))
        if 2e7 < shape.flop < 1.6e11 and shape.elements < 8e7:
            return shape


def random_choice(rng: random.Random, kernel: str, shape: Shape) -> Choice | None:
    for _ in range(200):
        settings = {name: rng.choice(SETTINGS[name].offered) for name in KERNELS[kernel].settings}
        if not (choice := choose(kernel, shape, **settings)).problem():
            return choice
    return None


def likely_choice(rng: random.Random, shape: Shape) -> Choice:
    """One that a person who wants speed might try."""
    while True:
        choice = random_choice(rng, rng.choice(["warp", "pipelined", "pipelined"]), shape)
        if choice and 64 <= choice.threads <= 256 and choice.k_step >= 8:
            tiles = choice.sizes.grid.size
            if tiles >= 100 or max(choice.block_tile) <= 64:
                return choice


def planned(seed: int, shapes: int) -> Iterator[tuple[Choice, str]]:
    rng = random.Random(seed)
    for _ in range(shapes):
        shape = random_shape(rng)
        for kernel in (kernel for kernel, count in DRAWS.items() for _ in range(count)):
            if choice := random_choice(rng, kernel, shape):
                yield choice, "random"
        yield from ((likely_choice(rng, shape), "likely") for _ in range(LIKELY_DRAWS))


def survey(plan: dict[Choice, str], path: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with path.open("w", newline="") as file, closing(measure_all(open_gpu(), list(plan))) as timed:
        out = csv.writer(file, lineterminator="\n")
        out.writerow(COLUMNS)
        for choice, status in timed:
            settings = " ".join(f"{name}={spell(value)}" for name, value in choice.items)
            if status.timing:
                figures = [getattr(status.timing, name) for name in COLUMNS[4:]]
                out.writerow([choice.shape, choice.kernel, settings, plan[choice], *figures])
                file.flush()
            else:
                print(f"{choice} at {choice.shape}: {status.note}")
            if time.monotonic() > deadline:
                return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=300)
    args = parser.parse_args()
    survey(dict(planned(args.seed, args.shapes)), args.out, args.seconds)
