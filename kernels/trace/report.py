"""The short account of a trace: the verdict, the counts and the findings."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.model.access import LANES
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.findings import (
    Finding,
    FindingKind,
    WrongCell,
)
from tilescope.kernels.trace.limits import MAX_HELD_ELEMENTS, MAX_MATRIX_ELEMENTS, MAX_THREADS
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.trace.run import trace
from tilescope.kernels.trace.scale import count
from tilescope.kernels.tree.binding import Dim

MAX_WHOLE_PRODUCTS = 1 << 24
MAX_WHOLE_STEPS = 20_000


class Origin(NamedTuple):
    """A part of a pasted kernel's binding or launch."""

    name: str
    value: str
    source: str  # where the value came from; a Message if that is a line


@dataclass(frozen=True)
class Report:
    kernel: str
    block: Dim | None  # None if the text would not compile
    grid: Dim | None
    correct: bool | None  # None if the launch was not run whole
    counts: Counts
    findings: list[Finding]
    origins: list[Origin] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def wrong_cell(self) -> WrongCell | None:
        """The first in row order, whether it was stored or not."""
        cells = (finding.cell for finding in self.findings if finding.cell)
        return min(cells, key=lambda cell: (cell.row, cell.col), default=None)


def report_of(run: Trace) -> Report:
    launch = run.launch
    is_correct = run.correct and all(
        error.kind != FindingKind.COMPILE_ERROR for error in run.errors
    )
    return Report(
        launch.kernel.name, launch.block, launch.grid, is_correct, run.counts, run.findings
    )


def report_built_in(choice: Choice) -> Report:
    launch, (M, N, K) = choice.launch(), choice.shape
    per_thread = K * math.prod(choice.thread_tile)
    lanes = math.prod(choice.tiles) * max(launch.block.size, LANES)  # a small block costs a warp
    if (
        lanes * per_thread <= MAX_WHOLE_PRODUCTS
        and launch.grid.size * choice.shared_bytes <= MAX_HELD_ELEMENTS
        and per_thread <= MAX_WHOLE_STEPS
        and launch.threads <= MAX_THREADS
        and max(M * K, K * N, M * N) <= MAX_MATRIX_ELEMENTS
        and launch.threads * 2 * K * choice.entry.holds_all_of_k <= MAX_WHOLE_PRODUCTS
    ):
        return report_of(trace(launch, check=True))
    return Report(choice.kernel, launch.block, launch.grid, None, count(choice), [])
