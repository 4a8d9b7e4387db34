"""Times kernels on this machine's GPU, for the command line and for the web server.

`Gpu` runs one job at a time in a worker process. A job is a kernel's source text with its shape and
launch settings. The web server puts a `GpuQueue` in front of the `Gpu`, so that its viewers
(browser sessions) take turns. A Refusal is an exception with a message for the user.
"""

import math
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from types import ModuleType

from ..model.devices import Device
from ..refusal import Refusal
from ..source.job import Job
from ..system.child import Child, ChildLost
from . import worker as cuda_worker
from .compile import Binary
from .timing import Timing, TimingStatus

START_SECONDS = 60  # the limit for starting CUDA
RUN_SECONDS = 90  # the limit for compiling, checking and timing one job
MAX_WAITING_VIEWERS = 128
MAX_JOBS_PER_VIEWER = 96
MAX_RESULTS = 2048  # finished jobs whose results are cached; the oldest are dropped
# A page repeats its request while it waits. After this long a silence, its viewer is taken to have
# left, and their jobs are dropped.
ABANDONED_AFTER_SECONDS = 15
# A crash or a hang may not be the job's fault, so such a failure is cached only for this long.
RETRY_SECONDS = 20


class Gpu:
    """This machine's GPU, driven by a worker process that is replaced if it crashes or hangs."""

    def __init__(self, worker: ModuleType = cuda_worker, seconds: float = RUN_SECONDS) -> None:
        """Start the worker process, or raise a Refusal that says why no GPU is usable.

        `worker` is the module whose functions the process runs: `describe` the GPU, `build` a
        kernel and `run` it. Tests pass a stand-in. `seconds` is the time limit for each job.
        """
        self.worker = worker
        self.seconds = seconds
        # The worker process. Its title starts error messages, as in "The GPU run crashed".
        self.child = Child(title="The GPU run")
        try:
            self.device: Device = self.child.call(worker.describe, seconds=START_SECONDS)
        except ChildLost as lost:  # the process hung or died
            self.child.stop()
            raise Refusal(f"CUDA did not start here: {lost}") from None
        except Refusal as refusal:
            self.child.stop()
            raise Refusal(refusal.reason) from None

    def run(
        self, job: Job, binary: Binary | None = None, progress: Callable[[str], None] | None = None
    ) -> Timing:
        """Check the result of `job` and time it, after compiling it unless `binary` is given.

        `progress` is called as each stage begins, with a name such as "Compiling". This raises
        WrongResult if the kernel computes the wrong matrix, and ChildLost if the worker hangs or
        dies.
        """
        has_started = False

        def on_stage(stage: str) -> None:
            nonlocal has_started
            has_started = True
            if progress:
                progress(stage)

        def attempt() -> Timing:
            return self.child.call(
                self.worker.run, job, binary, seconds=self.seconds, progress=on_stage
            )

        try:
            return attempt()
        except ChildLost:
            if has_started:
                raise
            # The worker died before it reported this job's first stage, so the job is not to blame.
            # A second call starts a fresh worker.
            return attempt()


def open_gpu() -> Gpu:
    """Return this machine's GPU, or raise a Refusal that says why there is no usable one."""
    if find_spec("cupy") and find_spec("numba_cuda"):
        return Gpu()
    if shutil.which("nvidia-smi"):  # cu12 and cu13 are the pip extras that install those packages
        raise Refusal(
            "There is an NVIDIA driver here, but the cu12 or cu13 extra is not installed."
        )
    raise Refusal("No CUDA GPU was found here.")


@dataclass
class _ViewerRequest:
    """The jobs that one viewer is waiting for, the most urgent first."""

    jobs: list[Job]
    asked_at: float  # by time.monotonic()


@dataclass(frozen=True)
class _CachedResult:
    """A finished job's timing or failure, and the moment at which the cache forgets it."""

    status: TimingStatus
    expires_at: float = math.inf  # by time.monotonic()


