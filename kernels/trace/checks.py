"""Watches the events of a traced run for mistakes, such as races and accesses out of bounds.

Each mistake becomes a `Finding`, whose *facts* say what the run showed and whose *remedy* says what
to change. The messages are written for someone who has just learnt what a warp is.

A *moment* is an index into the run's events. A thread's *epoch* is the number of barriers that it
has passed. A *place* is an element's index among all instances of its array, laid end to end, since
each block has its own shared arrays. A buffer's *role* is "A", "B" or "C" if it is that matrix.

One event covers many threads, so its values have a number for each thread and its `mask` says which
took part. `threads.of(value, thread)` picks out one thread's number, `threads.active(value, mask)`
lists those of a mask, and `threads.spread(value)` gives a whole (blocks, threads) array.
"""

from typing import Any

import numpy as np

from ..message import (
    Line,
    Message,
)
from ..tree.vocabulary import Vocabulary
from .copies import InFlight
from .events import (
    Access,
    Barrier,
    Buffer,
    EarlyExit,
    Event,
    Float64,
    LoopNeverRan,
    Misaligned,
    NegativeIndex,
    OutOfBounds,
    UnwrittenRead,
    Waited,
    WarpBarrier,
)
from .findings import Finding, FindingKind, Remedy, RemedyKind
from .meter import Cost
from .races import ADD, LOAD, STORE, Race, RaceDetector
from .speed import SpeedChecks
from .threads import Threads
from .values import Value, without

_VERBS = {LOAD: "reads", STORE: "writes", ADD: "adds to"}
# Limits the evidence that is kept: the early exits, and the unwritten reads of each line and array.
MAX_KEPT_EVENTS = 64


