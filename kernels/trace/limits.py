"""Limits on the memory and the time that the tracer may spend on a kernel that a user pasted.

Such a kernel may be huge or may never end. Passing a limit raises a `Refusal`, the exception whose
message is shown to the user.
"""

import time
from dataclasses import dataclass, field

from ..refusal import Refusal

MAX_THREADS = 1 << 18  # threads in the whole grid
MAX_MATRIX_ELEMENTS = 1 << 20  # elements in each of A, B and C
MAX_LOCAL_ELEMENTS = 4096  # elements in one local array
MAX_HELD_ELEMENTS = 1 << 24  # elements in all blocks' shared arrays and all threads' local arrays
# The most steps in one trace. A step is about one statement or one iteration of a loop.
MAX_STEPS = 500_000
# The time for one trace. It is processor time, so that other load on the machine does not count.
MAX_SECONDS = 3.0
SWEEP_SECONDS = 15.0  # the time for testing one kernel on a whole list of matrix shapes


class StillRunning(Refusal):
    """The trace reached its limit of steps or of time."""


@dataclass
class Budget:
    """Keeps one trace within its limits. The interpreter calls `spend` at every step."""

    seconds: float = MAX_SECONDS  # the processor time that the trace may use
    steps: int = 0  # the steps taken so far
    started: float = field(default_factory=time.thread_time)  # the processor clock at the start

    def spend(self) -> None:
        """Counts one step, and raises StillRunning if a limit has been passed."""
        self.steps += 1
        if self.steps > MAX_STEPS or time.thread_time() - self.started > self.seconds:
            raise StillRunning(
                f"The trace was still running here at its limit of {MAX_STEPS:,} steps or "
                f"{self.seconds:g} s of work. Choose a smaller shape, or check that the loop ends."
            )
