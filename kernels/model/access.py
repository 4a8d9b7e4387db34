"""What one access by a warp costs, on NVIDIA GPUs since Volta.

Each function takes one row of 32 lanes per warp. A lane holds the index of the element that it
touches, or -1 if it is inactive, in an aligned array of elements that are `width` bytes wide.
"""

import numpy as np
from numpy.typing import NDArray

LANES = 32
SECTOR_BYTES = 32
LINE_BYTES = 128
BANKS = 32
Ints = NDArray[np.int64]


def _first_of_each(rows: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    ordered = np.sort(rows, axis=1)
    first = ordered >= 0
    first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return ordered, first


def in_words(lanes: Ints, width: int) -> tuple[Ints, int]:
    """Banks serve whole words, so a narrower access counts as one to the word that holds it."""
    return (lanes, width) if width >= 4 else (lanes // (4 // width), 4)


def distinct(lanes: Ints) -> Ints:
    return _first_of_each(lanes)[1].sum(axis=1)


def sectors(lanes: Ints, width: int = 4) -> Ints:
    """The 32-byte sectors touched. Floats 0..31 take 4; floats 0, 8, 16, ... take 32."""
    return distinct(lanes // (SECTOR_BYTES // width))


def copied_sectors(lanes: Ints, targets: Ints) -> Ints:
    """Of a 16-byte asynchronous copy. L1 counts the shared sectors that each line fills."""
    lines, filled = lanes // (LINE_BYTES // 16), targets // (SECTOR_BYTES // 16)
    return distinct(np.where(lanes < 0, -1, lines << 16 | filled))


def l1_passes(lanes: Ints, width: int = 4) -> Ints:
    """The least that L1 needs. Floats 0..31 take 1; 0, 32, 64, ... take 32; 0, 33, ... take 8.

    L1 has banks as shared memory does, and looks up four 128-byte lines in a pass.
    """
    lanes, width = in_words(lanes, width)
    depth = _passes(lanes, LANES, 4 * BANKS // width)
    lines = distinct(lanes // (LINE_BYTES // width))
    return np.maximum(np.maximum(depth, -(-lines // 4)), width // 4 * (lines > 0))


def lanes_served(lanes: list[int]) -> list[int]:
    """In each pass of one load of floats: a word from each bank, out of four lines at most."""
    waiting, served = [word for word in lanes if word >= 0], []
    while waiting:
        banks: dict[int, int] = {}
        for word in waiting:
            if len({taken // BANKS for taken in [*banks.values(), word]}) <= 4:
                banks.setdefault(word % BANKS, word)
        served.append(sum(word in banks.values() for word in waiting))
        waiting = [word for word in waiting if word not in banks.values()]
    return served


def wavefronts(lanes: Ints, width: int = 4, store: bool = False) -> Ints:
    """Passes through shared memory. Floats 0..31 take 1; floats 0, 32, 64, ... take 32.

    Lanes are served in groups that ask for 128 bytes. A wide load is served in groups twice
    that size when its lanes share addresses in pairs.
    """
    group = 4 * BANKS // width
    single = _passes(lanes, group, group)
    if store or width == 4:
        return single
    paired = _shared_with(lanes, 1) | _shared_with(lanes, 2)
    return np.where(paired, _passes(lanes, 2 * group, group), single)


def fewest_wavefronts(lanes: Ints, width: int) -> Ints:
    """The cost with no bank conflict: one pass for each group that has an active lane."""
    return (lanes >= 0).reshape(len(lanes), width // 4, -1).any(axis=2).sum(axis=1)


def _shared_with(lanes: Ints, distance: int) -> NDArray[np.bool_]:
    partners = lanes[:, np.arange(LANES) ^ distance]
    return ((lanes == partners) | (lanes < 0) | (partners < 0)).all(axis=1)


def _passes(lanes: Ints, group: int, slots: int) -> Ints:
    """Each group of lanes costs the most distinct elements that share one slot of banks."""
    ordered, first = _first_of_each(lanes.reshape(-1, group))
    places = np.arange(len(ordered))[:, None] * slots + ordered % slots
    depth = np.bincount(places[first], minlength=len(ordered) * slots)
    return depth.reshape(len(lanes), -1, slots).max(axis=2).sum(axis=1)
