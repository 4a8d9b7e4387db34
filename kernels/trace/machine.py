"""The memory side of a run: allocates arrays, moves values and keeps the log."""

import numpy as np

from kernels.refusal import Refusal
from kernels.source.launch import MAX_SHARED_BYTES, Launch
from kernels.trace.checks import Checks
from kernels.trace.events import Access, Barrier, Event
from kernels.trace.limits import MAX_HELD_ELEMENTS, MAX_LOCAL_ELEMENTS
from kernels.trace.memory import Buffer, View
from kernels.trace.meter import Meter
from kernels.trace.threads import Threads
from kernels.trace.values import (
    Data,
    Mask,
    Value,
    both,
    cast,
    either,
    origin_of,
    plain,
    select,
    without,
)

MAX_LOGGED = 40_000_000  # events times threads; the run goes on past it, unlogged
FLOAT32 = np.dtype(np.float32)


class Machine:
    def __init__(
        self, launch: Launch, matrices: tuple[np.ndarray, ...] | None, log: bool, check: bool
    ) -> None:
        """With no matrices it only counts, which is enough when no index depends on a value."""
        self.launch, self.has_values = launch, matrices is not None
        self.threads = Threads(launch.block, launch.grid)
        self.meter = Meter(launch.grid.size, self.threads.warps)
        self.counts = self.meter.counts
        self.events: list[Event] = []
        self.room = MAX_LOGGED // max(launch.threads, 256) if log else 0
        self.moment = 0
        self.line = self.shown_line = launch.kernel.lineno
        self.alive: Mask = True
        self.checks = Checks(self) if check else None
        self.matrices = [
            Buffer(name, "global", sides, FLOAT32, matrix)
            for matrix, (name, sides) in zip("ABC", launch.arrays.items(), strict=True)
        ]
        first = 0
        for buffer, values in zip(self.matrices, matrices or (), strict=False):
            buffer.data = values.astype(FLOAT32).ravel()
            buffer.written = np.full(buffer.size, -1)
            if buffer.matrix != "C":
                buffer.origin = np.arange(first, first + buffer.size, dtype=np.int32)
                first += buffer.size
        self.stores_to_c: list[tuple[int, int]] = []  # line and moment
        self.allocated: dict[object, Buffer] = {}
        self.dynamic: Buffer | None = None

    @property
    def shared(self) -> list[Buffer]:
        return [buffer for buffer in self.allocated.values() if buffer.space == "shared"]

    @property
    def shared_bytes(self) -> int:
        return sum(buffer.size * buffer.dtype.itemsize for buffer in self.shared)

    def log(self, event: Event) -> None:
        self.moment += 1
        if self.moment <= self.room:
            self.events.append(event)

    def allocate(
        self, site: object, name: str, space: str, shape: tuple[int, ...], dtype: np.dtype
    ) -> View:
        if space == "shared" and shape == (0,):
            return self._dynamic(name, dtype).whole()
        if site not in self.allocated:
            self.allocated[site] = Buffer(name, space, shape, dtype)
            self._fill(self.allocated[site])
        return self.allocated[site].whole()

    def _dynamic(self, name: str, dtype: np.dtype) -> Buffer:
        """Every array of size 0 is the same memory, as on the GPU."""
        if not self.launch.shared_bytes:
            raise Refusal("A shared array of size 0 is dynamic: give its size with --shared-bytes.")
        shape = (self.launch.shared_bytes // dtype.itemsize,)
        self.dynamic = self.allocate("dynamic", name, "shared", (max(shape[0], 1),), dtype).buffer
        if self.dynamic.dtype != dtype:
            raise Refusal("Dynamic shared memory with several element types is not supported.")
        return self.dynamic

    def _fill(self, buffer: Buffer) -> None:
        if self.shared_bytes > MAX_SHARED_BYTES:
            raise Refusal(
                f"With `{buffer.name}` the block needs {self.shared_bytes:,} bytes of shared "
                f"memory; it can have {MAX_SHARED_BYTES:,}."
            )
        if buffer.space == "local" and buffer.size > MAX_LOCAL_ELEMENTS:
            raise Refusal(
                f"`{buffer.name}` has {buffer.size:,} elements; the limit "
                f"is {MAX_LOCAL_ELEMENTS:,}."
            )
        if buffer.space == "shared" and buffer.dtype.itemsize < 4:
            raise Refusal("A shared array of elements narrower than 4 bytes is not supported.")
        copies = {"shared": self.launch.grid.size, "local": self.launch.threads}
        held = sum(b.size * copies[b.space] for b in self.allocated.values())
        if self.has_values and held > MAX_HELD_ELEMENTS:
            raise Refusal(
                f"The launch's shared and local arrays hold {held:,} elements; the tracer's limit "
                f"is {MAX_HELD_ELEMENTS:,}. Choose a smaller shape or grid."
            )
        # Unwritten floats are NaN, so that C shows whether one was ever used.
        garbage = buffer.dtype.type(np.nan if buffer.dtype.kind == "f" else 0)
        if buffer.space == "local":
            buffer.data, buffer.written = [garbage] * buffer.size, [False] * buffer.size
        elif self.has_values:
            size = buffer.size * self.launch.grid.size
            buffer.data = np.full(size, garbage)
            buffer.origin, buffer.written = np.full((2, size), -1, np.int32)

    def barrier(self, mask: Mask) -> None:
        if self.checks:
            self.checks.barrier(mask, self.alive)
        self.log(Barrier(self.shown_line, mask))

    def load(self, at: View, mask: Mask, width: int = 1) -> list[Value]:
        buffer = at.buffer
        if buffer.space == "local":
            if type(at.offset) is int and mask is not False and not self.checks:
                return buffer.data[at.offset : at.offset + width]
            return [self._load_local(buffer, at.offset + n, mask) for n in range(width)]
        if mask is False or not self.has_values:
            values = [_tagged(buffer.dtype.type(0), None)] * width
        else:
            values = [self._gather(buffer, at.offset + n, mask) for n in range(width)]
        self._account(at, mask, False, values)
        return values

    def store(self, at: View, values: list[Value], mask: Mask, add: bool = False) -> None:
        buffer = at.buffer
        values = [cast(value, buffer.dtype) for value in values]
        for n, value in enumerate(values):
            if buffer.space == "local":
                self._store_local(buffer, at.offset + n, value, mask)
            elif self.has_values and mask is not False:
                self._scatter(buffer, at.offset + n, value, mask, add)
        if buffer.matrix == "C":
            self.stores_to_c.append((self.line, self.moment))
        if buffer.space != "local":
            self._account(at, mask, True, values)

    def _places(self, buffer: Buffer, address: Value) -> Value:
        shared = buffer.space == "shared"
        return address + self.threads.block_id * buffer.size if shared else address

    def _gather(self, buffer: Buffer, address: Value, mask: Mask) -> Value:
        places = self._places(buffer, address)
        if self.checks:
            self.checks.touch("read", buffer, self.threads.active(places, mask), mask)
            if buffer.space == "shared":
                blank = both(mask, buffer.written.take(places, mode="clip") < 0)
                if blank is not False:
                    self.checks.unwritten_read(buffer, address, blank)
        wanted = self.room and buffer.origin is not None
        origin = buffer.origin.take(places, mode="clip") if wanted else None
        return _tagged(buffer.data.take(places, mode="clip"), origin)

    def _scatter(self, buffer: Buffer, address: Value, value: Value, mask: Mask, add: bool) -> None:
        places = self.threads.active(self._places(buffer, address), mask)
        new = self.threads.active(plain(value), mask)
        if self.checks:
            self.checks.touch("add" if add else "write", buffer, places, mask, None if add else new)
        if add:
            np.add.at(buffer.data, places, new)
        else:
            buffer.data[places] = new
        buffer.written[places] = self.threads.active(self.threads.id, mask)
        if self.room and buffer.space == "shared":
            buffer.origin[places] = self.threads.active(origin_of(value), mask)

    def _load_local(self, buffer: Buffer, address: Value, mask: Mask) -> Value:
        result = None
        for one, readers in self.threads.by_value(address, mask):
            if self.checks and (blank := without(readers, buffer.written[one])) is not False:
                self.checks.unwritten_read(buffer, one, blank)
            result = (
                buffer.data[one] if result is None else select(readers, buffer.data[one], result)
            )
        return buffer.dtype.type(0) if result is None else result

    def _store_local(self, buffer: Buffer, address: Value, value: Value, mask: Mask) -> None:
        for one, writers in self.threads.by_value(address, mask):
            everyone = writers is self.alive or writers is True
            buffer.data[one] = value if everyone else select(writers, value, buffer.data[one])
            buffer.written[one] = either(buffer.written[one], writers)

    def _account(self, at: View, mask: Mask, store: bool, values: list[Value]) -> None:
        if mask is False:
            return
        buffer, width = at.buffer, len(values)
        lanes = self.threads.lanes(at.offset if width == 1 else at.offset // width, mask)
        lane_bytes = width * buffer.dtype.itemsize
        cost = self.meter.add(buffer, lanes, lane_bytes, store)
        if self.checks and buffer.space == "global":
            self.checks.coalescing(buffer, lanes, lane_bytes, cost.total)
        elif self.checks:
            self.checks.banks(buffer, lanes, lane_bytes, *cost)
        self.log(Access(self.shown_line, mask, buffer, store, width, at.offset, values, *cost))


def _tagged(value: Value, origin: Value) -> Value:
    return Data(value, origin) if value.dtype.kind == "f" else value
