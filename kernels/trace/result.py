"""`Trace`, the result of running a kernel in the tracer, as plain data.

`trace` in run.py makes one. The animation is built from its events, and the reports on a user's
kernel from its findings and counts.
"""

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

    launch: Launch  # the kernel's typed tree, with its arguments, block and grid
    threads: Threads
    inputs: Inputs  # the matrices, alpha and beta that the run started from
    C: np.ndarray  # the output matrix when the kernel had finished
    # For each of "A", "B" and "C", a matrix with the thread that last wrote each element, or -1.
    writers: Mapping[Role, np.ndarray]
    buffers: tuple[Buffer, ...]  # descriptions of A, B and C, and then of the shared arrays
    # The assignments, accesses, products and barriers in order. Empty unless traced with `log`.
    events: tuple[Event, ...]
    has_all_events: bool  # false if `events` was cut short by the limit on its size
    costs: Mapping[Access, Cost]  # the sectors or bank passes of each access in `events`
    counts: Counts  # the totals of those costs over the whole run, even beyond `events`
    findings: list[Finding]  # mistakes and slow patterns. Empty unless traced with `check`.
    lineage: Lineage | None = None  # how each value was computed. None unless traced with `follow`.

    @property
    def shared(self) -> list[Buffer]:
        """The arrays in shared memory."""
        return [buffer for buffer in self.buffers if buffer.space == "shared"]

    @property
    def errors(self) -> list[Finding]:
        """The findings that are mistakes, as opposed to advice."""
        return [finding for finding in self.findings if finding.is_error]

    @property
    def wrong_cells(self) -> np.ndarray:
        """A mask of the cells of C that differ from the reference result."""
        return self.launch.problem.wrong_cells(self.inputs, self.C)

    @property
    def correct(self) -> bool:
        return not self.wrong_cells.any()
