"""The result of tracing a launch, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..tree.binding import Launch
from ..tree.problem import Inputs, Role
from .events import Access, Buffer, Counts, Event
from .findings import Finding
from .lineage import Lineage
from .meter import Cost
from .threads import Threads


@dataclass(frozen=True)
class Trace:
    """What one run of a launch computed, what it cost, and what was wrong with it."""

    launch: Launch
    threads: Threads
    inputs: Inputs  # the matrices, alpha and beta that the run started from
    C: np.ndarray  # as the kernel left it
    writers: Mapping[Role, np.ndarray]  # for A, B and C: each element's last writing thread, or -1
    buffers: tuple[Buffer, ...]  # A, B and C, then the shared arrays
    events: tuple[Event, ...]  # empty unless `run.trace` was called with `log`
    is_whole: bool  # whether `events` reaches the end of the run
    costs: Mapping[Access, Cost]  # the cost of each access in `events`
    counts: Counts  # totals for the whole run, logged or not
    findings: list[Finding]  # empty unless `run.trace` was called with `check`
    lineage: Lineage | None = None  # how each value was computed, if that was recorded

    @property
    def shared(self) -> list[Buffer]:
        """The arrays in shared memory."""
        return [buffer for buffer in self.buffers if buffer.space == "shared"]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def wrong(self) -> np.ndarray:
        """A mask of the cells of C that differ from the reference result."""
        return self.launch.problem.wrong_cells(self.inputs, self.C)

    @property
    def correct(self) -> bool:
        return not self.wrong.any()
