"""The roofline model of a tiled matrix product, for the Roofline page and its quiz.

A kernel's *intensity* is its FLOP per byte loaded from global memory. Below the *ridge*, bandwidth
limits its speed, and above the ridge, arithmetic does. The model assumes no cache hits, and ignores
the stores of C.
"""

import math
from dataclasses import dataclass

from ..shape import Shape, ceil_div
from ..tree.types import ElementType
from .devices import Device, matrix_peak

SPARE_REGISTERS = 24  # a guess at the registers that a thread's addresses and counters take


@dataclass(frozen=True)
class Tile:
    """A tiling: a block computes BM x BN cells of C in steps of BK along K, a thread TM x TN."""

    BM: int
    BN: int
    BK: int
    TM: int = 1
    TN: int = 1

    @property
    def threads(self) -> int:
        return ceil_div(self.BM, self.TM) * ceil_div(self.BN, self.TN)

    @property
    def accumulators(self) -> int:
        """The number of cells of C that one thread sums."""
        return self.TM * self.TN

    @property
    def registers(self) -> int:
        """An estimate of one thread's registers.

        They hold its accumulators, its TM values of A and TN values of B at one k, and its
        addresses.
        """
        return self.accumulators + self.TM + self.TN + SPARE_REGISTERS

    @property
    def is_naive(self) -> bool:
        """Whether this is the 1 x 1 tile, which stands for the kernel that shares no loads."""
        return self.BM == self.BN == self.accumulators == 1

    @property
    def is_filled_by_thread_tiles(self) -> bool:
        """Whether whole thread tiles fill the block's tile exactly."""
        return self.BM % self.TM == 0 and self.BN % self.TN == 0

    def shared_bytes(self, element_bytes: int) -> int:
        """Returns the size of a block's tiles of A and B in shared memory."""
        return 0 if self.is_naive else element_bytes * self.BK * (self.BM + self.BN)


def square(side: int) -> Tile:
    """Returns a square tile with one thread per output."""
    return Tile(BM=side, BN=side, BK=side)


NAIVE = square(1)  # each thread loads its own row of A and column of B


@dataclass(frozen=True)
class Roofline:
    """The roofline of one device, for one shape and one size of element."""

    device: Device
    shape: Shape
    element_bytes: int = 4  # the bytes in one element
    matrix_cores: bool = False  # whether the peak is that of the matrix cores

    @property
    def peak(self) -> float:
        """The highest rate of arithmetic, in FLOP/s."""
        return matrix_peak(self.device) if self.matrix_cores else self.device.flops

    def suits(self, inputs: ElementType) -> bool:
        """Returns whether a kernel whose A and B have type `inputs` belongs under this roofline."""
        return (self.element_bytes, self.matrix_cores) == (inputs.bytes, inputs.needs_matrix_cores)

    @property
    def ridge(self) -> float:
        """The intensity, in FLOP per byte, at which memory stops being the limit."""
        return self.peak / self.device.bandwidth

    @property
    def data_bytes(self) -> int:
        """The size of A, B and C together."""
        return self.element_bytes * self.shape.elements

    @property
    def ridge_tile(self) -> int:
        """The side of the smallest square tile that reaches the ridge if it divides the shape."""
        exact_side = self.ridge * self.element_bytes  # since intensity = side / element_bytes
        # Without `round`, a float error such as 80.00000000000001 would give 81.
        return max(1, math.ceil(round(exact_side, 9)))

    def traffic(self, tile: Tile) -> int:
        """Returns the bytes loaded: all of A by each column of blocks, and all of B by each row."""
        M, N, K = self.shape
        return self.element_bytes * K * (M * ceil_div(N, tile.BN) + N * ceil_div(M, tile.BM))

    def intensity(self, tile: Tile) -> float:
        return self.shape.flop / self.traffic(tile)

    def ideal_intensity(self, tile: Tile) -> float:
        """Returns the intensity that a tile has on a shape that it divides exactly."""
        return 2 * tile.BM * tile.BN / (self.element_bytes * (tile.BM + tile.BN))

    def amplification(self, tile: Tile) -> float:
        """Returns the traffic as a multiple of the size of the three matrices."""
        return self.traffic(tile) / self.data_bytes

    def roof(self, intensity: float) -> float:
        """Returns the highest FLOP/s that a kernel of this intensity can reach."""
        return min(self.peak, intensity * self.device.bandwidth)

    def memory_ms(self, tile: Tile) -> float:
        """Returns the time that the loads alone would take."""
        return 1e3 * self.traffic(tile) / self.device.bandwidth

    @property
    def compute_ms(self) -> float:
        """The time that the arithmetic alone would take."""
        return 1e3 * self.shape.flop / self.peak

    def least_ms(self, tile: Tile) -> float:
        """Returns the least possible time, which is when loads and arithmetic overlap fully."""
        return max(self.memory_ms(tile), self.compute_ms)

    def is_below_ridge(self, intensity: float) -> bool:
        """Returns whether an intensity is below the ridge by more than a rounding error."""
        return intensity < self.ridge * (1 - 1e-12)

    def memory_bound(self, tile: Tile) -> bool:
        return self.is_below_ridge(self.intensity(tile))

    def ridge_shortfall(self, tile: Tile) -> float:
        """Returns the factor by which a tile's intensity must grow to reach the ridge.

        A result of 1 or less means that the tile is already compute-bound.
        """
        return self.ridge / self.intensity(tile)
