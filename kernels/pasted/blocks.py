"""Chooses a pasted kernel's block: the user's, or else the host's, or one that fits its tiles."""

import time
from contextlib import suppress
from enum import Enum, auto

from ..message import (
    Line,
    Message,
)
from ..refusal import Refusal
from ..shape import Shape
from ..source.launch import prepare
from ..trace.findings import FindingKind
from ..trace.limits import Budget, StillRunning
from ..trace.run import trace
from ..tree import nodes
from ..tree.binding import Dim
from .bound import Bound
from .cover import likely_blocks
from .passed import as_written

TRIAL_SECONDS = 0.5
MAX_BLOCKS_TRIED = 8


class Source(Enum):
    """Where a block or a grid came from."""

    GIVEN = auto()  # by the user, as an option
    HOST = auto()  # the launch in the text
    INFERRED = auto()  # a block that fits the kernel's tiles or indices
    OURS = auto()  # a usual block, or a grid with one block for each tile of C


def block_of(kernel: Bound) -> tuple[Dim, Source, str]:
    """Returns the block, where it came from, and that source in words."""
    if kernel.job.block:
        return Dim(*kernel.job.block), Source.GIVEN, "as given"
    is_2d = "threadIdx.y" in kernel.uses.positions
    written = as_written(kernel.host.block) or kernel.passed.at(
        kernel.job.shape, *kernel.host.block
    )
    is_launch = bool(kernel.host.arguments)
    if written and len(written) <= 3 and (is_launch or len(written) > 1 or not is_2d):
        with suppress(TypeError, ValueError):
            block = Dim(*(max(1, int(side)) for side in written))
            return block, Source.HOST, Message("from ", Line(kernel.host.line))
    usual = Dim(16, 16) if is_2d else Dim(256)
    constants = [
        node.value
        for node in kernel.draft.launch.nodes()
        if isinstance(node, nodes.Constant)
        and type(node.value) is int
        and node.value > 1
        and (node.name or str(node.value)) in kernel.uses.tiles
    ]
    constants += [
        int(v) for n, v in kernel.given.items() if n in kernel.uses.tiles and v.isdigit() and int(v)
    ]
    cover = kernel.cover_for(usual)
    has_tiles = any(array.space == "shared" for array in cover.arrays)
    if not has_tiles and any("blockDim" in position for position in kernel.uses.positions):
        why = "the text has no launch"
        if is_launch:
            why = Message(Line(kernel.host.line), " does not say")
        return usual, Source.OURS, Message("a usual one, as ", why)
    blocks = likely_blocks(cover, list(dict.fromkeys(constants)), is_2d)[:MAX_BLOCKS_TRIED]
    why = "inferred from the shared tiles" if has_tiles else "inferred from its indices"
    misfits, deadline = {}, time.thread_time() + 2 * TRIAL_SECONDS
    for block in blocks:
        misfits[block] = _misfit_of(kernel, block)
        if misfits[block] == (0, False) or time.thread_time() > deadline:
            break
    return min(misfits, key=misfits.__getitem__, default=usual), Source.INFERRED, why


def _misfit_of(kernel: Bound, block: Dim) -> tuple[float, bool]:
    """Scores a candidate block by tracing the kernel with it. A lower score is better.

    The score is the share of C that is wrong, and then whether there is an error that a wrong block
    could cause. The shape has no ragged edges, so a missing guard does not count against the block.
    """
    cover = kernel.cover_for(block)
    if any(
        0 < covered < pitch
        for covered, pitch in zip((cover.rows, cover.columns), cover.pitch, strict=True)
    ):
        return 1, True  # it leaves gaps between the blocks
    rows, columns, step = cover.tile
    side = 2 * max(rows, columns)
    shape = Shape(rows, columns, step) if side > 64 else Shape(side, side, max(side, 2 * step))
    shape = kernel.fitted(shape)
    try:
        launch = prepare(kernel.bound(shape, block, cover.grid(shape)))
        run = trace(launch, check=True, count=False, budget=Budget(20_000))
    except StillRunning:
        return 0, False
    except Refusal:
        return 0.5, True
    if run.shared and {finding.kind for finding in run.errors} == {FindingKind.WRONG_RESULT}:
        return 0, False  # it fills the tiles, stays inside them and stores all of C
    return round(float(run.wrong.mean()), 1), any(
        f.kind in (FindingKind.OUT_OF_BOUNDS, FindingKind.WRONG_RESULT) for f in run.errors
    )
