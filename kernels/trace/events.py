"""The trace that a run leaves: what every thread computed, read and wrote, in order."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernels.trace.values import Mask, Value

if TYPE_CHECKING:
    from kernels.trace.memory import Buffer


@dataclass(slots=True)
class Event:
    line: int  # the line to show: for a small helper, the line that called it
    mask: Mask


@dataclass(slots=True)
class Assignment(Event):
    name: str
    value: Value


@dataclass(slots=True)
class Access(Event):
    buffer: "Buffer"
    store: bool
    width: int  # in elements
    address: Value
    values: list[Value]
    cost: Value  # sectors or wavefronts, for each warp
    conflicts: Value  # the wavefronts beyond the fewest possible


@dataclass(slots=True)
class Product(Event):
    a: Value  # Data, with its origin
    b: Value
    total: Value  # the sum that it went into


@dataclass(slots=True)
class Barrier(Event):
    pass


@dataclass
class Counts:
    """Whole-launch totals, as Nsight Compute defines them. Shared loads are as written."""

    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    shared_conflict_wavefronts: int = 0  # of the above, those caused by bank conflicts
    global_load_elements: int = 0  # floats of A and B that threads asked for


ERRORS = (
    "out-of-bounds",
    "divergent-barrier",
    "race",
    "unwritten-read",
    "unwritten-output",
    "wrong-result",
)
KINDS = (*ERRORS, "uncoalesced", "bank-conflict", "float64")  # causes before their effects


@dataclass
class Finding:
    kind: str
    line: int
    message: str
    moment: int = 0  # an index into the events
    thread: int = 0  # counted through the whole launch
    element: tuple[str, int] | None = None  # the array and address to point at

    @property
    def is_error(self) -> bool:
        return self.kind in ERRORS
