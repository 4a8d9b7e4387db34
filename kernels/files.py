"""Reads and writes users' files, with a plain message when that fails."""

import os
from pathlib import Path

from kernels.refusal import Refusal


def read_limited(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise Refusal(f"{path} is larger than the limit of {limit:,} bytes.")
    return data


def check_writable(path: Path) -> None:
    """For before long work, so that its result is not lost at the end."""
    if path.is_dir():
        raise Refusal(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise Refusal(f"Cannot write {path}: its folder is missing or read-only.")


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the whole new one, even if this process is killed."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
