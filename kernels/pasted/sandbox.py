"""Works on pasted text in a process of its own, so that no paste can harm another viewer."""

import pkgutil
import sys
import threading
from typing import Any

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.find import tidy
from tilescope.kernels.source.job import Job
from tilescope.kernels.system.child import Child, Crashed, Lost, Overworked
from tilescope.kernels.trace.limits import SWEEP_SECONDS

WORK_SECONDS = 4.4  # the tracer stops itself earlier; this is for when it cannot
SWEEP_WORK_SECONDS = SWEEP_SECONDS + 3 * WORK_SECONDS
MAX_BYTES = 2 << 30
PATIENCE_SECONDS = 60  # for a turn, and then again for the answer
# Sweeps are long, so they wait in a line of their own and never hold up a trace.
_traces, _sweeps = threading.BoundedSemaphore(3), threading.BoundedSemaphore(2)
_BUSY = "This machine is busy, so the kernel was not traced. Try again in a moment."


class Busy(Lost):
    """Asking again may well work."""


def in_sandbox(function: str, job: Job, *args: Any, sweep: bool = False) -> Any:
    """Raises Lost for a fault of the server's, and any other Refusal for one of the text's."""
    slots, work = (_sweeps, SWEEP_WORK_SECONDS) if sweep else (_traces, WORK_SECONDS)
    if not slots.acquire(timeout=PATIENCE_SECONDS):
        raise Busy(_BUSY)
    try:
        return apart(function, job, *args, work=work)
    finally:
        slots.release()


def apart(function: str, job: Job, *args: Any, work: float) -> Any:
    """The same without waiting for a turn, and with `work` seconds of processor time."""
    tidy(job.text)  # refuses a huge text before it is sent anywhere
    # A page, or a progress bar, needs the main process to stay quick.
    child = Child("The tracer", polite=threading.current_thread() is not threading.main_thread())
    try:
        # Starting Python can take seconds on a first run, and that is no work of the kernel's.
        child.call(f"{__name__}:preload", function, seconds=PATIENCE_SECONDS)
        return child.call(
            f"{__name__}:limited", function, job, *args, seconds=work + PATIENCE_SECONDS, work=work
        )
    except Overworked as stopped:
        raise Refusal(f"{stopped} Choose a smaller shape, or look for an endless loop.") from None
    except Crashed as crash:
        raise Lost(f"{crash} This says nothing about whether the kernel is right.") from None
    except Lost:
        raise Lost(_BUSY) from None
    finally:
        child.stop()


def preload(function: str) -> None:
    """In the child: imports the module of a function that is named as "module:name"."""
    pkgutil.resolve_name(function)


def limited(function: str, *args: Any) -> Any:
    work = pkgutil.resolve_name(function)
    if sys.platform == "linux":  # elsewhere the tracer's own limits on array sizes stand alone
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    try:
        return work(*args)
    except MemoryError:
        raise Refusal(
            f"The trace needs more than its limit of {MAX_BYTES >> 30} GB of memory."
        ) from None
