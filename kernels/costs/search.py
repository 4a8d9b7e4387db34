"""Finds the choices that the model expects to be fastest, without trying all the thousands."""

import itertools
from collections.abc import Iterable, Iterator

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import ladder, likely
from tilescope.kernels.costs.explain import modelled
from tilescope.kernels.costs.model import estimate
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.model.devices import Device
from tilescope.kernels.shape import Shape

TRIES = 120


def search(shape: Shape, device: Device, known: Iterable[Choice] = ()) -> dict[Choice, float]:
    """Modelled times: of `known`, of a spread of tiles, then of the neighbours of the best."""
    times: dict[Choice, float] = {}

    def add(choices: Iterable[Choice]) -> None:
        for choice in choices:
            if choice not in times and not choice.problem():
                times[choice] = estimate(work_of_choice(choice), modelled(device)).ms

    add([*known, *ladder(shape).values(), *_starts(shape)])
    explored: set[Choice] = set()
    while len(times) < TRIES and (left := [choice for choice in times if choice not in explored]):
        explored.add(best := min(left, key=times.__getitem__))
        add(_neighbours(best))
    return times


def _starts(shape: Shape) -> Iterator[Choice]:
    for kernel in KERNELS.values():
        if kernel.thread_tile:
            yield from likely(kernel.name, shape)
        else:
            yield choose(kernel.name, shape, tile=16)


def _neighbours(choice: Choice) -> Iterator[Choice]:
    """One step along a menu, or a block's side and a thread's together."""
    steps = {}
    for name, value in choice.items:
        menu = SETTINGS[name].offered
        if value in menu and not SETTINGS[name].only_reorders:
            at = menu.index(value)
            steps[name] = {way: menu[at + way] for way in (-1, 1) if 0 <= at + way < len(menu)}
            yield from (choice.changed(**{name: other}) for other in steps[name].values())
    sides = zip(choice.entry.block_tile, choice.entry.thread_tile or (), strict=False)
    for pair, way in itertools.product(sides, (-1, 1)):
        if all(way in steps.get(name, ()) for name in pair):
            yield choice.changed(**{name: steps[name][way] for name in pair})
