"""Findings: the mistakes and slow patterns in a kernel, each with a kind, a line and its facts."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from ..message import Message, sentences


class FindingKind(StrEnum):
    """What a finding is about. Each value is the name that users and the JSON see."""

    COMPILE_ERROR = "compile-error"  # the kernel's own compiler would reject it
    BAD_LAUNCH = "bad-launch"  # the host code launches the kernel wrongly
    BAD_MEMORY = "bad-memory"  # the host code allocates, fills or copies a matrix wrongly
    HOST_ERROR = "host-error"  # the host code would stop with an error
    OUT_OF_BOUNDS = "out-of-bounds"
    DIVERGENT_BARRIER = "divergent-barrier"  # only some of a block's threads reach a barrier
    RACE = "race"
    UNWRITTEN_READ = "unwritten-read"  # a read of an element that nothing has stored
    UNWRITTEN_OUTPUT = "unwritten-output"  # a cell of C that no thread stores
    WRONG_RESULT = "wrong-result"
    ENDLESS = "endless"  # the kernel does not finish
    NEGATIVE_INDEX = "negative-index"  # in bounds only because Numba counts from the end
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICT = "bank-conflict"
    REPEATED_STORE = "repeated-store"  # a cell in global memory is stored on every trip of a loop
    FLOAT64 = "float64"  # arithmetic in float64, which is slow


ERROR_KINDS = (  # the kinds that make a kernel wrong, with causes listed before their effects
    FindingKind.COMPILE_ERROR,
    FindingKind.BAD_LAUNCH,
    FindingKind.BAD_MEMORY,
    FindingKind.HOST_ERROR,
    FindingKind.OUT_OF_BOUNDS,
    FindingKind.DIVERGENT_BARRIER,
    FindingKind.RACE,
    FindingKind.UNWRITTEN_READ,
    FindingKind.UNWRITTEN_OUTPUT,
    FindingKind.WRONG_RESULT,
    FindingKind.ENDLESS,
)
NOTES = (FindingKind.NEGATIVE_INDEX,)  # worth a remark, though neither wrong nor slow


class Facts(Protocol):
    """What was observed, as a frozen dataclass of threads, elements, counts and lines."""

    @property
    def message(self) -> Message:
        """The same facts as sentences for the user."""


@dataclass(frozen=True)
class Stated:
    """Facts that come already worded, as a compiler's or a front end's do."""

    text: str

    @property
    def message(self) -> Message:
        return Message(self.text)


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
    facts: Facts
    moment: int = 0  # when it happened, as an index into the trace's events
    thread: int = 0  # its block's flat index times the block's size, plus its index there
    element: tuple[str, int] | None = None  # the array's name and the address to highlight
    lines: tuple[int, ...] = ()  # the lines that fed the fault, with the most suspect first
    advice: str = ""  # an edit that was tried and helps. The tracer itself gives none.
    cell: WrongCell | None = None  # for a finding about a wrong or unwritten cell of C
    is_folded: bool = False  # listed under an earlier error, which it repeats or follows from
    role: str | None = None  # "A", "B" or "C", if the array in question is one of the matrices
    # A race in global memory or between two stores. Unlike a missing barrier, such a race can make
    # C wrong even in the tracer, where all threads run in lockstep.
    spoils_lockstep: bool = False
    # If it happened before the last of several launches, which of them it was, counting from 0.
    earlier_launch: int | None = None

    @property
    def message(self) -> Message:
        """The whole text for the user: the facts, then any advice."""
        return sentences(self.facts.message, self.advice)

    @property
    def is_error(self) -> bool:
        return self.kind in ERROR_KINDS

    @property
    def severity(self) -> str:
        if self.is_error:
            return "error"
        return "note" if self.kind in NOTES else "speed"
