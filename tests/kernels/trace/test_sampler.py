"""What the sampler tells and asks its client."""

import numpy as np
import pytest

from tilescope.kernels.choices.choice import choose
from tilescope.kernels.shape import Shape
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.sampler import MERGED_TRIPS, Sampler, SamplerHooks
from tilescope.kernels.trace.threads import Threads

K = 1000


class Client(SamplerHooks):
    def __init__(self, wanted_trips):
        launch, constants = choose("flat", Shape(64, 64, K)).launch_to_sample()
        threads = Threads(launch.block, launch.grid, np.zeros(1, np.int64))
        self.sampler = Sampler(Machine(launch, threads, lambda event: None), constants, hooks=self)
        self.wanted_trips = wanted_trips
        self.trips = self.multiplies = self.branches = 0

    def trips_to_run(self, loop, effects, trips):
        assert trips == K
        return self.wanted_trips

    def on_trip(self, loop):
        self.trips += 1

    def on_multiply(self, element, mask):
        self.multiplies += self.sampler.weight

    def on_branch(self, outcome, mask):
        self.branches += 1


@pytest.mark.parametrize("wanted_trips, trips_run", [(None, MERGED_TRIPS), (range(10), 10)])
def test_the_weights_make_up_for_whichever_trips_are_skipped(wanted_trips, trips_run):
    client = Client(wanted_trips)
    client.sampler.sample()
    assert client.trips == trips_run
    assert client.multiplies == K + 2  # and by alpha and beta
    assert client.branches == 1
