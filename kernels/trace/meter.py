"""Prices each traced access in sectors or wavefronts, and totals the costs over a launch.

A wavefront is one pass through the banks of shared memory. A `lanes` array has a row of 32
addresses for each warp, with -1 for a lane that takes no part.
"""

from typing import NamedTuple

import numpy as np

from ..model.access import (
    LANES,
    Ints,
    copied_sectors,
    fewest_wavefronts,
    in_words,
    sectors,
    wavefronts,
)
from .events import Access, Counts
from .threads import Threads

MAX_CACHED_PATTERNS = 64


class Cost(NamedTuple):
    """The cost of one access, with an element for each warp."""

    total: Ints  # sectors of global memory, or wavefronts of shared memory
    conflicts: Ints  # the wavefronts beyond the fewest possible


def lanes_of(access: Access, threads: Threads) -> Ints:
    """Returns a row of 32 addresses for each warp, in units of the access's own width."""
    width = access.width
    return threads.lanes(access.address if width == 1 else access.address // width, access.mask)


def pattern(lanes: Ints) -> bytes:
    """Returns a key that is equal for accesses that differ only by a constant offset."""
    # Relative to the highest address, no active lane is positive, so 1 can mark an inactive one.
    return np.where(lanes < 0, 1, lanes - lanes.max()).tobytes()


class BankCostCache:
    """Prices accesses to shared memory, with a cache.

    Most iterations of a loop differ only by a constant offset, which does not change the cost.
    """

    def __init__(self) -> None:
        # The key is the pattern, the bytes that a lane moves, and whether the access is a store.
        self._cache: dict[tuple[bytes, int, bool], Cost] = {}

    def cost(self, lanes: Ints, width: int, store: bool) -> Cost:
        """Returns the wavefronts of an access in which each lane moves `width` bytes."""
        lanes, width = in_words(lanes, width)
        key = pattern(lanes), width, store
        if key not in self._cache:
            if len(self._cache) >= MAX_CACHED_PATTERNS:
                self._cache.clear()
            passes = wavefronts(lanes, width, store)
            conflicts = np.maximum(passes - fewest_wavefronts(lanes, width), 0)
            self._cache[key] = Cost(passes, conflicts)
        return self._cache[key]


class Meter:
    """Accumulates the costs of accesses in `counts`."""

    def __init__(self, threads: Threads, weights: np.ndarray | None = None) -> None:
        """`weights` says how many blocks of the real launch each traced block stands for."""
        self.threads = threads
        self.counts = Counts()
        self.weights = np.ones(threads.grid.size, np.int64) if weights is None else weights
        self._total_blocks = int(self.weights.sum())
        self._banks = BankCostCache()

    def add(self, access: Access) -> Cost:
        """Adds an access to the totals, and returns its cost."""
        counts = self.counts
        lanes = lanes_of(access, self.threads)
        if access.buffer.space == "shared":
            cost = self._banks.cost(lanes, access.bytes, access.writes)
            counts.shared_conflict_wavefronts += self._launch_total(cost.conflicts)
            if access.writes:
                counts.shared_store_wavefronts += self._launch_total(cost.total)
            else:
                counts.shared_load_wavefronts += self._launch_total(cost.total)
            return cost
        touched = sectors(lanes, access.bytes)
        if access.writes:
            counts.global_store_requests += self._launch_total(touched > 0)
            counts.global_store_sectors += self._launch_total(touched)
        else:
            counts.global_load_requests += self._launch_total(touched > 0)
            counted_sectors = self._load_sectors(access, lanes, touched)
            counts.global_load_sectors += self._launch_total(counted_sectors)
            if access.buffer.role != "C":  # only the elements of A and B are counted
                active_lanes = (lanes >= 0).sum(axis=1)
                counts.global_load_elements += access.width * self._launch_total(active_lanes)
        return Cost(touched, np.zeros_like(touched))

    def _load_sectors(self, load: Access, lanes: Ints, touched: Ints) -> Ints:
        """Returns a load's sectors as Nsight Compute counts them.

        These are the sectors touched, unless the load is part of an asynchronous copy.
        """
        if load.bound_for is None:  # only an asynchronous copy has this target in shared memory
            return touched
        targets = self.threads.lanes(load.bound_for // load.width, load.mask)
        if len(lanes) != len(targets):  # one has a single block's rows, as all blocks agree
            rows = max(len(lanes), len(targets))
            lanes, targets = (np.resize(part, (rows, LANES)) for part in (lanes, targets))
        return copied_sectors(lanes, targets)

    def _launch_total(self, per_warp: np.ndarray) -> int:
        """Sums a figure for each traced warp over all blocks of the launch."""
        if len(per_warp) == self.threads.warps:  # all blocks agree, and one stands for them all
            return sum(per_warp.tolist()) * self._total_blocks
        return int(per_warp.reshape(-1, self.threads.warps).sum(axis=1) @ self.weights)
