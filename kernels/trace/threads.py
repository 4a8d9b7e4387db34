"""The threads of a launch, laid out as (blocks, threads in a block)."""

import numpy as np

from tilescope.kernels.model.access import LANES, Ints
from tilescope.kernels.trace.events import Buffer
from tilescope.kernels.trace.values import Mask, Value, both
from tilescope.kernels.tree.binding import Dim


class Threads:
    def __init__(
        self, block: Dim, grid: Dim, blocks: Ints | None = None, each: int | None = None
    ) -> None:
        """A sample runs only the given `blocks`, or the first `each` threads of each."""
        self.block, self.grid = block, grid
        self.warps = -(-block.size // LANES)  # in a block
        self.in_block = np.arange(each or block.size)[None, :]
        self.block_id = (np.arange(grid.size) if blocks is None else blocks)[:, None]
        self.shape = (self.block_id.size, self.in_block.size)
        self._address = np.int32 if blocks is None else np.int64  # 32 bits sort faster
        self.id = self.block_id * block.size + self.in_block
        self.lane = self.in_block % LANES
        inside, places = _split(self.in_block, block), _split(self.block_id, grid)
        self.registers = {
            "threadIdx": inside,
            "blockIdx": places,
            "blockDim": block,
            "gridDim": grid,
        }
        self.grid_axes = tuple(
            b * side + t for t, b, side in zip(inside, places, block, strict=True)
        )
        self.gridsize_axes = tuple(side * count for side, count in zip(block, grid, strict=True))

    def places(self, buffer: Buffer, address: Value) -> Value:
        """Each block has its own copy of a shared array, and the copies lie end to end."""
        return address + self.block_id * buffer.size if buffer.space == "shared" else address

    def spread(self, value: Value) -> np.ndarray:
        is_spread = getattr(value, "shape", None) == self.shape
        return value if is_spread else np.full(self.shape, value)

    def active(self, value: Value, mask: Mask) -> np.ndarray:
        """One element for each thread in `mask`."""
        return self.spread(value).ravel() if mask is True else self.spread(value)[self.spread(mask)]

    def by_value(self, number: Value, mask: Mask) -> list[tuple[int, Mask]]:
        """Each value that the threads in `mask` hold, with those that hold it."""
        if mask is False:
            return []
        if type(number) is int:
            return [(number, mask)]
        held = np.unique(self.active(number, mask))
        return [(int(one), both(mask, number == one)) for one in held]

    def first(self, mask: Mask) -> int:
        return int(np.argmax(self.spread(mask)))

    def of(self, value: Value, thread: int) -> Value:
        return np.broadcast_to(value, self.shape)[divmod(thread, self.block.size)].item()

    def lanes(self, address: Value, mask: Mask) -> Ints:
        """A row of 32 for each warp, -1 where inactive. One block's rows if all blocks agree."""
        chosen = np.atleast_2d(address if mask is True else np.where(mask, address, -1))
        rows = np.full((len(chosen), self.warps * LANES), -1, self._address)
        rows[:, : self.block.size] = chosen
        return rows.reshape(-1, LANES)  # type: ignore[return-value]

    def name(self, thread: int, with_block: bool = True) -> str:
        block, inside = divmod(thread, self.block.size)
        words = f"thread {_coordinates(inside, self.block)}"
        if with_block and self.grid.size > 1:
            words += f" of block {_coordinates(block, self.grid)}"
        return words


def _split(number: Value, dim: Dim) -> tuple[Value, ...]:
    parts = number % dim.x, number // dim.x % dim.y, number // (dim.x * dim.y)
    return tuple(part if side > 1 else 0 for part, side in zip(parts, dim, strict=True))


def _coordinates(number: int, dim: Dim) -> str:
    shown = _split(number, dim)[: 3 if dim.z > 1 else 2]
    return str(number) if dim.size == dim.x else str(shown)
