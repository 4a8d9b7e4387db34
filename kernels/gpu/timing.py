"""What a measurement gives."""

from dataclasses import dataclass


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
