"""Calls functions in another Python process, which can be stopped when it hangs or crashes.

It is a plain subprocess: CUDA does not survive fork, and multiprocessing's spawn would import
the Streamlit script again.
"""

import contextlib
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

from kernels.refusal import Refusal

ROOT = Path(__file__).resolve().parent.parent
_replies: IO[bytes] | None = None


class Lost(Refusal):
    """The process hung or died. The next call starts a fresh one."""


def python_command(module: str) -> list[str]:
    """Runs `module.main()` with this project first on the path, and the current folder off it."""
    start = f"import sys; sys.path[0] = {str(ROOT)!r}; from {module} import main; main()"
    return [sys.executable, "-c", start]


class Child:
    def __init__(self, title: str) -> None:
        self.title = title
        self.process: subprocess.Popen[bytes] | None = None
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def call(
        self,
        function: str,
        *args: Any,
        seconds: float,
        progress: Callable[[str], None] | None = None,
    ) -> Any:
        """`function` is named as "module:name", so that only the child has to import it."""
        deadline = time.monotonic() + seconds
        self._send((function, args))
        while True:
            try:
                kind, payload = self._inbox.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                self.stop()
                raise Lost(f"{self.title} was stopped at its limit of {seconds:g} s.") from None
            if kind == "result":
                return payload
            if kind == "refusal":
                raise payload
            if kind != "progress":
                self.stop()
                raise Lost(f"{self.title} crashed ({payload}). The next run starts afresh.")
            if progress:
                progress(payload)

    def _send(self, request: Any) -> None:
        if not self.process or self.process.poll() is not None:
            self.stop()
            self.process = subprocess.Popen(
                python_command("kernels.child"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
            self._inbox = queue.SimpleQueue()
            inbox = self._inbox  # a reader that outlives its process keeps to the old one
            _read_all(self.process.stdout, inbox.put, lambda: inbox.put(("crash", "it ended")))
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


def _read_all(pipe: Any, deliver: Callable[[Any], None], at_end: Callable[[], None]) -> None:
    def read() -> None:
        with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                deliver(pickle.load(pipe))
        at_end()

    threading.Thread(target=read, daemon=True).start()


def report(stage: str) -> None:
    """In the child: tells the caller what it is doing now."""
    _reply("progress", stage)


def _reply(kind: str, payload: Any) -> None:
    if _replies:
        _replies.write(pickle.dumps((kind, payload)))
        _replies.flush()


def main() -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library's print cannot garble a reply
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    _read_all(sys.stdin.buffer, requests.put, lambda: os._exit(0))  # ends with its parent
    while True:
        function, args = requests.get()
        try:
            _reply("result", pkgutil.resolve_name(function)(*args))
        except Refusal as refusal:
            _reply("refusal", refusal)
        except Exception as error:
            _reply("crash", f"{type(error).__name__}: {str(error).strip()[:200]}".splitlines()[0])
