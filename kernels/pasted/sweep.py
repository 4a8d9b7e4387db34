"""Tries awkward shapes round a kernel's own tile, and finds the smallest that breaks it."""

import itertools
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..message import (
    Line,
    Message,
    sentences,
)
from ..refusal import Refusal, WontCompile
from ..shape import Shape, ceil_div, cube
from ..trace.findings import Finding, FindingKind, Stated
from ..trace.limits import Budget
from ..tree.binding import Dim
from .blocks import Source
from .diagnose import diagnose, errors_at
from .draft import small_kernels_in
from .passed import as_written
from .plan import Plan, Setup
from .sizes import in_order

SWEEP_SECONDS = 15.0
MAX_UNFINISHED = 2
ENDLESS = 10  # times the steps that a shape should take, to judge by a smaller one
LONG, LARGE = 259, cube(1024)
MAX_OWN_SIDE = 64  # of the host's own shape, for it to be traced too
WHOLE_TILES = [(1, 1, 1), (1, 2, 3), (3, 1, 2), (2, 3, 1)]


@dataclass
class Sweep:
    """What came of tracing one kernel at many awkward shapes."""

    passed: list[Shape] = field(default_factory=list)
    steps: dict[Shape, int] = field(default_factory=dict)  # that each shape's trace took
    unfinished: dict[Shape, Refusal] = field(default_factory=dict)
    tried: int = 0
    is_cut_short: bool = False
    shape: Shape | None = None  # the smallest that breaks the kernel
    grid: Dim | None = None  # at that shape, if a link to it must name one
    errors: list[Finding] = field(default_factory=list)
    setup: Setup | None = None  # of that run, if it is small enough to show
    about_failure: list[str] = field(default_factory=list)  # besides its errors
    covered: str = ""
    caveats: list[str] = field(default_factory=list)
    is_restricted: bool = False  # to some of the shapes, launches or kernels that the text has
    used_our_grid: bool = False  # at a shape that passed, so the text's own was not checked there

    @property
    def is_whole(self) -> bool:
        """Whether every shape that was due was traced to its end."""
        return not self.unfinished and not self.is_cut_short

    @property
    def stuck(self) -> tuple[Shape, Refusal] | None:
        """The smallest shape at which the kernel seems to loop for ever, and its refusal.

        An unfinished shape is excused if it is larger than every shape that passed, and took no
        more steps than its size would explain.
        """

        def is_excused(shape: Shape, done: Shape) -> bool:
            growth = math.prod(max(1, ceil_div(*sides)) for sides in zip(shape, done, strict=True))
            return growth > 1 and self.steps[shape] < ENDLESS * growth * self.steps[done]

        for shape in sorted(self.unfinished, key=_size):
            if not self.passed or not all(is_excused(shape, done) for done in self.passed):
                return shape, self.unfinished[shape]
        return None

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> Message:
        said: list[str] = []
        if self.unfinished:
            (shape, why), *others = sorted(self.unfinished.items(), key=lambda pair: pair[0].flop)
            more = f", nor at {len(others)} more" * bool(others)
            said.append(sentences(f"The kernel did not finish at {shape}{more}.", why.message))
        if self.shape:
            smallest = f"The smallest awkward shape that breaks this kernel is {self.shape}."
            return sentences(*said, smallest, *self.about_failure)
        said += [self.covered, *self.caveats]
        if self.is_cut_short:
            said.append(f"The sweep stopped at its limit of {SWEEP_SECONDS:g} s of work.")
        return sentences(*said)


