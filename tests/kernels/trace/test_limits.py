"""The budget of steps, which stops a trace without looking at a clock."""

from dataclasses import replace

import pytest

from tests.support.kernels import NAIVE
from tests.support.traces import launch_of
from tilescope.kernels.trace.limits import Budget, StillRunning
from tilescope.kernels.trace.run import trace


def steps_of(launch, **options):
    budget = Budget()
    trace(launch, budget=budget, **options)
    return budget.spent


def test_an_endless_loop_is_stopped_on_one_of_its_lines():
    with pytest.raises(StillRunning, match="1,000 steps") as stopped:
        trace(launch_of(NAIVE + "    while len(A) > 0:\n        j += 1\n"), budget=Budget(1000))
    assert stopped.value.line in (11, 12)


def test_the_steps_do_not_depend_on_what_is_recorded():
    launch = launch_of(NAIVE)
    assert steps_of(launch, count=False) == steps_of(launch, check=True, follow=True, log=True)


def test_each_1024_threads_cost_one_more_step_for_each_statement():
    one_block = steps_of(launch_of(NAIVE, block=(32, 32), grid=(1, 1)))
    three_blocks = steps_of(launch_of(NAIVE, block=(32, 32), grid=(3, 1)))
    assert three_blocks / one_block == (1 + 3) / (1 + 1)


def test_earlier_launches_share_the_budget():
    launch = launch_of(NAIVE)
    assert 3 < steps_of(replace(launch, earlier=(launch, launch))) / steps_of(launch) < 4
