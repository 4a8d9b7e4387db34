"""Reads the settings of the Coalescing page."""

from typing import NamedTuple

from tilescope.kernels.choices.presets import SWAP_SIZES, TILES
from tilescope.kernels.shape import Shape
from tilescope.viz.pages.coalescing import view
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings, default_timed_size

# The page's two kernels, labelled by how each numbers the threads of a block.
BLOCKS = {"flat": "flat: t // T and t % T", "block2d": "2D: threadIdx.y and .x"}
MAX_ANIMATED_SIDE = 64


class CoalescingSettings(NamedTuple):
    """What a link to the Coalescing page selects."""

    kernel: str
    tile: int
    size: int  # M = N = K of the large product that is timed
    shape: Shape  # of the small product that is animated


def read(link: Link, timings: Timings) -> CoalescingSettings:
    """Reads the page's settings. The default timed size depends on the GPU behind `timings`."""
    return CoalescingSettings(
        kernel=link.pick("kernel", BLOCKS, default="flat"),
        tile=link.pick("tile", TILES, default=32),
        size=link.pick("size", SWAP_SIZES, default=default_timed_size(timings)),
        shape=link.shape("shape", default=view.DEFAULT_ANIMATED_SHAPE, most=MAX_ANIMATED_SIDE),
    )
