"""Watches a run for mistakes, and words them for someone who has just learnt what a warp is."""

from collections import Counter

import numpy as np

from tilescope.kernels.model.access import BANKS, LANES, SECTOR_BYTES, distinct
from tilescope.kernels.trace.events import (
    Access,
    Barrier,
    Buffer,
    Event,
    Float64,
    Misaligned,
    OutOfBounds,
    UnwrittenRead,
)
from tilescope.kernels.trace.findings import Finding
from tilescope.kernels.trace.meter import Cost, lanes_of
from tilescope.kernels.trace.races import ADD, LOAD, STORE, Clash, RaceDetector
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.trace.values import without

_VERBS = {LOAD: "reads", STORE: "writes", ADD: "adds to"}
MAX_SUSPECTS = 64  # for each line and array
BANK_BYTES = 4


class Checks:
    """Sees the events one by one, since a long run has too many to keep."""

    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self.line = self.moment = 0  # of the event in hand
        self.found: dict[tuple[str, int, str], Finding] = {}
        # Only suspects, each with its moment: garbage that never reaches C does no harm.
        self.suspects: dict[tuple[int, Buffer], list[tuple[int, UnwrittenRead]]] = {}
        self.float64_flops: Counter[int] = Counter()
        self.last_store: tuple[int, int] | None = None  # to C: its line and moment
        self.detectors: dict[Buffer, RaceDetector] = {}
        self.epochs = np.zeros((threads.shape[0], 1), np.int64)

    def see(self, event: Event, moment: int, cost: Cost | None) -> None:
        self.line, self.moment = event.line, moment
        match event:
            case Access(buffer=buffer) if cost:
                self._races(event)
                (self._coalescing if buffer.space == "global" else self._banks)(event, cost)
                if buffer.role == "C" and event.writes:
                    self.last_store = event.line, moment
            case Barrier():
                self._barrier(event)
            case OutOfBounds():
                self._out_of_bounds(event)
            case Misaligned():
                self._misaligned(event)
            case UnwrittenRead():
                reads = self.suspects.setdefault((event.line, event.buffer), [])
                if len(reads) < MAX_SUSPECTS:
                    reads.append((moment, event))
            case Float64():
                self._float64(event)

    def _key(self, kind: str, about: str) -> tuple[str, int, str]:
        """An error is reported once a line; a slow access pattern once an array."""
        return kind, 0 if kind in ("uncoalesced", "bank-conflict") else self.line, about

    def _is_new(self, kind: str, about: str = "") -> bool:
        return self._key(kind, about) not in self.found

    def _report(
        self, kind: str, about: str, thread: int, words: str, element: tuple[str, int] | None = None
    ) -> None:
        message = words[0].upper() + words[1:]
        finding = Finding(kind, self.line, message, self.moment, thread, element)
        self.found[self._key(kind, about)] = finding

    def _out_of_bounds(self, event: OutOfBounds) -> None:
        threads, buffer, name, outside = self.threads, event.buffer, event.label, event.mask
        if buffer.role == "C":
            self.last_store = event.line, self.moment
        if not self._is_new("out-of-bounds", name):
            return
        thread = threads.first(outside)
        at = ", ".join(":" if type(i) is slice else str(threads.of(i, thread)) for i in event.index)
        sides = " × ".join(str(threads.of(side, thread)) for side in event.sides)
        others = int(threads.spread(outside).sum()) - 1
        if buffer.space != "global":
            fix = "Make the array as large as the block needs, or correct the index."
            fix += " Its size comes from --shared-bytes." * buffer.is_dynamic
        elif buffer.role == "C":
            fix = "Guard the store, so that only threads inside C make it."
        else:
            fix = "Test the row and the column first, and use 0 past the edge."
        self._report(
            "out-of-bounds",
            name,
            thread,
            f"{threads.name(thread)} touches {name}[{at}], but the size of {name} is {sides}"
            + f" ({others:,} more threads do likewise)" * (others > 0)
            + f". {fix}",
        )

    def _misaligned(self, event: Misaligned) -> None:
        thread, buffer, address = self.threads.first(event.mask), event.buffer, event.address
        self._report(
            "out-of-bounds",
            buffer.name,
            thread,
            f"{self.threads.name(thread)} makes a 16-byte access at float "
            f"{self.threads.of(address, thread)} of {buffer.name}. It must start at a multiple "
            "of 4 and end inside the array; use single floats where rows are not that long.",
        )

    def _barrier(self, event: Barrier) -> None:
        mask, alive = event.mask, event.alive
        arrived = self.threads.spread(mask).any(axis=1, keepdims=True)
        self.epochs += arrived
        absent = without(without(alive, mask), ~arrived)
        if absent is not False and self._is_new("divergent-barrier"):
            thread = self.threads.first(absent)
            same_block = self.threads.block_id == thread // self.threads.block.size
            waiting = self.threads.first(same_block & mask)
            self._report(
                "divergent-barrier",
                "",
                thread,
                f"{self.threads.name(waiting)} waits at this barrier, but "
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
        for n, value in enumerate(access.values):
            stored = threads.active(value, mask) if kind is STORE else None
            clash = self.detectors[buffer].visit(kind, self.line, firsts + n, ids, epochs, stored)
            if clash and self._is_new("race", buffer.name):
                self._race(access, clash)

    def _race(self, access: Access, clash: Clash) -> None:
        kind, buffer = access.kind, access.buffer
        size = self.threads.block.size
        apart = clash.thread // size != clash.other // size
        if apart or buffer.space == "global":
            fix = "Give each element one owner, or add to it with cuda.atomic.add."
        elif kind == clash.other_kind:
            fix = "Give each thread an element of its own."
        elif kind is LOAD:
            fix = "Put cuda.syncthreads() between the loads and the reads."
        else:
            fix = "Put cuda.syncthreads() after the reads, before the tile is overwritten."
        self._report(
            "race",
            buffer.name,
            clash.thread,
            f"{self.threads.name(clash.thread)} {_VERBS[kind]} "
            f"{buffer.spell(clash.place % buffer.size)}, and "
            f"{self.threads.name(clash.other, apart)} "
            f"{_VERBS[clash.other_kind]} it on line {clash.other_line} with no barrier in between, "
            f"so either may come first. {fix}",
            (buffer.name, clash.place % buffer.size),
        )

    def _warp(self, row: int) -> int:
        """The first thread of the warp in that row of lanes."""
        block, warp = divmod(row, self.threads.warps)
        return block * self.threads.block.size + warp * LANES

    def _coalescing(self, access: Access, costs: Cost) -> None:
        """Reports a warp whose neighbouring lanes jump between sectors and use little of them."""
        buffer, width, cost = access.buffer, access.bytes, costs.total
        if cost.max() < 3 or not self._is_new("uncoalesced", buffer.name):
            return
        lanes = lanes_of(access, self.threads)
        needed = -(-distinct(lanes) * width // SECTOR_BYTES)
        pairs = (lanes[:, 1:] >= 0) & (lanes[:, :-1] >= 0)
        jumps = pairs & (np.abs(np.diff(lanes)) * width >= SECTOR_BYTES // 2)
        wasteful = (cost > 2 * needed) & (2 * jumps.sum(axis=1) > pairs.sum(axis=1))
        if wasteful.any():
            row = int(np.argmax(wasteful))
            lane = int(np.argmax(jumps[row]))
            thread = self._warp(row) + lane
            here, there = (buffer.spell(a * access.width) for a in lanes[row, lane : lane + 2])
            self._report(
                "uncoalesced",
                buffer.name,
                thread,
                f"{self.threads.name(thread)} touches {here} and its "
                f"neighbour {there}, so the warp "
                f"moves {cost[row]} sectors of 32 bytes where {needed[row]} would do. Let "
                "threadIdx.x, the index that changes from lane to lane, step along a row.",
            )

    def _banks(self, access: Access, costs: Cost) -> None:
        buffer, (cost, extra) = access.buffer, costs
        if not extra.any() or not self._is_new("bank-conflict", buffer.name):
            return
        lanes, row = lanes_of(access, self.threads), int(np.argmax(extra))
        words = np.where(lanes[row] >= 0, lanes[row] * access.width, -1)
        banks = lanes[row] * (access.bytes // BANK_BYTES) % BANKS
        same_bank = (banks[:, None] == banks) & (words[:, None] < words) & (words[:, None] >= 0)
        first, second = map(int, np.argwhere(same_bank)[0])
        thread = self._warp(row) + first
        self._report(
            "bank-conflict",
            buffer.name,
            thread,
            f"{self.threads.name(thread)} touches {buffer.spell(words[first])} and "
            f"{self.threads.name(self._warp(row) + second, False)} "
            f"{buffer.spell(words[second])}, "
            f"both in bank {banks[first]}, so the warp needs {cost[row]} passes in place of "
            f"{cost[row] - extra[row]}. Pad each row, or let neighbouring lanes touch neighbours.",
        )

    def _float64(self, event: Float64) -> None:
        self.float64_flops[self.line] += event.flops
        if self._is_new("float64"):
            thread = self.threads.first(event.mask)
            self._report(
                "float64",
                "",
                thread,
                f"{self.threads.name(thread)}, like the others, does this arithmetic in float64, "
                "which most GPUs run up to 64 times slower. A plain 0 or 0.0 is 64 bits wide in "
                "Numba and widens what it meets: start sums with "
                "float32(0), and keep arrays float32.",
            )
