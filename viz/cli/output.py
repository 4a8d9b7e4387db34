"""What the commands print: messages, tables and progress bars, and their exit statuses.

Text from users is never read as markup or as terminal control codes.
"""

import io
import os
import sys
import unicodedata
from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

EXIT_REFUSED = 2  # the command declined its input, or could not write its output
# A shell reports death by a signal as 128 plus the signal's number.
EXIT_INTERRUPTED = 130  # SIGINT
EXIT_BROKEN_PIPE = 141  # SIGPIPE

_AMPLE_WIDTH = 1000  # in characters: so wide that no table has to wrap

# Unicode's control, format and surrogate characters, and its line and paragraph separators.
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")


class _Console(Console):
    """A Rich console that raises on a broken pipe. Rich's own would exit and lose results."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def escape_what_cannot_be_encoded() -> None:
    """Make standard output print an escape for a character that its encoding lacks, not raise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def discard_further_output(stream: TextIO) -> None:
    """Point a broken `stream` at the null device, so that Python's last flush does not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: object, error: bool = False) -> None:
    """Print `text` on standard output or, with `error`, on standard error.

    If standard error is closed, the text is dropped so that the work goes on.
    """
    console = _Console(markup=False, emoji=False, highlight=False, stderr=error)
    try:
        console.print(without_controls(str(text), keep="\n"), soft_wrap=True)
    except OSError:
        if not error:
            raise
        discard_further_output(sys.stderr)


def without_controls(text: str, keep: str = "") -> str:
    """Return `text` with "?" for each control character, except those in `keep`.

    Names and messages come from users' files, and must not steer the terminal.
    """
    return "".join(
        "?" if unicodedata.category(char) in _CONTROL_CATEGORIES and char not in keep else char
        for char in text
    )


def console_safe(text: str, keep: str = "") -> str:
    """Return `text` without control characters, or the signs that a Windows console may lack."""
    return without_controls(text.replace("≈ ", "~").replace("µ", "u"), keep)


def print_table(
    rows: Sequence[Sequence[str]], right_align_from: int = 1, wrapping_column: int | None = 1
) -> None:
    """Print a table whose headings are the first of `rows`.

    `right_align_from` and `wrapping_column` are indices of columns. No other column may wrap, so
    if `wrapping_column` is None, the table may be wider than the terminal.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, heading in enumerate(rows[0]):
        table.add_column(
            without_controls(heading),
            justify="right" if column >= right_align_from else "left",
            no_wrap=column != wrapping_column,
        )
    for row in rows[1:]:
        table.add_row(*map(without_controls, row))
    width = _AMPLE_WIDTH if wrapping_column is None else None
    console = _Console(markup=False, emoji=False, highlight=False, width=width)
    console.print(table)


def progress() -> Progress:
    """Return a progress bar on standard error, which is disabled unless that is a terminal."""
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
