"""Turns a text and a shape into a launch: a typed kernel, and what its parameters stand for."""

import ast
import math
from dataclasses import dataclass
from typing import Any

from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.find import find_kernel, jit_options, parse, tidy
from tilescope.kernels.source.fold import number_of
from tilescope.kernels.source.ranks import ranks
from tilescope.kernels.source.resolve import resolve
from tilescope.kernels.source.scope import Definition, NotConstant, Scope, argument
from tilescope.kernels.source.statements import typed
from tilescope.kernels.tree.binding import (
    MAX_GRID_Y,
    MAX_SHARED_BYTES,
    MAX_THREADS,
    ROLES,
    Binding,
    Dim,
    Launch,
    Matrix,
    Number,
    Role,
)
from tilescope.kernels.tree.types import FLOAT32, LITERALS


@dataclass(frozen=True)
class Job:
    """A kernel's text and how to launch it. Built-in and pasted kernels both become one."""

    text: str
    shape: Shape
    function: str | None = None
    block: tuple[int, ...] | None = None
    grid: tuple[int, ...] | None = None
    shared_bytes: int = 0
    values: tuple[tuple[str, str], ...] = ()


def prepare(job: Job) -> Launch:
    try:
        return _prepare(job)
    except RecursionError:
        raise Refusal("The constants or functions refer to each other too deeply.") from None
    except (ArithmeticError, TypeError, ValueError) as error:  # from a host call such as min(1)
        raise Refusal(f"A constant cannot be worked out: {error}.") from None


def _prepare(job: Job) -> Launch:
    text = tidy(job.text)
    tree = parse(text)
    given = job.shape._asdict()
    given |= {name: _set_value(name, value, job.shape) for name, value in job.values}
    top = Scope(given).read(tree.body)
    found = find_kernel(tree, top, job.function)
    functions = resolve(found)
    *_, source = functions.values()
    rank = ranks(source, functions)
    matrices = _matrices(source, rank, job.shape)
    others = [name for name in rank if not rank[name]]
    numbers = tuple(_number(name, found) for name in others)
    block, grid, guessed = _geometry(job, found.scope)
    for name, _ in job.values:
        if name not in top.used and name not in others:
            raise Refusal(f"`{source.name}` has no parameter or constant called {quoted(name)}.")
    if not 0 <= job.shared_bytes <= MAX_SHARED_BYTES:
        raise Refusal(f"Dynamic shared memory runs from 0 to {MAX_SHARED_BYTES:,} bytes.")
    binding = Binding(job.shape, matrices, numbers, block, grid, guessed, job.shared_bytes)
    types = {m.name: m.type for m in matrices.values()} | {n.name: n.type for n in numbers}
    kernel, helpers = typed(functions, [types[name] for name in rank])
    options = jit_options(found)  # nothing else of the decorator is used
    bounds = _bounds(options.get("launch_bounds"), block)
    return Launch(text, kernel, helpers, binding, options.get("fastmath") is True, bounds)


def _matrices(kernel: ast.FunctionDef, rank: dict[str, int], shape: Shape) -> dict[Role, Matrix]:
    names, (M, N, K) = [name for name in rank if rank[name]], shape
    if len(names) != 3 or max(rank.values()) > 2:
        raise Refusal(
            f"`{kernel.name}` must index three parameters (A, B and C, in that order), each flat "
            f"or 2D. It indexes {', '.join(f'{n} ({rank[n]}D)' for n in names) or 'none'}.",
            kernel.lineno,
        )
    return {
        role: Matrix(name, role, sides if rank[name] == 2 else (math.prod(sides),))
        for role, name, sides in zip(ROLES, names, [(M, K), (K, N), (M, N)], strict=True)
    }


def _number(name: Any, kernel: Definition) -> Number:
    if name in ("alpha", "beta"):
        return Number(name, name, FLOAT32, kernel.scope.given.get(name))
    value = _scalar(name, kernel)
    return Number(name, name if name in Shape._fields else "other", LITERALS[type(value)], value)


def _bounds(written: object, block: Dim) -> tuple[int, ...]:
    match written:
        case (int(), int(blocks), *_):
            return block.size, blocks
        case int() | (int(),):
            return (block.size,)
    return ()


def _set_value(name: str, text: str, shape: Shape) -> Any:
    """A number, true or false, or arithmetic on M, N and K."""
    if name in shape._fields:
        raise Refusal(f"{name} comes from the shape; change the shape instead.")
    words = {**shape._asdict(), "true": True, "false": False}
    try:
        match parse(text.strip()).body:
            case [ast.Expr(value)]:
                number = number_of(Scope(words).evaluate(value))
                if number is not None and math.isfinite(number):
                    return number
    except Refusal:
        pass
    raise Refusal(f"{name} needs a number, or arithmetic on M, N and K; got {quoted(text)}.")


def _scalar(name: str, kernel: Definition) -> Any:
    if name in kernel.scope.given:
        return kernel.scope.given[name]
    default = argument(kernel.node, name, None)
    if default and (value := number_of(kernel.scope.evaluate(default))) is not None:
        return value
    example = name.upper() if name.upper() in Shape._fields else "VALUE"
    raise Refusal(
        f"The parameter `{name}` needs a value: give it with --set {name}={example}. "
        "Only M, N, K, alpha and beta are bound by name.",
        kernel.node.lineno,
    )


def _declared(name: str, scope: Scope) -> tuple[int, ...] | None:
    """The file's own BLOCK or GRID."""
    try:
        node = scope.lookup(ast.Name(name, lineno=1 << 30, col_offset=0))
    except NotConstant:
        return None
    sides = tuple(map(number_of, node.elts if isinstance(node, ast.Tuple) else [node]))
    if not 1 <= len(sides) <= 3 or not all(isinstance(s, int) and s > 0 for s in sides):
        raise Refusal(f"{name} must be one to three positive whole numbers.")
    return sides


def _geometry(job: Job, scope: Scope) -> tuple[Dim, Dim, bool]:
    sides = job.block or _declared("BLOCK", scope)
    if not sides:
        raise Refusal("Give the block's size, as in --block 16x16, or define BLOCK in the text.")
    block = Dim(*sides)
    if block.size > MAX_THREADS:
        raise Refusal(f"{block} needs {block.size:,} threads; a block holds {MAX_THREADS:,}.")
    chosen = job.grid or (None if job.block else _declared("GRID", scope))
    grid = Dim(*chosen or (ceil_div(job.shape.N, block.x), ceil_div(job.shape.M, block.y)))
    if max(grid.y, grid.z) > MAX_GRID_Y:
        raise Refusal(f"The grid is {grid}, but y and z hold at most {MAX_GRID_Y:,} blocks each.")
    return block, grid, chosen is None
