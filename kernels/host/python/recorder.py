"""Keeps the steps and the definitions of one run, and ends a run that is too long."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from ..steps import Ending, Step
from ..values import OPEN_VALUE, Buffer, Definition, Scalar, Unknown
from .objects import Value, is_integer, varies_in_loop

MAX_WORK = 200_000  # in syntax nodes visited, or items of sequences handled
_WORK_OF_A_STEP = 10


class RunEnded(Exception):
    """Ends the interpreted program."""

    def __init__(self, ending: Ending, line: int, reason: str = "") -> None:
        self.ending = ending
        self.line = line
        self.reason = reason


class TooMuchWork(Exception):
    """Ends a run at MAX_WORK. Unlike RunEnded, no interpreted `try` or branch can stop it."""


class Recorder:
    """The record of one run. `values` replaces the values of definitions, by key."""

    def __init__(self, values: Mapping[str, int]) -> None:
        self.values = values
        self.steps: list[Step] = []
        self.parameters: list[Buffer] = []  # the arrays that the caller passed in
        self.definitions: dict[str, Definition] = {}  # the first of each key
        self.line = 0  # of the statement that is running
        self.work = 0
        self.has_launched = False
        self.literals: dict[int, Scalar] = {}  # the integers written in that statement, by `id`
        self.in_summary = False  # the running code stands for many trips of a loop
        self.in_doubt = False  # the running code is under a condition that is unknown
        self.inputs_read = 0  # counts the typed-in texts and the files, to tell their keys apart
        self.column_major: set[Buffer] = set()
        self.generated: set[Buffer] = set()  # made with data of their own, as by `np.random.rand`
        self.originals: dict[Buffer, Buffer] = {}  # for a buffer that was made as a copy of another
        # Equal definitions are made one object, so comparing two never descends into their parents.
        self._interned: dict[Definition, Definition] = {}

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise TooMuchWork

    def record(self, step: Step) -> None:
        self.spend(_WORK_OF_A_STEP)
        self.steps.append(step)

    def unknown(self, what: str = "") -> Unknown:
        return Unknown(self.line, what)

    def crash(self, reason: str) -> NoReturn:
        raise RunEnded(Ending.CRASHED, self.line, reason)

    def define(self, key: str, name: str, value: Value) -> Value:
        """Returns what a variable holds once it is given `value`. An integer gets a definition."""
        if not is_integer(value) or varies_in_loop(value):
            return value
        self.spend(len(value.definitions) // 4)
        if any(parent.key == key for parent in value.definitions):  # as in `n = n + 15`
            return value
        number = self.values.get(key, value.value)
        return self._scalar_of(Definition(key, name, self.line, number, parents=value.definitions))

    def open_integer(self, key: str, name: str) -> Scalar:
        """Returns an integer that the program takes from outside."""
        number = self.values.get(key, OPEN_VALUE)
        return self._scalar_of(Definition(key, name, self.line, number, is_open=True))

    def as_side(self, value: Value) -> Value:
        """Returns a side of a new array. A literal in the running statement gets a definition."""
        if id(value) in self.literals and value.value > 0:
            return self.define_literal(value.value)
        return value

    def as_sides(self, value: Value) -> Value:
        """Applies `as_side` to a number, or to each number of a tuple."""
        return tuple(map(self.as_side, value)) if isinstance(value, tuple) else self.as_side(value)

    def define_literal(self, number: int) -> Scalar:
        return self.define(f"literal {number}", str(number), Scalar(number))

    def _scalar_of(self, definition: Definition) -> Scalar:
        definition = self._interned.setdefault(definition, definition)
        self.definitions.setdefault(definition.key, definition)
        return Scalar(definition.value, definition.parents | {definition})

    def is_replaced(self, number: Scalar) -> bool:
        """Returns whether a number was computed from one of the replaced values."""
        return any(definition.key in self.values for definition in number.definitions)

    def are_comparable(self, first: Scalar, second: Scalar) -> bool:
        """Returns whether a difference between two sizes would be the program's own doing.

        It is not if one rests on an open value that nobody has chosen. Nor is it if only one was
        replaced, as when the 4 changes in `np.arange(16).reshape(4, 4)`.
        """
        if self.is_replaced(first) != self.is_replaced(second):
            return False
        return not any(
            definition.is_open and definition.key not in self.values
            for definition in first.definitions | second.definitions
        )

    def certainly_differ(self, first: Scalar, second: Scalar) -> bool:
        return first.value != second.value and self.are_comparable(first, second)


@dataclass
class Call:
    """A call of a library's function or method, as its model sees it."""

    recorder: Recorder
    path: str  # such as "numpy.random.rand". A method has its object's library, as "torch.cuda"
    arguments: list[Value]  # a method's object is the first
    keywords: dict[str, Value] = field(default_factory=dict)
    has_unknown_arguments: bool = False  # there may be more, from a `*` of something unknown

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def library(self) -> str:
        return self.path.partition(".")[0]

    def argument(self, position: int | None, *keywords: str) -> Value:
        """Returns the argument at a position or under one of some keywords, or else None."""
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        for keyword in keywords:
            if keyword in self.keywords:
                return self.keywords[keyword]
        return None

    def unknown(self) -> Unknown:
        return self.recorder.unknown(f"{self.name}()")
