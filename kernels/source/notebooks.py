"""A Jupyter notebook's code cells as one text, and a line of that text as a place in a cell."""

import json
import re

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.c.text import without_comments
from tilescope.kernels.source.find import tidy
from tilescope.kernels.source.wrapping import KERNEL_WORDS, is_python

Cells = dict[int, str]  # by their numbers in the notebook

_CELL_HEADING = re.compile(r"(?:#|//) Cell (\d+)")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)(.*)")
_COMMENTED_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%.*(?:\n#.*)*)", re.M)
_PYTHON_MAGICS = ("time", "timeit", "capture", "prun")
_FILE_MAGICS = ("writefile", "file")
_C_MAGICS = ("cuda", "cu", "cuda_group_save")  # nvcc4jupyter's
_C_FILE = re.compile(r"[\w./-]+\.(cu|cuh|c|cc|cpp|cxx|h|hpp|hip)\b")
_C_KERNEL_NAME = re.compile(r"__global__[^;{]{0,200}?\b(?!__launch_bounds__)(\w+)\s*\(")


def code_of(name: str, notebook: str) -> str:
    """The Python cells, or the CUDA C cells if only those hold a kernel."""
    try:
        cells = json.loads(notebook)["cells"]
        code = {n: "".join(c["source"]) for n, c in enumerate(cells, 1) if c["cell_type"] == "code"}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Refusal(f"{name} is not a notebook that Jupyter could open.") from None
    return _code_of_cells(code)


def is_notebook(text: str) -> bool:
    """Whether the text is a notebook's JSON, whatever its file is called."""
    return text.lstrip().startswith("{") and '"cells"' in text and '"cell_type"' in text


def without_colab_comments(script: str) -> str:
    """Colab's "Download .py" comments out each `%%` cell. Gives those, if only they hold a kernel.

    They are numbered as the script's commented cells, from 1. Any other script is left as it is.
    """
    commented = _COMMENTED_CELL.findall(script)
    cells = {n: re.sub(r"(?m)^# ?", "", cell) for n, cell in enumerate(commented, 1)}
    if _has_kernel(cells) and not _has_kernel({0: script}):
        return _code_of_cells(cells)
    return script


def _code_of_cells(code: Cells) -> str:
    python = {n: tidy(cell).rstrip() for n, cell in code.items() if _is_python_cell(cell)}
    c = {n: cell for n, cell in code.items() if _is_c_cell(cell)}
    if _has_kernel(c) and not _has_kernel(python):
        return _joined_c(_latest(c))
    return "".join(f"# Cell {n}\n{cell}\n\n" for n, cell in python.items())


def _has_kernel(cells: Cells) -> bool:
    return any(KERNEL_WORDS.search(re.sub(r"#.*", "", cell)) for cell in cells.values())


def _magic_of(cell: str) -> tuple[str, str]:
    """The name and the arguments of the `%%` command that opens a cell; both empty if none does."""
    found = _CELL_MAGIC.match(cell)
    return (found[1], found[2][:500]) if found else ("", "")


def _is_python_cell(cell: str) -> bool:
    """A notebook runs on past a broken cell, so only one with a kernel in it must be sound."""
    magic, arguments = _magic_of(cell)
    writes_python = magic in _FILE_MAGICS and ".py" in arguments
    if magic and magic not in _PYTHON_MAGICS and not writes_python:
        return False
    return is_python(cell) or "cuda.jit" in cell


def _is_c_cell(cell: str) -> bool:
    magic, arguments = _magic_of(cell)
    return magic in _C_MAGICS or (magic in _FILE_MAGICS and bool(_C_FILE.search(arguments)))


def _latest(cells: Cells) -> Cells:
    """Without the cells that later ones replace, by writing the same file or the same kernels."""
    kept: Cells = {}
    later_files, later_kernels = set[str](), set[str]()
    for number, cell in reversed(cells.items()):
        file, kernels = _C_FILE.search(_magic_of(cell)[1]), _kernels_in(cell)
        if (file and file[0] in later_files) or (kernels and kernels <= later_kernels):
            continue
        kept[number] = cell
        later_kernels |= kernels
        if file and not _appends(cell):
            later_files.add(file[0])
    return dict(reversed(kept.items()))


def _kernels_in(cell: str) -> set[str]:
    """The names of the kernels that a CUDA C cell defines, and does not only declare."""
    code = without_comments(cell)
    found = _C_KERNEL_NAME.finditer(code)
    return {one[1] for one in found if re.match(r"[^;{]*\{", code[one.end() : one.end() + 2000])}


def _appends(cell: str) -> bool:
    return bool({"-a", "--append"} & set(_magic_of(cell)[1].split()))


def _joined_c(cells: Cells) -> str:
    """Several whole programs get a namespace each, since all have a `main` and their constants."""
    programs = [n for n, cell in cells.items() if re.search(r"\bmain\s*\(", cell)]
    parts = []
    for number, cell in cells.items():
        opening, closing = "", ""
        if len(programs) > 1 and number in programs:
            opening, closing = f"namespace cell{number} {{", "\n}"
        code = re.sub(r"%%.*", opening, tidy(cell).rstrip(), count=1)
        parts.append(f"// Cell {number}\n{code}{closing}\n\n")
    return "".join(parts)


def cell_at(line: int, text: str) -> tuple[int, int] | None:
    """The cell and the line in it, if the text was made from a notebook."""
    lines = text.split("\n")[:line]
    if lines and _CELL_HEADING.fullmatch(lines[0]):
        for above, words in enumerate(reversed(lines)):
            if heading := _CELL_HEADING.fullmatch(words):
                return int(heading[1]), above
    return None
