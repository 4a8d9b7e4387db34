"""Finds the choices that the model expects to be fastest, without trying all the thousands."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.files import Value
from tilescope.kernels.choices.presets import ladder, likely, on_device, with_any_warp_tile
from tilescope.kernels.costs.explain import modelled
from tilescope.kernels.costs.model import estimate
from tilescope.kernels.costs.waves import problem_on
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.model.devices import Device
from tilescope.kernels.shape import Shape

TRIES, MORE_TRIES = 130, 40
TIE = 0.002
Times = dict[Choice, float]


def search(shape: Shape, device: Device, known: Iterable[Choice] = ()) -> Times:
    """In float32: `known`, a spread of tiles and the best's neighbours; then with tiles shared."""
    each = (choose(kernel, shape) for kernel in KERNELS)
    whole = [
        choice.kernel
        for choice in each
        if not (choice.inputs.is_low_precision or choice.entry.sharing)
    ]
    own = (choice for choice in known if not choice.inputs.is_low_precision)
    times = _climb([*own, *ladder(shape).values(), *_starts(shape, whole)], device, TRIES, whole)
    tiles = [*sorted(times, key=times.__getitem__)[:1], choose("pipelined", shape)]
    starts = (c for tile in tiles + likely("pipelined", shape) for c in sharing(tile, device))
    return times | _climb(starts, device, MORE_TRIES, [])


def shortlist(shape: Shape, device: Device) -> list[Choice]:
    """In the order to time them: each kernel's best in turn, since the model errs between them."""
    times, places = search(shape, device), Counter[str]()
    best, ranks = min(times.values(), default=0), {}
    for choice in unlike(times):
        places[choice.kernel] += 1
        ranks[choice] = places[choice.kernel] * (times[choice] / best) ** 3
    return sorted(ranks, key=ranks.__getitem__)


def unlike(times: Times) -> list[Choice]:
    """The fastest first. The model can hardly tell warp tiles apart, so one stands for all."""
    kinds: dict[object, Choice] = {}
    for c in sorted(times, key=times.__getitem__):
        kinds.setdefault((c.kernel, c.tile, c.thread_tile, c.sizes.grid), c)
    return list(kinds.values())


def sharing(choice: Choice, device: Device) -> list[Choice]:
    """The same tiles in each kernel whose blocks share them, with its best number of blocks."""
    found = []
    for kernel in KERNELS.values():
        if kernel.sharing and kernel.thread_tile and choice.entry.thread_tile:
            base = on_device(_moved_to(kernel.name, choice), modelled(device))
            name = kernel.settings[-1]  # how many blocks: `splits`, or `per_sm`
            each = (with_any_warp_tile(base.changed(**{name: n})) for n in SETTINGS[name].offered)
            able = (one for one in each if one and not problem_on(device, one))
            shared = (one for one in able if one.sizes.grid.size != math.prod(one.tiles))
            found += sorted(shared, key=lambda one: _ms(one, device))[:1]
    return found


def _ms(choice: Choice, device: Device) -> float:
    return estimate(work_of_choice(choice), modelled(device)).ms


def _climb(starts: Iterable[Choice], device: Device, tries: int, kernels: list[str]) -> Times:
    times: Times = {}

    def add(choices: Iterable[Choice]) -> None:
        for choice in filter(None, map(with_any_warp_tile, choices)):
            if choice not in times and not problem_on(device, choice):
                times[choice] = _ms(choice, device)

    add(starts)
    explored: set[Choice] = set()
    while len(times) < tries and (left := [choice for choice in times if choice not in explored]):
        best = min(left, key=times.__getitem__)
        add(_neighbours(best, kernels))
        # Those that tie with it differ in nothing that the model sees, and lead the same way.
        explored |= {c for c in times if math.isclose(times[c], times[best], rel_tol=TIE)}
    return times


def _starts(shape: Shape, kernels: list[str]) -> Iterator[Choice]:
    for kernel in kernels:
        if KERNELS[kernel].thread_tile:
            yield from likely(kernel, shape)
        else:
            yield choose(kernel, shape, tile=16)


def _moved_to(kernel: str, choice: Choice) -> Choice:
    shared = {name: value for name, value in choice.items if name in KERNELS[kernel].settings}
    return choose(kernel, choice.shape, **shared)


def _neighbours(choice: Choice, kernels: list[str]) -> Iterator[Choice]:
    """The same tiles in the next kernel up, or one step along a menu, or along two together."""
    settings = choice.settings
    yield from (_moved_to(up, choice) for name, up in pairwise(kernels) if name == choice.kernel)
    moves = [{name: way} for name in settings for way in (-1, 1)]
    if choice.entry.thread_tile:
        (BM, BN), (TM, TN) = choice.entry.block_tile, choice.entry.thread_tile
        for way in (-1, 1):  # as many threads, or as many cells
            moves += [{BM: way, TM: way}, {BN: way, TN: way}, {BM: way, BN: -way}]
            moves += [{TM: way, TN: -way}]
    for move in moves:
        steps = {name: _step(name, settings[name], way) for name, way in move.items()}
        yield choice.changed(**steps)


def _step(name: str, value: Value, way: int) -> Value:
    menu = SETTINGS[name].offered
    if value not in menu or SETTINGS[name].only_reorders or name == "sms":  # the device's
        return value
    return menu[min(max(menu.index(value) + way, 0), len(menu) - 1)]
