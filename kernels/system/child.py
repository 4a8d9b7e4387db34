"""Calls functions in another Python process, which can be stopped when it hangs or crashes.

It is a plain subprocess: CUDA does not survive fork, and multiprocessing's spawn would import
the Streamlit script again.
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
from pathlib import Path
from typing import IO, Any

import psutil

from tilescope.kernels.refusal import Refusal

WATCH_SECONDS = 0.2
ROOT = Path(__file__).resolve().parents[2]
_replies: IO[bytes] | None = None


class Lost(Refusal):
    """The process hung or died. The next call starts a fresh one."""


class Crashed(Lost):
    """The process ended, or the function raised what it should not."""


class Overworked(Lost):
    """The call used up the processor time that it was allowed."""


def python_command(module: str) -> list[str]:
    """Runs `module.main()` from this copy of the project, with the current folder off the path."""
    adopt = f"import runpy; runpy.run_path({str(ROOT / 'launcher.py')!r})"
    return [sys.executable, "-P", "-c", f"{adopt}; from {module} import main; main()"]


class Child:
    def __init__(self, title: str, polite: bool = False) -> None:
        """A polite child leaves the processor to the server whenever both want it."""
        self.title, self.polite = title, polite
        self.process: subprocess.Popen[bytes] | None = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def call(
        self,
        function: str,
        *args: Any,
        seconds: float,
        work: float = math.inf,
        progress: Callable[[str], None] | None = None,
    ) -> Any:
        """`function` is named as "module:name", so that only the child has to import it.

        `seconds` limits the wait, and `work` the processor time that the child spends meanwhile.
        """
        deadline = time.monotonic() + seconds
        self._send((function, args))
        work_before = self._work_done()
        while True:
            try:
                kind, payload = self._inbox.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                if work < math.inf and self._work_done() - work_before > work:
                    self.stop()
                    raise Overworked(
                        f"{self.title} was stopped at its limit of {work:g} s of work."
                    ) from None
                if time.monotonic() < deadline:
                    continue
                self.stop()
                raise Lost(f"{self.title} was stopped at its limit of {seconds:g} s.") from None
            if kind == "result":
                return payload
            if kind == "refusal":
                raise payload
            if kind != "progress":
                self.stop()
                raise Crashed(f"{self.title} crashed ({payload}). The next run starts afresh.")
            if progress:
                progress(payload)

    def _work_done(self) -> float:
        assert self.process
        try:
            started = psutil.Process(self.process.pid)
            # In a Windows venv, python.exe only starts the real one.
            return sum(sum(p.cpu_times()[:2]) for p in [started, *started.children()])
        except psutil.Error:
            return 0  # it has ended, and the reader is about to say so

    def _send(self, request: Any) -> None:
        if not self.process or self.process.poll() is not None:
            self.stop()
            self.process = subprocess.Popen(
                [
                    *python_command("tilescope.kernels.system.child"),
                    str(os.getpid()),
                    str(int(self.polite)),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
            self._inbox = queue.SimpleQueue()
            reading = (self.process.stdout, self._inbox)
            threading.Thread(target=_read_replies, args=reading, daemon=True).start()
        assert self.process.stdin
        with contextlib.suppress(OSError):  # if it has just died, the reader says so
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                assert process.stdin
                process.stdin.close()


def _read_replies(pipe: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(pipe))
    inbox.put(("crash", "it ended"))


def report(stage: str) -> None:
    """In the child: tells the caller what it is doing now."""
    _reply("progress", stage)


def _reply(kind: str, payload: Any) -> None:
    if _replies:
        _replies.write(pickle.dumps((kind, payload)))
        _replies.flush()


def _end_with(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        watched = psutil.Process(parent)
        while watched.is_running() and watched.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(0)


def main() -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's print cannot garble a reply
    gc.set_threshold(50_000)  # a trace makes many short-lived objects
    parent, polite = map(int, sys.argv[1:])
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if polite:
        with contextlib.suppress(psutil.Error):
            psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    # No read is pending during a call: on Windows, one can hang the first import of NumPy.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, args = pickle.load(sys.stdin.buffer)
        try:
            _reply("result", pkgutil.resolve_name(function)(*args))
        except Refusal as refusal:
            _reply("refusal", refusal)
        except Exception as error:
            _reply("crash", f"{type(error).__name__}: {str(error).strip()[:200]}".splitlines()[0])
