"""Plans a pasted kernel's launch at any shape.

The host's own grid is used where it is meant for that shape. Otherwise Tilescope makes a grid that
covers C, which the code calls *ours*.
"""

import math
from typing import NamedTuple

from ..message import (
    Line,
    Message,
)
from ..refusal import Refusal
from ..shape import Shape, ceil_div
from ..source.job import Job, launch_problem
from ..trace.limits import MAX_THREADS
from ..trace.report import SettingSource
from ..tree import nodes
from ..tree.binding import Dim
from .blocks import Source, block_of
from .bound import Bound
from .passed import as_written
from .sizes import in_order

MAX_FIXED_THREADS = 1 << 14  # of a grid that does not shrink with the shape


class UnequalSides(Refusal):
    """The kernel has one size for several sides, and this shape does not."""

    def __init__(self, reason: str, line: int | None = None, shape: Shape | None = None) -> None:
        super().__init__(reason, line)
        self.shape = shape


class Setup(NamedTuple):
    """One launch that is ready to trace, and where its grid came from."""

    job: Job  # with nothing left to infer
    grid_source: Source
    fault: str = ""  # why the host's own launch would fail


class Plan(Bound):
    """A pasted kernel with its matrices, sizes and block settled, which can launch any shape."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.block, self.block_source, self.why_block = block_of(self)
        self.cover = self.cover_for(self.block)
        arrays = (node for node in self.draft.launch.nodes() if isinstance(node, nodes.Allocate))
        is_dynamic = any(getattr(array.sides, "value", None) == 0 for array in arrays)
        has_bytes = self.host.shared_bytes or job.shared_bytes
        self.lacks_bytes = is_dynamic and bool(self.host.arguments) and not has_bytes

    @property
    def strides(self) -> list[bool]:
        """For x and y, whether a block loops on to further tiles, as in a grid-stride loop."""
        return [f"gridDim.{axis}" in self.uses.tiles for axis in "xy"]

    def at(self, shape: Shape, sweeping: bool = False, ours: bool = False) -> Setup:
        """Returns the launch for a shape, or raises UnequalSides.

        `sweeping` says that the shape is one of the many that a check tries, so the grid is kept
        small. `ours` ignores the host's grid and any that the user gave.
        """
        if (fitted := self.fitted(shape)) != shape:
            name, axes = next(iter(self.sizes.ties.items()))
            raise UnequalSides(
                f"This kernel uses `{name}` for {' and '.join(in_order(axes))}, so it "
                f"needs a shape where those are equal, such as {fitted}.",
                self.uses.lines[name],
                fitted,
            )
        setup = self._choose_grid(shape, sweeping, ours)
        output, operand = list(self.operands.items())[-1]
        fault = "" if ours else self.passed.fault(shape, output, operand.is_transposed)
        if self.lacks_bytes:
            fault = "The kernel uses dynamic shared memory, but the launch gives it no bytes."
        return setup._replace(fault=setup.fault or fault)

    def _choose_grid(self, shape: Shape, sweeping: bool, ours: bool) -> Setup:
        """Chooses the grid: the user's, or else the host's, or else one that covers C."""
        block = self.block
        if self.job.grid and shape == self.job.shape and not ours:
            return Setup(self.bound(shape, block, Dim(*self.job.grid)), Source.GIVEN)
        if not ours and (theirs := self._host_launch(shape, sweeping)):
            sides = [side for part in theirs for side in part]
            if all(len(part) <= 3 for part in theirs) and all(type(side) is int for side in sides):
                block, grid = (Dim(*part) for part in theirs)
                fault = launch_problem(block, grid)
                if min(sides) < 1:
                    fault = f"The grid is {grid} blocks, so nothing is stored. Round it up."
                return Setup(self.bound(shape, block, grid), Source.HOST, fault)
            fault = (
                f"A grid and a block are up to three integers each, but these are {theirs[1]} "
                f"and {theirs[0]}. `/` and np.ceil give floats: use int()."
            )
            return Setup(self.bound(shape, block, self.cover.grid(shape)), Source.HOST, fault)
        x, y, _ = self.cover.grid(shape)
        if "blockIdx.y" not in self.uses.positions:
            y = 1  # more rows of blocks would only repeat the first
        if sweeping and any(self.strides):  # so few blocks that the stride is taken
            fewest = (2, 2) if self.host.grid else (1, 2) if shape.K % 2 else (2, 1)
            x, y = (
                min(side, few) if strides else side
                for side, few, strides in zip((x, y), fewest, self.strides, strict=True)
            )
        z = self._depth(shape)
        return Setup(self.bound(shape, block, Dim(x, y, z)), Source.OURS)

    def _depth(self, shape: Shape) -> int:
        """Returns the grid's z, which is more than 1 only where several blocks may share K."""
        if chunk := next(filter(None, map(self._constant, sorted(self.uses.chunks))), 0):
            return ceil_div(shape.K, chunk)
        given = self.job.grid or as_written(self.host.grid) or ()
        if len(given) == 3 and type(given[2]) is int and given[2] > 0:
            return given[2]
        return 3 if {"gridDim.z", "blockIdx.z"} <= self.uses.positions and not given else 1

    def _constant(self, name: str) -> int:
        """Returns the value of the kernel's constant with this name or spelling, or 0."""
        constants = (node for node in self.draft.launch.nodes() if isinstance(node, nodes.Constant))
        return next((int(n.value or 0) for n in constants if name in (n.name, str(n.value))), 0)

    def _host_launch(self, shape: Shape, sweeping: bool) -> tuple[tuple, tuple] | None:
        """Returns the host's block and grid, or None if they are not meant for this shape."""
        passed, host = self.passed, self.host
        block, grid = passed.at(shape, *host.block), passed.at(shape, *host.grid)
        if not block or not grid or len(block) > 3:
            return None
        is_overridden = self.block_source is not Source.HOST and Dim(*block) != self.block
        if is_overridden:
            return None
        if not passed.knows_rows_and_columns and passed.follows_shape(*host.grid):
            return None  # it has a side that the kernel is never told
        if passed.follows_shape(*host.grid, *host.block) or shape == passed.own_shape:
            return block, grid
        threads = math.prod(side for side in (*block, *grid) if isinstance(side, int))
        if any(self.strides):
            is_meant = not sweeping or threads <= MAX_FIXED_THREADS
        else:
            is_meant = shape == self.job.shape and not sweeping and not passed.own_shape
        return (block, grid) if is_meant and threads <= MAX_THREADS // 4 else None

    def origins(self, setup: Setup) -> list[SettingSource]:
        """Lists each of a launch's settings with where it came from, for the report."""
        job = setup.job
        values = {name: str(operand) for name, operand in self.operands.items()} | dict(job.values)
        sources = {name: why for name, (_, why) in (self.matrices | self.sizes.values).items()}
        sources |= dict.fromkeys(self.given, "as set")
        for name, axes in self.sizes.ties.items():
            values[name] = " = ".join(in_order(axes))
        why = "as given"
        if setup.grid_source is Source.HOST:
            why = Message("from ", Line(self.host.line))
        elif setup.grid_source is Source.OURS:
            why = Message("ours: one block for each tile of C, as ", self.why_ours)
        return [
            *(SettingSource(name, values[name], why) for name, why in sources.items() if why),
            SettingSource("block", str(Dim(*job.block or ())), self.why_block),
            SettingSource("grid", str(Dim(*job.grid or ())), why),
        ]

    @property
    def why_ours(self) -> str:
        """The words for why the host's own grid was not used."""
        if not self.host.grid:
            return "no launch was found in the text"
        if self.block_source is Source.GIVEN and as_written(self.host.block) not in (
            None,
            self.block[: len(self.host.block)],
        ):
            return Message("the block is not that of ", Line(self.host.line))
        return Message(Line(self.host.line), " does not say what it would be at this shape")
