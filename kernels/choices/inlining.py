"""Reads a built-in kernel's file as one text, with what it imports from other kernels copied in.

The files are in kernels/ladder/, and kernel_file.py is the caller. For example, tiled.py imports
`read` from edges.py, so its text gets the definition of `read` in place of that import. Copied code
uses the importing file's constants, so one function serves any tile size. Imports of libraries and
of the intrinsics (wrappers of PTX instructions) stay as they are.
"""

import ast
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..source.syntax import syntax_tree
from .formula import names_used

SettingValue = int | bool | str  # the value of a constant that a user may change, such as `T = 32`

LADDER_FOLDER = Path(__file__).parent.parent / "ladder"
LADDER_PACKAGE = "tilescope.kernels.ladder."
INTRINSIC_MODULES = ("wide", "cores")  # wide memory accesses, and the matrix cores' instructions


class Source(NamedTuple):
    """A Python text and its top-level statements."""

    text: str
    statements: list[ast.stmt]

    def text_of(self, statement: ast.stmt) -> str:
        """Returns the lines of one statement, with its decorators and comments."""
        lines = self.text.splitlines(keepends=True)
        return "".join(lines[index] for index in line_range(statement))


@cache
def inlined_source(module: str) -> Source:
    """Returns kernels/ladder/`module`.py, with what it imports from other kernels copied in."""
    text = (LADDER_FOLDER / f"{module}.py").read_text(encoding="utf-8")
    statements = syntax_tree(text).body
    imports = [node for node in statements if isinstance(node, ast.ImportFrom)]
    kernel_imports = [node for node in imports if _imports_from_a_kernel(node)]
    if not kernel_imports:
        return Source(text, statements)

    lines = text.splitlines(keepends=True)
    for node in kernel_imports:
        for index in line_range(node):
            lines[index] = ""
    for index, copies in _copies_by_line(statements, kernel_imports).items():
        lines[index] = copies + lines[index]
    # Every file has `from numpy import ndarray`, a blank line, its imports from Tilescope, and a
    # second blank line. If all of those imports are gone, drop one of the two blank lines.
    text = "".join(lines).replace("import ndarray\n\n\n", "import ndarray\n\n")
    return Source(text, syntax_tree(text).body)


def literal_constants(statement: ast.stmt) -> dict[str, SettingValue]:
    """Returns {"TM": 8, "TN": 4} for `TM, TN = 8, 4`, and {} unless only literals are assigned."""
    match statement:
        case ast.Assign(targets=[ast.Name(name)], value=ast.Constant(int() | str() as value)):
            return {name: value}
        case ast.Assign(targets=[ast.Tuple(targets)], value=ast.Tuple(values)):
            if all(isinstance(value, ast.Constant) for value in values):
                names = map(ast.unparse, targets)
                return dict(zip(names, map(ast.literal_eval, values), strict=True))
    return {}


def line_range(statement: ast.stmt) -> range:
    """Returns the indices, from 0, of the lines of a statement and of its decorators."""
    decorators = getattr(statement, "decorator_list", [])
    first_line = min(node.lineno for node in [statement, *decorators])
    return range(first_line - 1, statement.end_lineno or first_line)


def _imports_from_a_kernel(node: ast.ImportFrom) -> bool:
    is_from_ladder = str(node.module).startswith(LADDER_PACKAGE)
    return is_from_ladder and _ladder_module(node) not in INTRINSIC_MODULES


def _ladder_module(node: ast.ImportFrom) -> str:
    """Returns "edges" for `from tilescope.kernels.ladder.edges import read`."""
    return str(node.module).removeprefix(LADDER_PACKAGE)


def _copies_by_line(
    statements: list[ast.stmt], kernel_imports: list[ast.ImportFrom]
) -> dict[int, str]:
    """Returns the text to copy in, keyed by the index of the line that it goes above.

    Copied functions go above the file's first function, and copied constants go below its literal
    constants. An import that the copied code needs goes where the code itself was imported.
    """
    after_docstring = statements[1:]
    code = [node for node in after_docstring if not isinstance(node, ast.ImportFrom)]
    first_non_literal = next(node for node in code if not literal_constants(node))
    first_function = next(node for node in code if isinstance(node, ast.FunctionDef))
    defined: set[str] = set()
    for node in statements:
        if node not in kernel_imports:
            defined |= _names_defined(node)

    copies: dict[int, str] = defaultdict(str)
    for kernel_import in kernel_imports:
        source = inlined_source(_ladder_module(kernel_import))
        for node in _statements_needed(source, _names_defined(kernel_import), defined):
            defined |= _names_defined(node)
            if isinstance(node, ast.FunctionDef):
                copies[line_range(first_function).start] += source.text_of(node) + "\n\n"
            elif isinstance(node, ast.ImportFrom):
                copies[line_range(kernel_import).start] += source.text_of(node)
            else:
                copies[line_range(first_non_literal).start] += source.text_of(node)
    return copies


def _statements_needed(source: Source, imported: set[str], defined: set[str]) -> list[ast.stmt]:
    """Returns the statements of `source` that define the `imported` names and all that they use.

    `defined` holds the names that the importing file already has, which are not copied.
    """
    wanted = set(imported)
    # A second kernel, such as `scale`, is launched with its own SCALE_BLOCK and SCALE_GRID.
    for name in imported:
        wanted |= {f"{name.upper()}_BLOCK", f"{name.upper()}_GRID"}
    needed = []
    # Going backwards meets each statement before the definitions that it uses.
    for node in reversed(source.statements):
        if _names_defined(node) & (wanted - defined):
            wanted |= names_used(node)
            needed.append(node)
    return needed[::-1]


def _names_defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ImportFrom):
        return {alias.name for alias in statement.names}
    if isinstance(statement, ast.FunctionDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
