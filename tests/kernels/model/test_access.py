import random
from collections import Counter

import numpy as np
import pytest

from tests.support.kernels import rows
from tilescope.kernels.model.access import sectors, wavefronts


def warp(index):
    return np.array([[-1 if i is None else i for i in index]])


@pytest.mark.parametrize(
    "row", rows("warp_patterns.json"), ids=lambda r: f"{r['name']}-{r['bytes']}"
)
def test_one_access_costs_what_the_h100_counted(row):
    lanes, width = warp(row["index"]), row["bytes"]
    assert sectors(lanes, width)[0] == row["global_load_sectors"] == row["global_store_sectors"]
    assert wavefronts(lanes, width)[0] == row["shared_load_wavefronts"]
    assert wavefronts(lanes, width, store=True)[0] == row["shared_store_wavefronts"]


def test_many_warps_at_once_agree_with_the_definitions():
    rng = random.Random(0)
    warps = [[rng.choice([-1, rng.randrange(300)]) for _ in range(32)] for _ in range(200)] + [
        [-1] * 32
    ]
    words = [{i for i in lanes if i >= 0} for lanes in warps]
    assert list(sectors(np.array(warps))) == [len({4 * i // 32 for i in w}) for w in words]
    assert list(wavefronts(np.array(warps))) == [
        max(Counter(i % 32 for i in w).values(), default=0) for w in words
    ]
