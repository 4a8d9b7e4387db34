"""Stretches one launch to the very large matrices on which a block's cover is found (cover.py).

The host code is not asked for that size, since its own checks would often decline it.

A *cover* is the part of C that the block stores. A `Setup` is one launch: its shape, arguments,
block and grid.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ..refusal import Refusal
from ..shape import Shape, cube
from ..tree.binding import Dim
from .cover import LARGE_SIDE, Cover, cover_of
from .kernel import Kernel
from .setup import Setup, Value

SHALLOW_K = 8


def cover_when_enlarged(kernel: Kernel, setup: Setup, axes: Mapping[str, str], steps: int) -> Cover:
    """Returns the cover of the setup's block, or a guess if the kernel cannot be sampled.

    `axes` has the axes that each size among the arguments and constants is computed from. `steps`
    limits each try.
    """
    # A shared array or a loop that cannot be sampled may be as long as K, so K is then kept short.
    for shape in (cube(LARGE_SIDE), Shape(LARGE_SIDE, LARGE_SIDE, SHALLOW_K)):
        enlarged = replace(
            setup,
            shape=shape,
            arguments=_enlarged(setup.arguments, axes, setup.shape, shape),
            constants=_enlarged(setup.constants, axes, setup.shape, shape),
            grid=Dim(LARGE_SIDE, LARGE_SIDE)
            if "blockIdx.y" in kernel.special_registers
            else Dim(LARGE_SIDE * LARGE_SIDE),
            literal_replacements=dict.fromkeys(setup.literal_replacements, LARGE_SIDE),
        )
        with suppress(Refusal):
            return cover_of(kernel.tree_cache.launch((enlarged,)), steps)
    return Cover(rows=setup.block.y, columns=setup.block.x)  # the guess: one cell for each thread


def _enlarged(
    values: Mapping[str, Value], axes: Mapping[str, str], old: Shape, new: Shape
) -> dict[str, Value]:
    """Enlarges each value named in `axes` that equals a side of the `old` shape, or its M × N."""
    enlarged = dict(values)
    for name, value in values.items():
        if name in axes and value in old:
            enlarged[name] = new.K if axes[name] == "K" else LARGE_SIDE
        elif name in axes and value == old.M * old.N:
            enlarged[name] = LARGE_SIDE * LARGE_SIDE
    return enlarged
