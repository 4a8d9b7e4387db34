"""Watches a run for mistakes, and words them for someone who has just learnt what a warp is."""

from typing import Any

import numpy as np

from tilescope.kernels.message import (
    Line,
    Message,
)
from tilescope.kernels.trace.copies import InFlight
from tilescope.kernels.trace.events import (
    Access,
    Barrier,
    Buffer,
    Event,
    Float64,
    Left,
    Misaligned,
    NoTrip,
    OutOfBounds,
    UnwrittenRead,
    Waited,
    WarpBarrier,
    Wrapped,
)
from tilescope.kernels.trace.findings import Finding, FindingKind, Remedy, RemedyKind
from tilescope.kernels.trace.meter import Cost
from tilescope.kernels.trace.races import ADD, LOAD, STORE, Clash, RaceDetector
from tilescope.kernels.trace.speed import Speed
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.trace.values import Value, without
from tilescope.kernels.tree.vocabulary import Vocabulary

_VERBS = {LOAD: "reads", STORE: "writes", ADD: "adds to"}
MAX_SUSPECTS = 64  # for each line and array


class Checks:
    """Sees the events one by one, since a long run has too many to keep."""

    def __init__(self, threads: Threads, vocabulary: Vocabulary) -> None:
        self.threads = threads
        self.vocabulary = vocabulary
        self.line = self.moment = 0  # of the event in hand
        self.found: dict[tuple[FindingKind, str], Finding] = {}  # by kind and array
        self.speed = Speed(threads, vocabulary)
        # Only suspects, each with its moment: garbage that never reaches C does no harm.
        self.suspects: dict[tuple[int, Buffer], list[tuple[int, UnwrittenRead]]] = {}
        self.left: list[tuple[int, Left]] = []
        self.idle_loop = 0  # the line of the first that made no trip
        self.overlap = ""  # two blocks that store one cell, in words
        self.last_store: tuple[int, int] | None = None  # to C: its line and moment
        self.warp_epochs: Value = 0  # the warp barriers that each thread has passed
        self.detectors: dict[Buffer, RaceDetector] = {}
        self.in_flight = InFlight(threads)
        self.epochs = np.zeros((threads.shape[0], 1), np.int64)

    def see(self, event: Event, moment: int, cost: Cost | None) -> None:
        self.line, self.moment = event.line, moment
        match event:
            case Access(buffer=buffer):
                self._races(event)
                self.speed.see(event, moment, cost)
                if buffer.role == "C" and event.writes:
                    self.last_store = event.line, moment
                    self.overlap = self.overlap or self._overlap(event)
            case Barrier():
                self._barrier(event)
            case Waited():
                self._landed(event)
            case Left() if len(self.left) < MAX_SUSPECTS:
                self.left.append((moment, event))
            case WarpBarrier():
                self.warp_epochs = self.warp_epochs + self.threads.spread(event.mask)
            case NoTrip():
                self.idle_loop = self.idle_loop or event.line
            case Wrapped():
                self._wrapped(event)
            case OutOfBounds():
                self._out_of_bounds(event)
            case Misaligned():
                self._misaligned(event)
            case UnwrittenRead():
                reads = self.suspects.setdefault((event.line, event.buffer), [])
                if len(reads) < MAX_SUSPECTS:
                    reads.append((moment, event))
            case Float64():
                self.speed.see(event, moment, None)

    def _is_new(self, kind: FindingKind, about: str = "") -> bool:
        return (kind, about) not in self.found

    def _report(self, kind: FindingKind, about: str, thread: int, facts: str, **more: Any) -> None:
        self.found.setdefault(
            (kind, about), Finding(kind, self.line, facts, self.moment, thread, **more)
        )

    def _touch(self, event: OutOfBounds) -> tuple[int, str]:
        threads, thread = self.threads, self.threads.first(event.mask)
        at = ", ".join(":" if type(i) is slice else str(threads.of(i, thread)) for i in event.index)
        return thread, f"{threads.name(thread).capitalize()} touches {event.label}[{at}]"

    def _out_of_bounds(self, event: OutOfBounds) -> None:
        threads, buffer = self.threads, event.buffer
        if buffer.role == "C":
            self.last_store = event.line, self.moment
        if not self._is_new(FindingKind.OUT_OF_BOUNDS, buffer.name):
            return
        thread, words = self._touch(event)
        sides = " × ".join(str(threads.of(side, thread)) for side in event.sides)
        others = int(threads.spread(event.mask).sum()) - 1
        words += f", but the size of {event.label} is {sides}"
        words += f", as it is {buffer.name} here" * bool(
            buffer.role and event.label.isidentifier() and event.label != buffer.name
        )
        words += f" ({others:,} more do likewise)" * (others > 0) + "."
        words += " The launch gives its size, in bytes." * buffer.is_dynamic
        self._report(FindingKind.OUT_OF_BOUNDS, buffer.name, thread, words, role=buffer.role)

    def _wrapped(self, event: Wrapped) -> None:
        if self._is_new(FindingKind.NEGATIVE_INDEX):
            thread, words = self._touch(event)
            words += (
                ". That is inside the array only because Numba counts a negative index from the "
                "end; in CUDA C it would be out of bounds."
            )
            self._report(FindingKind.NEGATIVE_INDEX, "", thread, words)

    def _overlap(self, store: Access) -> str:
        if store.kind is not STORE or self.threads.grid.size == 1:
            return ""
        cells, ids = (self.threads.active(v, store.mask) for v in (store.address, self.threads.id))
        order = np.argsort(cells, kind="stable")
        twice = (np.diff(cells[order]) == 0) & (np.diff(ids[order] // self.threads.block.size) != 0)
        if not twice.any():
            return ""
        first, second = order[np.argmax(twice) :][:2]
        one, other = (self.threads.name(int(ids[n])) for n in (first, second))
        return f"{one} and {other} both store {store.buffer.spell(cells[first])}"

    def _misaligned(self, event: Misaligned) -> None:
        thread, buffer, address = self.threads.first(event.mask), event.buffer, event.address
        self._report(
            FindingKind.OUT_OF_BOUNDS,
            buffer.name,
            thread,
            f"{self.threads.name(thread).capitalize()} makes a "
            f"{buffer.element.bytes * event.width}-byte access "
            f"at {'float' if buffer.element.bytes == 4 else 'element'} "
            f"{self.threads.of(address, thread)} of {buffer.name}. It must start at a multiple "
            f"of {event.width} and end inside the array; use single floats where rows are not.",
        )

    def _barrier(self, event: Barrier) -> None:
        mask, alive = event.mask, event.alive
        arrived = self.threads.spread(mask).any(axis=1, keepdims=True)
        self.epochs += arrived
        absent = without(without(alive, mask), ~arrived)
        if absent is not False and self._is_new(FindingKind.DIVERGENT_BARRIER):
            thread = self.threads.first(absent)
            same_block = self.threads.block_id == thread // self.threads.block.size
            waiting = self.threads.first(same_block & mask)
            self._report(
                FindingKind.DIVERGENT_BARRIER,
                "",
                thread,
                f"{self.threads.name(waiting).capitalize()} waits at this barrier, but "
                f"{self.threads.name(thread, False)} of the same block goes round it, so a GPU may "
                "hang or run on too early. Move the barrier out of the branch or loop that differs "
                "between threads, and guard only the loads and the store.",
            )

    def _races(self, access: Access) -> None:
        threads, buffer, mask, kind = self.threads, access.buffer, access.mask, access.kind
        if buffer not in self.detectors:
            if kind is LOAD and buffer.role in ("A", "B"):
                return
            copies = threads.grid.size if buffer.space == "shared" else 1
            self.detectors[buffer] = RaceDetector(buffer.size * copies, threads.block.size)
        firsts = threads.active(threads.places(buffer, access.address), mask)
        ids, epochs = threads.active(threads.id, mask), threads.active(self.epochs, mask)
        in_warp = threads.active(self.warp_epochs, mask) if np.ndim(self.warp_epochs) else 0
        for n, value in enumerate(access.values):
            if (met := self.in_flight.met(buffer, firsts + n)) and self._is_new(
                FindingKind.RACE, buffer.name
            ):
                self._too_early(access, int(ids[met[0]]), int(firsts[met[0]] + n), met[1])
            stored = threads.active(value, mask) if kind is STORE else None
            clash = self.detectors[buffer].visit(
                kind, self.line, firsts + n, ids, (epochs, in_warp), stored
            )
            if clash and self._is_new(FindingKind.RACE, buffer.name):
                self._race(access, clash)
        if access.group is not None:
            self.in_flight.start(access, firsts)

    def _landed(self, wait: Waited) -> None:
        """For all that other threads can know, a copy is written just as its own thread waits."""
        for copy in self.in_flight.land(wait):
            ids = np.repeat(copy.threads, copy.places.shape[1])
            epochs, in_warp = (
                self.threads.spread(passed).ravel()[ids]
                for passed in (self.epochs, self.warp_epochs)
            )
            self.detectors[copy.buffer].visit(
                STORE, copy.line, copy.places.ravel(), ids, (epochs, in_warp), None
            )

    def _too_early(self, access: Access, thread: int, place: int, line: int) -> None:
        buffer = access.buffer
        self._report(
            FindingKind.RACE,
            buffer.name,
            thread,
            Message(
                f"{self.threads.name(thread).capitalize()} {_VERBS[access.kind]} "
                f"{buffer.spell(place % buffer.size)}, but the copy to it from ",
                Line(line),
                " has not been waited for, so it may not have landed.",
            ),
            remedy=Remedy(
                RemedyKind.WAIT_FOR_COPY,
                "Commit that copy and wait for its group, then pass a barrier.",
            ),
            element=(buffer.name, place % buffer.size),
        )

    def _race(self, access: Access, clash: Clash) -> None:
        kind, buffer = access.kind, access.buffer
        size = self.threads.block.size
        apart = clash.thread // size != clash.other // size
        if apart or buffer.space == "global":
            remedy = Remedy(
                RemedyKind.ONE_OWNER_OR_ATOMIC,
                f"Give each element one owner, or add to it with {self.vocabulary.atomic_add}.",
            )
        elif kind == clash.other_kind or buffer.size == 1:
            remedy = Remedy(RemedyKind.OWN_ELEMENT, "Give each thread an element of its own.")
        elif kind is LOAD:
            remedy = Remedy(
                RemedyKind.BARRIER_AFTER_LOADS,
                f"Put {self.vocabulary.barrier} between the loads and the reads.",
            )
        else:
            remedy = Remedy(
                RemedyKind.BARRIER_AFTER_READS,
                f"Put {self.vocabulary.barrier} after the reads, before the tile is overwritten.",
            )
        self._report(
            FindingKind.RACE,
            buffer.name,
            clash.thread,
            Message(
                f"{self.threads.name(clash.thread).capitalize()} {_VERBS[kind]} "
                f"{buffer.spell(clash.place % buffer.size)}, and "
                f"{self.threads.name(clash.other, apart)} "
                f"{_VERBS[clash.other_kind]} it on ",
                Line(clash.other_line),
                " with no barrier in between, so either may come first.",
            ),
            remedy=remedy,
            role=buffer.role,
            element=(buffer.name, clash.place % buffer.size),
            is_of_stores=buffer.space == "global" or kind == clash.other_kind,
        )
