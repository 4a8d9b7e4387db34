"""Reads and writes users' files. Any failure becomes a Refusal, whose message is for the user.

A file is written atomically: the text goes to a temporary file, the "draft", which is then renamed
over the target.
"""

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from ..refusal import Refusal

_MAX_PATH_CHARACTERS = 160  # a message shows only the two ends of a longer path
_PATH_END_CHARACTERS = 60
_UNCHANGED_ID = -1  # tells `os.chown` to leave the owner or the group as it is

# Each of these completes the message "Cannot write PATH: ".
_WRITE_FAILURE_REASONS = {
    errno.ENOENT: "its folder does not exist",
    errno.ENOTDIR: "a part of its path is a file, not a folder",
    errno.ENAMETOOLONG: "the name is too long",
    errno.ELOOP: "its symbolic links go round in a loop",
    errno.EACCES: "you may not write in its folder",
    errno.EROFS: "its disk is read-only",
}


def read_limited(path: Path, limit: int) -> bytes:
    """Return the file's contents, or refuse if it is unreadable or over `limit` bytes long."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {_shortened(path)}: {error.strerror}.") from None
    if len(data) > limit:
        raise Refusal(f"{_shortened(path)} is larger than the limit of {limit:,} bytes.")
    return data


def has_content(path: Path) -> bool:
    """Return whether `path` is a regular file that is not empty."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written. Call this before long work, so as not to waste it."""
    with _draft_beside(path) as (draft, target):
        draft.touch()
        # The only sure way to learn whether the file system accepts a name is to create the file.
        if not os.path.lexists(target):
            target.touch(exist_ok=False)
            target.unlink()


def write_atomically(path: Path, text: str) -> None:
    """Write `text` to `path`.

    A reader sees the old file or the whole new one, even if this process is killed.
    """
    with _draft_beside(path) as (draft, target):
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            _copy_permissions(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def _copy_permissions(target: Path, draft: Path) -> None:
    """Give `draft` the owner and permissions of `target`, so that a private file stays private."""
    if not target.exists():
        return
    target_status = target.stat()
    if sys.platform != "win32":
        # Group and owner are set separately, since only root may change the owner.
        with contextlib.suppress(OSError):
            os.chown(draft, uid=_UNCHANGED_ID, gid=target_status.st_gid)
        with contextlib.suppress(OSError):
            os.chown(draft, uid=target_status.st_uid, gid=_UNCHANGED_ID)
    with contextlib.suppress(OSError):  # some file systems, such as FAT, have no permissions
        shutil.copystat(target, draft)  # on Linux this takes access control lists along
        os.utime(draft)  # resets the modification time, which copystat also copied


@contextlib.contextmanager
def _draft_beside(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the path of a temporary draft, and that of the target which the draft is to replace.

    The target is `path` with its symbolic links resolved, and the draft is in the target's folder.
    On leaving, the draft is deleted, and an OSError becomes a Refusal.
    """
    if path == Path(""):
        raise Refusal("Cannot write a file without a name. Give one, as in --out mine.json.")
    target = Path(os.path.realpath(path))
    draft = target.parent / f".tilescope.{os.getpid()}.tmp"
    try:
        _check_replaceable(path)
        yield draft, target
    except OSError as error:
        reason = _WRITE_FAILURE_REASONS.get(error.errno or 0, error.strerror)
        link = f" (a link to {_shortened(target)})" if os.path.islink(path) else ""
        raise Refusal(f"Cannot write {_shortened(path)}{link}: {reason}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _check_replaceable(path: Path) -> None:
    """Raise OSError unless `path` is absent or is a regular file that may be written.

    A rename would silently replace a device, a pipe or a read-only file. The errors raised here
    have errno 0, so that `_draft_beside` quotes their text after "Cannot write PATH: ".
    """
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return
    if stat.S_ISDIR(mode):
        raise OSError(0, "it is a folder; name a file in it")
    if not stat.S_ISREG(mode):
        raise OSError(0, "it is a device or a pipe, not a file")
    if not os.access(path, os.W_OK):
        raise OSError(0, "the file is read-only")


def _shortened(path: Path) -> str:
    """Return `path` as text for a message, with the middle of a very long one left out."""
    text = str(path)
    if len(text) <= _MAX_PATH_CHARACTERS:
        return text
    return f"{text[:_PATH_END_CHARACTERS]}…{text[-_PATH_END_CHARACTERS:]}"
