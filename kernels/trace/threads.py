"""The threads of a launch, laid out as (blocks, threads in a block)."""

import numpy as np

from ..model.access import LANES, Ints
from ..tree.binding import Dim
from .events import Buffer
from .values import Mask, Value, both


class Threads:
    """The threads that a trace runs, with helpers for values that hold a number for each thread.

    A thread's *number* is its block's flat index times the block's size, plus its flat index in
    the block.
    """

    def __init__(
        self, block: Dim, grid: Dim, blocks: Ints | None = None, each: int | None = None
    ) -> None:
        """Covers the whole launch, unless `blocks` or `each` narrows it to a sample.

        `blocks` has the flat indices of the blocks to run. `each` is how many of a block's
        threads to run, from the first.
        """
        self.block = block
        self.grid = grid
        self.warps = -(-block.size // LANES)  # in one block
        self.in_block = np.arange(each or block.size)[None, :]  # flat indices, as a row
        self.block_id = (np.arange(grid.size) if blocks is None else blocks)[:, None]  # a column
        self.shape = (self.block_id.size, self.in_block.size)
        # 32 bits sort faster, but a sample may come from matrices that need 64.
        self._address_dtype = np.int32 if blocks is None else np.int64
        self.id = self.block_id * block.size + self.in_block  # each thread's number
        self.lane = self.in_block % LANES
        thread_idx = _unflattened(self.in_block, block)
        block_idx = _unflattened(self.block_id, grid)
        self.registers = {  # CUDA's special registers, each as (x, y, z)
            "threadIdx": thread_idx,
            "blockIdx": block_idx,
            "blockDim": block,
            "gridDim": grid,
        }
        # The values of cuda.grid(3) and cuda.gridsize(3).
        self.grid_axes = tuple(
            block_idx[axis] * block[axis] + thread_idx[axis] for axis in range(3)
        )
        self.gridsize_axes = tuple(block[axis] * grid[axis] for axis in range(3))

    def places(self, buffer: Buffer, address: Value) -> Value:
        """Returns the index of an element among all copies of its array.

        Each block has its own copy of a shared array, and the copies lie end to end.
        """
        return address + self.block_id * buffer.size if buffer.space == "shared" else address

    def spread(self, value: Value) -> np.ndarray:
        """Broadcasts a value to an array with an element for every thread."""
        is_spread = getattr(value, "shape", None) == self.shape
        return value if is_spread else np.full(self.shape, value)

    def active(self, value: Value, mask: Mask) -> np.ndarray:
        """Returns a flat array with the value of each thread in `mask`."""
        return self.spread(value).ravel() if mask is True else self.spread(value)[self.spread(mask)]

    def by_value(self, number: Value, mask: Mask) -> list[tuple[int, Mask]]:
        """Groups the threads in `mask` by an integer, as pairs of a value and its threads."""
        if mask is False:
            return []
        if type(number) is int:
            return [(number, mask)]
        values = np.unique(self.active(number, mask))
        return [(int(value), both(mask, number == value)) for value in values]

    def first(self, mask: Mask) -> int:
        """Returns the number of the first thread in `mask`."""
        return int(np.argmax(self.spread(mask)))

    def of(self, value: Value, thread: int) -> Value:
        """Returns the value that one thread holds, given its number."""
        return np.broadcast_to(value, self.shape)[divmod(thread, self.block.size)].item()

    def lanes(self, address: Value, mask: Mask) -> Ints:
        """Returns a row of 32 addresses for each warp, with -1 for a lane outside `mask`.

        If all blocks agree, only one block's rows are returned.
        """
        addresses = np.atleast_2d(address if mask is True else np.where(mask, address, -1))
        rows = np.full((len(addresses), self.warps * LANES), -1, self._address_dtype)
        rows[:, : self.block.size] = addresses
        return rows.reshape(-1, LANES)  # type: ignore[return-value]

    def name(self, thread: int, with_block: bool = True) -> str:
        """Describes a thread for a message, as in "thread (1, 0) of block (2, 3)"."""
        block, in_block = divmod(thread, self.block.size)
        description = f"thread {_coordinates(in_block, self.block)}"
        if with_block and self.grid.size > 1:
            description += f" of block {_coordinates(block, self.grid)}"
        return description


def _unflattened(index: Value, dim: Dim) -> tuple[Value, ...]:
    """Splits a flat index into x, y and z. An axis of length 1 is a plain 0, which is cheaper."""
    axes = index % dim.x, index // dim.x % dim.y, index // (dim.x * dim.y)
    return tuple(axis if side > 1 else 0 for axis, side in zip(axes, dim, strict=True))


def _coordinates(index: int, dim: Dim) -> str:
    """Writes a flat index with as many coordinates as the block or grid has axes."""
    if dim.size == dim.x:
        return str(index)
    x, y, z = _unflattened(index, dim)
    return str((x, y, z) if dim.z > 1 else (x, y))
