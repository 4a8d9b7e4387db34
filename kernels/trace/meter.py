"""Counts what each access costs, over the whole launch."""

from typing import NamedTuple

import numpy as np

from kernels.model.access import Ints, fewest_wavefronts, sectors, wavefronts
from kernels.trace.events import Counts
from kernels.trace.memory import Buffer

MAX_REMEMBERED = 64


class Cost(NamedTuple):
    """For each warp."""

    total: Ints  # sectors or wavefronts
    conflicts: Ints


class Meter:
    def __init__(self, blocks: int, warps: int) -> None:
        self.counts = Counts()
        self.warps = warps  # in a block
        self.weights = np.ones(blocks, np.int64)  # how many blocks each traced one stands for
        self._bank_costs: dict[tuple[bytes, int, bool], Cost] = {}

    def add(self, buffer: Buffer, lanes: Ints, width: int, store: bool) -> Cost:
        """`width` is in bytes."""
        counts = self.counts
        if buffer.space == "shared":
            cost = self._bank_cost(lanes, width, store)
            counts.shared_conflict_wavefronts += self._sum(cost.conflicts)
            if store:
                counts.shared_store_wavefronts += self._sum(cost.total)
            else:
                counts.shared_load_wavefronts += self._sum(cost.total)
            return cost
        touched = sectors(lanes, width)
        if store:
            counts.global_store_requests += self._sum(touched > 0)
            counts.global_store_sectors += self._sum(touched)
        else:
            counts.global_load_requests += self._sum(touched > 0)
            counts.global_load_sectors += self._sum(touched)
            if buffer.matrix != "C":
                counts.global_load_elements += width // 4 * self._sum((lanes >= 0).sum(axis=1))
        return Cost(touched, touched * 0)

    def _sum(self, per_warp: np.ndarray) -> int:
        """One block's warps stand for every block's, when all blocks agree."""
        if len(per_warp) == self.warps:
            return int(per_warp.sum()) * int(self.weights.sum())
        return int(per_warp.reshape(-1, self.warps).sum(axis=1) @ self.weights)

    def _bank_cost(self, lanes: Ints, width: int, store: bool) -> Cost:
        """Moving every lane by the same amount costs the same, and a loop does little else."""
        key = (np.where(lanes < 0, 1, lanes - lanes.max()).tobytes(), width, store)
        if key not in self._bank_costs:
            if len(self._bank_costs) >= MAX_REMEMBERED:
                self._bank_costs.clear()
            passes = wavefronts(lanes, width, store)
            conflicts = np.maximum(passes - fewest_wavefronts(lanes, width), 0)
            self._bank_costs[key] = Cost(passes, conflicts)
        return self._bank_costs[key]
