"""Watches a run for mistakes, and words them for someone who has just learnt what a warp is."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kernels.model.access import BANKS, LANES, SECTOR_BYTES, Ints, distinct
from kernels.trace.events import Finding
from kernels.trace.memory import Buffer, View
from kernels.trace.races import Clash, RaceDetector
from kernels.trace.values import Mask, Value, without

if TYPE_CHECKING:
    from kernels.trace.machine import Machine

_VERBS = {"read": "reads", "write": "writes", "add": "adds to"}
MAX_SUSPECTS = 64  # for each line and array


class Suspect(NamedTuple):
    """A read of something that nothing has written."""

    moment: int
    address: Value
    readers: Mask


class Checks:
    def __init__(self, machine: "Machine") -> None:
        self.machine, self.threads = machine, machine.threads
        self.found: dict[tuple[str, int, str], Finding] = {}
        self.suspects: dict[tuple[int, Buffer], list[Suspect]] = {}
        self.float64_uses: Counter[int] = Counter()
        self.detectors: dict[Buffer, RaceDetector] = {}
        self.epochs = np.zeros((self.threads.shape[0], 1), np.int64)

    def _finding(self, kind: str, thread: int, message: str) -> Finding:
        sentence = message[0].upper() + message[1:]
        return Finding(kind, self.machine.line, sentence, self.machine.moment, thread)

    def _key(self, kind: str, about: str) -> tuple[str, int, str]:
        """An error is reported once a line; a slow access pattern once an array."""
        return kind, 0 if kind in ("uncoalesced", "bank-conflict") else self.machine.line, about

    def _is_new(self, kind: str, about: str = "") -> bool:
        return self._key(kind, about) not in self.found

    def _report(self, kind: str, about: str, thread: int, message: str) -> None:
        self.found[self._key(kind, about)] = self._finding(kind, thread, message)

    def out_of_bounds(self, view: View, name: str, index: tuple[Value, ...], outside: Mask) -> None:
        if not self._is_new("out-of-bounds", name):
            return
        threads, buffer = self.threads, view.buffer
        thread = threads.first(outside)
        at = ", ".join(":" if type(i) is slice else str(threads.of(i, thread)) for i in index)
        sides = " × ".join(str(threads.of(side, thread)) for side in view.shape)
        others = int(threads.spread(outside).sum()) - 1
        if buffer.space != "global":
            fix = "Make the array as large as the block needs, or correct the index."
            fix += " Its size comes from --shared-bytes." * (buffer is self.machine.dynamic)
        elif buffer.matrix == "C":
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

    def misaligned(self, buffer: Buffer, address: Value, mask: Mask) -> None:
        thread = self.threads.first(mask)
        self._report(
            "out-of-bounds",
            buffer.name,
            thread,
            f"{self.threads.name(thread)} makes a 16-byte access at float "
            f"{self.threads.of(address, thread)} of {buffer.name}. It must start at a multiple "
            "of 4 and end inside the array; use single floats where rows are not that long.",
        )

    def unwritten_read(self, buffer: Buffer, address: Value, mask: Mask) -> None:
        """Only a suspect: garbage that never reaches C does no harm."""
        reads = self.suspects.setdefault((self.machine.line, buffer), [])
        if len(reads) < MAX_SUSPECTS:
            reads.append(Suspect(self.machine.moment, address, mask))

    def barrier(self, mask: Mask, alive: Mask) -> None:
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

    def touch(self, kind: str, buffer: Buffer, places: Ints, mask: Mask, new: Value = None) -> None:
        """Looks for a race. `new` is what each thread is about to write."""
        if kind == "read" and buffer.matrix in ("A", "B") and buffer not in self.detectors:
            return
        if buffer not in self.detectors:
            self.detectors[buffer] = RaceDetector(len(buffer.data), self.threads.block.size)
        ids, epochs = (self.threads.active(v, mask) for v in (self.threads.id, self.epochs))
        changes = True if new is None else buffer.data[places] != new
        clash = self.detectors[buffer].visit(kind, self.machine.line, places, ids, epochs, changes)
        if not clash and new is not None:
            clash = _clash_within(places, ids, new, self.machine.line)
        if clash and self._is_new("race", buffer.name):
            self._race(kind, buffer, clash)

    def _race(self, kind: str, buffer: Buffer, clash: Clash) -> None:
        size = self.threads.block.size
        apart = clash.thread // size != clash.other // size
        if apart or buffer.space == "global":
            fix = "Give each element one owner, or add to it with cuda.atomic.add."
        elif kind == clash.other_kind:
            fix = "Give each thread an element of its own."
        elif kind == "read":
            fix = "Put cuda.syncthreads() between the loads and the reads."
        else:
            fix = "Put cuda.syncthreads() after the reads, before the tile is overwritten."
        self._report(
            "race",
            buffer.name,
            clash.thread,
            f"{self.threads.name(clash.thread)} {_VERBS[kind]} "
            f"{buffer.element(clash.place % buffer.size)}, and "
            f"{self.threads.name(clash.other, apart)} "
            f"{_VERBS[clash.other_kind]} it on line {clash.other_line} with no barrier in between, "
            f"so either may come first. {fix}",
        )
        self.found[self._key("race", buffer.name)].element = buffer.name, clash.place % buffer.size

    def _warp(self, row: int) -> int:
        """The first thread of the warp in that row of lanes."""
        block, warp = divmod(row, self.threads.warps)
        return block * self.threads.block.size + warp * LANES

    def coalescing(self, buffer: Buffer, lanes: Ints, width: int, cost: Ints) -> None:
        """Reports a warp whose neighbouring lanes jump between sectors and use little of them."""
        if cost.max() < 3 or not self._is_new("uncoalesced", buffer.name):
            return
        needed = -(-distinct(lanes) * width // SECTOR_BYTES)
        pairs = (lanes[:, 1:] >= 0) & (lanes[:, :-1] >= 0)
        jumps = pairs & (np.abs(np.diff(lanes)) * width >= SECTOR_BYTES // 2)
        wasteful = (cost > 2 * needed) & (2 * jumps.sum(axis=1) > pairs.sum(axis=1))
        if wasteful.any():
            row = int(np.argmax(wasteful))
            lane = int(np.argmax(jumps[row]))
            thread = self._warp(row) + lane
            here, there = (buffer.element(a * width // 4) for a in lanes[row, lane : lane + 2])
            self._report(
                "uncoalesced",
                buffer.name,
                thread,
                f"{self.threads.name(thread)} touches {here} and its "
                f"neighbour {there}, so the warp "
                f"moves {cost[row]} sectors of 32 bytes where {needed[row]} would do. Let "
                "threadIdx.x, the index that changes from lane to lane, step along a row.",
            )

    def banks(self, buffer: Buffer, lanes: Ints, width: int, cost: Ints, extra: Ints) -> None:
        if not extra.any() or not self._is_new("bank-conflict", buffer.name):
            return
        row = int(np.argmax(extra))
        words = np.where(lanes[row] >= 0, lanes[row] * (width // buffer.dtype.itemsize), -1)
        banks = lanes[row] * (width // 4) % BANKS
        same_bank = (banks[:, None] == banks) & (words[:, None] < words) & (words[:, None] >= 0)
        first, second = map(int, np.argwhere(same_bank)[0])
        thread = self._warp(row) + first
        self._report(
            "bank-conflict",
            buffer.name,
            thread,
            f"{self.threads.name(thread)} touches {buffer.element(words[first])} and "
            f"{self.threads.name(self._warp(row) + second, False)} "
            f"{buffer.element(words[second])}, "
            f"both in bank {banks[first]}, so the warp needs {cost[row]} passes in place of "
            f"{cost[row] - extra[row]}. Pad each row, or let neighbouring lanes touch neighbours.",
        )

    def float64(self, mask: Mask) -> None:
        self.float64_uses[self.machine.line] += 1
        if self._is_new("float64"):
            thread = self.threads.first(mask)
            self._report(
                "float64",
                "",
                thread,
                f"{self.threads.name(thread)}, like the others, does this arithmetic in float64, "
                "which most GPUs run up to 64 times slower. A plain 0 or 0.0 is 64 bits wide in "
                "Numba and widens what it meets: start sums with "
                "float32(0), and keep arrays float32.",
            )


def _clash_within(places: Ints, ids: Ints, new: np.ndarray, line: int) -> Clash | None:
    """Two threads that write different values to one element in the same statement."""
    order = np.argsort(places, kind="stable")
    values = np.nan_to_num(new[order])
    twice = (np.diff(places[order]) == 0) & (values[1:] != values[:-1])
    if not twice.any():
        return None
    first, second = order[np.argmax(twice) :][:2]
    return Clash(int(places[first]), int(ids[second]), int(ids[first]), "write", line)
