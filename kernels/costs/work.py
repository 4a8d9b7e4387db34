"""What one block asks of the GPU, counted on a sample of its launch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.retune import retuned
from tilescope.kernels.choices.rules import Constants
from tilescope.kernels.model.access import LANES, SECTOR_BYTES, Ints, distinct, l1_passes, sectors
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.trace.cores import PRODUCTS_A_LANE
from tilescope.kernels.trace.events import Access, Barrier, Buffer, Event
from tilescope.kernels.trace.limits import Budget
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.memory import View
from tilescope.kernels.trace.meter import Banks, pattern
from tilescope.kernels.trace.runs import Runs, runs_of
from tilescope.kernels.trace.sampler import Sampler
from tilescope.kernels.trace.structure import Effect
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.trace.values import Mask, Value
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.operations import AccessKind, Operation
from tilescope.kernels.tree.types import FLOAT32, FLOAT64, ElementType

MOST_STORE_TRIPS = 16
_BY_TILE = ("global_stores", "store_sectors", "atomic_sectors")
_BY_STEP = (
    *("depth", "products", "multiplies", "guards", "global_loads", "shared_loads", "shared_stores"),
    *("load_passes", "fewest_load_passes", "strided_passes", "load_sectors", "used_bytes"),
    *("shared_load_passes", "shared_store_passes", "load_conflicts", "store_conflicts"),
    *("tile_waits", "covering"),
)


@dataclass
class Work:
    """Of a launch's first block, which is as busy as any. An instruction is one warp's."""

    shape: Shape
    blocks: int
    threads: int
    promised_blocks: int  # for each SM, by launch_bounds
    depth: float  # the values of k that it goes through, in however many tiles
    tiles: int  # of C; where blocks share them, not as many as the blocks
    earlier_launches: int = 0  # each reads and writes all of C
    inputs: ElementType = FLOAT32  # of A and B
    shared_bytes: int = 0
    local_words: int = 0  # in one thread's local arrays
    rows: int = 1  # of C, that the block stores
    columns: int = 1
    products: float = 0  # by single threads
    busy_warps: int = 1  # those that multiply; the others are outside C
    kept_share: float = 1  # of a thread's sums; the compiler drops those that no thread stores
    in_float64: bool = False
    copies_ahead: bool = False  # asynchronously
    # Instructions, summed over the block's warps.
    multiplies: float = 0  # each with its add
    matrix_multiplies: float = 0
    guards: float = 0  # tests that the compiler cannot decide
    global_loads: float = 0
    global_stores: float = 0
    shared_loads: float = 0  # after neighbours are merged
    shared_stores: float = 0
    # What those ask of L1 and shared memory.
    load_passes: float = 0
    fewest_load_passes: float = 0  # if neighbouring lanes read neighbours
    strided_passes: float = 0  # of the loads whose neighbouring lanes are far apart
    load_sectors: float = 0  # of A and B
    used_bytes: float = 0  # of those sectors
    store_sectors: float = 0
    atomic_sectors: float = 0  # of those
    shared_load_passes: float = 0
    load_conflicts: float = 0  # the passes of those that bank conflicts add
    shared_store_passes: float = 0
    store_conflicts: float = 0  # likewise
    # The times that one warp stops for its loads.
    tile_waits: float = 0  # before a barrier
    tile_words: float = 0  # the most that a thread loads for one of those
    covering: float = 0  # multiplies that it does in the meantime
    edge_waits: float = 0  # before a guarded store

    @property
    def warps(self) -> int:
        return ceil_div(self.threads, LANES)

    @property
    def data_bytes(self) -> int:
        """The size of A, B and C together."""
        M, N, K = self.shape
        return self.inputs.bytes * (M * K + K * N) + 4 * M * N

    @property
    def shared_passes(self) -> float:
        return self.shared_load_passes + self.shared_store_passes

    @property
    def conflict_passes(self) -> float:
        """The passes through shared memory that bank conflicts add."""
        return self.load_conflicts + self.store_conflicts

    def without_bank_conflicts(self) -> "Work":
        return replace(
            self,
            shared_load_passes=self.shared_load_passes - self.load_conflicts,
            shared_store_passes=self.shared_store_passes - self.store_conflicts,
            load_conflicts=0,
            store_conflicts=0,
        )

    @property
    def kept_multiplies(self) -> float:
        return self.kept_share * self.multiplies

    @property
    def cells(self) -> float:
        """Of C, that the block works out."""
        return min(self.rows * self.columns, self.products / self.depth)

    @property
    def all_multiplies(self) -> float:
        """With each matrix instruction as the plain ones that it replaces."""
        return self.multiplies + PRODUCTS_A_LANE * self.matrix_multiplies

    @property
    def used_share(self) -> float:
        """Of the bytes of A and B that loads fetch."""
        return self.used_bytes / (SECTOR_BYTES * self.load_sectors or 1)


@lru_cache(maxsize=4096)
def work_of_choice(choice: Choice) -> Work:
    if (plain := choice.in_plain_order().with_blocks_a_tile(1)) == choice:
        return work_of(*retuned(choice))
    choice.check()
    whole = work_of_choice(plain)
    return (
        _shared_out(whole, choice.sizes.grid.size, runs_of(choice))
        if choice.entry.sharing
        else whole
    )


def _shared_out(tile: Work, blocks: int, runs: Runs) -> Work:
    """The busiest block takes a share of a tile's K steps, and adds to each tile that it meets."""
    share = runs.longest / runs.steps
    by_step = {name: share * value for name, value in vars(tile).items() if name in _BY_STEP}
    by_tile = {name: runs.most_tiles * vars(tile)[name] for name in _BY_TILE}
    # Where a block finds its tile as it goes, the compiler cannot know which sums are outside C.
    kept = tile.kept_share if runs.are_alike else 1
    return replace(tile, blocks=blocks, kept_share=kept, **by_step, **by_tile)


