"""Exact counts for a launch of any size, from a few small ones.

In a built-in kernel, one more period of rows, columns or K adds the same blocks or steps again,
with the same alignment. So each count is linear in each of the three numbers of periods, and the
(at most) eight corner launches determine it.
"""

import itertools
import math
from collections import Counter
from dataclasses import asdict, replace
from functools import lru_cache

from kernels.catalog import Choice
from kernels.shape import Shape
from kernels.trace.events import Counts
from kernels.trace.interpreter import Interpreter
from kernels.trace.machine import Machine

SECTOR = 8  # floats


@lru_cache(maxsize=512)
def count(choice: Choice) -> Counts:
    choice.check()
    (_, N, K), (rows, cols, step) = choice.shape, choice.tile
    periods = (
        rows * SECTOR // math.gcd(SECTOR, rows * math.gcd(N, K)),
        math.lcm(cols, SECTOR),
        math.lcm(step, SECTOR),
    )
    # Within a sector of the far edge, a block could reach round to the start of the next row.
    # The pipelined kernel has a first step unlike the rest, which is why a tile is the least.
    least = (rows, cols + SECTOR, step + SECTOR)
    total: Counter[str] = Counter()
    for corner in itertools.product(*map(_points, choice.shape, periods, least)):
        sides, weights = zip(*corner, strict=True)
        small = count_whole(replace(choice, shape=Shape(*sides)))
        total.update({name: math.prod(weights) * n for name, n in asdict(small).items()})
    return Counts(**total)


def count_whole(choice: Choice) -> Counts:
    launch = choice.launch()
    machine = Machine(launch, None, log=False, check=False)
    Interpreter(launch, machine, None).run(1.0, 0.0)
    return machine.counts


def _points(side: int, period: int, least: int) -> list[tuple[int, int]]:
    """Small sides like `side`, each with its weight in the straight line through them."""
    periods = (side - least) // period
    if periods < 2:
        return [(side, 1)]
    base = side - periods * period
    return [(base, 1 - periods), (base + period, periods)]
