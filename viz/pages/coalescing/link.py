"""Reads the settings of the Coalescing page from a `Link`: its URL, or the viewer's changes."""

from typing import NamedTuple

from ....kernels.choices.presets import SWAP_SIZES, TILES
from ....kernels.shape import Shape
from ...views.link import Link
from ...views.timings import Timings, default_timed_size
from . import view

# The page's two kernels, labelled by how each finds a thread's row and column. `t` is a thread's
# index in a 1D block, and T is the side of the block's tile of C.
BLOCKS = {"flat": "flat: t // T and t % T", "block2d": "2D: threadIdx.y and .x"}
MAX_ANIMATED_SIDE = 64  # the limit on each of M, N and K in the animation


class CoalescingSettings(NamedTuple):
    """What a link to the Coalescing page selects."""

    kernel: str  # a key of BLOCKS
    tile: int  # T: a block of T × T threads computes T × T cells of C
    size: int  # M = N = K of the large product that is timed
    shape: Shape  # of the small product that is animated


def read(link: Link, timings: Timings) -> CoalescingSettings:
    """Reads the page's settings. The default timed size depends on the GPU behind `timings`."""
    return CoalescingSettings(
        kernel=link.pick("kernel", BLOCKS, default="flat"),
        tile=link.pick("tile", TILES, default=32),
        size=link.pick("size", SWAP_SIZES, default=default_timed_size(timings)),
        shape=link.shape("shape", default=view.DEFAULT_ANIMATED_SHAPE, max_side=MAX_ANIMATED_SIDE),
    )