class GpuQueue:
    """Shares the GPU among viewers, who take turns with one job each.

    Identical jobs share one run and one cached result. A background thread runs the jobs.
    """

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        # This lock guards the attributes below. It is notified when a request arrives.
        self._changed = threading.Condition()
        # The queue, keyed by the viewer's session ID. The first viewer is served next.
        self._requests: OrderedDict[str, _ViewerRequest] = OrderedDict()
        self._results: OrderedDict[Job, _CachedResult] = OrderedDict()  # the oldest first
        self._running_job: Job | None = None
        self._running_stage = ""  # what the running job is doing, such as "Compiling"
        threading.Thread(target=self._run_jobs, daemon=True).start()

    def want(self, viewer: str, jobs: list[Job]) -> None:
        """Ask for `jobs` to be timed for `viewer`, in place of any that they asked for before.

        `viewer` is a session's ID, and `jobs` has the most urgent job first. A viewer who is
        already in the queue keeps their place. A new viewer is not admitted while the queue is
        full.
        """
        with self._changed:
            unfinished = [job for job in jobs if not self._cached_status(job)]
            if not unfinished:
                self._requests.pop(viewer, None)
            elif viewer in self._requests or len(self._requests) < MAX_WAITING_VIEWERS:
                accepted = unfinished[:MAX_JOBS_PER_VIEWER]
                self._requests[viewer] = _ViewerRequest(accepted, time.monotonic())
                self._changed.notify()

    def forget(self, job: Job) -> None:
        """Drop the cached result of `job`, so that the next request measures it again."""
        with self._changed:
            self._results.pop(job, None)

    def status(self, viewer: str, job: Job) -> TimingStatus:
        """Return the result of `job`, or else how far `viewer`'s request for it has got."""
        with self._changed:
            if cached := self._cached_status(job):
                return cached
            if job == self._running_job:
                return TimingStatus(state="pending", note=f"{self._running_stage}…")
            waiting_viewers = list(self._requests)
            if viewer in waiting_viewers and job in self._requests[viewer].jobs:
                place = waiting_viewers.index(viewer) + 1
                note = f"Waiting for the GPU: place {place} of {len(waiting_viewers)}"
                return TimingStatus(state="pending", note=note)
            if len(waiting_viewers) >= MAX_WAITING_VIEWERS:
                return TimingStatus(
                    state="pending", note="The GPU queue is full; waiting for a place"
                )
            return TimingStatus(state="missing", note="not measured yet")

    def _cached_status(self, job: Job) -> TimingStatus | None:
        """Return the result of `job`, or None if the job has not run or its result has expired."""
        result = self._results.get(job)
        if result and time.monotonic() < result.expires_at:
            return result.status
        return None

    def _run_jobs(self) -> None:
        """Run the queued jobs and cache their results, for ever. This is the background thread."""
        while True:
            job = self._take_next_job()
            result = self._measure(job)
            with self._changed:
                self._results[job] = result
                self._running_job = None
                while len(self._results) > MAX_RESULTS:
                    self._results.popitem(last=False)

    def _take_next_job(self) -> Job:
        """Wait for a job, mark it as running, and send its viewer to the back of the queue."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._requests)
                viewer, request = self._requests.popitem(last=False)
                request.jobs = [job for job in request.jobs if not self._cached_status(job)]
                viewer_has_left = time.monotonic() - request.asked_at >= ABANDONED_AFTER_SECONDS
                if viewer_has_left or not request.jobs:
                    continue
                self._running_job = request.jobs.pop(0)
                self._running_stage = "Starting"
                if request.jobs:
                    self._requests[viewer] = request
                return self._running_job

    def _measure(self, job: Job) -> _CachedResult:
        """Run `job` on the GPU, and return its timing or its failure."""
        try:
            timing = self.gpu.run(job, progress=self._set_stage)
            return _CachedResult(TimingStatus(timing))
        except ChildLost as lost:  # the worker hung or died
            retry_at = time.monotonic() + RETRY_SECONDS
            return _CachedResult(TimingStatus.from_refusal(lost), expires_at=retry_at)
        except Refusal as refusal:
            return _CachedResult(TimingStatus.from_refusal(refusal))

    def _set_stage(self, stage: str) -> None:
        self._running_stage = stage
