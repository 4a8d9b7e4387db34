"""Joins a Jupyter notebook's code cells into one text, and maps that text's lines back to cells.

Each cell is put under a heading such as "# Cell 3". A *magic* is a command such as `%%writefile` on
a cell's first line, which tells Jupyter how to treat the cell.
"""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..refusal import Refusal
from .c.text import without_comments
from .parsing import tidy
from .wrapping import KERNEL_WORDS, is_python

Cells = dict[int, str]  # the code of each cell, by the cell's number in the notebook

_CELL_HEADING = re.compile(r"(?:#|//) Cell (\d+)")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
# A cell with a magic, as Colab comments it out in a downloaded script. The group holds the cell.
_COMMENTED_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%.*(?:\n#.*)*)", re.M)
_PYTHON_MAGICS = ("time", "timeit", "capture", "prun")  # these run the cell as Python
_FILE_MAGICS = ("writefile", "file")  # these save the cell as a file
_C_MAGICS = ("cuda", "cu", "cuda_group_save")  # from the nvcc4jupyter extension
_C_FILE = re.compile(r"[\w./-]+\.(cu|cuh|c|cc|cpp|cxx|h|hpp|hip)\b")
_C_KERNEL_NAME = re.compile(r"__global__[^;{]{0,200}?\b(?!__launch_bounds__)(\w+)\s*\(")
# These two bound the time that the regular expressions can take on a huge cell.
_MAX_MAGIC_CHARACTERS = 500
_MAX_PARAMETER_CHARACTERS = 2000


def code_of(name: str, notebook: str) -> str:
    """Joins a notebook's Python cells, or its CUDA C cells if only those have a kernel.

    `notebook` is the file's JSON, and `name` is what to call the file in a refusal.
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

    Colab comments out every cell that has a magic. If only such cells have a kernel, this returns
    their code, with the cells numbered from 1. Any other script is returned unchanged.
    """
    cells = {
        number: re.sub(r"(?m)^# ?", "", commented)
        for number, commented in enumerate(_COMMENTED_CELL.findall(script), start=1)
    }
    if _has_kernel(cells.values()) and not _has_kernel([script]):
        return _code_of_cells(cells)
    return script


def _code_of_cells(cells: Cells) -> str:
    python_cells = {
        number: tidy(cell).rstrip() for number, cell in cells.items() if _is_python_cell(cell)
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
    return _Magic(match[1], match[2][:_MAX_MAGIC_CHARACTERS]) if match else _Magic()


def _is_python_cell(cell: str) -> bool:
    """Returns whether a cell belongs in the notebook's Python text.

    A cell with a syntax error is left out, since a notebook runs on past one. If it defines a
    kernel it is kept, so that the user is told of the error.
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
    kept: Cells = {}
    later_files: set[str] = set()
    later_kernels: set[str] = set()
    for number, cell in reversed(cells.items()):
        file = _C_FILE.search(_magic_of(cell).arguments)
        kernels = _kernels_in(cell)
        if (file and file[0] in later_files) or (kernels and kernels <= later_kernels):
            continue
        kept[number] = cell
        later_kernels |= kernels
        if file and not _appends_to_file(cell):
            later_files.add(file[0])
    return dict(reversed(kept.items()))


def _kernels_in(cell: str) -> set[str]:
    """Returns the names of the kernels that a CUDA C cell defines, and does not only declare."""
    code = without_comments(cell)
    names = set()
    for match in _C_KERNEL_NAME.finditer(code):
        after_name = code[match.end() : match.end() + _MAX_PARAMETER_CHARACTERS]
        has_body = re.match(r"[^;{]*\{", after_name)
        if has_body:
            names.add(match[1])
    return names


def _appends_to_file(cell: str) -> bool:
    return bool({"-a", "--append"} & set(_magic_of(cell).arguments.split()))


def _join_c_cells(cells: Cells) -> str:
    """Joins CUDA C cells into one text.

    If several are whole programs, each gets a namespace, so that their `main` functions and their
    constants do not collide. The namespace opens on the magic's line, which keeps the line numbers.
    """
    programs = [number for number, cell in cells.items() if re.search(r"\bmain\s*\(", cell)]
    parts = []
    for number, cell in cells.items():
        opening = closing = ""
        if len(programs) > 1 and number in programs:
            opening = f"namespace cell{number} {{"
            closing = "\n}"
        code = re.sub(r"%%.*", opening, tidy(cell).rstrip(), count=1)
        parts.append(f"// Cell {number}\n{code}{closing}\n\n")
    return "".join(parts)


def cell_at(line: int, text: str) -> tuple[int, int] | None:
    """Returns the cell that a line of `text` came from, and the line's number within that cell.

    It returns None if the text was not made from a notebook.
    """
    lines = text.split("\n")[:line]
    if lines and _CELL_HEADING.fullmatch(lines[0]):
        for distance, earlier_line in enumerate(reversed(lines)):
            if heading := _CELL_HEADING.fullmatch(earlier_line):
                return int(heading[1]), distance
    return None
