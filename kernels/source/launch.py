"""Turns a text and a shape into a launch: checked functions, arguments, a block and a grid."""

import ast
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernels.refusal import Refusal, quoted
from kernels.shape import Shape, ceil_div
from kernels.source.find import find_kernel, jit_options, parse, tidy
from kernels.source.fold import number_of
from kernels.source.ranks import ranks
from kernels.source.resolve import resolve
from kernels.source.scope import Definition, NotConstant, Scope, argument

MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024
MAX_GRID_Y = 65_535


class Dim(NamedTuple):
    x: int
    y: int = 1
    z: int = 1

    def __str__(self) -> str:
        return "x".join(map(str, self if self.z > 1 else self[:2]))

    @property
    def size(self) -> int:
        return math.prod(self)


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


@dataclass(frozen=True)
class Launch:
    text: str
    shape: Shape
    kernel: ast.FunctionDef
    functions: dict[str, ast.FunctionDef]
    arrays: dict[str, tuple[int, ...]]  # the parameters for A, B and C, with their shapes
    scalars: dict[str, Any]  # every other parameter, but for alpha and beta
    factors: dict[str, float | None]  # alpha and beta if the kernel takes them, and any set value
    block: Dim
    grid: Dim
    default_grid: bool
    shared_bytes: int
    options: dict[str, Any]

    @property
    def threads(self) -> int:
        return self.block.size * self.grid.size

    def alpha_beta(self, alpha: float, beta: float) -> tuple[float, float]:
        """The offered factors, unless they were set, or the kernel takes none: then C = A @ B."""
        chosen = self.factors.get("alpha", 1.0), self.factors.get("beta", 0.0)
        return (alpha if chosen[0] is None else chosen[0], beta if chosen[1] is None else chosen[1])


def prepare(job: Job) -> Launch:
    try:
        return _prepare(job)
    except RecursionError:
        raise Refusal("The constants or functions refer to each other too deeply.") from None
    except (ArithmeticError, TypeError, ValueError) as error:  # from a host call such as min(1)
        raise Refusal(f"A constant cannot be worked out: {error}.") from None


def _prepare(job: Job) -> Launch:
    text, (M, N, K) = tidy(job.text), job.shape
    tree = parse(text)
    given = job.shape._asdict()
    given |= {name: _set_value(name, value, job.shape) for name, value in job.values}
    top = Scope(given).read(tree.body)
    found = find_kernel(tree, top, job.function)
    functions = resolve(found)
    *_, kernel = functions.values()
    rank = ranks(kernel, functions)
    names = [name for name in rank if rank[name]]
    if len(names) != 3 or max(rank.values()) > 2:
        raise Refusal(
            f"`{kernel.name}` must index three parameters (A, B and C, in that order), each flat "
            f"or 2D. It indexes {', '.join(f'{n} ({rank[n]}D)' for n in names) or 'none'}.",
            kernel.lineno,
        )
    arrays: dict[str, tuple[int, ...]] = {
        name: sides if rank[name] == 2 else (math.prod(sides),)
        for name, sides in zip(names, [(M, K), (K, N), (M, N)], strict=True)
    }
    others = [name for name in rank if not rank[name]]
    factors = {name: given.get(name) for name in others if name in ("alpha", "beta")}
    scalars = {name: _scalar(name, found) for name in others if name not in factors}
    block, grid, default_grid = _geometry(job, found.scope)
    for name, _ in job.values:
        if name not in top.used and name not in others:
            raise Refusal(f"`{kernel.name}` has no parameter or constant called {quoted(name)}.")
    if not 0 <= job.shared_bytes <= MAX_SHARED_BYTES:
        raise Refusal(f"Dynamic shared memory runs from 0 to {MAX_SHARED_BYTES:,} bytes.")
    return Launch(
        text=text,
        shape=job.shape,
        kernel=kernel,
        functions=functions,
        arrays=arrays,
        scalars=scalars,
        factors=factors,
        block=block,
        grid=grid,
        default_grid=default_grid,
        shared_bytes=job.shared_bytes,
        options=jit_options(found),
    )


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
