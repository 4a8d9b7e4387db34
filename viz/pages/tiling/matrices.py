"""Small matrices as people type them, and as a link writes them: 1,2_3,4."""

import re
from contextlib import suppress

from tilescope.kernels.numbers import parse_number
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.viz.wording.words import plural

Numbers = tuple[tuple[float, ...], ...]
MAX_NUMBER = 999


def write(numbers: Numbers, between_cells: str = ",", between_rows: str = "_") -> str:
    return between_rows.join(between_cells.join(f"{n:.9g}" for n in row) for row in numbers)


def parse(text: str, name: str, rows: int, columns: int) -> Numbers:
    """A row to a line, or as NumPy writes a matrix. Spaces, commas or semicolons part the cells."""
    if re.match(r"\s*[A-Za-z][\w\s.=(]*\[", text):  # as in `A = np.array([...], dtype=float32)`
        text = text[text.index("[") :].rsplit("]", 1)[0]
    lines = [line.strip("[] \t,;") for line in re.split(r"[_\r\n\]]", text)]
    lines = list(filter(None, lines))
    if len(lines) == 1 < rows:
        lines = lines[0].split(";")  # as MATLAB writes one
    if len(lines) != rows:
        raise Refusal(
            f"{name} needs {plural(rows, 'row')}, one to a line, and has {len(lines)}. "
            "For another size, change the shape under More."
        )
    return tuple(_row(line, name, i, columns) for i, line in enumerate(lines))


def _row(line: str, name: str, i: int, columns: int) -> tuple[float, ...]:
    where, example = f"Row {i} of {name} (line {i + 1})", " ".join(map(str, range(1, columns + 1)))
    # Where something else parts the cells, a comma inside one can only be a decimal comma.
    apart = r"\s*;\s*|,?\s+(?:,\s*)?" if re.search(r"[^,\s]\s+[^,\s]|;", line) else r"\s*,\s*"
    cells = re.split(apart, line.strip())
    if len(cells) != columns:
        raise Refusal(
            f"{where} needs {plural(columns, 'number')}, as in {example}, and has {len(cells)}."
        )
    return tuple(_cell(cell, f"{name}[{i}, {j}]") for j, cell in enumerate(cells))


def _cell(text: str, where: str) -> float:
    with suppress(Refusal):
        if abs(value := float(parse_number(text))) <= MAX_NUMBER:
            return value
    raise Refusal(
        f"{where} needs a number from -{MAX_NUMBER} to {MAX_NUMBER}, such as 1.5, "
        f"not {quoted(text)}."
    )


def overlay(below: Numbers, above: Numbers) -> Numbers:
    """Both from the top left corner, with `above` hiding what it covers."""
    covered = [(*top, *bottom[len(top) :]) for top, bottom in zip(above, below, strict=False)]
    return (*covered, *map(tuple, above[len(below) :]), *below[len(above) :])
