"""The result of timing a kernel on a GPU, and the status of a request for such a timing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ..refusal import Refusal


class WrongResult(Refusal):
    """The kernel ran on the GPU, but its product differs from the reference, so it is not timed."""


@dataclass(frozen=True)
class Timing:
    """The measured time of a kernel whose result was verified, and the resources that it uses."""

    ms: float  # the median of the samples
    ms_min: float
    ms_max: float
    samples: int  # how many launches were timed
    cublas_ms: float  # cuBLAS's median time on the same matrices and the same GPU
    registers: int  # per thread
    spill_bytes: int  # per thread: its stack frame, which holds what is not in registers
    shared_bytes: int  # per block

    @property
    def share(self) -> float:
        """The kernel's speed as a fraction of cuBLAS's speed."""
        return self.cublas_ms / self.ms


def _never_stale() -> bool:
    return False


@dataclass(frozen=True)
class TimingStatus:
    """A timing, or the reason why there is none.

    The state is "done" when there is a timing, "pending" while the kernel waits for the GPU or
    runs, "missing" if it was never requested or recorded, and "failed" if it cannot be timed.
    """

    timing: Timing | None = None
    state: Literal["done", "pending", "missing", "failed"] = "done"
    note: str = ""  # tells the user why there is no timing
    # The next three fields are for a timing that was read from a recording, a file of past times.
    counters: dict[str, float] = field(default_factory=dict)  # from Nsight Compute, by name
    date: str = ""  # when it was measured
    # Tells whether the kernel has changed since it was timed. Finding out means building the
    # kernel's IR, which is slow, so this is a function that is called only on demand.
    is_stale: Callable[[], bool] = _never_stale
    is_wrong: bool = False  # whether the state is "failed" because of a wrong result

    @classmethod
    def from_refusal(cls, refusal: Refusal) -> "TimingStatus":
        """Return the "failed" status for `refusal`, an error from compiling or running a kernel."""
        return cls(state="failed", note=str(refusal), is_wrong=isinstance(refusal, WrongResult))

    @property
    def stale(self) -> bool:
        """Whether the timing was recorded from an earlier version of the kernel."""
        return self.is_stale()
