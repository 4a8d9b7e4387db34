"""A kernel's text with all that its launch needs, and the binding that this makes."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.find import parse
from tilescope.kernels.source.fold import value_of
from tilescope.kernels.source.scope import Scope
from tilescope.kernels.tree.binding import (
    MAX_BLOCK_Z,
    MAX_GRID_Y,
    MAX_SHARED_BYTES,
    MAX_THREADS,
    Binding,
    Dim,
    Number,
)
from tilescope.kernels.tree.problem import ROLES, Matrix, Operand, Role
from tilescope.kernels.tree.types import ElementType

TYPE_NAMES = ("float", "double", "int", "unsigned", "long", "size_t")  # for template parameters
Arrays = Mapping[str, tuple[int, ElementType]]  # each one's rank and element type


@dataclass(frozen=True)
class Job:
    """A kernel's text and how to launch it. Built-in and pasted kernels both become one.

    Nothing is inferred from a job. For a pasted text, pasted/plan.py fills it in first.
    """

    text: str
    shape: Shape
    function: str | None = None
    block: tuple[int, ...] | None = None
    grid: tuple[int, ...] | None = None
    shared_bytes: int = 0
    values: tuple[tuple[str, str], ...] = ()  # as a user types them, such as ("w", "B.T")
    headers: tuple[tuple[str, str], ...] = ()  # that a C text includes: names and texts
    inferred_operands: tuple[tuple[str, Operand], ...] = ()  # filled in for a pasted text
    # A built-in text declares its own block and grid, and may have a kernel that runs first.
    is_built_in: bool = False

    @cached_property
    def stated_operands(self) -> dict[str, Operand]:
        """The entries of `values` that say which matrix an array parameter is."""
        parsed = {name: Operand.parse(text) for name, text in self.values}
        return {name: operand for name, operand in parsed.items() if operand}

    @property
    def constants(self) -> dict[str, str]:
        """The other entries of `values`: numbers, arithmetic on M, N and K, and type names."""
        return {name: text for name, text in self.values if name not in self.stated_operands}


class NoProduct(Refusal):
    """A kernel of some other kind, such as a transpose."""


def binding_of(
    job: Job, kernel: str, line: int, arrays: Arrays, numbers: tuple[Number, ...]
) -> Binding:
    matrices, block = _matrices(job, kernel, line, arrays), Dim(*job.block or (1,))
    grid = Dim(*job.grid or (ceil_div(job.shape.N, block.x), ceil_div(job.shape.M, block.y)))
    if problem := launch_problem(block, grid):
        raise Refusal(problem)
    if not 0 <= job.shared_bytes <= MAX_SHARED_BYTES:
        raise Refusal(f"Dynamic shared memory runs from 0 to {MAX_SHARED_BYTES:,} bytes.")
    return Binding(job.shape, matrices, numbers, block, grid, job.shared_bytes)


def _matrices(job: Job, kernel: str, line: int, arrays: Arrays) -> dict[Role, Matrix]:
    names, rank = list(arrays), {name: rank for name, (rank, _) in arrays.items()}
    if len(names) != 3 or max(rank.values()) > 2:
        raise NoProduct(
            f"Only matrix products are supported, not a transpose or a reduction, say: `{kernel}` "
            "must take three arrays, each flat or 2D. "
            f"It has {', '.join(f'{n} ({rank[n]}D)' for n in names) or 'none'}.",
            line,
        )
    by_position = {name: Operand(role) for name, role in zip(names, ROLES, strict=True)}
    chosen = by_position | dict(job.inferred_operands) | job.stated_operands
    name_of = {chosen[name].role: name for name in names if name not in job.constants}
    if len(name_of) != len(ROLES):
        typed = dict(job.values)
        given = ", ".join(f"{name}={typed.get(name, chosen[name])}" for name in names)
        raise Refusal(f"One array each must be A, B and C, but this makes them {given}.")
    matrices = {}
    for role in ROLES:
        name = name_of[role]
        matrices[role] = Matrix.of(name, chosen[name], job.shape, *arrays[name])
    return matrices


def value_at(name: str, text: str, shape: Shape) -> Any:
    """A number, true or false, or arithmetic on M, N and K; or a tuple of those."""
    words = {**shape._asdict(), "true": True, "false": False}
    try:
        match parse(text.strip()).body:
            case [ast.Expr(written)]:
                value = value_of(Scope(words).evaluate(written))
                parts = value if isinstance(value, tuple) else [value]
                if all(isinstance(part, int | float) and math.isfinite(part) for part in parts):
                    return value
    except Refusal:
        pass
    raise Refusal(f"{name} needs a number, or arithmetic on M, N and K; got {quoted(text)}.")


def launch_problem(block: Dim, grid: Dim) -> str:
    if block.size > MAX_THREADS:
        return f"{block} needs {block.size:,} threads; a block holds {MAX_THREADS:,}."
    if block.z > MAX_BLOCK_Z:
        return f"The block is {block}, but no block is deeper than {MAX_BLOCK_Z} in z."
    if max(grid.y, grid.z) > MAX_GRID_Y:
        return f"The grid is {grid}, but y and z hold at most {MAX_GRID_Y:,} blocks each."
    return ""
