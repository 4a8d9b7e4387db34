"""Works on pasted text in a process of its own, so that no paste can harm another viewer."""

import pkgutil
import sys
import threading
from typing import Any

from kernels.child import Child, Lost
from kernels.refusal import Refusal
from kernels.source.find import tidy
from kernels.source.launch import Job
from kernels.trace.diagnose import SWEEP_SECONDS

HARD_SECONDS = 4.2  # the tracer stops itself earlier; this is for when it cannot
MAX_BYTES = 2 << 30
SWEEP_HARD_SECONDS = SWEEP_SECONDS + HARD_SECONDS
# Sweeps are long, so they wait in a line of their own and never hold up a trace.
_traces, _sweeps = threading.BoundedSemaphore(3), threading.BoundedSemaphore(1)


def in_sandbox(function: str, job: Job, *args: Any, seconds: float = HARD_SECONDS) -> Any:
    tidy(job.text)  # refuses a huge text before it is sent anywhere
    slots = _sweeps if seconds > HARD_SECONDS else _traces
    if not slots.acquire(timeout=10):
        raise Lost("The server is busy tracing other people's kernels. Try again in a moment.")
    child = Child("The trace")
    try:
        return child.call("kernels.trace.sandbox:limited", function, job, *args, seconds=seconds)
    except Lost as lost:
        raise Lost(f"{lost} Look for an endless loop, or choose a smaller shape.") from None
    finally:
        child.stop()
        slots.release()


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