def sweep(plan: Plan, also: Shape | None = None) -> Sweep:
    """Traces awkward shapes until one fails, and then looks for the smallest that fails.

    `also` is one more shape to try.
    """
    deadline = time.thread_time() + SWEEP_SECONDS
    telling, others = _shapes(plan)
    if also and also not in telling and plan.passed.allows(also):
        telling.append(also)
    result = Sweep()
    unlaunched: list[Shape] = []  # they show nothing, so a shape that runs is the better example

    def breaks(shape: Shape) -> bool:
        if len(result.unfinished) >= MAX_UNFINISHED:
            return False
        if time.thread_time() > deadline:
            result.is_cut_short = True
            return False
        setup, budget = plan.at(shape, sweeping=True), Budget()
        try:
            is_broken = bool(setup.fault or errors_at(setup.job, budget))
        except WontCompile:
            is_broken = True
        except Refusal as refusal:
            result.unfinished[shape] = refusal.with_traceback(None)
            return False
        finally:
            result.steps[shape] = int(budget.spent)
        result.tried += 1
        if setup.fault:
            unlaunched.append(shape)
        if not is_broken:
            result.passed.append(shape)
        return is_broken and not setup.fault

    if broken := next(filter(breaks, telling), None):
        smaller = (s for s in others if _size(s) < _size(broken) and s not in result.passed)
        broken = next(filter(breaks, smaller), broken)
        for axis in Shape._fields:  # it may begin between two of the sides that were tried
            fine = 0
            while (side := getattr(broken, axis)) - fine > 1:
                middle = _with_side(plan, broken, axis, (side + fine) // 2)
                if middle and middle not in result.passed and breaks(middle):
                    broken = middle
                else:
                    fine = (side + fine) // 2
    if shape := broken or min(unlaunched, key=_size, default=None):
        setup = plan.at(shape, sweeping=True)
        result.shape, result.setup = shape, setup
        if setup.grid_source is Source.OURS and (
            plan.job.grid or plan.host.grid or any(plan.strides)
        ):
            result.grid = Dim(*setup.job.grid or ())
        result.errors = diagnose(plan, setup)[0].errors
        with suppress(Refusal):
            if without_edges := _without_edges(plan, shape, result.errors[0]):
                result.about_failure.append(without_edges)
        if setup.grid_source is Source.OURS and result.errors[0].kind != FindingKind.COMPILE_ERROR:
            result.about_failure.append(f"The grid, {Dim(*setup.job.grid or ())}, was ours.")
    elif result.passed:
        _describe(plan, result)
        _check_own_launch(plan, result)
    return result


def _without_edges(plan: Plan, broken: Shape, first: Finding) -> str:
    """Says how the kernel fares at a shape with no ragged edge, if that adds anything.

    The smallest failing shape often shows only a missing guard, and there may be more amiss.
    """
    rows, columns, step = plan.cover.tile
    side = 2 * max(rows, columns)
    depth = 2 * side if side <= 64 and not side % step else 3 * step
    whole = plan.fitted(Shape(side, side + max(rows, columns), depth))
    if whole == broken or not plan.passed.allows(whole) or first.kind == FindingKind.COMPILE_ERROR:
        return ""
    if not (errors := diagnose(plan, plan.at(whole, sweeping=True))[0].errors):
        return f"It has no error at {whole}, which has no ragged edge."
    other = errors[0]
    if other.kind == first.kind:
        return ""
    return Message(
        f"It also fails at {whole}, with no ragged edge. ",
        Line(other.line, capital=True),
        ": ",
        other.message,
    )


def _with_side(plan: Plan, shape: Shape, axis: str, side: int) -> Shape | None:
    """Returns the shape with one side changed, or None if the kernel or host cannot take it."""
    axes = next((axes for axes in plan.sizes.ties.values() if axis in axes), {axis})
    other = shape._replace(**dict.fromkeys(axes, side))
    return other if plan.fitted(other) == other and plan.passed.allows(other) else None


def _long_and_thin(plan: Plan) -> list[Shape]:
    """Returns shapes that go past a block's threads along K, and a fixed grid along M and N."""
    cover, grid = plan.cover, as_written(plan.host.grid) or (1,)
    reach = max(grid) * max(cover.tile[:2]) + 1 if any(plan.strides) else 0
    side = (
        reach
        if LONG < reach < 32 * LONG and not plan.passed.follows_shape(*plan.host.grid)
        else LONG
    )
    each = cover.rows * cover.columns / plan.block.size  # cells for a thread
    depth = (
        max(LONG, 2 * plan.block.size + 3)
        if each < 1
        else max(LONG // round(each), 4 * cover.step + 3)
    )
    shapes = [
        Shape(side, 2, 2),
        Shape(2, side, 2),
        Shape(1, 2, depth),
    ]
    return [shape for shape in shapes if plan.fitted(shape) == shape]


def _size(shape: Shape) -> tuple[int, Shape]:
    return shape.flop, shape


def _shapes(plan: Plan) -> tuple[list[Shape], list[Shape]]:
    """Returns the shapes to try first, and a longer list in which to seek the smallest failure.

    The first list includes a Latin square, so that each kind of side meets each other kind.
    """
    rows, columns, step = tile = plan.cover.tile
    sides = [[1, 2, side, side + 1, 2 * side + 1] for side in tile]
    if plan.sizes.ties:
        sides = [[1, 2, side, side + 1, 2 * side + 1] for side in [max(tile)] * 3]
    latin = [
        Shape(sides[0][m], sides[1][n], sides[2][(m + 2 * n) % 5])
        for m in range(5)
        for n in range(5)
    ]
    longest = max(rows, columns) if max(rows, columns) <= 32 else step
    whole = [Shape(rows * m, columns * n, step * k) for m, n, k in WHOLE_TILES]
    ragged = [Shape(2 * rows + 1, 2 * columns + 3, 2 * step + 2)]
    ragged += [Shape(max(rows - 1, 1), max(columns - 1, 1), max(step - 1, 1))]
    cubes = [Shape(side, side, side) for side in (2, longest + 1, 2 * longest)]

    def usable(shapes: list[Shape]) -> list[Shape]:
        fitted = sorted(set(map(plan.fitted, shapes)), key=_size)
        return list(filter(plan.passed.allows, fitted)) or fitted

    own = plan.passed.own_shape
    small_own = [own] if own and max(own) <= MAX_OWN_SIDE else []
    telling = usable([*latin, *whole, *ragged, *cubes, *small_own, *_long_and_thin(plan)])
    others = [*map(Shape._make, itertools.product(*sides)), *telling]
    # Should the time run out, several blocks and several steps must have been tried.
    early = [shape for shape in telling if shape == plan.fitted(ragged[0])]
    return list(dict.fromkeys([*telling[:8], *early, *telling])), usable(others)


def _describe(plan: Plan, result: Sweep) -> None:
    """Writes into a sweep that passed what it covered, and what it did not check."""
    passed, tile = sorted(result.passed, key=_size), plan.cover.tile
    # Several tiles each way must be in one shape, which a long and thin one is not.
    widest = max(passed, key=lambda s: min(s.M / tile.M, s.N / tile.N))
    down, across = ceil_div(widest.M, tile.M), ceil_div(widest.N, tile.N)
    steps = max(ceil_div(shape.K, tile.K) for shape in passed)
    is_ragged = any(side % each for shape in passed for side, each in zip(shape, tile, strict=True))
    has_steps = any(array.space == "shared" for array in plan.cover.arrays)
    reach = [f"{down} × {across} tiles", *[f"{steps} K step{'s' * (steps > 1)}"] * has_steps]
    result.covered = (
        f"No error on {len(passed)} awkward shapes, with sides up to {max(map(max, passed))}: "
        f"{'ragged edges, ' * is_ragged}{' and '.join(reach)}."
    )
    for name, axes in plan.sizes.ties.items():
        equal = " = ".join(in_order(axes))
        result.caveats.append(f"Only with {equal}, since `{name}` stands for each.")
    if not plan.passed.allows(plan.fitted(Shape(*(2 * side + 1 for side in tile)))):
        result.caveats.append("Only on shapes that its host code allows.")
    if len({passed.launch.line for passed in plan.draft.launches}) > 1:
        result.caveats.append(Message("Only the launch on ", Line(plan.host.line), " was read."))
    for name in small_kernels_in(plan.job):
        result.caveats.append(f"Only `{plan.job.function}` was run, and not `{name}`.")
    result.is_restricted = bool(result.caveats)
    for one in plan.undefined:
        result.caveats.append(
            f"`{one.name}` is not defined in this text, so its value is our guess."
        )
    for name, operand in plan.operands.items():
        given = getattr(plan.passed.array(name), "name", "")
        letter = re.fullmatch(r"(?i)(?:d|dev|gpu)?_?([abc])_?(?:d|dev|gpu)?", given)
        if letter and letter[1].upper() != operand.role:
            result.caveats.append(
                Message(
                    Line(plan.host.line, capital=True),
                    f" passes `{given}` for {operand.role}; that order was not checked.",
                )
            )
    ours = [shape for shape in passed if plan.at(shape, sweeping=True).grid_source is Source.OURS]
    result.used_our_grid = bool(ours) or len(passed) == 1
    if len(ours) >= len(passed) - 1:
        result.caveats.append("The grid was ours, so yours was not checked.")
    elif ours:
        result.caveats.append(f"On {len(ours)} the grid was ours, so yours was not checked there.")


def _check_own_launch(plan: Plan, result: Sweep) -> None:
    """Writes into `result` any fault in the host's launch at a shape too large to trace.

    The blocks of such a launch can still be counted.
    """
    shape, written = plan.passed.own_shape, as_written(plan.host.grid)
    # A host with sizes of its own may well launch one block that is as large as C.
    is_one_block = shape and all(
        plan.passed.axes_of(side) or not plan.passed.follows_shape(side) for side in plan.host.block
    )
    if (
        not is_one_block
        and plan.passed.follows_shape(*plan.host.block)
        and (fault := plan.at(LARGE).fault)
    ):
        result.shape, result.errors = (
            LARGE,
            [Finding(FindingKind.BAD_LAUNCH, plan.host.line, Stated(fault))],
        )
    reads_grid = any("gridDim" in position for position in plan.uses.positions)
    if not shape or not written or plan.fitted(shape) != shape:
        return
    setup = plan.at(shape, sweeping=True)
    theirs, needed = Dim(*setup.job.grid or ()), plan.cover.grid(shape)
    if setup.fault or (
        any(plan.cover.pitch) and not reads_grid and (theirs.x < needed.x or theirs.y < needed.y)
    ):
        words = (
            f"The host's grid is {theirs}, but its own {shape} needs {needed} blocks, so some "
            "cells of C are never written."
        )
        kind = FindingKind.BAD_LAUNCH if setup.fault else FindingKind.UNWRITTEN_OUTPUT
        result.shape = shape
        result.errors = [Finding(kind, plan.host.line, Stated(setup.fault or words))]


def with_shape(errors: list[Finding], shape: Shape) -> list[Finding]:
    """Returns the errors, reworded to say that they were found at another shape."""
    return [
        replace(error, cell=None, facts=Stated(Message(f"At {shape}: ", error.facts.message)))
        for error in errors
    ]
