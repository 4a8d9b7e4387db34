"""The threads of a traced launch, and operations on values that have a number for each thread.

The tracer runs all threads at once. A `Value` is one number that all threads share, or a NumPy
array that broadcasts to (blocks, threads in a block). A `Mask` is a set of threads: True for all,
False for none, or such an array of booleans.
"""

import math

import numpy as np

from ..model.access import LANES, Ints
from ..tree.binding import Dim
from .events import Buffer
from .facts import ThreadPosition
from .values import Mask, Value, both


class Threads:
    """The threads that a trace runs, with their indices and CUDA's special registers.

    A thread's *number* is its place among the threads that run, counted block by block. Its `id`
    is its place in the whole launch. The two differ only if a sample of the blocks is run.
    """

    def __init__(
        self,
        block: Dim,
        grid: Dim,
        blocks: Ints | None = None,
        threads_per_block: int | None = None,
    ) -> None:
        """Covers the whole launch, unless `blocks` or `threads_per_block` narrows it to a sample.

        `blocks` has the flat indices of the blocks to run. `threads_per_block` is how many of a
        block's threads to run, from the first.
        """
        self.block = block
        self.grid = grid
        self.warps_per_block = math.ceil(block.size / LANES)
        # The threads' flat indices in a block form a row, and the blocks' form a column, so that
        # arithmetic on the two broadcasts to `shape`.
        self.in_block = np.arange(threads_per_block or block.size)[None, :]
        block_ids = np.arange(grid.size) if blocks is None else blocks
        self.block_id = block_ids[:, None]
        self.shape = (self.block_id.size, self.in_block.size)
        # Counting sectors sorts the addresses, which is faster in 32 bits. Only a sample of blocks
        # can come from matrices so large that they need 64.
        self._address_dtype = np.int32 if blocks is None else np.int64
        self.id = self.block_id * block.size + self.in_block
        self._copy_starts: dict[Buffer, Ints] = {}  # where each block's copy of a shared array is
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
        if buffer.space != "shared":
            return address
        if buffer not in self._copy_starts:
            self._copy_starts[buffer] = self.block_id * buffer.size
        return address + self._copy_starts[buffer]

    def spread(self, value: Value) -> np.ndarray:
        """Broadcasts a value to an array with an element for every thread."""
        is_spread = getattr(value, "shape", None) == self.shape
        return value if is_spread else np.full(self.shape, value)

    def active(self, value: Value, mask: Mask) -> np.ndarray:
        """Returns a flat array with the value of each thread in `mask`."""
        if mask is True:
            return self.spread(value).ravel()
        return self.spread(value)[self.spread(mask)]

    def by_value(self, number: Value, mask: Mask) -> list[tuple[int, Mask]]:
        """Returns each integer that `number` has in `mask`, paired with the threads that have it.

        For `threadIdx.x % 2`, that is [(0, the even threads), (1, the odd threads)].
        """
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
        """Returns what `value` is in the thread whose number is `thread`."""
        block, in_block = divmod(thread, self.block.size)
        return np.broadcast_to(value, self.shape)[block, in_block].item()

    def lanes(self, address: Value, mask: Mask) -> Ints:
        """Returns a row of 32 addresses for each warp, with -1 for a lane outside `mask`.

        If neither `address` nor `mask` depends on the block, only one block's rows are returned.
        """
        masked_address = address if mask is True else np.where(mask, address, -1)
        addresses = np.atleast_2d(masked_address)  # a row for each block, or one for all blocks
        rows = np.full((len(addresses), self.warps_per_block * LANES), -1, self._address_dtype)
        rows[:, : self.block.size] = addresses
        return rows.reshape(-1, LANES)  # type: ignore[return-value]

    def position(self, thread: int) -> ThreadPosition:
        """Returns the threadIdx and blockIdx of the thread whose `id` is `thread`."""
        block, in_block = divmod(thread, self.block.size)
        block_idx = _coordinates(block, self.grid) if self.grid.size > 1 else ()
        return ThreadPosition(_coordinates(in_block, self.block), block_idx)


def _unflattened(index: Value, dim: Dim) -> tuple[Value, ...]:
    """Splits a flat index into x, y and z.

    Along an axis of length 1 the result is the integer 0, which is cheaper to compute with than an
    array of zeros.
    """
    coordinates = index % dim.x, index // dim.x % dim.y, index // (dim.x * dim.y)
    return tuple(
        coordinate if length > 1 else 0 for coordinate, length in zip(coordinates, dim, strict=True)
    )


def _coordinates(index: int, dim: Dim) -> tuple[int, ...]:
    """Splits a flat index into (x,), (x, y) or (x, y, z), leaving out trailing axes of length 1."""
    if dim.size == dim.x:
        return (index,)
    x, y, z = _unflattened(index, dim)
    return (x, y, z) if dim.z > 1 else (x, y)