def work_of(
    launch: Launch, constants: Constants | None = None, budget: Budget | None = None
) -> Work:
    counter = _Counter(launch, constants, budget)
    counter.run(1.0, 1.0)
    return counter.finish()


@dataclass
class _Flight:
    """What a warp has done since it last waited for its loads."""

    words: float = 0
    multiplies: float = 0
    is_guarded: bool = False
    trips: float = 1  # that the barrier before it stands for


class _Counter(Sampler):
    def __init__(self, launch: Launch, constants: Constants | None, budget: Budget | None) -> None:
        # With the first block twice, a value that depends on blockIdx shows by its two rows.
        self.threads = Threads(launch.block, launch.grid, np.zeros(2, np.int64))
        super().__init__(Machine(launch, self.threads, self.see), constants, budget)
        promised = sum(launch.bounds[1:])
        blocks, shape = launch.grid.size, launch.shape
        self.work = Work(shape, blocks, launch.block.size, promised, shape.K, blocks)
        self.work.earlier_launches = len(launch.earlier)
        self.work.inputs = launch.inputs
        self.flight, self.stored = _Flight(), [np.zeros(0, np.int64)]
        self.reads: dict[tuple[Buffer, bytes], dict[int, tuple[Ints, float]]] = defaultdict(dict)
        self.banks = Banks()
        self.storing: nodes.Block = ()  # the body of the loop that stores a sum, or four, in a trip
        self.trips_stored: list[bool] = []  # whether any thread did, in each of its trips

    def _chosen(self, loop: nodes.For | nodes.While, trips: int) -> Sequence[int]:
        """Where one tile spans C, any of a thread's sums may lie outside, so all are tried."""
        effects, grid = self.effects[loop], self.launch.grid
        stores_sums = (
            Effect.STORES in effects
            and Effect.USES_FLOATS in effects
            and Effect.WAITS not in effects
        )
        if not (stores_sums and 1 in (grid.x, grid.y) and trips <= MOST_STORE_TRIPS):
            return super()._chosen(loop, trips)
        is_of_rows = any(isinstance(node, nodes.For) for node in loop.body)
        if not is_of_rows and loop not in nodes.walk(*self.storing):
            self.storing = loop.body
        return range(trips)

    def _block(self, body: nodes.Block, mask: Mask) -> Mask:
        if body and body is self.storing:
            self.trips_stored.append(False)
        return super()._block(body, mask)

    def _lanes(self, address: Value, mask: Mask) -> Ints:
        return self.threads.lanes(address, mask)[: self.work.warps]

    def _warps(self, mask: Mask) -> int:
        return self.work.warps if mask is True else (self._lanes(0, mask) == 0).any(axis=1).sum()

    def multiplied(self, mask: Mask, kind: ElementType) -> None:
        self.work.multiplies += self.weight * (warps := self._warps(mask))
        self.work.busy_warps = max(self.work.busy_warps, warps)
        self.work.products += self.weight * len(self.threads.active(0, mask)) / 2
        self.work.in_float64 |= kind == FLOAT64
        self.flight.multiplies += self.weight * bool(self.flight.words)

    def multiply_matrices(self, operation: Operation, fragments: list[View], mask: Mask) -> None:
        self.work.matrix_multiplies += self.weight * (warps := self._warps(mask))
        self.work.busy_warps = max(self.work.busy_warps, warps)
        self.work.products += self.weight * warps * LANES * PRODUCTS_A_LANE

    def tested(self, test: Value, mask: Mask) -> None:
        if np.ndim(test) and (len(test) > 1 or test.any() != test.all()):
            self.work.guards += self.weight * self._warps(mask)
            self.flight.is_guarded = True

    def see(self, event: Event) -> None:
        if type(event) is Barrier:
            self._merge_reads()
            self.work.tile_waits += self.weight * bool(self.flight.words)
            trips = max(self.weight, self.flight.trips)
            self.work.tile_words = max(self.work.tile_words, self.flight.words / trips)
            self.flight = _Flight(trips=self.weight)
        elif type(event) is Access:
            lanes = self._lanes(event.address // event.width, event.mask)
            (self._shared if event.buffer.space == "shared" else self._global)(event, lanes)

    def _global(self, access: Access, lanes: Ints) -> None:
        work, weight, touched = self.work, self.weight, sectors(lanes, access.bytes)
        requests = weight * np.count_nonzero(touched)
        if access.writes:
            work.global_stores += requests
            self.trips_stored[-1:] = [True]
            work.store_sectors += weight * touched.sum()
            work.atomic_sectors += weight * touched.sum() * (access.kind is AccessKind.ATOMIC_ADD)
            work.edge_waits += weight * bool(self.flight.words and self.flight.is_guarded)
            self.flight, first = _Flight(), lanes[lanes >= 0] * access.width
            self.stored += [first, first + access.width - 1]
            return
        work.global_loads += requests
        if access.bound_for is None:  # an asynchronous copy's only passes are those of its store
            work.load_passes += (passes := weight * l1_passes(lanes, access.bytes).sum())
            gaps = np.abs(np.diff(lanes[lanes >= 0])) > 1
            work.strided_passes += passes * (2 * gaps.sum() > gaps.size)
            work.fewest_load_passes += requests * max(1, access.bytes / 4)
        if access.buffer.role != "C":
            work.load_sectors += weight * touched.sum()
            work.used_bytes += weight * access.bytes * distinct(lanes).sum()
        self.flight.words += weight * access.bytes / 4

    def _shared(self, access: Access, lanes: Ints) -> None:
        if access.group is not None:  # it takes no register, and the warp does not stop for it
            self.flight.words, self.work.copies_ahead = 0, True
        elif access.writes:
            self.work.covering += self.flight.multiplies
            self.flight.multiplies = 0
        if access.writes or access.bytes > 4:
            self._pass(lanes, access.bytes, self.weight, access.writes)
        else:
            self.reads[access.buffer, pattern(lanes)][int(lanes.max())] = lanes, self.weight

    def _merge_reads(self) -> None:
        """As the compiler does: two or four aligned neighbours become one wide load."""
        for reads in self.reads.values():
            while reads:
                lanes, weight = reads[first := min(reads)]
                for words in (4, 2, 1):
                    run = range(first, first + words)
                    if all(n in reads for n in run) and not (lanes[lanes >= 0] % words).any():
                        break
                self._pass(lanes // words, 4 * words, weight, False)
                for n in run:
                    del reads[n]

    def _pass(self, lanes: Ints, width: int, weight: float, store: bool) -> None:
        work, (passes, conflicts) = self.work, self.banks.cost(lanes, width, store)
        requests = np.count_nonzero(passes)
        if store:
            work.shared_stores += weight * requests
            work.shared_store_passes += weight * passes.sum()
            work.store_conflicts += weight * conflicts.sum()
        else:
            work.shared_loads += weight * requests
            work.shared_load_passes += weight * passes.sum()
            work.load_conflicts += weight * conflicts.sum()

    def finish(self) -> Work:
        self._merge_reads()
        work, arrays = self.work, self.machine.allocated.values()
        work.shared_bytes = sum(b.bytes for b in self.machine.shared)
        work.local_words = sum(b.bytes for b in arrays if b.space == "local") // 4
        if any(self.trips_stored):
            work.kept_share = np.mean(self.trips_stored).item()
        if len(cells := np.concatenate(self.stored)):
            places = np.unravel_index(cells, work.shape.of("C"), self.machine.matrices["C"].order)
            work.rows, work.columns = (int(np.ptp(axis)) + 1 for axis in places)
        return replace(work, **{k: v.item() for k, v in vars(work).items() if hasattr(v, "item")})