class Checks:
    """Checks each event as it happens, since a long run has too many events to keep.

    A definite mistake becomes a finding at once. What is a mistake only if C turns out wrong is
    kept as evidence, to be weighed when the run is over.
    """

    def __init__(self, threads: Threads, vocabulary: Vocabulary) -> None:
        self.threads = threads
        self.vocabulary = vocabulary  # the kernel's language's words, such as `__syncthreads()`
        self.speed = SpeedChecks(threads, vocabulary)  # finds slow patterns, such as bank conflicts
        # The first finding of each kind for each array's name, or for "" if it is about no array.
        self.found: dict[tuple[FindingKind, str], Finding] = {}

        # Reads of unwritten elements with their moments, by line and array. They are only
        # evidence, because garbage that never reaches C does no harm.
        self.suspects: dict[tuple[int, Buffer], list[tuple[int, UnwrittenRead]]] = {}
        self.left: list[tuple[int, EarlyExit]] = []  # early exits of threads, with their moments
        self.idle_loop = 0  # the line of the first loop whose body never ran, or 0
        # Set if two blocks store the same cell of C, to a clause such as "thread 0 of block 0 and
        # thread 0 of block 1 both store C[0, 0]".
        self.overlap = ""
        self.last_store: tuple[int, int] | None = None  # the line and moment of the last store to C

        self.epochs = np.zeros((threads.shape[0], 1), np.int64)  # each block's epoch
        self._warp_epochs: Value = 0  # how many warp barriers each thread has passed
        self._detectors: dict[Buffer, RaceDetector] = {}
        self._in_flight = InFlight(threads)  # asynchronous copies that have not been waited for
        # The line and the moment of the event that is being checked.
        self._line = 0
        self._moment = 0

    def on_event(self, event: Event, moment: int, cost: Cost | None) -> None:
        """Checks one event. `cost` has an access's sectors or bank passes, if they are counted."""
        self._line = event.line
        self._moment = moment
        match event:
            case Access(buffer=buffer):
                self._check_races(event)
                self.speed.on_event(event, moment, cost)
                if buffer.role == "C" and event.writes:
                    self.last_store = event.line, moment
                    if not self.overlap:
                        self.overlap = self._describe_overlap(event)
            case Barrier():
                self._on_barrier(event)
            case Waited():
                self._on_wait(event)
            case EarlyExit() if len(self.left) < MAX_KEPT_EVENTS:
                self.left.append((moment, event))
            case WarpBarrier():
                self._warp_epochs = self._warp_epochs + self.threads.spread(event.mask)
            case LoopNeverRan() if not self.idle_loop:
                self.idle_loop = event.line
            case NegativeIndex():
                self._report_negative_index(event)
            case OutOfBounds():
                if event.buffer.role == "C":
                    self.last_store = event.line, moment
                self._report_out_of_bounds(event)
            case Misaligned():
                self._report_misaligned(event)
            case UnwrittenRead():
                reads = self.suspects.setdefault((event.line, event.buffer), [])
                if len(reads) < MAX_KEPT_EVENTS:
                    reads.append((moment, event))
            case Float64():
                self.speed.on_event(event, moment, cost=None)

    def _is_unreported(self, kind: FindingKind, array: str = "") -> bool:
        return (kind, array) not in self.found

    def _report(
        self, kind: FindingKind, thread: int, facts: str, array: str = "", **fields: Any
    ) -> None:
        """Records a finding at the current event, unless the array already has one of this kind.

        `fields` are passed on to the Finding, such as its `remedy`.
        """
        finding = Finding(kind, self._line, facts, self._moment, thread, **fields)
        self.found.setdefault((kind, array), finding)

    # Indices

    def _describe_index(self, event: OutOfBounds, thread: int) -> str:
        """Returns a clause such as "Thread 3 touches A[8, 0]"."""
        subscripts = ", ".join(
            ":" if type(index) is slice else str(self.threads.of(index, thread))
            for index in event.index
        )
        return f"{self.threads.name(thread).capitalize()} touches {event.label}[{subscripts}]"

    def _report_out_of_bounds(self, event: OutOfBounds) -> None:
        buffer = event.buffer
        if not self._is_unreported(FindingKind.OUT_OF_BOUNDS, buffer.name):
            return
        thread = self.threads.first(event.mask)
        size = " × ".join(str(self.threads.of(extent, thread)) for extent in event.sides)
        facts = f"{self._describe_index(event, thread)}, but the size of {event.label} is {size}"
        # `label` is the array's name at this line, which may be a device function's parameter.
        is_alias = event.label.isidentifier() and event.label != buffer.name
        if buffer.role and is_alias:
            facts += f", as it is {buffer.name} here"
        other_threads = int(self.threads.spread(event.mask).sum()) - 1
        if other_threads > 0:
            facts += f" ({other_threads:,} more do likewise)"
        facts += "."
        if buffer.is_dynamic:  # dynamic shared memory
            facts += " The launch gives its size, in bytes."
        self._report(FindingKind.OUT_OF_BOUNDS, thread, facts, buffer.name, role=buffer.role)

    def _report_negative_index(self, event: NegativeIndex) -> None:
        if not self._is_unreported(FindingKind.NEGATIVE_INDEX):
            return
        thread = self.threads.first(event.mask)
        facts = (
            f"{self._describe_index(event, thread)}. That is inside the array only because Numba "
            "counts a negative index from the end; in CUDA C it would be out of bounds."
        )
        self._report(FindingKind.NEGATIVE_INDEX, thread, facts)

    def _report_misaligned(self, event: Misaligned) -> None:
        buffer = event.buffer
        thread = self.threads.first(event.mask)
        unit = "float" if buffer.element.bytes == 4 else "element"
        facts = (
            f"{self.threads.name(thread).capitalize()} makes a "
            f"{buffer.element.bytes * event.width}-byte access at {unit} "
            f"{self.threads.of(event.address, thread)} of {buffer.name}. It must start at a "
            f"multiple of {event.width} and end inside the array; use single floats where rows "
            "are not."
        )
        self._report(FindingKind.OUT_OF_BOUNDS, thread, facts, buffer.name)

    def _describe_overlap(self, store: Access) -> str:
        """Names two threads of different blocks that store the same cell, or returns ""."""
        if store.kind is not STORE or self.threads.grid.size == 1:
            return ""
        cells = self.threads.active(store.address, store.mask)
        thread_ids = self.threads.active(self.threads.id, store.mask)
        order = np.argsort(cells, kind="stable")  # brings the stores to each cell together
        cells = cells[order]
        thread_ids = thread_ids[order]
        blocks = thread_ids // self.threads.block.size
        overlaps_next = (np.diff(cells) == 0) & (np.diff(blocks) != 0)
        if not overlaps_next.any():
            return ""
        i = np.argmax(overlaps_next)
        first_thread = self.threads.name(int(thread_ids[i]))
        second_thread = self.threads.name(int(thread_ids[i + 1]))
        return f"{first_thread} and {second_thread} both store {store.buffer.spell(cells[i])}"

    # Barriers and races

    def _on_barrier(self, barrier: Barrier) -> None:
        """Advances the epochs, and reports a live thread that skips its block's barrier."""
        block_arrived = self.threads.spread(barrier.mask).any(axis=1, keepdims=True)
        self.epochs += block_arrived  # adds 1 for each block in which some thread is at the barrier
        not_at_barrier = without(barrier.alive, barrier.mask)
        # It is no mistake for a whole block to skip a barrier.
        absent = without(not_at_barrier, ~block_arrived)
        if absent is False or not self._is_unreported(FindingKind.DIVERGENT_BARRIER):
            return
        thread = self.threads.first(absent)
        same_block = self.threads.block_id == thread // self.threads.block.size
        waiting_thread = self.threads.first(same_block & barrier.mask)
        facts = (
            f"{self.threads.name(waiting_thread).capitalize()} waits at this barrier, but "
            f"{self.threads.name(thread, with_block=False)} of the same block goes round it, so a "
            "GPU may hang or run on too early. Move the barrier out of the branch or loop that "
            "differs between threads, and guard only the loads and the store."
        )
        self._report(FindingKind.DIVERGENT_BARRIER, thread, facts)

    def _check_races(self, access: Access) -> None:
        threads = self.threads
        buffer = access.buffer
        mask = access.mask
        if buffer not in self._detectors:
            if access.kind is LOAD and buffer.role in ("A", "B"):
                return  # the inputs are watched only once something writes to them
            instances = threads.grid.size if buffer.space == "shared" else 1
            self._detectors[buffer] = RaceDetector(buffer.size * instances, threads.block.size)
        first_places = threads.active(threads.places(buffer, access.address), mask)
        thread_ids = threads.active(threads.id, mask)
        warp_epochs: Value = 0
        if np.ndim(self._warp_epochs):  # it becomes an array at the first warp barrier
            warp_epochs = threads.active(self._warp_epochs, mask)
        epochs = threads.active(self.epochs, mask), warp_epochs
        for i, value in enumerate(access.values):  # a vector access has several elements
            places = first_places + i
            pending_copy = self._in_flight.first_pending(buffer, places)
            if pending_copy and self._is_unreported(FindingKind.RACE, buffer.name):
                position, copy_line = pending_copy
                thread = int(thread_ids[position])
                self._report_unawaited_copy(access, thread, int(places[position]), copy_line)
            stored = threads.active(value, mask) if access.kind is STORE else None
            race = self._detectors[buffer].visit(
                access.kind, access.line, places, thread_ids, epochs, stored
            )
            if race and self._is_unreported(FindingKind.RACE, buffer.name):
                self._report_race(access, race)
        if access.group is not None:  # only the store of an asynchronous copy has a commit group
            self._in_flight.start(access, first_places)

    def _on_wait(self, wait: Waited) -> None:
        """Records each asynchronous copy that the wait completes as a store that happens now.

        Other threads cannot rely on the copy having landed any earlier.
        """
        for copy in self._in_flight.land(wait):
            _, elements_per_thread = copy.places.shape
            thread_ids = np.repeat(copy.threads, elements_per_thread)
            epochs = (
                self.threads.spread(self.epochs).ravel()[thread_ids],
                self.threads.spread(self._warp_epochs).ravel()[thread_ids],
            )
            self._detectors[copy.buffer].visit(
                STORE, copy.line, copy.places.ravel(), thread_ids, epochs, values=None
            )

    def _report_unawaited_copy(
        self, access: Access, thread: int, place: int, copy_line: int
    ) -> None:
        buffer = access.buffer
        address = place % buffer.size  # the index within one block's instance of the array
        facts = Message(
            f"{self.threads.name(thread).capitalize()} {_VERBS[access.kind]} "
            f"{buffer.spell(address)}, but the copy to it from ",
            Line(copy_line),
            " has not been waited for, so it may not have landed.",
        )
        remedy = Remedy(
            RemedyKind.WAIT_FOR_COPY,
            "Commit that copy and wait for its group, then pass a barrier.",
        )
        element = buffer.name, address
        self._report(FindingKind.RACE, thread, facts, buffer.name, remedy=remedy, element=element)

    def _report_race(self, access: Access, race: Race) -> None:
        buffer = access.buffer
        address = race.place % buffer.size
        block_size = self.threads.block.size
        across_blocks = race.thread // block_size != race.other // block_size
        facts = Message(
            f"{self.threads.name(race.thread).capitalize()} {_VERBS[access.kind]} "
            f"{buffer.spell(address)}, and "
            f"{self.threads.name(race.other, with_block=across_blocks)} "
            f"{_VERBS[race.other_kind]} it on ",
            Line(race.other_line),
            " with no barrier in between, so either may come first.",
        )
        # Lockstep acts as if every barrier were there, so a shared read and write still give the
        # right C. Any other race makes the traced C wrong or arbitrary too.
        spoils_lockstep = buffer.space == "global" or access.kind == race.other_kind
        self._report(
            FindingKind.RACE,
            race.thread,
            facts,
            buffer.name,
            remedy=self._race_remedy(access, race, across_blocks),
            role=buffer.role,
            element=(buffer.name, address),
            spoils_lockstep=spoils_lockstep,
        )

    def _race_remedy(self, access: Access, race: Race, across_blocks: bool) -> Remedy:
        if across_blocks or access.buffer.space == "global":
            return Remedy(
                RemedyKind.ONE_OWNER_OR_ATOMIC,
                f"Give each element one owner, or add to it with {self.vocabulary.atomic_add}.",
            )
        if access.kind == race.other_kind or access.buffer.size == 1:
            return Remedy(RemedyKind.OWN_ELEMENT, "Give each thread an element of its own.")
        if access.kind is LOAD:
            return Remedy(
                RemedyKind.BARRIER_AFTER_LOADS,
                f"Put {self.vocabulary.barrier} between the loads and the reads.",
            )
        return Remedy(
            RemedyKind.BARRIER_AFTER_READS,
            f"Put {self.vocabulary.barrier} after the reads, before the tile is overwritten.",
        )
