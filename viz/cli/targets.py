"""What a command may write over: only an earlier result of the same kind, and never an input."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.system.files import check_writable, has_content, read_limited

MAX_RESULT_BYTES = 1_000_000_000


class ResultKind(NamedTuple):
    name: str  # as in "a handout"
    recognises: Callable[[bytes], bool]


def check_target(path: Path, kind: ResultKind, inputs: Iterable[str | Path]) -> None:
    """Refuses a path where writing would fail or lose something. Call it before the work."""
    check_writable(path)
    if any(is_same_file(path, one) for one in inputs):
        raise Refusal(f"{path} is read by this command, so it is not written. Choose another name.")
    if has_content(path) and not holds(path, kind):
        raise Refusal(
            f"{path} exists and is not {kind.name} that Tilescope wrote, so it is kept. "
            "Choose another name, or delete it."
        )


def holds(path: Path, kind: ResultKind) -> bool:
    if not has_content(path):
        return False
    return kind.recognises(read_limited(path, min(os.path.getsize(path), MAX_RESULT_BYTES)))


def is_same_file(one: str | Path, other: str | Path) -> bool:
    """Through symbolic links, hard links and file systems that ignore case."""
    try:
        return os.path.samefile(one, other)
    except OSError:  # one does not exist yet
        return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))


@contextlib.contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """For while results are saved, when an impatient second Ctrl-C would lose them."""
    if threading.current_thread() is not threading.main_thread():  # no other gets signals
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
