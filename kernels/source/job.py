"""A kernel's text with all that its launch needs, and the binding that this makes."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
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
    ROLES,
    Binding,
    Dim,
    Matrix,
    Number,
    Role,
)
from tilescope.kernels.tree.types import ElementType

MATRIX = re.compile(r"[ABC](\.T|\.F|\.empty)*")  # as the value of a parameter
TYPE_NAMES = ("float", "double", "int", "unsigned", "long", "size_t")  # as that of a template's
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
    values: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()  # that a C text includes: names and texts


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
    roles = {
        name: dict(job.values).get(name, role) for name, role in zip(names, ROLES, strict=True)
    }
    if sorted(text[:1] for text in roles.values()) != list(ROLES):
        given = ", ".join(map("=".join, roles.items()))
        raise Refusal(f"One array each must be A, B and C, but this makes them {given}.")
    matrices = {}
    for role in ROLES:
        sides = job.shape.of(role)
        name = next(name for name in names if roles[name][0] == role)
        _, *marks = roles[name].split(".")
        is_flat, is_turned = rank[name] == 1, "T" in marks
        matrices[role] = Matrix(
            name,
            role,
            (math.prod(sides),) if is_flat else sides[::-1] if is_turned else sides,
            arrays[name][1],
            order="F" if is_turned != ("F" in marks) else "C",
            is_transposed=is_turned and not is_flat,
            starts_blank="empty" in marks,
        )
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
