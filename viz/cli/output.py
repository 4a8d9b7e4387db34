"""Tables and progress in a terminal. Users' text is never read as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table


def say(text: object, error: bool = False) -> None:
    Console(markup=False, emoji=False, highlight=False, stderr=error).print(
        text, soft_wrap=isinstance(text, str)
    )


def print_table(rows: Sequence[Sequence[str]], numbers_from: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for n, heading in enumerate(rows[0]):
        table.add_column(heading, justify="right" if n >= numbers_from else "left", no_wrap=n != 1)
    for row in rows[1:]:
        table.add_row(*row)
    say(table)


def progress() -> Progress:
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
