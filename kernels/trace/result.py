"""A trace: all that a run leaves behind, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tilescope.kernels.trace.events import Access, Buffer, Counts, Event
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.lineage import Lineage
from tilescope.kernels.trace.meter import Cost
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.tree.binding import Launch, Role
from tilescope.kernels.tree.problem import Inputs


@dataclass(frozen=True)
class Trace:
    launch: Launch
    threads: Threads
    inputs: Inputs
    C: np.ndarray
    writers: Mapping[Role, np.ndarray]  # the last thread to write each element, or -1
    buffers: tuple[Buffer, ...]  # the matrices, then the shared arrays
    events: tuple[Event, ...]
    is_whole: bool  # whether `events` reaches the end of the run
    costs: Mapping[Access, Cost]  # of the accesses among `events`
    counts: Counts  # of the whole run
    findings: list[Finding]
    lineage: Lineage | None = None

    @property
    def shared(self) -> list[Buffer]:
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
