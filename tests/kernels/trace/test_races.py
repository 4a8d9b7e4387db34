"""The race detector by itself, on visits to one element by the threads of two blocks of four."""

import numpy as np
import pytest

from tilescope.kernels.trace.races import ADD, LOAD, STORE, RaceDetector


@pytest.mark.parametrize(
    "visits, races",  # kind, threads, barriers passed, and the value that is stored
    [
        ([(STORE, [0], 0, 1), (LOAD, [1], 0, None)], True),
        ([(STORE, [0], 0, 1), (LOAD, [1], 1, None)], False),
        ([(STORE, [0], 0, 1), (LOAD, [4], 1, None)], True),  # no barrier orders two blocks
        ([(LOAD, [0, 3], 0, None), (STORE, [0], 0, 1)], True),  # thread 3 may read late
        ([(LOAD, [0], 0, None), (STORE, [0], 0, 1)], False),
        ([(ADD, [0], 0, None), (ADD, [1], 0, None)], False),
        ([(ADD, [0], 0, None), (LOAD, [1], 0, None)], True),
        ([(ADD, [0], 0, None), (STORE, [1], 0, 1)], True),
        ([(STORE, [0], 0, 1), (ADD, [1], 0, None)], True),
        ([(STORE, [0], 0, 1), (STORE, [1], 0, 1)], False),
        ([(STORE, [0], 0, 1), (STORE, [1], 0, 2)], True),
    ],
)
def test_which_visits_race(visits, races):
    detector = RaceDetector(size=1, block_size=4)
    for kind, threads, epoch, value in visits:
        count = len(threads)
        clash = detector.visit(
            kind,
            line=1,
            places=np.zeros(count, int),
            threads=np.array(threads),
            epochs=(np.full(count, epoch), 0),
            values=None if value is None else np.full(count, value),
        )
    assert bool(clash) == races
