"""Limits on the memory and the work that the tracer may spend on a user's kernel.

Such a kernel may be huge or may never end. Passing a limit raises a `Refusal`, the exception whose
message is shown to the user. Work is counted in steps and never timed, so that whether a trace
finishes does not depend on the machine's speed or load.
"""

from ..refusal import Refusal

MAX_THREADS = 1 << 18  # threads in the whole grid
MAX_MATRIX_ELEMENTS = 1 << 20  # elements in each of A, B and C
MAX_LOCAL_ELEMENTS = 4096  # elements in one local array
MAX_HELD_ELEMENTS = 1 << 24  # elements in all blocks' shared arrays and all threads' local arrays

# A statement costs one step for Python's overhead, and one more for each THREADS_PER_STEP threads,
# whose arithmetic NumPy does.
THREADS_PER_STEP = 1024
MAX_STEPS = 120_000  # for one trace, which is about 3 s of an idle core


class StillRunning(Refusal):
    """The trace has used all its steps, or has met a loop that can never end."""


class Budget:
    """Limits the steps of one trace, or the total steps of all the traces that it is passed to."""

    def __init__(self, steps: int = MAX_STEPS) -> None:
        self.limit = steps
        self.spent = 0.0

    def spend(self, threads: int) -> None:
        """Charges for one statement of so many threads. Raises StillRunning past the limit."""
        self.spent += 1 + threads / THREADS_PER_STEP
        if self.spent > self.limit:
            raise StillRunning(
                f"The trace was still running here at its limit of {self.limit:,} steps. "
                "Choose a smaller shape, or check that the loop ends."
            )
