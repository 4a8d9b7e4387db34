"""Calls functions in a child Python process, which can be killed when a call hangs or crashes.

Tilescope runs the GPU, the compiler and users' kernels this way. The parent pickles each request to
the child's standard input, and the child pickles its replies to standard output. `Child` is the
parent's side, and `main` is the child's. A Refusal, the exception whose message is for the user, is
passed on from the child to the caller.

This uses `subprocess`, because the standard library's other ways do not fit. With
`multiprocessing`, a forked process cannot use CUDA, and a spawned one runs the Streamlit script
again. `ProcessPoolExecutor` cannot kill one call without breaking all the others.
"""

import contextlib
import gc
import math
import os
import pickle
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from ..refusal import Refusal

# How often the parent checks a call's time limits, and the child checks that its parent is alive.
POLL_SECONDS = 0.2
ROOT = Path(__file__).resolve().parents[2]  # the folder of the `tilescope` package
_LOW_PRIORITY_FLAG = "--low-priority"
_LOW_PRIORITY_NICENESS = 10
_MAX_ERROR_CHARACTERS = 200  # an exception's text is cut to this length for the parent
_STDOUT_FD = 1
_STDERR_FD = 2
# Tracing a kernel allocates many small objects, so collecting at Python's usual rate wastes time.
_ALLOCATIONS_PER_GARBAGE_COLLECTION = 50_000

# A module-level function, or its name as "module:function" if the parent should not import it.
RemoteFunction = Callable[..., Any] | str


class ChildLost(Refusal):
    """The child process hung or died during a call. The next call starts a fresh process."""


class Crashed(ChildLost):
    """The child process ended, or the function raised an exception other than a Refusal."""


class CpuLimitExceeded(ChildLost):
    """The call used up the processor time that it was allowed."""


# The child answers a request with any number of _Progress replies, then one of the other three.
@dataclass(frozen=True)
class _Progress:
    """The function is still running, and has begun a stage such as "Compiling"."""

    stage: str


@dataclass(frozen=True)
class _Returned:
    """The function returned a value."""

    value: Any


@dataclass(frozen=True)
class _Refused:
    """The function raised a Refusal. The child can take another request."""

    refusal: Refusal


@dataclass(frozen=True)
class _Died:
    """The function raised some other exception, or the process ended. The child is not reused."""

    cause: str


_Reply = _Progress | _Returned | _Refused | _Died


def python_command(module: str) -> list[str]:
    """Return the command line for a new Python that imports `module` and calls its `main()`.

    Python's -P keeps the current folder off the path, so a user's files cannot shadow a module.
    """
    # launcher.py makes the checkout importable as `tilescope`, whatever its folder is called.
    register_package = f"import runpy; runpy.run_path({str(ROOT / 'launcher.py')!r})"
    program = f"{register_package}; from {module} import main; main()"
    return [sys.executable, "-P", "-c", program]


def importable_name(function: RemoteFunction) -> str:
    """Return the name, as "module:function", by which a child process can import `function`.

    The name is sent instead of the pickled function, because pickle rejects a function that a
    decorator has replaced in its module.
    """
    if isinstance(function, str):
        return function
    if "<" in function.__qualname__ or function.__module__ == "__main__":  # <lambda>, <locals>
        raise TypeError(f"A child process cannot import {function.__qualname__}.")
    return f"{function.__module__}:{function.__qualname__}"


class Child:
    """A child process that runs one call at a time. The first call starts the process."""

    def __init__(self, title: str, *, low_priority: bool = False) -> None:
        """`title` names the process in error messages, as in "The compiler crashed".

        With `low_priority`, the operating system lets other processes run first.
        """
        self.title = title
        self.low_priority = low_priority
        self.process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[_Reply] = queue.SimpleQueue()

    def call(
        self,
        function: RemoteFunction,
        *args: Any,
        seconds: float,
        cpu_seconds: float = math.inf,
        progress: Callable[[str], None] | None = None,
    ) -> Any:
        """Return `function(*args)` as run in the child, or raise the Refusal that it raises.

        The child is killed, and ChildLost is raised, after `seconds` of elapsed time or
        `cpu_seconds` of processor time. Each time that the function calls `report_stage(stage)` in
        the child, `progress(stage)` is called here.
        """
        deadline = time.monotonic() + seconds
        process = self._running_process()
        _send_request(process, importable_name(function), args)
        cpu_before = _cpu_seconds_used(process)
        while True:
            match self._next_reply():
                case _Returned(value):
                    return value
                case _Refused(refusal):
                    raise refusal
                case _Died(cause):
                    self.stop()
                    raise Crashed(f"{self.title} crashed ({cause}). The next run starts afresh.")
                case _Progress(stage):
                    if progress:
                        progress(stage)
                case None:  # no reply yet, so check the time limits
                    has_cpu_limit = cpu_seconds < math.inf
                    if has_cpu_limit and _cpu_seconds_used(process) - cpu_before > cpu_seconds:
                        self.stop()
                        raise CpuLimitExceeded(
                            f"{self.title} was stopped at its limit of {cpu_seconds:g} s of work."
                        )
                    if time.monotonic() >= deadline:
                        self.stop()
                        raise ChildLost(f"{self.title} was stopped at its limit of {seconds:g} s.")

    def stop(self) -> None:
        """Kill the process, if there is one. A call in progress then raises Crashed."""
        process = self.process
        if process is None:
            return
        self.process = None
        process.kill()
        process.wait()
        assert process.stdin
        with contextlib.suppress(OSError):
            process.stdin.close()

    def _running_process(self) -> subprocess.Popen[bytes]:
        """Return the child process, after starting a new one if there is none or it has ended."""
        process = self.process
        if process and process.poll() is None:
            return process
        self.stop()
        command = [*python_command(__name__), str(os.getpid())]
        if self.low_priority:
            command.append(_LOW_PRIORITY_FLAG)
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Several children run at once, so NumPy must not start a thread for every core in each.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        self.process = process
        # A thread reads the pipe, because Windows cannot wait on a pipe with a timeout.
        self._replies = queue.SimpleQueue()
        threading.Thread(
            target=_read_replies, args=(process.stdout, self._replies), daemon=True
        ).start()
        return process

    def _next_reply(self) -> _Reply | None:
        """Return the child's next reply, or None if none comes within POLL_SECONDS."""
        try:
            return self._replies.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return None


