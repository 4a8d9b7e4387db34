"""The cost of one access by a warp, against an H100's counters and against the definitions."""

import random
from collections import Counter

import numpy as np
import pytest

from tests.support.kernels import rows
from tilescope.kernels.model.access import sectors, wavefronts


def one_warp(index):
    return np.array([[-1 if i is None else i for i in index]])


@pytest.mark.parametrize(
    "row", rows("warp_patterns.json"), ids=lambda r: f"{r['name']}-{r['bytes']}"
)
def test_one_access_costs_what_the_h100_counted(row):
    lanes = one_warp(row["index"])
    width = row["bytes"]
    assert sectors(lanes, width)[0] == row["global_load_sectors"] == row["global_store_sectors"]
    assert wavefronts(lanes, width)[0] == row["shared_load_wavefronts"]
    assert wavefronts(lanes, width, store=True)[0] == row["shared_store_wavefronts"]


def test_many_warps_at_once_agree_with_the_definitions():
    rng = random.Random(0)
    warps = [[rng.choice([-1, rng.randrange(300)]) for _ in range(32)] for _ in range(200)]
    warps.append([-1] * 32)
    words = [{i for i in lanes if i >= 0} for lanes in warps]
    assert list(sectors(np.array(warps))) == [len({4 * i // 32 for i in warp}) for warp in words]
    assert list(wavefronts(np.array(warps))) == [
        max(Counter(i % 32 for i in warp).values(), default=0) for warp in words
    ]
