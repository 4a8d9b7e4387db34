"""Watches a run for patterns that make a correct kernel slow, and ranks the lines by cost.

The patterns are uncoalesced accesses, bank conflicts, stores to C on every trip of a loop, and
arithmetic in float64. A *moment* is an index into the run's events.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from ..model.access import (
    BANKS,
    LANES,
    SECTOR_BYTES,
    Ints,
    distinct,
    in_words,
    wavefronts,
)
from ..tree.operations import AccessKind
from ..tree.vocabulary import Vocabulary
from .events import Access, Float64
from .findings import NO_REMEDY, Finding, FindingKind, Remedy, RemedyKind
from .meter import Cost, lanes_of
from .threads import Threads

BANK_BYTES = 4
MAX_LINES_PER_KIND = 3  # the most lines that are reported for one kind of finding
FLOAT64_EXTRA_CYCLES = 2  # for one operation of a warp, on the GPUs that are best at float64

_Key = tuple[FindingKind, int]  # a kind of finding and its line


class SpeedChecks:
    """Finds the slow lines of a run, and adds up the cycles that each one wastes.

    A needless sector or wavefront counts as one cycle, which is about what a pass through L1 or
    shared memory takes. The totals serve only to rank the findings.
    """

    def __init__(self, threads: Threads, vocabulary: Vocabulary) -> None:
        self.threads = threads
        self.vocabulary = vocabulary
        self._moment = 0  # of the event that is being checked
        self._findings: dict[_Key, Finding] = {}
        self._wasted_cycles: Counter[_Key] = Counter()
        # For each line that stores to C: its latest addresses, and how often they have repeated.
        self._latest_stores: dict[int, tuple[Ints, int]] = {}
        # The uncoalesced accesses whose lanes are in different rows. Their remedy depends on how
        # C is stored, which is known only at the end of the run.
        self._across_rows: set[_Key] = set()
        self._lanes_run_down_c = False  # neighbouring lanes store to different rows of C

    def on_event(self, event: Access | Float64, moment: int, cost: Cost | None) -> None:
        """Checks one event. An access is checked only if it comes with its `cost`."""
        self._moment = moment
        if isinstance(event, Float64):
            self._check_float64(event)
        elif cost and event.buffer.space == "shared":
            self._check_banks(event, cost)
        elif cost:
            self._check_coalescing(event, cost)
            if event.buffer.role == "C" and event.kind is AccessKind.STORE:
                self._check_repeated_store(event, cost)

    def findings(self) -> list[Finding]:
        """Returns the costliest few findings of each kind, with the costliest first."""
        ranked: list[Finding] = []
        for key, _ in self._wasted_cycles.most_common():
            finding = self._findings[key]
            if key in self._across_rows:
                finding = replace(finding, remedy=self._across_rows_remedy())
            limit = 1 if finding.kind is FindingKind.FLOAT64 else MAX_LINES_PER_KIND
            if sum(other.kind == finding.kind for other in ranked) < limit:
                ranked.append(finding)
        return ranked

    def _across_rows_remedy(self) -> Remedy:
        if self._lanes_run_down_c:
            return Remedy(
                RemedyKind.X_ALONG_ROW,
                "Let threadIdx.x, the index that changes from lane to lane, step along a row.",
            )
        return Remedy(
            RemedyKind.LOAD_NEIGHBOURS,
            "Let neighbouring lanes read neighbours in memory as they load.",
        )

    def _add_waste(self, key: _Key, cycles_per_warp: np.ndarray) -> None:
        """Adds to a line's cost. If only one block's warps are given, all blocks are alike."""
        blocks = self.threads.grid.size if len(cycles_per_warp) == self.threads.warps else 1
        self._wasted_cycles[key] += int(cycles_per_warp.sum()) * blocks

    def _report(self, key: _Key, thread: int, after_thread_name: str, remedy: Remedy) -> None:
        """Records a finding whose sentence is the name of `thread` and then `after_thread_name`."""
        kind, line = key
        facts = f"{self.threads.name(thread).capitalize()}{after_thread_name}"
        self._findings[key] = Finding(kind, line, facts, self._moment, thread, remedy=remedy)

    def _thread_at(self, warp: int, lane: int) -> int:
        """Returns the number of a thread, given its lane and its warp's number in the launch."""
        block, warp_in_block = divmod(warp, self.threads.warps)
        return block * self.threads.block.size + warp_in_block * LANES + lane

    def _check_coalescing(self, access: Access, cost: Cost) -> None:
        """Reports a warp whose neighbouring lanes jump between sectors and use little of them."""
        sectors = cost.total
        if sectors.max() < 3:  # too few to be more than twice what is needed
            return
        lanes = lanes_of(access, self.threads)
        needed = (distinct(lanes) * access.bytes + SECTOR_BYTES - 1) // SECTOR_BYTES
        active_pairs = (lanes[:, 1:] >= 0) & (lanes[:, :-1] >= 0)  # of neighbouring lanes
        jumps = active_pairs & (np.abs(np.diff(lanes)) * access.bytes >= SECTOR_BYTES // 2)
        mostly_jumps = 2 * jumps.sum(axis=1) > active_pairs.sum(axis=1)
        is_wasteful = (sectors > 2 * needed) & mostly_jumps
        if not is_wasteful.any():
            return
        key = FindingKind.UNCOALESCED, access.line
        self._add_waste(key, np.where(is_wasteful, sectors - needed, 0))
        if key in self._findings:
            return

        buffer = access.buffer
        warp = int(np.argmax(is_wasteful))
        lane = int(np.argmax(jumps[warp]))
        address = int(lanes[warp, lane]) * access.width
        neighbour = int(lanes[warp, lane + 1]) * access.width
        # `pitch` is the length of a row in memory, so this tests for the same row.
        if address // buffer.pitch == neighbour // buffer.pitch:
            remedy = Remedy(
                RemedyKind.INTERLEAVE_CELLS,
                f"The lanes already run along a row, but {abs(neighbour - address)} apart: let "
                "each thread's cells interleave with its neighbours', or move four floats at once.",
            )
        else:
            remedy = NO_REMEDY  # `findings` fills it in
            self._across_rows.add(key)
        self._report(
            key,
            self._thread_at(warp, lane),
            f" touches {buffer.spell(address)} and its neighbour {buffer.spell(neighbour)}, so "
            f"the warp moves {sectors[warp]} sectors of 32 bytes where {needed[warp]} would do.",
            remedy,
        )

    def _check_repeated_store(self, access: Access, cost: Cost) -> None:
        """Reports a line that stores to the same cells of C three times running.

        A line's first store also shows whether neighbouring lanes run down a column of C.
        """
        lanes = lanes_of(access, self.threads)
        repeats = 0
        if access.line in self._latest_stores:
            previous_lanes, previous_repeats = self._latest_stores[access.line]
            if np.array_equal(previous_lanes, lanes):
                repeats = previous_repeats + 1
        elif access.buffer.order == "C":  # the line's first store, and the matrix is row-major
            first_row, second_row = lanes[0, :2] * access.width // access.buffer.pitch
            self._lanes_run_down_c |= 0 <= first_row < second_row
        self._latest_stores[access.line] = lanes, repeats
        if repeats < 2:
            return
        key = FindingKind.REPEATED_STORE, access.line
        self._add_waste(key, 2 * cost.total)  # `C[i, j] += ...` loads the cell as well
        if key in self._findings:
            return

        thread = self.threads.first(access.mask)
        cell = access.buffer.spell(self.threads.of(access.address, thread))
        self._report(
            key,
            thread,
            f" stores to {cell}, in global memory, again on every trip of the loop.",
            Remedy(
                RemedyKind.SUM_IN_VARIABLE,
                "Keep the sum in a variable, and store it once after the loop.",
            ),
        )

    def _check_banks(self, access: Access, cost: Cost) -> None:
        """Reports two lanes of the worst warp that touch different words in the same bank."""
        if not cost.conflicts.any():
            return
        key = FindingKind.BANK_CONFLICT, access.line
        self._add_waste(key, cost.conflicts)
        if key in self._findings:
            return

        buffer = access.buffer
        warp = int(np.argmax(cost.conflicts))
        passes = cost.total[warp]
        lanes = lanes_of(access, self.threads)[warp]
        addresses = np.where(lanes >= 0, lanes * access.width, -1)
        banks = lanes * access.bytes // BANK_BYTES % BANKS
        # A matrix with an element for each pair of lanes.
        in_conflict = (
            (banks[:, None] == banks) & (addresses[:, None] < addresses) & (addresses[:, None] >= 0)
        )
        lane, other_lane = map(int, np.argwhere(in_conflict)[0])
        other_thread = self.threads.name(self._thread_at(warp, other_lane), with_block=False)
        self._report(
            key,
            self._thread_at(warp, lane),
            f" touches {buffer.spell(addresses[lane])} and "
            f"{other_thread} {buffer.spell(addresses[other_lane])}, "
            f"both in bank {banks[lane]}, so the warp needs {passes} passes in place of "
            f"{passes - cost.conflicts[warp]}.",
            _bank_conflict_remedy(access, addresses, passes, self.vocabulary),
        )

    def _check_float64(self, event: Float64) -> None:
        key = FindingKind.FLOAT64, event.line
        self._add_waste(key, np.full(self.threads.warps, FLOAT64_EXTRA_CYCLES * event.flops))
        if key not in self._findings:
            self._report(
                key,
                self.threads.first(event.mask),
                ", like the others, does this arithmetic in float64, which most GPUs run up to 64 "
                "times slower.",
                Remedy(RemedyKind.KEEP_FLOAT32, self.vocabulary.float64_remedy),
            )


def _bank_conflict_remedy(
    access: Access, addresses: np.ndarray, passes: int, vocabulary: Vocabulary
) -> Remedy:
    """Advises padding the array's rows, but only if that would lower this warp's `passes`.

    `addresses` has the element that each lane of the warp touches, or -1 for an idle lane.
    """
    buffer = access.buffer
    is_flat = len(buffer.shape) == 1
    if is_flat:  # the row length is not declared, so take the longest step between lanes for it
        pitch = int(np.diff(np.unique(addresses[addresses >= 0])).max())
    else:
        pitch = buffer.shape[-1]
    # A round step in an array sized for rows one longer: it was padded, but this index was not.
    if is_flat and pitch % 16 == 0 and buffer.size % (pitch + 1) == 0:
        return Remedy(
            RemedyKind.USE_PADDED_LENGTH,
            f"`{buffer.name}` has room for rows of {pitch + 1}, but this index steps by {pitch}: "
            "use the padded length in every index too.",
        )
    # Rows of 2-byte elements must stay aligned to 16 bytes, and others to the access's width.
    padding = 8 if buffer.element.bytes == 2 else access.width
    padded_addresses = np.where(addresses < 0, -1, addresses + addresses // pitch * padding)
    padded_lanes = (padded_addresses // access.width)[None]
    padded_passes = wavefronts(*in_words(padded_lanes, access.bytes), access.writes)[0]
    if padded_passes >= passes:
        return Remedy(
            RemedyKind.TOUCH_NEIGHBOURING_WORDS, "Let neighbouring lanes touch neighbouring words."
        )
    where = "in the size and in every index" if is_flat else vocabulary.array_size_place
    return Remedy(RemedyKind.PAD_ROWS, f"Make each row {pitch + padding} long, {where}.")
