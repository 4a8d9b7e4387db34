"""The memory side of a run: holds the arrays, moves values, and tells each event to a listener."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilescope.kernels.message import Message, SharedBytesOption
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.trace import origins
from tilescope.kernels.trace.events import (
    Access,
    Barrier,
    Buffer,
    Committed,
    Event,
    UnwrittenRead,
    Waited,
)
from tilescope.kernels.trace.limits import MAX_HELD_ELEMENTS, MAX_LOCAL_ELEMENTS
from tilescope.kernels.trace.lineage import Lineage, Loaded, Made, Stored
from tilescope.kernels.trace.memory import View, whole
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.trace.values import (
    DTYPES,
    Data,
    Mask,
    Value,
    both,
    cast,
    either,
    making_of,
    origin_of,
    plain,
    select,
    without,
)
from tilescope.kernels.tree.binding import MAX_SHARED_BYTES, ROLES, Launch, Role
from tilescope.kernels.tree.operations import AccessKind
from tilescope.kernels.tree.types import Array, ElementType

GARBAGE = 1_234_567  # in an integer that was never set, since it has no NaN


@dataclass(slots=True)
class _Contents:
    """Of one array. A shared one holds every block's copy, end to end."""

    data: Any  # for a local array, a list of values
    written: Any  # who wrote each element last, or -1; for a local array, a list of masks
    origin: Any = None


