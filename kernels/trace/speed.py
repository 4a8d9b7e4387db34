"""Watches a run for what makes a right kernel slow, and adds up what each such line costs."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tilescope.kernels.model.access import (
    BANKS,
    LANES,
    SECTOR_BYTES,
    distinct,
    in_words,
    wavefronts,
)
from tilescope.kernels.trace.events import Access, Buffer, Float64
from tilescope.kernels.trace.findings import NO_REMEDY, Finding, FindingKind, Remedy, RemedyKind
from tilescope.kernels.trace.meter import Cost, lanes_of
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.tree.operations import AccessKind
from tilescope.kernels.tree.vocabulary import Vocabulary

BANK_BYTES = 4
MOST = {FindingKind.FLOAT64: 1}
FLOAT64_CYCLES = 2  # more for a warp's operation, at the least


class Speed:
    """A cost is in passes through L1 or shared memory, which take about a cycle each."""

    def __init__(self, threads: Threads, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.threads, self.moment = threads, 0
        self.found: dict[tuple[FindingKind, int], Finding] = {}
        self.costs: Counter[tuple[FindingKind, int]] = Counter()
        self.stored: dict[
            int, tuple[np.ndarray, int]
        ] = {}  # each line's last store to C, and repeats
        self.x_runs_down_c = False
        self.across_rows: set[tuple[FindingKind, int]] = set()

    def see(self, event: Access | Float64, moment: int, cost: Cost | None) -> None:
        self.moment = moment
        if isinstance(event, Float64):
            self._float64(event)
        elif cost and event.buffer.space == "shared":
            self._banks(event, cost)
        elif cost:
            self._coalescing(event, cost)
            if event.buffer.role == "C" and event.kind is AccessKind.STORE:
                self._repeated_store(event, cost)

    def findings(self) -> list[Finding]:
        """The costliest first. Of each kind, only a few lines."""
        if self.x_runs_down_c:
            across_rows = Remedy(
                RemedyKind.X_ALONG_ROW,
                "Let threadIdx.x, the index that changes from lane to lane, step along a row.",
            )
        else:
            across_rows = Remedy(
                RemedyKind.LOAD_NEIGHBOURS,
                "Let neighbouring lanes read neighbours in memory as they load.",
            )
        ranked: list[Finding] = []
        for key, _ in self.costs.most_common():
            finding = self.found[key]
            if key in self.across_rows:
                finding = replace(finding, remedy=across_rows)
            if sum(other.kind == finding.kind for other in ranked) < MOST.get(finding.kind, 3):
                ranked.append(finding)
        return ranked

    def _is_new(self, kind: FindingKind, line: int, per_warp: np.ndarray) -> bool:
        blocks = self.threads.grid.size if len(per_warp) == self.threads.warps else 1
        self.costs[kind, line] += int(per_warp.sum()) * blocks
        return (kind, line) not in self.found

    def _report(
        self, kind: FindingKind, line: int, thread: int, words: str, remedy: Remedy
    ) -> None:
        message = f"{self.threads.name(thread).capitalize()}{words}"
        self.found[kind, line] = Finding(kind, line, message, self.moment, thread, remedy=remedy)

    def _warp(self, row: int) -> int:
        """The first thread of the warp in that row of lanes."""
        block, warp = divmod(row, self.threads.warps)
        return block * self.threads.block.size + warp * LANES

    def _coalescing(self, access: Access, costs: Cost) -> None:
        """Reports a warp whose neighbouring lanes jump between sectors and use little of them."""
        buffer, width, cost = access.buffer, access.bytes, costs.total
        if cost.max() < 3:
            return
        lanes = lanes_of(access, self.threads)
        needed = -(-distinct(lanes) * width // SECTOR_BYTES)
        pairs = (lanes[:, 1:] >= 0) & (lanes[:, :-1] >= 0)
        jumps = pairs & (np.abs(np.diff(lanes)) * width >= SECTOR_BYTES // 2)
        wasteful = (cost > 2 * needed) & (2 * jumps.sum(axis=1) > pairs.sum(axis=1))
        if not wasteful.any() or not self._is_new(
            FindingKind.UNCOALESCED, access.line, (cost - needed) * wasteful
        ):
            return
        row = int(np.argmax(wasteful))
        lane = int(np.argmax(jumps[row]))
        here, there = (int(a) * access.width for a in lanes[row, lane : lane + 2])
        remedy = NO_REMEDY  # across rows, it depends on the whole run
        if here // buffer.pitch == there // buffer.pitch:
            remedy = Remedy(
                RemedyKind.INTERLEAVE_CELLS,
                f"The lanes already run along a row, but {abs(there - here)} apart: let each "
                "thread's cells interleave with its neighbours', or move four floats at once.",
            )
        else:
            self.across_rows.add((FindingKind.UNCOALESCED, access.line))
        self._report(
            FindingKind.UNCOALESCED,
            access.line,
            self._warp(row) + lane,
            f" touches {buffer.spell(here)} and its neighbour {buffer.spell(there)}, so the warp "
            f"moves {cost[row]} sectors of 32 bytes where {needed[row]} would do.",
            remedy,
        )

    def _repeated_store(self, access: Access, cost: Cost) -> None:
        lanes = lanes_of(access, self.threads)
        if access.line not in self.stored and access.buffer.order == "C":
            first, second = lanes[0, :2] * access.width // access.buffer.pitch
            self.x_runs_down_c |= 0 <= first < second
        before, repeats = self.stored.get(access.line, (None, 0))
        repeats = repeats + 1 if before is not None and np.array_equal(before, lanes) else 0
        self.stored[access.line] = lanes, repeats
        if repeats >= 2 and self._is_new(FindingKind.REPEATED_STORE, access.line, 2 * cost.total):
            thread = self.threads.first(access.mask)
            cell = access.buffer.spell(self.threads.of(access.address, thread))
            self._report(
                FindingKind.REPEATED_STORE,
                access.line,
                thread,
                f" stores to {cell}, in global memory, again on every trip of the loop.",
                Remedy(
                    RemedyKind.SUM_IN_VARIABLE,
                    "Keep the sum in a variable, and store it once after the loop.",
                ),
            )

    def _banks(self, access: Access, costs: Cost) -> None:
        buffer, (cost, extra) = access.buffer, costs
        if not extra.any() or not self._is_new(FindingKind.BANK_CONFLICT, access.line, extra):
            return
        lanes, row = lanes_of(access, self.threads), int(np.argmax(extra))
        words = np.where(lanes[row] >= 0, lanes[row] * access.width, -1)
        banks = lanes[row] * access.bytes // BANK_BYTES % BANKS
        same_bank = (banks[:, None] == banks) & (words[:, None] < words) & (words[:, None] >= 0)
        first, second = map(int, np.argwhere(same_bank)[0])
        self._report(
            FindingKind.BANK_CONFLICT,
            access.line,
            self._warp(row) + first,
            f" touches {buffer.spell(words[first])} and "
            f"{self.threads.name(self._warp(row) + second, False)} {buffer.spell(words[second])}, "
            f"both in bank {banks[first]}, so the warp needs {cost[row]} passes in place of "
            f"{cost[row] - extra[row]}.",
            _about_padding(access, words, cost[row], self.vocabulary),
        )

    def _float64(self, event: Float64) -> None:
        each = np.full(self.threads.warps, FLOAT64_CYCLES * event.flops)
        if self._is_new(FindingKind.FLOAT64, event.line, each):
            self._report(
                FindingKind.FLOAT64,
                event.line,
                self.threads.first(event.mask),
                ", like the others, does this arithmetic in float64, which most GPUs run up to 64 "
                "times slower.",
                Remedy(RemedyKind.KEEP_FLOAT32, self.vocabulary.float64_remedy),
            )


def _about_padding(
    access: Access, words: np.ndarray, passes: int, vocabulary: Vocabulary
) -> Remedy:
    """Padding is advised only if it does lower the passes of this access."""
    buffer: Buffer = access.buffer
    steps = np.diff(np.unique(words[words >= 0]))
    is_flat = len(buffer.shape) == 1
    pitch = int(steps.max()) if is_flat else buffer.shape[-1]
    if is_flat and pitch % 16 == 0 and buffer.size % (pitch + 1) == 0:
        return Remedy(
            RemedyKind.USE_PADDED_LENGTH,
            f"`{buffer.name}` has room for rows of {pitch + 1}, but this index steps by {pitch}: "
            "use the padded length in every index too.",
        )
    spare = 8 if buffer.element.bytes == 2 else access.width  # a row of bf16 must stay aligned
    padded = np.where(words < 0, -1, words + words // pitch * spare) // access.width
    if wavefronts(*in_words(padded[None], access.bytes), access.writes)[0] >= passes:
        return Remedy(
            RemedyKind.TOUCH_NEIGHBOURING_WORDS, "Let neighbouring lanes touch neighbouring words."
        )
    how = "in the size and in every index" if is_flat else vocabulary.array_size_place
    return Remedy(RemedyKind.PAD_ROWS, f"Make each row {pitch + spare} long, {how}.")
