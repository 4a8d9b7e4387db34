"""The settings of Coalescing."""

from typing import NamedTuple

from tilescope.kernels.choices.presets import SWAP_SIZES, TILES
from tilescope.kernels.shape import Shape
from tilescope.viz.pages.coalescing import view
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings, big_size

BLOCKS = {"flat": "flat: t // T and t % T", "block2d": "2D: threadIdx.y and .x"}


class Settings(NamedTuple):
    kernel: str
    tile: int
    size: int  # that is timed
    shape: Shape  # that is animated


def read(link: Link, timings: Timings) -> Settings:
    return Settings(
        link.pick("kernel", BLOCKS, "flat"),
        link.pick("tile", TILES, 32),
        link.pick("size", SWAP_SIZES, big_size(timings)),
        link.shape("shape", view.SMALL, most=64),
    )
