"""Guards the files that commands write.

A command may write over only an earlier result of the same kind, and never over one of its inputs.
"""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...kernels.refusal import Refusal
from ...kernels.system.files import check_writable, has_content, read_limited

MAX_RESULT_BYTES = 1_000_000_000  # the largest existing file that is read to tell its kind


class ResultKind(NamedTuple):
    """A kind of file that a command writes."""

    name: str  # for messages, as in "a handout"
    recognises: Callable[[bytes], bool]  # whether a file with these contents is of this kind


def check_target(path: Path, kind: ResultKind, inputs: Iterable[str | Path]) -> None:
    """Refuse a `path` where writing would fail or lose something. Call this before the work."""
    check_writable(path)
    if any(is_same_file(path, input_path) for input_path in inputs):
        raise Refusal(f"{path} is read by this command, so it is not written. Choose another name.")
    if has_content(path) and not holds_result(path, kind):
        raise Refusal(
            f"{path} exists and is not {kind.name} that Tilescope wrote, so it is kept. "
            "Choose another name, or delete it."
        )


def holds_result(path: Path, kind: ResultKind) -> bool:
    """Return whether the file at `path` holds a result of this `kind`."""
    if not has_content(path):
        return False
    return kind.recognises(read_limited(path, min(os.path.getsize(path), MAX_RESULT_BYTES)))


def is_same_file(first: str | Path, second: str | Path) -> bool:
    """Return whether two paths name one file, even through links or differences of case."""
    try:
        return os.path.samefile(first, second)
    except OSError:  # at least one of the files does not exist yet
        return _canonical(first) == _canonical(second)


def _canonical(path: str | Path) -> str:
    return os.path.normcase(os.path.realpath(path))


@contextlib.contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """Ignore Ctrl-C in the `with` block, so that a second press cannot lose results being saved."""
    if threading.current_thread() is not threading.main_thread():  # only it receives signals
        yield
        return
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
