"""Finds what `tilescope check` gives a row: every file and folder that may be someone's work."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.saved import SUFFIXES

MAX_FILES = 5000
_NOT_SUBMISSIONS = {"__pycache__", "__MACOSX", "site-packages", "node_modules"}
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pages")


class Entry(NamedTuple):
    name: str
    problem: str = ""  # why it cannot be read, where that is known without opening it
    gets_row: bool = True


def entries_in(paths: list[str]) -> list[Entry]:
    """Each once, in order. A file that is named gets a row whatever its kind."""
    found: dict[str, Entry] = {}
    for given in paths:
        for entry in _walk(given, ()) if os.path.isdir(given) else [Entry(given)]:
            key = os.path.abspath(entry.name)
            if key not in found or not found[key].gets_row:
                found[key] = entry
            if len(found) > MAX_FILES:
                raise Refusal(
                    f"There are more than the limit of {MAX_FILES:,} files in {given}. "
                    f"It was reached at {entry.name}."
                )
    return list(found.values())


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[Entry]:
    """Follows links. `above` has the real paths that led here, so that a loop of links ends."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        yield Entry(folder + os.sep, f"Cannot read this folder: {error.strerror}.")
        return
    paths = [os.path.join(folder, n) for n in names if n[0] != "." and n not in _NOT_SUBMISSIONS]
    has_row = False
    for path in sorted(paths, key=os.path.isdir):
        for entry in _walk(path, (*above, real)) if os.path.isdir(path) else [_file(path)]:
            has_row = has_row or entry.gets_row
            yield entry
    if len(above) == 1 and not has_row:  # one student's folder, in the folder of a class
        yield Entry(folder + os.sep, "This folder holds no source file.")


def _file(path: str) -> Entry:
    try:
        os.stat(path)
    except OSError as error:  # it may be a folder, such as a link to a disk that is not mounted
        what = "what this link points to" if os.path.islink(path) else "this"
        return Entry(path, f"Cannot read {what}: {error.strerror}.")
    if path.lower().endswith(_ARCHIVES):
        return Entry(path, "This is an archive. Unpack it, and check again.")
    if path.lower().endswith(_DOCUMENTS):
        return Entry(path, "This is a document, not a source file.")
    return Entry(path, gets_row=path.lower().endswith(SUFFIXES))
