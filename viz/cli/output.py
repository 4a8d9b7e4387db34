"""Tables and progress in a terminal. Users' text is never read as markup."""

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

_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the program here, before its results are saved."""
        raise BrokenPipeError


def escape_what_cannot_be_encoded() -> None:
    """So that a name such as 李 is spelled out on a console that lacks it, and raises nothing."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def discard(stream: TextIO) -> None:
    """Python flushes a stream as it exits, and would complain of a closed one again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: object, error: bool = False) -> None:
    """A remark on standard error is dropped if nobody reads it, so that the work goes on."""
    console = _Console(markup=False, emoji=False, highlight=False, stderr=error)
    try:
        console.print(without_controls(str(text), keep="\n"), soft_wrap=True)
    except OSError:
        if not error:
            raise
        discard(sys.stderr)


def without_controls(text: str, keep: str = "") -> str:
    """Names and messages come from files, and must not steer the terminal."""
    return "".join(
        "?" if unicodedata.category(c) in _CONTROL_CATEGORIES and c not in keep else c for c in text
    )


def plain(text: str, keep: str = "") -> str:
    """With no control codes, and none of the signs that a Windows console may lack."""
    return without_controls(text.replace("≈ ", "~").replace("µ", "u"), keep)


def print_table(
    rows: Sequence[Sequence[str]], numbers_from: int = 1, wraps: int | None = 1
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for n, heading in enumerate(rows[0]):
        table.add_column(
            without_controls(heading),
            justify="right" if n >= numbers_from else "left",
            no_wrap=n != wraps,
        )
    for row in rows[1:]:
        table.add_row(*map(without_controls, row))
    console = _Console(markup=False, emoji=False, highlight=False, width=None if wraps else 1000)
    console.print(table)


def progress() -> Progress:
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
