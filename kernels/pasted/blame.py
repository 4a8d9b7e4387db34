"""Finds causes that one trace cannot show: a block, grid, layout or size that does not fit.

Each `_blame_` function returns the errors with its cause first, or an empty list if that is not the
cause.
"""

from dataclasses import replace

from ..message import (
    BlockOption,
    HowToSetOperand,
    Line,
    Message,
    sentences,
)
from ..refusal import Refusal
from ..shape import Shape, ceil_div
from ..source.job import Job
from ..source.launch import prepare
from ..trace.findings import Finding, FindingKind, Remedy, RemedyKind
from ..trace.limits import Budget
from ..trace.result import Trace
from ..trace.run import trace
from ..tree.binding import Dim
from ..tree.problem import Operand
from .blocks import Source
from .cover import likely_blocks
from .plan import Plan, Setup

RETRY_SECONDS = 0.4  # for each other block, grid or binding that is tried
_COUNTED = {"M": "the rows", "N": "the columns", "K": "k"}


def errors_at(job: Job, budget: Budget) -> list[Finding]:
    """Traces a job that has nothing left to infer, and returns only its errors."""
    return trace(prepare(job), check=True, count=False, budget=budget).errors


def _error_kinds(job: Job) -> set[FindingKind]:
    """Returns the kinds of error that a changed job still has, apart from compile errors."""
    try:
        return {error.kind for error in errors_at(job, Budget(RETRY_SECONDS))} - {
            FindingKind.COMPILE_ERROR
        }
    except Refusal:
        return {FindingKind.UNWRITTEN_OUTPUT}


def with_its_cause(plan: Plan, setup: Setup, run: Trace) -> list[Finding]:
    """Returns the trace's findings, led by a cause in the launch if one is found."""
    flaws = [error for error in run.errors if error.kind == FindingKind.COMPILE_ERROR]
    errors, others = run.errors[len(flaws) :], run.findings[len(run.errors) :]
    for blame in (_blame_block, _blame_grid, _blame_layout, _blame_size) if errors else ():
        if blamed := blame(plan, setup, run, errors):
            return [*flaws, *blamed, *others]
    return run.findings


def _led_by(cause: Finding, errors: list[Finding], apart: set[FindingKind]) -> list[Finding]:
    """Puts `cause` first and folds the other errors under it, except the kinds in `apart`."""
    rest = [
        e
        for e in errors
        if (e.kind, e.moment, e.thread) != (cause.kind, cause.moment, cause.thread)
    ]
    folded = [
        replace(error, is_folded=error.is_folded or error.kind not in apart) for error in rest
    ]
    return [replace(cause, is_folded=False), *sorted(folded, key=lambda error: error.is_folded)]


def _blame_block(plan: Plan, setup: Setup, run: Trace, errors: list[Finding]) -> list[Finding]:
    """Blames the block, if one that matches the shared tiles gives no error."""
    if not run.shared or plan.block_source is Source.INFERRED:
        return []
    shape, theirs = run.launch.shape, run.launch.block
    for block in likely_blocks(plan.cover, [], "threadIdx.y" in plan.uses.positions)[:1]:
        if block != theirs and not _error_kinds(
            plan.bound(shape, block, plan.cover_for(block).grid(shape))
        ):
            text = Message(
                f"The block is {theirs}, which does not match the shared tiles: ",
                BlockOption(str(block)),
                " gives no error.",
            )
            remedy = Remedy(RemedyKind.BLOCK_UNLIKE_TILES, text)
            if plan.passed.follows_shape(*plan.host.block) and not plan.job.block:
                remedy = Remedy(
                    RemedyKind.BLOCK_AND_GRID_EXCHANGED,
                    f"The block, {theirs}, grows with the shape: the grid must come first.",
                )
            return _led_by(replace(errors[0], remedy=remedy), errors, set())
    return []


def _blame_grid(plan: Plan, setup: Setup, run: Trace, errors: list[Finding]) -> list[Finding]:
    """Explains cells of C that were never written, by the grid or by how the kernel uses it."""
    if not (unwritten := next((e for e in errors if e.kind == FindingKind.UNWRITTEN_OUTPUT), None)):
        return []
    if any(plan.strides):
        remedy = Remedy(
            RemedyKind.CHECK_STRIDES,
            "Its loops stride over C, so any grid should do: check the step of each.",
        )
        return _led_by(replace(unwritten, remedy=remedy), errors, {error.kind for error in errors})
    ours = plan.at(run.launch.shape, ours=True).job
    if setup.grid_source is not Source.OURS and FindingKind.UNWRITTEN_OUTPUT not in (
        left := _error_kinds(ours)
    ):
        line = unwritten.line if setup.grid_source is Source.GIVEN else plan.host.line
        remedy = _about_grid(plan, run, Dim(*ours.grid or ()))
        return _led_by(replace(unwritten, line=line, remedy=remedy), errors, left)
    if run.launch.block.y > 1 and "threadIdx.y" not in plan.uses.positions:
        remedy = Remedy(
            RemedyKind.Y_NEVER_READ,
            "The kernel never reads a thread's y, so its row and column both come from x.",
        )
        return _led_by(replace(unwritten, remedy=remedy), errors, {FindingKind.OUT_OF_BOUNDS})
    return []


