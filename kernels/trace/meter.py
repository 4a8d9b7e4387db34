"""What each access costs, and the totals over a launch."""

from typing import NamedTuple

import numpy as np

from tilescope.kernels.model.access import (
    LANES,
    Ints,
    copied_sectors,
    fewest_wavefronts,
    in_words,
    sectors,
    wavefronts,
)
from tilescope.kernels.trace.events import Access, Counts
from tilescope.kernels.trace.threads import Threads

MAX_REMEMBERED = 64


class Cost(NamedTuple):
    """For each warp."""

    total: Ints  # sectors or wavefronts
    conflicts: Ints  # the wavefronts beyond the fewest possible


def lanes_of(access: Access, threads: Threads) -> Ints:
    """Each lane's address, in units of the access's own width."""
    width = access.width
    return threads.lanes(access.address if width == 1 else access.address // width, access.mask)


def pattern(lanes: Ints) -> bytes:
    """The same for accesses that differ only in where they start."""
    return np.where(lanes < 0, 1, lanes - lanes.max()).tobytes()


class Banks:
    """Moving every lane by the same amount costs the same, and a loop does little else."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, int, bool], Cost] = {}

    def cost(self, lanes: Ints, width: int, store: bool) -> Cost:
        lanes, width = in_words(lanes, width)
        key = pattern(lanes), width, store
        if key not in self._known:
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            passes = wavefronts(lanes, width, store)
            conflicts = np.maximum(passes - fewest_wavefronts(lanes, width), 0)
            self._known[key] = Cost(passes, conflicts)
        return self._known[key]


class Meter:
    def __init__(self, threads: Threads, weights: np.ndarray | None = None) -> None:
        """`weights` says how many blocks each traced one stands for."""
        self.threads, self.counts = threads, Counts()
        self.weights = np.ones(threads.grid.size, np.int64) if weights is None else weights
        self._blocks = int(self.weights.sum())
        self._banks = Banks()

    def add(self, access: Access) -> Cost:
        counts, lanes = self.counts, lanes_of(access, self.threads)
        if access.buffer.space == "shared":
            cost = self._banks.cost(lanes, access.bytes, access.writes)
            counts.shared_conflict_wavefronts += self._sum(cost.conflicts)
            if access.writes:
                counts.shared_store_wavefronts += self._sum(cost.total)
            else:
                counts.shared_load_wavefronts += self._sum(cost.total)
            return cost
        touched = sectors(lanes, access.bytes)
        if access.writes:
            counts.global_store_requests += self._sum(touched > 0)
            counts.global_store_sectors += self._sum(touched)
        else:
            counts.global_load_requests += self._sum(touched > 0)
            counts.global_load_sectors += self._sum(self._as_counted(access, lanes, touched))
            if access.buffer.role != "C":
                counts.global_load_elements += access.width * self._sum((lanes >= 0).sum(axis=1))
        return Cost(touched, touched * 0)

    def _as_counted(self, load: Access, lanes: Ints, touched: Ints) -> Ints:
        if load.bound_for is None:
            return touched
        targets = self.threads.lanes(load.bound_for // load.width, load.mask)
        if len(lanes) != len(targets):  # one of them is alike in all blocks
            rows = max(len(lanes), len(targets))
            lanes, targets = (np.resize(part, (rows, LANES)) for part in (lanes, targets))
        return copied_sectors(lanes, targets)

    def _sum(self, per_warp: np.ndarray) -> int:
        """One block's warps stand for every block's, when all blocks agree."""
        if len(per_warp) == self.threads.warps:
            return sum(per_warp.tolist()) * self._blocks
        return int(per_warp.reshape(-1, self.threads.warps).sum(axis=1) @ self.weights)
