"""Packs a scene's arrays, such as each thread's address in a load, into one buffer of float32."""

import numpy as np

from ...kernels.trace.values import Mask, Value

# Marks a thread that is masked off. NaN cannot serve, since it stands for uninitialised memory.
ABSENT = np.float32(np.inf)
MAX_OFFSET = 1 << 22  # float32 subtracts and adds whole numbers of this size exactly


class Vectors:
    """A store of 2D arrays, in which arrays that differ by a whole number share their bytes.

    That saves most of the space, because a loop's addresses advance by a constant in each trip.
    """

    def __init__(self) -> None:
        # For each array: its start in the buffer, its rows, its columns, and the offset to add.
        self.table: list[list[float]] = []
        self.floats = 0  # the buffer's length
        self._start_of_data: dict[bytes, int] = {}  # its keys, in order, make up the buffer
        self._index_of_entry: dict[tuple[float, ...], int] = {}  # the inverse of `table`

    def add(self, value: Value, mask: Mask = True) -> int:
        """Stores an array, with ABSENT outside the mask, and returns its index in `table`.

        `value` is a number or a NumPy array. `mask` is True, or says which threads take part.
        """
        masked = value if mask is True else np.where(mask, value, ABSENT)
        array = np.array(masked, "<f4", ndmin=2)
        minimum = float(array.min())
        has_integer_type = np.asarray(value).dtype.kind != "f"
        is_whole = has_integer_type or not (array > np.floor(array)).any()
        offset = minimum if is_whole and abs(minimum) < MAX_OFFSET else 0.0
        if offset:
            array = array - np.float32(offset)

        data = array.tobytes()
        if data not in self._start_of_data:
            self._start_of_data[data] = self.floats
            self.floats += array.size
        entry = (self._start_of_data[data], *array.shape, int(offset))
        if entry not in self._index_of_entry:
            self._index_of_entry[entry] = len(self.table)
            self.table.append(list(entry))
        return self._index_of_entry[entry]

    def __bytes__(self) -> bytes:
        return b"".join(self._start_of_data)
