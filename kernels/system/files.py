"""Reads and writes users' files, with a plain message when that fails."""

import contextlib
import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from tilescope.kernels.refusal import Refusal

_WHY_NOT = {
    errno.ENOENT: "its folder does not exist",
    errno.ENOTDIR: "a part of its path is a file, not a folder",
    errno.ENAMETOOLONG: "the name is too long",
    errno.ELOOP: "its symbolic links go round in a loop",
    errno.EACCES: "you may not write in its folder",
    errno.EROFS: "its disk is read-only",
}


def read_limited(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {_brief(path)}: {error.strerror}.") from None
    if len(data) > limit:
        raise Refusal(f"{_brief(path)} is larger than the limit of {limit:,} bytes.")
    return data


def has_content(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def check_writable(path: Path) -> None:
    """For before long work, so that its result is not lost at the end."""
    with _drafting(path) as (draft, target):
        draft.touch()
        if not os.path.lexists(target):  # only the file system knows which names it takes
            target.touch(exist_ok=False)
            target.unlink()


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the whole new one, even if this process is killed."""
    with _drafting(path) as (draft, target):
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            _copy_permissions(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def _copy_permissions(target: Path, draft: Path) -> None:
    """Marks that only their owner or a group could read must stay that way."""
    if not target.exists():
        return
    old = target.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):  # only root may give a file away
                os.chown(draft, owner, group)
    with contextlib.suppress(OSError):  # a memory stick has no permissions to set
        shutil.copystat(target, draft)  # on Linux this takes access control lists along
        os.utime(draft)


@contextlib.contextmanager
def _drafting(path: Path) -> Iterator[tuple[Path, Path]]:
    """A draft, and beside it the file that it will replace: a symbolic link's target."""
    if path == Path():
        raise Refusal("Cannot write a file without a name. Give one, as in --out mine.json.")
    target = Path(os.path.realpath(path))
    draft = target.parent / f".tilescope.{os.getpid()}.tmp"
    try:
        _check_replaceable(path)
        yield draft, target
    except OSError as error:
        why = _WHY_NOT.get(error.errno or 0, error.strerror)
        link = f" (a link to {_brief(target)})" if os.path.islink(path) else ""
        raise Refusal(f"Cannot write {_brief(path)}{link}: {why}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _check_replaceable(path: Path) -> None:
    """Renaming the draft would replace a device, a pipe or a read-only file without a word."""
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


def _brief(path: Path) -> str:
    text = str(path)
    return text if len(text) <= 160 else f"{text[:60]}…{text[-60:]}"
