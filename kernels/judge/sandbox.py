"""The sandbox: a fresh process, with limits on memory and processor time, for each pasted kernel.

No process is reused, so one viewer's text cannot affect another viewer's result.
"""

import pkgutil
import sys
import threading
from typing import Any

from ..refusal import Refusal
from ..source.job import Job
from ..source.parsing import tidy
from ..system.child import (
    Child,
    ChildLost,
    CpuLimitExceeded,
    Crashed,
    RemoteFunction,
    importable_name,
)

# Limits on processor time. The tracer stops itself earlier; these are for when it cannot.
WORK_SECONDS = 12  # for one trace
SWEEP_WORK_SECONDS = 60  # for a sweep, which traces many shapes
MAX_BYTES = 2 << 30
PATIENCE_SECONDS = 60  # how long to wait for a free slot, and then again for a free processor

# Sweeps are long, so they have slots of their own and never hold up a single trace.
_trace_slots = threading.BoundedSemaphore(3)
_sweep_slots = threading.BoundedSemaphore(2)
_BUSY_MESSAGE = "This machine is busy, so the kernel was not traced. Try again in a moment."


class SandboxBusy(ChildLost):
    """No slot in the sandbox came free in time. Asking again may well work."""


def in_sandbox(function: RemoteFunction, job: Job, *args: Any, sweep: bool = False) -> Any:
    """Wait for a free slot, then return `function(job, *args)` as run in the sandbox.

    `sweep` allows the time for tracing many shapes. ChildLost is raised for a fault of this
    machine, and any other Refusal for a fault of the kernel's text.
    """
    slots = _sweep_slots if sweep else _trace_slots
    cpu_seconds = SWEEP_WORK_SECONDS if sweep else WORK_SECONDS
    if not slots.acquire(timeout=PATIENCE_SECONDS):
        raise SandboxBusy(_BUSY_MESSAGE)
    try:
        return in_sandbox_now(function, job, *args, work=cpu_seconds)
    finally:
        slots.release()


def in_sandbox_now(function: RemoteFunction, job: Job, *args: Any, work: float) -> Any:
    """Return `function(job, *args)` as run in the sandbox, without waiting for a slot.

    `work` is the limit on processor time, in seconds.
    """
    tidy(job.text)  # refuses a huge text before it is sent anywhere
    name = importable_name(function)
    # A call from another thread means that a page or a progress bar needs this process to be quick.
    is_main_thread = threading.current_thread() is threading.main_thread()
    child = Child("The tracer", low_priority=not is_main_thread)
    try:
        # Starting Python can take seconds on a first run, which must not count against the kernel.
        child.call(_import_function, name, seconds=PATIENCE_SECONDS)
        return child.call(
            _call_with_memory_limit,
            name,
            job,
            *args,
            seconds=work + PATIENCE_SECONDS,
            cpu_seconds=work,
        )
    except CpuLimitExceeded as stopped:
        raise Refusal(f"{stopped} Choose a smaller shape, or look for an endless loop.") from None
    except Crashed as crash:
        raise ChildLost(f"{crash} This says nothing about whether the kernel is right.") from None
    except ChildLost:
        raise ChildLost(_BUSY_MESSAGE) from None
    finally:
        child.stop()


def _import_function(name: str) -> None:
    """In the child, import the function that is named as "module:function"."""
    pkgutil.resolve_name(name)


def _call_with_memory_limit(name: str, *args: Any) -> Any:
    """In the child, limit the address space to MAX_BYTES and then call the named function."""
    function = pkgutil.resolve_name(name)
    if sys.platform == "linux":  # other systems have only the tracer's limits on array sizes
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    try:
        return function(*args)
    except MemoryError:
        raise Refusal(
            f"The trace needs more than its limit of {MAX_BYTES >> 30} GB of memory."
        ) from None