class Machine:
    def __init__(
        self,
        launch: Launch,
        threads: Threads,
        listener: Callable[[Event], object],
        matrices: Mapping[Role, np.ndarray] | None = None,
        follows_origins: bool = False,
        tells_hazards: bool = False,
        lineage: Lineage | None = None,
    ) -> None:
        """With no matrices it only counts, which is enough when no index depends on a value."""
        self.launch, self.threads, self.tell = launch, threads, listener
        self.has_values = matrices is not None
        self.follows_origins, self.tells_hazards = follows_origins, tells_hazards
        self.line = self.shown_line = launch.kernel.line
        self.lineage = lineage
        self.alive: Mask = True
        self.groups: Value = 0  # of asynchronous copies, that each thread has committed
        self.matrices: dict[Role, Buffer] = {}
        self.allocated: dict[object, Buffer] = {}
        self._contents: dict[Buffer, _Contents] = {}
        for role in ROLES:
            matrix = launch.binding.matrices[role]
            layout = matrix.order, launch.shape.of(role)[matrix.order == "C"], matrix.is_strided
            buffer = Buffer(
                matrix.name, "global", matrix.shape, matrix.element, role, False, *layout
            )
            self.matrices[role] = buffer
            if matrices:
                data = matrices[role].astype(DTYPES[matrix.element]).ravel(matrix.order)
                if matrix.starts_blank:
                    data[:] = np.nan if matrix.element.kind == "float" else GARBAGE
                self._contents[buffer] = held = _Contents(data, np.full(buffer.size, -1))
                if (numbered := origins.of_matrix(role, launch.shape)) is not None:
                    held.origin = numbered.ravel(matrix.order)

    @property
    def shared(self) -> list[Buffer]:
        return [buffer for buffer in self.allocated.values() if buffer.space == "shared"]

    def outcome(self, role: Role, sides: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """A matrix as it now stands, and who wrote each element last."""
        held, order = self._contents[self.matrices[role]], self.launch.binding.matrices[role].order
        return held.data.reshape(sides, order=order), held.written.reshape(sides, order=order)

    def allocate(
        self, site: object, name: str, kind: Array, shape: tuple[int, ...], start: Value = None
    ) -> View:
        if site not in self.allocated:
            buffer = Buffer(name, kind.space, shape, kind.element, start=start)
            if start is not None:
                self._check_room(buffer, start)
            self._fill(site, buffer)
        return whole(self.allocated[site])

    def _check_room(self, part: Buffer, start: Value) -> None:
        if type(start) is not int or start < 0 or start % 16:
            raise Refusal(f"`{part.name}` must start at a constant multiple of 16 bytes.")
        if start + part.bytes > (size := self.launch.binding.dynamic_shared_bytes):
            raise Refusal(f"`{part.name}` ends past the {size:,} bytes of dynamic shared memory.")
        for other in self.shared:
            if other.start is not None and -part.bytes < start - other.start < other.bytes:
                raise Refusal(f"`{part.name}` overlaps `{other.name}` in dynamic shared memory.")

    def dynamic(self, name: str, element: ElementType) -> View:
        """Every shared array of size 0 is the same memory, as on the GPU."""
        if not (size := self.launch.binding.dynamic_shared_bytes):
            reason = "A shared array of size 0 is dynamic: give its size with "
            raise Refusal(Message(reason, SharedBytesOption(), "."))
        if "dynamic" not in self.allocated:
            shape = (max(size // element.bytes, 1),)
            self._fill("dynamic", Buffer(name, "shared", shape, element, is_dynamic=True))
        if self.allocated["dynamic"].element != element:
            raise Refusal("Dynamic shared memory with several element types is not supported.")
        return whole(self.allocated["dynamic"])

    def _fill(self, site: object, buffer: Buffer) -> None:
        self.allocated[site] = buffer
        if (needed := sum(b.bytes for b in self.shared if b.start is None)) > MAX_SHARED_BYTES:
            raise Refusal(
                f"With `{buffer.name}` the block needs {needed:,} bytes of shared "
                f"memory; it can have {MAX_SHARED_BYTES:,}."
            )
        if buffer.space == "local" and buffer.size > MAX_LOCAL_ELEMENTS:
            raise Refusal(
                f"`{buffer.name}` has {buffer.size:,} elements; the limit "
                f"is {MAX_LOCAL_ELEMENTS:,}."
            )
        is_narrow = buffer.element.bytes < 4 and not buffer.element.needs_matrix_cores
        if buffer.space == "shared" and is_narrow:
            raise Refusal("A shared array of elements narrower than 4 bytes is not supported.")
        copies = {"shared": self.launch.grid.size, "local": self.launch.threads}
        held = sum(b.size * copies[b.space] for b in self.allocated.values())
        if self.has_values and held > MAX_HELD_ELEMENTS:
            raise Refusal(
                f"The launch's shared and local arrays hold {held:,} elements; the tracer's limit "
                f"is {MAX_HELD_ELEMENTS:,}. Choose a smaller shape or grid."
            )
        # Unwritten floats are NaN, so that C shows whether one was ever used.
        garbage = cast(np.nan if buffer.element.kind == "float" else 0, buffer.element)
        if buffer.space == "local":
            self._contents[buffer] = _Contents([garbage] * buffer.size, [False] * buffer.size)
        elif self.has_values:
            size = buffer.size * self.launch.grid.size
            self._contents[buffer] = _Contents(
                np.full(size, garbage), *np.full((2, size), -1, "i4")
            )

    def barrier(self, mask: Mask) -> None:
        self.tell(Barrier(self.line, self.shown_line, mask, self.alive))

    def commit(self, mask: Mask) -> None:
        self.groups = self.groups + mask
        self.tell(Committed(self.line, self.shown_line, mask))

    def wait(self, left: Value, mask: Mask) -> None:
        self.tell(Waited(self.line, self.shown_line, mask, self.groups - left))

    def load(self, at: View, mask: Mask, width: int = 1, bound_for: Value = None) -> list[Value]:
        buffer = at.buffer
        if buffer.space == "local":
            held, offset = self._contents[buffer], at.offset
            is_sure = type(offset) is int and mask is not False
            if is_sure and (
                not self.tells_hazards or (width == 1 and held.written[offset] is True)
            ):
                return held.data[offset : offset + width]
            return [self._load_local(buffer, at.offset + n, mask) for n in range(width)]
        if mask is False or not self.has_values:
            values = [self._tagged(buffer, cast(0, buffer.element), None)] * width
        else:
            values = [self._gather(buffer, at.offset + n, mask) for n in range(width)]
        self._tell_access(AccessKind.LOAD, at, values, mask, bound_for=bound_for)
        return values

    def store(
        self,
        at: View,
        values: list[Value],
        mask: Mask,
        kind: AccessKind = AccessKind.STORE,
        is_async: bool = False,
    ) -> None:
        """An asynchronous copy lands at once here. The checks know that it may not have."""
        buffer = at.buffer
        values = [cast(value, buffer.element) for value in values]
        if buffer.space == "local" and type(at.offset) is int and mask is True:
            held, places = self._contents[buffer], slice(at.offset, at.offset + len(values))
            held.data[places], held.written[places] = values, [True] * len(values)
            return
        for n, value in enumerate(values):
            if buffer.space == "local":
                self._store_local(buffer, at.offset + n, value, mask)
            elif self.has_values and mask is not False:
                self._scatter(buffer, at.offset + n, value, mask, kind)
        if buffer.space != "local":
            self._tell_access(kind, at, values, mask, group=self.groups if is_async else None)

    def _tell_access(
        self, kind: AccessKind, at: View, values: list[Value], mask: Mask, **copy: Value
    ) -> None:
        if mask is not False:
            moved = list(map(plain, values)), list(map(origin_of, values))
            where = self.line, self.shown_line, mask
            self.tell(Access(*where, kind, at.buffer, at.offset, *moved, **copy))

    def _gather(self, buffer: Buffer, address: Value, mask: Mask) -> Value:
        held, places = self._contents[buffer], self.threads.places(buffer, address)
        if self.tells_hazards and buffer.space == "shared":
            blank = both(mask, held.written.take(places, mode="clip") < 0)
            if blank is not False:
                self.tell(UnwrittenRead(self.line, self.shown_line, blank, buffer, address))
        wanted = self.follows_origins and held.origin is not None
        origin = held.origin.take(places, mode="clip") if wanted else None
        made = self.lineage and Loaded(self.line, buffer, address, len(self.lineage.stores[buffer]))
        return self._tagged(buffer, held.data.take(places, mode="clip"), origin, made)

    def _scatter(
        self, buffer: Buffer, address: Value, value: Value, mask: Mask, kind: AccessKind
    ) -> None:
        held, active = self._contents[buffer], self.threads.active
        places = active(self.threads.places(buffer, address), mask)
        if kind is AccessKind.ATOMIC_ADD:
            np.add.at(held.data, places, active(plain(value), mask))
        else:
            held.data[places] = active(plain(value), mask)
        held.written[places] = active(self.threads.id, mask)
        if self.lineage:
            adds = kind is AccessKind.ATOMIC_ADD
            self.lineage.stores[buffer].append(
                Stored(self.line, address, mask, making_of(value), adds)
            )
        if self.follows_origins and buffer.space == "shared":
            held.origin[places] = active(origin_of(value), mask)

    def _load_local(self, buffer: Buffer, address: Value, mask: Mask) -> Value:
        held, result = self._contents[buffer], None
        for one, readers in self.threads.by_value(address, mask):
            if self.tells_hazards and (blank := without(readers, held.written[one])) is not False:
                self.tell(UnwrittenRead(self.line, self.shown_line, blank, buffer, one))
            result = held.data[one] if result is None else select(readers, held.data[one], result)
        return cast(0, buffer.element) if result is None else result

    def _store_local(self, buffer: Buffer, address: Value, value: Value, mask: Mask) -> None:
        held = self._contents[buffer]
        for one, writers in self.threads.by_value(address, mask):
            everyone = writers is self.alive or writers is True
            held.data[one] = value if everyone else select(writers, value, held.data[one])
            held.written[one] = either(held.written[one], writers)

    def _tagged(self, buffer: Buffer, value: Value, origin: Value, made: Made = None) -> Value:
        """Integers are indices, unless the matrices are of integers too."""
        is_data = buffer.element.kind == "float" or buffer.element == self.matrices["A"].element
        return Data(value, origin, made=made) if is_data else value
