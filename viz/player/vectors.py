"""Packs a scene's arrays, such as each thread's address in a load, into one buffer of float32.

A scene is the data of one animation. It is sent to the browser as this buffer and some JSON, which
refers to each array (a *vector*) by its index in `Vectors.table`.
"""

import numpy as np

from ...kernels.trace.values import Mask, Value

# Marks a thread that is masked off. NaN cannot serve, since it stands for uninitialised memory.
ABSENT = np.float32(np.inf)
MAX_OFFSET = 1 << 22  # float32 subtracts and adds whole numbers of this size exactly


class Vectors:
    """A store of 2D arrays, in which arrays that differ only by a constant share their bytes.

    For example, [8, 9, 10] and [12, 13, 14] are both stored as [0, 1, 2], with offsets 8 and 12.
    That saves most of the space, because a loop's addresses advance by a constant in each trip.
    """

    def __init__(self) -> None:
        # For each array: its start in the buffer, its rows, its columns, and the offset to add.
        self.table: list[list[float]] = []
        self.float_count = 0  # in the whole buffer
        # Where each distinct array's bytes start. The buffer is these keys, joined in order.
        self._start_of_data: dict[bytes, int] = {}
        self._index_of_entry: dict[tuple[float, ...], int] = {}  # the inverse of `table`

    def add(self, value: Value, mask: Mask = True) -> int:
        """Stores an array, with ABSENT outside the mask, and returns its index in `table`.

        `value` is a number or a NumPy array. `mask` is True, or says which threads take part.
        """
        masked = value if mask is True else np.where(mask, value, ABSENT)
        array = np.array(masked, "<f4", ndmin=2)  # little-endian float32
        minimum = float(array.min())
        has_integer_type = np.asarray(value).dtype.kind != "f"
        is_whole = has_integer_type or not (array > np.floor(array)).any()
        offset = 0.0
        # Only whole numbers are shifted, since fractions would pick up rounding errors.
        if is_whole and 0 < abs(minimum) < MAX_OFFSET:
            offset = minimum
            array = array - np.float32(offset)

        data = array.tobytes()
        if data not in self._start_of_data:
            self._start_of_data[data] = self.float_count
            self.float_count += array.size
        entry = (self._start_of_data[data], *array.shape, int(offset))
        if entry not in self._index_of_entry:
            self._index_of_entry[entry] = len(self.table)
            self.table.append(list(entry))
        return self._index_of_entry[entry]

    def __bytes__(self) -> bytes:
        return b"".join(self._start_of_data)
