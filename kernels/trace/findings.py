"""Findings, which are the mistakes and slow patterns that a trace showed, and their remedies."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from ..message import Message, sentences


class FindingKind(StrEnum):
    """What a finding is about. Each value is the name that users and the JSON see."""

    COMPILE_ERROR = "compile-error"
    BAD_LAUNCH = "bad-launch"
    OUT_OF_BOUNDS = "out-of-bounds"
    DIVERGENT_BARRIER = "divergent-barrier"
    RACE = "race"
    UNWRITTEN_READ = "unwritten-read"
    UNWRITTEN_OUTPUT = "unwritten-output"
    WRONG_RESULT = "wrong-result"
    NEGATIVE_INDEX = "negative-index"
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICT = "bank-conflict"
    REPEATED_STORE = "repeated-store"
    FLOAT64 = "float64"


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

    NONE = auto()
    # Races
    ONE_OWNER_OR_ATOMIC = auto()
    OWN_ELEMENT = auto()
    BARRIER_AFTER_LOADS = auto()
    BARRIER_AFTER_READS = auto()
    WAIT_FOR_COPY = auto()
    # Accesses out of bounds
    GUARD_LOAD = auto()
    GUARD_STORE = auto()
    MEND_INDEX = auto()
    LOOP_TOO_LONG = auto()
    # Reads of what nothing has written
    TILE_IS_LOCAL = auto()
    ZERO_LOCAL_ARRAY = auto()
    EARLY_RETURN = auto()
    ZERO_PAST_EDGE = auto()
    NEVER_LOADED = auto()
    # Cells of C that no thread stores
    STATES_LAUNCH = auto()  # no cause is known, so the grid and the block are given
    FAILED_ASSERTION = auto()
    NO_STORE = auto()
    DIAGONAL_ONLY = auto()
    BLOCKS_OVERLAP = auto()
    # Wrong cells of C
    LOOP_NEVER_RUNS = auto()
    LOOP_TOO_SHORT = auto()
    CAST_TO_INTEGER = auto()
    FACTORS_FROM_ONE_MATRIX = auto()
    SUM_OF_ANOTHER_CELL = auto()
    OPERANDS_EXCHANGED = auto()
    SUMS_NOT_COMBINED = auto()
    PRODUCTS_UNUSED = auto()
    ASSIGNS_INSTEAD_OF_ADDING = auto()
    SUM_RESET = auto()
    WRONG_ELEMENT_READ = auto()
    WRONG_ELEMENT_IN_TILE = auto()
    GUARD_TOO_STRICT = auto()
    NO_PRODUCTS = auto()
    NEVER_MULTIPLIED = auto()
    K_NOT_SPLIT = auto()
    STALE_TILE_EDGE = auto()
    STALE_TILE = auto()
    ADDED_TWICE = auto()
    STRAY_FACTOR = auto()
    OUTPUT_NOT_ZEROED = auto()
    STRAY_ADDEND = auto()
    STRAY_OPERATION = auto()
    BETA_MISSING = auto()
    ALPHA_MISSING = auto()
    # A launch, a layout or a size that does not fit the kernel
    BLOCK_UNLIKE_TILES = auto()
    BLOCK_AND_GRID_EXCHANGED = auto()
    CHECK_STRIDES = auto()
    Y_NEVER_READ = auto()
    GRID_NEEDS_TWO_SIDES = auto()
    GRID_SIDES_EXCHANGED = auto()
    ROUND_GRID_UP = auto()
    GRID_TOO_SMALL = auto()
    STATE_TRANSPOSE = auto()
    STEPS_FROM_GRID = auto()
    WRONG_SIZE = auto()
    # Speed
    LOAD_NEIGHBOURS = auto()
    X_ALONG_ROW = auto()
    INTERLEAVE_CELLS = auto()
    SUM_IN_VARIABLE = auto()
    PAD_ROWS = auto()
    USE_PADDED_LENGTH = auto()
    TOUCH_NEIGHBOURING_WORDS = auto()
    KEEP_FLOAT32 = auto()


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
    facts: str  # what the run showed; a Message if it mentions a line
    moment: int = 0  # when it happened, as an index into the trace's events
    thread: int = 0  # the thread's number in the whole launch (see Threads)
    element: tuple[str, int] | None = None  # the array's name and the address to highlight
    remedy: Remedy = NO_REMEDY  # given only if the trace is evidence for it
    cell: WrongCell | None = None  # for a finding about a wrong or unwritten cell of C
    is_folded: bool = False  # listed under an earlier error, which it repeats or follows from
    role: str | None = None  # "A", "B" or "C", if the array in question is one of the matrices
    # A race in global memory or between two stores. Unlike a missing barrier, such a race can make
    # C wrong even in the tracer, where all threads run in lockstep.
    is_of_stores: bool = False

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
