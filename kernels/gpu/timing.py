"""What a measurement gives, and how the request for one stands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

WRONG = "The result on the GPU is wrong"


@dataclass(frozen=True)
class Timing:
    ms: float  # the median
    ms_min: float
    ms_max: float
    samples: int
    cublas_ms: float
    registers: int
    spill_bytes: int
    shared_bytes: int

    @property
    def share(self) -> float:
        """Of cuBLAS's speed in the same run."""
        return self.cublas_ms / self.ms


@dataclass(frozen=True)
class TimingStatus:
    """A timing, or a note on why there is none (yet)."""

    timing: Timing | None = None
    state: Literal["done", "pending", "missing", "failed"] = "done"
    note: str = ""
    counters: dict[str, float] = field(default_factory=dict)
    date: str = ""  # of a recorded timing
    is_stale: Callable[[], bool] = bool  # asked only when needed: it parses and lowers the kernel

    @property
    def is_wrong(self) -> bool:
        return self.note.startswith(WRONG)

    @property
    def stale(self) -> bool:
        """Recorded from an earlier version of the kernel."""
        return self.is_stale()