def _about_grid(plan: Plan, run: Trace, needed: Dim) -> Remedy:
    """Says how the grid that was launched differs from the one that is needed."""
    theirs, cover, (M, N, _) = run.launch.grid, plan.cover, run.launch.shape
    opening = f"The grid is {theirs}, but {run.launch.shape} needs {needed} blocks"
    if run.launch.block.y == theirs.y == 1 < needed.y and "threadIdx.y" in plan.uses.positions:
        return Remedy(
            RemedyKind.GRID_NEEDS_TWO_SIDES,
            f"{opening}: the kernel uses x and y, so give the grid and the block two sides each.",
        )
    if theirs.x != theirs.y and theirs[:2] == needed[1::-1]:
        way = "rows" if cover.way == "x down" else "columns"
        return Remedy(
            RemedyKind.GRID_SIDES_EXCHANGED,
            f"{opening}: its sides are the wrong way round, since x runs over the {way}.",
        )
    whole = plan.fitted(Shape(2 * cover.tile.M, 3 * cover.tile.N, 7 * cover.step))
    is_right_when_whole = plan.at(whole).job.grid == plan.at(whole, ours=True).job.grid
    is_one_short = all(need - 1 <= has for has, need in zip(theirs, needed, strict=True))
    if is_right_when_whole and is_one_short and (M % cover.rows or N % cover.columns):
        return Remedy(
            RemedyKind.ROUND_GRID_UP, f"{opening}: round it up, so that the edges get a block too."
        )
    return Remedy(
        RemedyKind.GRID_TOO_SMALL,
        f"{opening}, one for each {cover.rows} × {cover.columns} tile of C.",
    )


def _blame_layout(plan: Plan, setup: Setup, run: Trace, errors: list[Finding]) -> list[Finding]:
    """Blames an input's layout, if the kernel has no error when that input is transposed."""
    for name, operand in plan.operands.items():
        if operand.is_transposed or plan.uses.k_axis.get(name) != "AB".find(operand.role):
            continue
        transposed = str(Operand(operand.role, is_transposed=True))
        values = {**dict(setup.job.values), name: transposed}  # as the user would state it
        if not _error_kinds(replace(setup.job, values=tuple(values.items()))):
            text = Message(
                f"`{name}` is indexed with its row and column exchanged. If it really is passed "
                "transposed, say so ",
                HowToSetOperand(name, transposed),
                ".",
            )
            remedy = Remedy(RemedyKind.STATE_TRANSPOSE, text, subject=name)
            return _led_by(replace(errors[0], remedy=remedy), errors, set())
    return []


def _serves_both(plan: Plan, line: int) -> bool:
    """Whether the line is in a helper that guards one array in one call, and another in the next.

    Its size then rightly stands for different sides.
    """
    kernel = plan.draft.launch.kernel
    arrays = {
        name.partition(".")[0] for name, _, at in plan.uses.bounds if at == line and "." in name
    }
    return len(arrays) > 1 and not kernel.line <= line <= kernel.last_line


def _blame_size(plan: Plan, setup: Setup, run: Trace, errors: list[Finding]) -> list[Finding]:
    """Blames a size that limits an index along another side, if the two sides differ here."""
    shape, grid = run.launch.shape, run.launch.grid
    axis_of = {"K": "K"} | {
        name: Operand(operand.role).axes.strip("K") for name, operand in plan.operands.items()
    }
    stands_for = {name: value for name, value in setup.job.values if value in tuple("MNK")}
    for name, operand in plan.operands.items():
        for side, axis in enumerate(operand.axes):
            if len(run.launch.problem.matrices[operand.role].shape) == 2:
                stands_for[f"{name}.shape[{side}]"] = axis
    needed = ceil_div(shape.K, plan.cover.step)
    for name, counted, line in plan.uses.bounds:
        due, remedy = axis_of[counted], None
        if _serves_both(plan, line):
            continue
        if name.startswith("gridDim") and (steps := getattr(grid, name[-1])) != needed:
            if steps < needed and errors[0].kind in (
                FindingKind.OUT_OF_BOUNDS,
                FindingKind.UNWRITTEN_READ,
            ):
                continue  # too few steps cause neither
            text = Message(
                Line(line, capital=True),
                f" takes its number of K steps from {name}, which counts blocks "
                f"and is {steps} here. Work it out from K, rounding up.",
            )
            remedy = Remedy(RemedyKind.STEPS_FROM_GRID, text)
        elif name in stands_for and getattr(shape, stands_for[name]) != getattr(shape, due):
            what = f"`{name}`" + f", which is {stands_for[name]}" * (name != stands_for[name])
            text = Message(
                Line(line, capital=True),
                f" measures {_COUNTED[due]} by {what}, where {due} is due.",
            )
            remedy = Remedy(RemedyKind.WRONG_SIZE, text, subject=f"{stands_for[name]} for {due}")
        if remedy and (
            cause := next(
                (
                    e
                    for e in errors
                    if e.kind not in (FindingKind.RACE, FindingKind.DIVERGENT_BARRIER) or e.role
                ),
                None,
            )
        ):
            kept = cause.remedy.text if cause.remedy.kind is RemedyKind.GUARD_TOO_STRICT else ""
            cause = replace(
                cause,
                line=cause.line if kept or cause.role else line,
                remedy=replace(remedy, text=sentences(kept, remedy.text)),
            )
            return _led_by(
                cause,
                errors,
                {FindingKind.RACE, FindingKind.DIVERGENT_BARRIER} if not cause.role else set(),
            )
    return []
