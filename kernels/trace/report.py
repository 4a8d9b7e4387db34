"""The short account of a trace: the verdict, the counts and the findings."""

import math
from dataclasses import dataclass

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.model.access import LANES
from tilescope.kernels.source.launch import Job
from tilescope.kernels.trace.diagnose import diagnose
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.limits import MAX_MATRIX_ELEMENTS, MAX_THREADS
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.trace.run import trace
from tilescope.kernels.trace.scale import count
from tilescope.kernels.tree.binding import Dim

MAX_WHOLE_PRODUCTS = 1 << 24
MAX_WHOLE_STEPS = 20_000


@dataclass(frozen=True)
class Report:
    kernel: str
    block: Dim
    grid: Dim
    correct: bool | None  # None if the launch was not run whole
    counts: Counts
    findings: list[Finding]


def report_of(run: Trace) -> Report:
    launch = run.launch
    return Report(
        launch.kernel.name, launch.block, launch.grid, run.correct, run.counts, run.findings
    )


def report_pasted(job: Job) -> Report:
    return report_of(diagnose(job))


def report_built_in(choice: Choice) -> Report:
    launch, (M, N, K) = choice.launch(), choice.shape
    per_thread = K * math.prod(choice.thread_tile)
    lanes = launch.grid.size * max(launch.block.size, LANES)  # a small block still costs a warp
    if (
        lanes * per_thread <= MAX_WHOLE_PRODUCTS
        and per_thread <= MAX_WHOLE_STEPS
        and launch.threads <= MAX_THREADS
        and max(M * K, K * N, M * N) <= MAX_MATRIX_ELEMENTS
        and launch.threads * 2 * K * choice.entry.holds_all_of_k <= MAX_WHOLE_PRODUCTS
    ):
        return report_of(trace(launch, check=True))
    return Report(choice.kernel, launch.block, launch.grid, None, count(choice), [])
