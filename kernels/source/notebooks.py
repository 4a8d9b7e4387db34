"""Joins a Jupyter notebook's code cells into one text, and maps that text's lines back to cells.

The front ends read the joined text as they would a script. Each cell is put under a heading such as
"# Cell 3", from which `cell_at` can tell a message's reader which cell a line is in.

A *magic* is a command such as `%%writefile` on a cell's first line, which tells Jupyter how to
treat the cell.
"""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..refusal import Refusal
from .c.text import without_comments
from .parsing import normalise_whitespace
from .wrapping import KERNEL_WORDS, is_python

Cells = dict[int, str]  # the code of each cell, by the cell's number in the notebook

_CELL_HEADING = re.compile(r"(?:#|//) Cell (\d+)")
_CELL_MAGIC = re.compile(r"\s*%%(?P<name>\w+)(?P<arguments>.*)")
# A cell with a magic, as Colab comments it out in a downloaded script. Group 1 is the cell.
_COMMENTED_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%.*(?:\n#.*)*)", re.M)
_PYTHON_MAGICS = ("time", "timeit", "capture", "prun")  # these run the cell as Python
_FILE_MAGICS = ("writefile", "file")  # these save the cell as a file
_C_MAGICS = ("cuda", "cu", "cuda_group_save")  # from the nvcc4jupyter extension
_C_FILE = re.compile(r"[\w./-]+\.(cu|cuh|c|cc|cpp|cxx|h|hpp|hip)\b")
# Group 1 is the name in `__global__ void name(`, which may follow a `__launch_bounds__(...)`.
_C_KERNEL_NAME = re.compile(r"__global__[^;{]{0,200}?\b(?!__launch_bounds__)(\w+)\s*\(")
# How much of a magic's arguments and of a kernel's parameter list is searched. The limits keep the
# regular expressions fast on a huge cell.
_MAX_MAGIC_CHARACTERS = 500
_MAX_PARAMETER_CHARACTERS = 2000


def code_of(name: str, notebook: str) -> str:
    """Joins a notebook's Python cells, or else its CUDA C cells if the only kernel is in CUDA C.

    `notebook` is the file's JSON, and `name` is what to call the file in an error message.
    """
    try:
        cells = {
            number: "".join(cell["source"])
            for number, cell in enumerate(json.loads(notebook)["cells"], start=1)
            if cell["cell_type"] == "code"
        }
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Refusal(f"{name} is not a notebook that Jupyter could open.") from None
    return _code_of_cells(cells)


def is_notebook(text: str) -> bool:
    """Returns whether the text is a notebook's JSON, whatever its file is called."""
    return text.lstrip().startswith("{") and '"cells"' in text and '"cell_type"' in text


def without_colab_comments(script: str) -> str:
    """Recovers a kernel that Colab's "Download .py" commented out.

    Colab comments out every cell that has a magic. If the script's only kernel is in such a cell,
    the result is the code of those cells, numbered from 1. Any other script is returned unchanged.
    """
    cells = {
        number: re.sub(r"(?m)^# ?", "", commented)
        for number, commented in enumerate(_COMMENTED_CELL.findall(script), start=1)
    }
    if _has_kernel(cells.values()) and not _has_kernel([script]):
        return _code_of_cells(cells)
    return script


def _code_of_cells(cells: Cells) -> str:
    """Joins the Python cells, or else the CUDA C cells if the only kernel is in CUDA C."""
    python_cells = {
        number: normalise_whitespace(cell).rstrip()
        for number, cell in cells.items()
        if _is_python_cell(cell)
    }
    c_cells = {number: cell for number, cell in cells.items() if _is_c_cell(cell)}
    if _has_kernel(c_cells.values()) and not _has_kernel(python_cells.values()):
        return _join_c_cells(_without_superseded(c_cells))
    return "".join(f"# Cell {number}\n{cell}\n\n" for number, cell in python_cells.items())


def _has_kernel(texts: Iterable[str]) -> bool:
    """Returns whether any text seems to have a kernel outside its `#` comments."""
    return any(KERNEL_WORDS.search(re.sub(r"#.*", "", text)) for text in texts)


class _Magic(NamedTuple):
    """The magic that opens a cell. Both fields are empty for a cell that has none."""

    name: str = ""
    arguments: str = ""


def _magic_of(cell: str) -> _Magic:
    match = _CELL_MAGIC.match(cell)
    if not match:
        return _Magic()
    return _Magic(match["name"], match["arguments"][:_MAX_MAGIC_CHARACTERS])


def _is_python_cell(cell: str) -> bool:
    """Returns whether a cell belongs in the notebook's Python text.

    A cell with a syntax error is left out, since the other cells work without it. But a broken cell
    that defines a kernel is included, so that the user is told of the error.
    """
    magic = _magic_of(cell)
    writes_python = magic.name in _FILE_MAGICS and ".py" in magic.arguments
    if magic.name and magic.name not in _PYTHON_MAGICS and not writes_python:
        return False
    return is_python(cell) or "cuda.jit" in cell


def _is_c_cell(cell: str) -> bool:
    magic = _magic_of(cell)
    writes_c = magic.name in _FILE_MAGICS and bool(_C_FILE.search(magic.arguments))
    return writes_c or magic.name in _C_MAGICS


def _without_superseded(cells: Cells) -> Cells:
    """Drops a CUDA C cell if later cells overwrite its file, or redefine all of its kernels."""
    current_cells: Cells = {}
    later_files: set[str] = set()
    later_kernels: set[str] = set()
    for number, cell in reversed(cells.items()):
        file_name = _file_written_by(cell)
        kernels = _kernels_in(cell)
        is_overwritten = file_name in later_files
        is_redefined = bool(kernels) and kernels.issubset(later_kernels)
        if is_overwritten or is_redefined:
            continue
        current_cells[number] = cell
        later_kernels |= kernels
        if file_name and not _appends_to_file(cell):
            later_files.add(file_name)
    return dict(reversed(current_cells.items()))


def _file_written_by(cell: str) -> str | None:
    """Returns the C file that a cell's magic names, such as "mm.cu" for `%%writefile mm.cu`."""
    match = _C_FILE.search(_magic_of(cell).arguments)
    return match[0] if match else None


def _kernels_in(cell: str) -> set[str]:
    """Returns the names of the kernels that a CUDA C cell defines, and does not only declare."""
    code = without_comments(cell)
    names = set()
    for match in _C_KERNEL_NAME.finditer(code):
        after_name = code[match.end() : match.end() + _MAX_PARAMETER_CHARACTERS]
        has_body = re.match(r"[^;{]*\{", after_name)  # a `{` comes before any `;`
        if has_body:
            names.add(match[1])
    return names


def _appends_to_file(cell: str) -> bool:
    options = _magic_of(cell).arguments.split()
    return "-a" in options or "--append" in options


def _join_c_cells(cells: Cells) -> str:
    """Joins CUDA C cells into one text.

    If several cells have a `main`, each of those gets a namespace, so that their functions and
    constants do not collide. The `namespace` line replaces the magic, so no line changes its
    number.
    """
    programs = [number for number, cell in cells.items() if re.search(r"\bmain\s*\(", cell)]
    parts = []
    for number, cell in cells.items():
        opening = closing = ""
        if len(programs) > 1 and number in programs:
            opening = f"namespace cell{number} {{"
            closing = "\n}"
        code = re.sub(r"%%.*", opening, normalise_whitespace(cell).rstrip(), count=1)
        parts.append(f"// Cell {number}\n{code}{closing}\n\n")
    return "".join(parts)


def cell_at(line: int, text: str) -> tuple[int, int] | None:
    """Returns the cell that a line of `text` came from, and the line's number within that cell.

    It returns None if the text was not made from a notebook.
    """
    lines = text.split("\n")[:line]
    is_from_notebook = bool(lines) and _CELL_HEADING.fullmatch(lines[0])
    if is_from_notebook:
        # The line's distance from the nearest heading above it is its number within the cell.
        for line_in_cell, earlier_line in enumerate(reversed(lines)):
            if heading := _CELL_HEADING.fullmatch(earlier_line):
                return int(heading[1]), line_in_cell
    return None
