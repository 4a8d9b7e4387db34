"""Times seeded choices on seeded shapes, for the time model to be fitted on or held against.

python -m tests.benchmarks.survey FILE.csv            random choices (needs a GPU)
python -m tests.benchmarks.survey FILE.csv --picks    the model's best, among strong rivals
"""

import argparse
import csv
import math
import random
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.benchmarks.fit import all_times
from tests.support.surveys import surveyed
from tilescope.kernels.choices.catalog import KERNELS, spell
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import with_sms_of_device
from tilescope.kernels.costs.model import estimate
from tilescope.kernels.costs.search import distinct_by_tiling, search
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.gpu.batch import measure_all
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.shape import Shape

COLUMNS = ["shape", "kernel", "settings", "picked", "ms", "cublas_ms", "registers", "spill_bytes"]
DRAWS = {"flat": 2, "block2d": 1, "whole_rows": 1, "tiled": 3}
DRAWS |= {"register": 4, "vector": 3, "warp": 3, "pipelined": 5}
DRAWS |= {"buffered": 2, "split_k": 2, "stream_k": 2, "tensor": 3}
LIKELY_DRAWS = 8
RIVALS = {"model": 8, "winner": 12, "near": 18, "random": 4}  # on each shape of a pick test
WIDTHS = (768, 1024, 1600, 2048, 2560, 3584, 4096, 5120)  # of language models


def random_shape(rng: random.Random, kind: int) -> Shape:
    """Square, any, skinny, deep or a language model's; with sides that tiles divide, or not."""
    while True:
        unit, width = rng.choice([1, 1, 4, 64, 256, 256]), rng.choice(WIDTHS)

        def side(least: float, most: float, unit: int = unit) -> int:
            exact = 2 ** rng.uniform(least, most)
            return round(exact / unit) * unit or 2 ** int(math.log2(exact))

        layer = rng.sample([width, width * rng.choice([2, 6, 7, 8]) // 2], 2)
        sides = [
            [side(8, 12.2)] * 3,
            [side(5.5, 14), side(5.5, 14), side(5.5, 14)],
            [*rng.sample([side(4, 8), side(10, 14.5)], 2), side(7, 13)],
            [side(6, 10.5), side(6, 10.5), side(11.5, 15)],
            [2 ** rng.randint(4, 12), *layer],
            [side(8.5, 13), side(8.5, 13), side(6, 12)],
        ]
        shape = Shape(*sides[kind % len(sides)])
        if 2e7 < shape.flop < 2e11 and shape.elements < 8e7:
            return shape


def random_choice(rng: random.Random, kernel: str, shape: Shape) -> Choice | None:
    entry = KERNELS[kernel]
    for _ in range(200):
        settings = {name: rng.choice(entry.setting(name).offered) for name in entry.settings}
        if not (
            choice := with_sms_of_device(choose(kernel, shape, **settings), shipped().device)
        ).why_illegal():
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


def at_random(shape: Shape) -> dict[Choice, str]:
    rng = random.Random(str(shape))
    kernels = [kernel for kernel, count in DRAWS.items() for _ in range(count)]
    plan = {c: "random" for kernel in kernels if (c := random_choice(rng, kernel, shape))}
    return plan | {likely_choice(rng, shape): "likely" for _ in range(LIKELY_DRAWS)}


def winners(shape: Shape) -> Iterator[Choice]:
    """The two fastest on each surveyed shape, those with the most similar C first."""
    times = surveyed()
    ranked = sorted(times, key=times.__getitem__)

    def distance(other: Shape) -> float:
        pairs = zip((1, 1, 0.3), shape, other, strict=True)
        return sum(weight * abs(math.log(a / b)) for weight, a, b in pairs)

    for other in sorted({choice.shape for choice in times}, key=distance):
        yield from [c.at(shape).in_plain_order() for c in ranked if c.shape == other][:2]


def with_rivals(shape: Shape) -> dict[Choice, str]:
    """The search's best, what won elsewhere, and what would win if the model were a little off."""
    rng, device = random.Random(str(shape)), shipped().device
    found = search(shape, device)
    others = (likely_choice(rng, shape).in_plain_order() for _ in range(100))
    times = found | {c: estimate(work_of_choice(c), device).ms for c in others}
    kinds: dict[str, Iterable[Choice]] = {
        "model": distinct_by_tiling(found),
        "winner": winners(shape),
        "near": sorted(times, key=lambda choice: times[choice] * rng.lognormvariate(0, 0.2)),
        "random": sorted(at_random(shape), key=lambda _: rng.random()),
    }
    plan: dict[Choice, str] = {}
    for kind, choices in kinds.items():
        new = dict.fromkeys(
            c for c in choices if not (c in plan or c.inputs.is_low_precision or c.why_illegal())
        )
        plan |= dict.fromkeys(list(new)[: RIVALS[kind]], kind)
    return plan


def planned(seed: int, count: int, picks: bool) -> dict[Choice, str]:
    """On shapes that the model has not been fitted on."""
    rng, seen = random.Random(seed), {choice.shape for choice in all_times()}
    shapes: list[Shape] = []
    while len(shapes) < count:
        if (shape := random_shape(rng, len(shapes))) not in {*seen, *shapes}:
            shapes.append(shape)
    with ProcessPoolExecutor() as pool:
        plans = pool.map(with_rivals if picks else at_random, shapes)
    return {choice: kind for plan in plans for choice, kind in plan.items()}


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
    parser.add_argument("--picks", action="store_true")
    args = parser.parse_args()
    survey(planned(args.seed, args.shapes, args.picks), args.out, args.seconds)
