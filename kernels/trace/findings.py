"""Findings, which are the mistakes and slow patterns that a trace showed, and their remedies."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from ..message import Message, sentences


class FindingKind(StrEnum):
    """What a finding is about. Each value is the name that users and the JSON see."""

    COMPILE_ERROR = "compile-error"  # the kernel's own compiler would reject it
    BAD_LAUNCH = "bad-launch"  # the host code launches the kernel wrongly
    OUT_OF_BOUNDS = "out-of-bounds"
    DIVERGENT_BARRIER = "divergent-barrier"  # only some of a block's threads reach a barrier
    RACE = "race"
    UNWRITTEN_READ = "unwritten-read"  # a read of an element that nothing has stored
    UNWRITTEN_OUTPUT = "unwritten-output"  # a cell of C that no thread stores
    WRONG_RESULT = "wrong-result"
    NEGATIVE_INDEX = "negative-index"  # in bounds only because Numba counts from the end
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICT = "bank-conflict"
    REPEATED_STORE = "repeated-store"  # a cell in global memory is stored on every trip of a loop
    FLOAT64 = "float64"  # arithmetic in float64, which is slow


ERRORS = (  # the kinds that make a kernel wrong, with causes listed before their effects
    FindingKind.COMPILE_ERROR,
    FindingKind.BAD_LAUNCH,
    FindingKind.OUT_OF_BOUNDS,
    FindingKind.DIVERGENT_BARRIER,
    FindingKind.RACE,
    FindingKind.UNWRITTEN_READ,
    FindingKind.UNWRITTEN_OUTPUT,
    FindingKind.WRONG_RESULT,
)
NOTES = (FindingKind.NEGATIVE_INDEX,)  # worth a remark, though neither wrong nor slow


class RemedyKind(Enum):
    """The cause that a remedy names, or the change that it asks for."""

    NONE = auto()  # the trace shows no cause
    # Races
    ONE_OWNER_OR_ATOMIC = auto()  # threads race on an element of global memory
    OWN_ELEMENT = auto()  # threads race on a shared element, where each needs its own
    BARRIER_AFTER_LOADS = auto()  # a shared tile is read with no barrier since it was filled
    BARRIER_AFTER_READS = auto()  # a shared tile is refilled with no barrier since it was read
    WAIT_FOR_COPY = auto()  # an asynchronous copy's target is touched before the wait
    # Accesses out of bounds
    GUARD_LOAD = auto()  # a load at the edge needs a test of its row and column
    GUARD_STORE = auto()  # threads outside C must not store
    MEND_INDEX = auto()  # the index is wrong, so a guard would only hide the mistake
    LOOP_TOO_LONG = auto()  # the loop over k runs past K
    # Reads of what nothing has written
    TILE_IS_LOCAL = auto()  # a tile that should be shared is in each thread's local memory
    ZERO_LOCAL_ARRAY = auto()  # a local array is read before it is set to 0
    EARLY_RETURN = auto()  # threads return without loading their share of the tile
    ZERO_PAST_EDGE = auto()  # the part of a tile past the matrix's edge needs zeros
    NEVER_LOADED = auto()  # no thread loads an element that a cell needs
    # Cells of C that no thread stores
    STATES_LAUNCH = auto()  # no cause is known, so the remedy just states the grid and the block
    FAILED_ASSERTION = auto()  # an assertion ends threads
    NO_STORE = auto()  # no thread reaches a store to C
    DIAGONAL_ONLY = auto()  # each thread's row and column are the same number
    BLOCKS_OVERLAP = auto()  # two blocks store the same cell, while other cells are left out
    # Wrong cells of C
    LOOP_NEVER_RUNS = auto()  # a loop makes no trip, as when its count is rounded down
    LOOP_TOO_SHORT = auto()  # the loop ends before it has covered K
    CAST_TO_INTEGER = auto()  # floats lose their fractions
    FACTORS_FROM_ONE_MATRIX = auto()  # both factors come from A, or both from B
    SUM_OF_ANOTHER_CELL = auto()  # the loads and the store disagree about the thread's cell
    OPERANDS_EXCHANGED = auto()  # the kernel computes B @ A
    SUMS_NOT_COMBINED = auto()  # other threads' partial sums are never added to this one
    PRODUCTS_UNUSED = auto()  # the products are computed, but none reaches the cell
    ASSIGNS_INSTEAD_OF_ADDING = auto()  # `=` where `+=` is needed
    SUM_RESET = auto()  # the sum or the cell is set afresh after products were added
    WRONG_ELEMENT_READ = auto()  # a factor is read from the wrong element of its matrix
    WRONG_ELEMENT_IN_TILE = auto()  # a factor comes from a tile that holds the wrong element there
    GUARD_TOO_STRICT = auto()  # a guard gives 0 in place of an element that exists
    NO_PRODUCTS = auto()  # no product of A and B reaches the cell
    NEVER_MULTIPLIED = auto()  # the factors of some k are never multiplied
    K_NOT_SPLIT = auto()  # several threads each add the same products atomically
    STALE_TILE_EDGE = auto()  # past the matrix's edge, a tile keeps an earlier K step's values
    STALE_TILE = auto()  # a value that was left in a tile earlier is used again
    ADDED_TWICE = auto()  # a correct product is added more than once
    STRAY_FACTOR = auto()  # an extra product has a factor that does not belong to this cell
    OUTPUT_NOT_ZEROED = auto()  # the sum is added to a C that the host never fills with zeros
    STRAY_ADDEND = auto()  # a lone element of A or B, or a number, is added to the sum
    STRAY_OPERATION = auto()  # the products go through an operation other than addition
    BETA_MISSING = auto()  # the term beta * C is missing
    ALPHA_MISSING = auto()  # the sum is not multiplied by alpha
    # A launch, a layout or a size that does not fit the kernel
    BLOCK_UNLIKE_TILES = auto()  # another block, which fits the kernel's tiles, gives no error
    BLOCK_AND_GRID_EXCHANGED = auto()  # the launch is written [block, grid]
    CHECK_STRIDES = auto()  # loops that stride over C miss cells, though any grid should do
    Y_NEVER_READ = auto()  # the block has a y side, but the kernel never reads threadIdx.y
    GRID_NEEDS_TWO_SIDES = auto()  # the kernel uses x and y, but the launch has only x
    GRID_SIDES_EXCHANGED = auto()  # the grid's x and y are the wrong way round
    ROUND_GRID_UP = auto()  # the grid is rounded down, so the edge tiles get no block
    GRID_TOO_SMALL = auto()  # the grid has too few blocks for some other reason
    STATE_TRANSPOSE = auto()  # the user should say that an array holds a transposed matrix
    STEPS_FROM_GRID = auto()  # the number of K steps is taken from the grid, and not from K
    WRONG_SIZE = auto()  # one of M, N and K is used where another is needed
    # Speed
    LOAD_NEIGHBOURS = auto()  # neighbouring lanes should load neighbouring elements
    X_ALONG_ROW = auto()  # threadIdx.x should step along a row of C, and not down a column
    INTERLEAVE_CELLS = auto()  # lanes run along a row with gaps, so their cells should interleave
    SUM_IN_VARIABLE = auto()  # the sum is stored to global memory on every trip of a loop
    PAD_ROWS = auto()  # longer rows in a shared array would reduce its bank conflicts
    USE_PADDED_LENGTH = auto()  # a shared array is padded, but an index uses the unpadded length
    TOUCH_NEIGHBOURING_WORDS = auto()  # a bank conflict that padding would not reduce
    KEEP_FLOAT32 = auto()  # the arithmetic is done in float64


@dataclass(frozen=True)
class Remedy:
    """The cause of a finding, or the change that would cure it. Equality ignores the wording."""

    kind: RemedyKind
    text: str = field(default="", compare=False)
    subject: str = ""  # the element or the size to blame, for the kinds that name one


NO_REMEDY = Remedy(RemedyKind.NONE)
Position = tuple[int, ...]  # a row and a column of a matrix


@dataclass(frozen=True)
class WrongCell:
    """A cell of C, and how its sum differs from the correct dot product."""

    row: int
    col: int
    missing: list[int]  # the values of k whose products the sum lacks
    # For each product that does not belong in the sum, the positions of its two factors.
    extra: list[tuple[Position, Position]]
    # For each item of `extra`, the matrices that its two factors came from, such as ("A", "B").
    roles: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    """One mistake or slow pattern, with the line, the event and the thread that show it."""

    kind: FindingKind
    line: int
    facts: str  # what the run showed; a Message, which can be reworded, if it names a line
    moment: int = 0  # when it happened, as an index into the trace's events
    thread: int = 0  # its block's flat index times the block's size, plus its index there
    element: tuple[str, int] | None = None  # the array's name and the address to highlight
    remedy: Remedy = NO_REMEDY  # given only if the trace is evidence for it
    cell: WrongCell | None = None  # for a finding about a wrong or unwritten cell of C
    is_folded: bool = False  # listed under an earlier error, which it repeats or follows from
    role: str | None = None  # "A", "B" or "C", if the array in question is one of the matrices
    # A race in global memory or between two stores. Unlike a missing barrier, such a race can make
    # C wrong even in the tracer, where all threads run in lockstep.
    spoils_lockstep: bool = False

    @property
    def message(self) -> Message:
        """The whole text for the user: the facts, then the remedy."""
        return sentences(self.facts, self.remedy.text)

    @property
    def is_error(self) -> bool:
        return self.kind in ERRORS

    @property
    def severity(self) -> str:
        if self.is_error:
            return "error"
        return "note" if self.kind in NOTES else "speed"
