"""The settings of Tiling."""

import json
from functools import partial
from typing import NamedTuple

from tilescope.kernels.choices.presets import TILING_KERNELS
from tilescope.kernels.shape import Shape
from tilescope.viz.pages.tiling import matrices, view
from tilescope.viz.pages.tiling.matrices import Numbers
from tilescope.viz.player.deck import Params
from tilescope.viz.views.link import Link

MAX_SIDE = 8
# The settings of the example whose first sum grows from 17 to 70.
WORKED_EXAMPLE: Params = {
    "tile": "2",
    "shape": str(view.EXAMPLE),
    "a": matrices.write(view.EXAMPLE_A),
    "b": matrices.write(view.EXAMPLE_B),
}


class Settings(NamedTuple):
    kernel: str
    tile: int
    shape: Shape
    numbers: tuple[Numbers, Numbers]
    race: bool


def read(link: Link) -> Settings:
    kernel = link.pick("kernel", [*TILING_KERNELS, view.SPLIT], "tiled")
    tile = link.whole("tile", 1, MAX_SIDE, 2)
    shape = link.shape("shape", view.EXAMPLE, most=MAX_SIDE)
    race = link.flag("race") and view.can_race(kernel)
    A, B = map(partial(_numbers, link), "ab", view.default_numbers(shape))
    was_typed = "a" in link.earlier or "b" in link.earlier
    if was_typed and view.default_numbers(shape) != (A, B):
        link.kept["typed numbers"] = json.dumps(
            {name: link.values[name] for name in WORKED_EXAMPLE}
        )
    return Settings(kernel, tile, shape, (A, B), race)


def is_worked_example(link: Link) -> bool:
    return all(link.values[name] == value for name, value in WORKED_EXAMPLE.items())


def typed_numbers(link: Link) -> Params | None:
    """The settings that bring back the matrices that the viewer last typed, if they typed any."""
    return json.loads(link.kept.get("typed numbers", "null"))


def _numbers(link: Link, name: str, default: Numbers) -> Numbers:
    """Cells that a smaller shape hides are remembered, and come back with a larger one."""
    rows, columns, everything = len(default), len(default[0]), f"all of {name}"
    known: Numbers = json.loads(link.kept.get(everything, "[]"))
    fitting = tuple(row[:columns] for row in matrices.overlay(default, known)[:rows])
    parse = partial(matrices.parse, name=name.upper(), rows=rows, columns=columns)
    numbers = link.read(name, parse, fitting, matrices.write)
    link.kept[everything] = json.dumps(matrices.overlay(known, numbers))
    return numbers
