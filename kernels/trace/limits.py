"""Limits on the memory and the time that tracing a pasted kernel may take."""

import time
from dataclasses import dataclass, field

from ..refusal import Refusal

MAX_THREADS = 1 << 18  # in the whole launch
MAX_MATRIX_ELEMENTS = 1 << 20  # in each of A, B and C
MAX_LOCAL_ELEMENTS = 4096  # in one local array
MAX_HELD_ELEMENTS = 1 << 24  # shared and local elements, summed over the launch
MAX_STEPS = 500_000  # in one trace; a step is about one statement or one trip of a loop
MAX_SECONDS = 3.0  # of processor time, so that a busy machine refuses no more than an idle one
SWEEP_SECONDS = 15.0  # for tracing one kernel at all the shapes that it is tested on


class StillRunning(Refusal):
    """The trace reached its limit of steps or of time."""


@dataclass
class Budget:
    """The steps and the processor time that one trace has used, and the time that it may use."""

    seconds: float = MAX_SECONDS
    steps: int = 0
    started: float = field(default_factory=time.thread_time)

    def spend(self) -> None:
        """Counts one step, and raises StillRunning if a limit has been passed."""
        self.steps += 1
        if self.steps > MAX_STEPS or time.thread_time() - self.started > self.seconds:
            raise StillRunning(
                f"The trace was still running here at its limit of {MAX_STEPS:,} steps or "
                f"{self.seconds:g} s of work. Choose a smaller shape, or check that the loop ends."
            )