def _send_request(process: subprocess.Popen[bytes], name: str, args: tuple[Any, ...]) -> None:
    """Ask the child to call the function whose importable name is `name`, with `args`."""
    assert process.stdin
    with contextlib.suppress(OSError):  # if the child has just died, _read_replies reports that
        pickle.dump((name, args), process.stdin)
        process.stdin.flush()


def _read_replies(pipe: IO[bytes], replies: queue.SimpleQueue[_Reply]) -> None:
    """Put each reply that arrives on `pipe` in `replies`, and then `_Died` when the pipe closes."""
    with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(pipe))
    replies.put(_Died("it ended"))


def _cpu_seconds_used(process: subprocess.Popen[bytes]) -> float:
    """Return the processor time that `process` and its children have used, or 0 if it has ended."""
    try:
        child = psutil.Process(process.pid)
        # In a Windows venv, python.exe is a launcher, and the real interpreter is its child.
        family = [child, *child.children()]
        usages = [member.cpu_times() for member in family]
    except psutil.Error:
        return 0
    return sum(usage.user + usage.system for usage in usages)


# The rest of this file runs in the child.

# The pipe to the parent, which `main` opens. In any other process it stays None, so a function
# that calls `report_stage` can also be run directly.
_reply_pipe: IO[bytes] | None = None


def report_stage(stage: str) -> None:
    """Tell the parent that the running function has begun `stage`, such as "Compiling"."""
    _send_reply(_Progress(stage))


def _send_reply(reply: _Reply) -> None:
    if _reply_pipe:
        _reply_pipe.write(pickle.dumps(reply))
        _reply_pipe.flush()


def _exit_when_parent_ends(parent_id: int) -> None:
    """Wait for the parent to end, then end this process, even in the middle of a call."""
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(0)


def _lower_priority() -> None:
    # Windows has named priority classes, and other systems take a niceness.
    priority = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", _LOW_PRIORITY_NICENESS)
    with contextlib.suppress(psutil.Error):
        psutil.Process().nice(priority)


def _answer(name: str, args: tuple[Any, ...]) -> None:
    """Call the function with this importable name, and send the outcome to the parent."""
    try:
        function = pkgutil.resolve_name(name)
        _send_reply(_Returned(function(*args)))
    except Refusal as refusal:
        _send_reply(_Refused(refusal))
    except Exception as error:
        description = f"{type(error).__name__}: {str(error).strip()[:_MAX_ERROR_CHARACTERS]}"
        _send_reply(_Died(description.splitlines()[0]))


def main() -> None:
    """Answer the parent's requests, one at a time, until the parent closes the pipe or ends."""
    global _reply_pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # Replies go to a private copy of standard output. Standard output itself is redirected to
    # standard error, so that a stray `print` cannot corrupt a reply.
    _reply_pipe = os.fdopen(os.dup(_STDOUT_FD), "wb")
    os.dup2(_STDERR_FD, _STDOUT_FD)
    gc.set_threshold(_ALLOCATIONS_PER_GARBAGE_COLLECTION)
    parent_id = int(sys.argv[1])  # `Child` passes its process ID
    threading.Thread(target=_exit_when_parent_ends, args=(parent_id,), daemon=True).start()
    if _LOW_PRIORITY_FLAG in sys.argv:
        _lower_priority()
    # Requests are read here, and not by a background thread: on Windows, importing NumPy can hang
    # while another thread is reading standard input. `peek` waits, and gives b"" once input ends.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        name, args = pickle.load(sys.stdin.buffer)
        _answer(name, args)
