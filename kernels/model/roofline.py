"""The roofline model: no cache hits, and the stores of C ignored."""

import math
from dataclasses import dataclass

from tilescope.kernels.model.devices import Device, matrix_peak
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.tree.types import ElementType

SPARE_REGISTERS = 24  # a guess at what addresses and counters take


@dataclass(frozen=True)
class Tile:
    """A block's tile of C, its K step and a thread's tile. 1 x 1 is the naive kernel."""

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
        return self.TM * self.TN

    @property
    def registers(self) -> int:
        return self.accumulators + self.TM + self.TN + SPARE_REGISTERS

    @property
    def is_naive(self) -> bool:
        return self.BM == self.BN == self.accumulators == 1

    @property
    def is_filled(self) -> bool:
        """By whole thread tiles."""
        return self.BM % self.TM == 0 and self.BN % self.TN == 0

    def shared_bytes(self, element: int) -> int:
        return 0 if self.is_naive else element * self.BK * (self.BM + self.BN)


def square(side: int) -> Tile:
    """One thread per output."""
    return Tile(side, side, side)


NAIVE = square(1)


@dataclass(frozen=True)
class Roofline:
    device: Device
    shape: Shape
    element: int = 4  # bytes
    matrix_cores: bool = False

    @property
    def peak(self) -> float:
        return matrix_peak(self.device) if self.matrix_cores else self.device.flops

    def suits(self, inputs: ElementType) -> bool:
        """Whether a kernel with such inputs belongs under this roof."""
        return (self.element, self.matrix_cores) == (inputs.bytes, inputs.needs_matrix_cores)

    @property
    def ridge(self) -> float:
        """The intensity, in FLOP per byte, at which memory stops being the limit."""
        return self.peak / self.device.bandwidth

    @property
    def data_bytes(self) -> int:
        return self.element * self.shape.elements

    @property
    def ridge_tile(self) -> int:
        """The smallest square tile that reaches the ridge if it divides the shape."""
        return max(1, math.ceil(round(self.ridge * self.element, 9)))

    def traffic(self, tile: Tile) -> int:
        """Each column of blocks reads all of A, and each row of blocks all of B."""
        M, N, K = self.shape
        return self.element * K * (M * ceil_div(N, tile.BN) + N * ceil_div(M, tile.BM))

    def intensity(self, tile: Tile) -> float:
        return self.shape.flop / self.traffic(tile)

    def ideal_intensity(self, tile: Tile) -> float:
        """The same, when the tile divides the shape."""
        return 2 * tile.BM * tile.BN / (self.element * (tile.BM + tile.BN))

    def amplification(self, tile: Tile) -> float:
        return self.traffic(tile) / self.data_bytes

    def roof(self, intensity: float) -> float:
        return min(self.peak, intensity * self.device.bandwidth)

    def memory_ms(self, tile: Tile) -> float:
        return 1e3 * self.traffic(tile) / self.device.bandwidth

    @property
    def compute_ms(self) -> float:
        return 1e3 * self.shape.flop / self.peak

    def least_ms(self, tile: Tile) -> float:
        """Loads and arithmetic overlap at best, so the longer of the two."""
        return max(self.memory_ms(tile), self.compute_ms)

    def under(self, intensity: float) -> bool:
        """Under the ridge, by more than floating point's error."""
        return intensity < self.ridge * (1 - 1e-12)

    def memory_bound(self, tile: Tile) -> bool:
        return self.under(self.intensity(tile))

    def under_ridge(self, tile: Tile) -> float:
        """How many times too low the intensity is; 1 or less means that compute binds."""
        return self.ridge / self.intensity(tile)
