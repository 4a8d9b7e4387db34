"""Where a page's times come from: this machine's GPU or a recording, and never a mix."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tilescope.kernels.choices.catalog import KERNELS, defaults
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.presets import headline_size
from tilescope.kernels.gpu import live
from tilescope.kernels.gpu.migrations import is_current
from tilescope.kernels.gpu.recording import Recording, shipped
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import Device, lacks, short_name
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.job import Job
from tilescope.viz.player.deck import Action, Card
from tilescope.viz.workers.pool import in_worker_process, shared_cache


@dataclass
class Options:
    """Set by `tilescope serve` before the server starts."""

    recording: Recording | None = None
    allow_custom_kernels: bool = False
    lessons: tuple[Path, ...] = ()


OPTIONS = Options()
_opening = threading.Lock()


@cache
def _open_queue() -> live.Queue | str:
    if OPTIONS.recording:
        return "The app was started with this recording."
    try:
        return live.Queue(live.open_gpu())
    except Refusal as refusal:
        return str(refusal)


@shared_cache(2048)
@in_worker_process
def _is_current(code_hash: str, choice: Choice) -> bool:
    return is_current(code_hash, choice)


@dataclass(frozen=True)
class Recorded:
    recording: Recording
    why: str = ""  # why there is no live run
    lack: str = ""  # what the viewer's own GPU lacks, where this stands in for it
    is_live = False

    @property
    def device(self) -> Device:
        return self.recording.device

    @property
    def choices(self) -> list[Choice]:
        """Those that today's kernels can run."""
        kept = (row.choice for row in self.recording.rows.values())
        return [
            c
            for c in kept
            if c.kernel in KERNELS and c.settings.keys() == defaults(c.kernel).keys()
        ]

    @property
    def label(self) -> str:
        return f"Recorded on {short_name(self.device)}, {self.recording.date}."

    def status(self, choice: Choice, run: bool = True) -> TimingStatus:
        problem = choice.problem()
        return (
            TimingStatus(state="failed", note=problem)
            if problem
            else self.recording.status(choice, _is_current)
        )


@dataclass
class Live:
    """One run of a page, for one viewer. What it asks for first is measured first."""

    queue: live.Queue
    viewer: str
    seen: dict[Job, TimingStatus] = field(default_factory=dict)
    why = lack = ""
    is_live = True

    @property
    def device(self) -> Device:
        return self.queue.gpu.device

    @property
    def label(self) -> str:
        return f"Measured here, on {short_name(self.device)}."

    def status(self, choice: Choice, run: bool = True) -> TimingStatus:
        problem = choice.problem()
        return (
            TimingStatus(state="failed", note=problem)
            if problem
            else self.status_of_job(choice.job(), run)
        )

    def status_of_job(self, job: Job, run: bool = True) -> TimingStatus:
        if run:
            self.queue.want(self.viewer, [*self.seen, job])
        status = self.queue.status(self.viewer, job)
        if run:
            self.seen[job] = status
        return status

    def has_news(self) -> bool:
        self.queue.want(self.viewer, list(self.seen))
        return any(self.queue.status(self.viewer, job) != old for job, old in self.seen.items())


Timings = Recorded | Live


def timings_for(viewer: str) -> Timings:
    with _opening:  # so that first visitors share one worker, and one reading of the recording
        queue, recording = _open_queue(), shipped()
    if isinstance(queue, str):
        return Recorded(OPTIONS.recording or recording, queue)
    return Live(queue, viewer)


def able_to_run(timings: Timings, *choices: Choice | None) -> Timings:
    """The shipped recording, if this GPU lacks the instructions of one of these."""
    for choice in filter(None, choices):
        if lack := lacks(timings.device.capability, choice.inputs):
            return Recorded(shipped(), lack=lack)
    return timings


def every_source(timings: Timings) -> list[Timings]:
    return [timings, Recorded(shipped())]


def big_size(timings: Timings) -> int:
    return headline_size(timings.device)


def provenance(timings: Timings, statuses: Iterable[TimingStatus]) -> str:
    """Where and when these times were taken. It is Numba, whichever language is on the screen."""
    statuses = list(statuses)
    label = timings.label.removesuffix(".")
    dates = sorted({status.date for status in statuses if status.date})
    if dates and not timings.is_live:
        period = dates[0] if len(dates) == 1 else f"{dates[0]} to {dates[-1]}"
        label = f"Recorded on {short_name(timings.device)}, {period}"
    if any(status.stale for status in statuses):
        return f"{label}, in Numba. From an earlier version of the kernel."
    return f"{label}, in Numba."


def with_provenance(card: Card, timings: Timings, statuses: list[TimingStatus]) -> Card:
    """Adds where the times come from, any failure, and the way to measure (again)."""
    failure = next((status.note for status in statuses if status.state == "failed"), "")
    card.note = " ".join(
        filter(None, [card.note, provenance(timings, statuses), failure or timings.why])
    )
    card.busy = any(status.state == "pending" for status in statuses)
    if not timings.is_live and timings.why:
        card.actions.append(Action("How to measure", href="#measure-it-yourself"))
    elif timings.is_live and not card.busy:
        card.actions.append(Action("Measure again", {"again": "true"}))
    return card
