"""The state of one run of host code: its scopes, its definitions and the steps so far."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

from ..steps import Ending, Step
from ..values import OPEN_VALUE, Buffer, Definition
from . import nodes
from .arithmetic import fitted
from .objects import (
    INT,
    FunctionValue,
    Number,
    Opaque,
    Place,
    Record,
    Scope,
    Type,
    Value,
    Variable,
)
from .summary import LoopSummary
from .syntax.program import Program

MAX_WORK = 300_000  # expressions, statements and objects made, in one run
_MAX_DEFINITIONS = 300  # that one number may have been computed from


class Stop(Exception):
    """Ends the run."""

    def __init__(self, ending: Ending, reason: str = "") -> None:
        self.ending = ending
        self.reason = reason


class Flow(Enum):
    """How a statement ended."""

    NEXT = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()


@dataclass
class Frame:
    """One call in progress."""

    function: nodes.Function | None  # None while a global is initialised
    this: Record | None = None
    result: Value | Place | None = None
    has_skipped_return: bool = False  # under an unknown condition, so it may return something else


@dataclass
class Contents:
    """What is known of a buffer beyond what the steps say."""

    # The elements whose values are known, such as those of `int sizes[] = {64, 128}`, by offset.
    cells: dict[int, Variable] = field(default_factory=dict)
    naming_depth: int | None = None  # the depth of the variable whose name the buffer has


class Machine(ABC):
    """The state of a run. `Interpreter` adds the methods by which its parts call one another."""

    def __init__(self, program: Program, values: Mapping[str, int]) -> None:
        self.program = program
        self.values = values
        self.steps: list[Step] = []
        self.parameters: list[Buffer] = []  # the buffers that the caller passed in
        self.definitions: dict[str, Definition] = {}
        self.line = 0
        self.scope = Scope()
        self.frames = [Frame(None)]
        self.statics: dict[nodes.Declarator, Variable] = {}  # the globals that have been used
        self.contents: dict[Buffer, Contents] = {}
        self.shared_limits: dict[str, int] = {}  # by the kernel's name
        self.summary: LoopSummary | None = None  # of the outermost loop that is being summarised
        self.is_certain = True  # false under a condition whose value is unknown
        self.guessed_keys: set[str] = set()  # of open definitions that stand for unknown values
        self.counter_keys: set[str] = set()  # of the counters that a `for` is now starting
        self.may_have_succeeded = False  # an exit with success was skipped after a launch
        self.entry: nodes.Function | None = None
        self._work = 0
        self._journals: list[dict[Variable, Value]] = []
        self._interned: dict[tuple[object, ...], Definition] = {}

    @abstractmethod
    def locate(self, node: nodes.Expression) -> Value | Place:
        """Evaluates an expression, but gives the place itself if it names one."""

    @abstractmethod
    def evaluate(self, node: nodes.Expression) -> Value:
        """Evaluates an expression."""

    @abstractmethod
    def execute(self, node: nodes.Statement) -> Flow:
        """Runs a statement."""

    @abstractmethod
    def call(
        self, callee: FunctionValue, arguments: list[Value | Place], this: Record | None = None
    ) -> Value | Place:
        """Calls one of the user's functions."""

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def unknown(self, what: str = "") -> Opaque:
        return Opaque(self.line, what)

    def unknown_data(self, what: str = "") -> Opaque:
        return Opaque(self.line, what, is_data=True)

    def spend(self) -> None:
        """Counts one unit of work, and ends a run that has done too much."""
        self._work += 1
        if self._work > MAX_WORK:
            raise Stop(Ending.TOO_LONG)

    def crash(self, reason: str) -> None:
        """Ends the run, unless the code that is being run may never be reached."""
        if self.is_certain and not self.summary:
            raise Stop(Ending.CRASHED, reason)

    def key_of(self, name: str) -> str:
        """Returns the key of the definitions of a variable of the current function."""
        function = self.frame.function
        return f"{function.full_name}.{name}" if function else name

    def define(self, key: str, name: str, number: Number, line: int = 0) -> Number:
        """Makes a definition of an integer, and gives it the value that the judge chose, if any."""
        if not key or not number.type.is_integer or number.varies:
            return number
        if key in self.counter_keys or len(number.definitions) > _MAX_DEFINITIONS:
            return number
        if any(parent.key == key for parent in number.definitions):
            return number
        return self._defined(key, name, number, line, is_open=False)

    def define_open(self, key: str, name: str, type: Type = INT) -> Number:
        """Makes a definition of an integer that comes from outside the program."""
        return self._defined(key, name, Number(OPEN_VALUE, type), 0, is_open=True)

    def _defined(self, key: str, name: str, number: Number, line: int, is_open: bool) -> Number:
        value = int(fitted(self.values.get(key, number.value), number.type) or 0)
        fields = (key, name, line or self.line, value, is_open, number.definitions)
        # Equal definitions are one object, so that comparing them never walks their parents.
        definition = self._interned.get(fields)
        if definition is None:
            definition = self._interned[fields] = Definition(*fields)
            self.definitions.setdefault(key, definition)
        return Number(value, number.type, number.definitions | {definition})

    def update(self, variable: Variable, value: Value) -> None:
        """Changes a variable, with no conversion."""
        for journal in self._journals:
            journal.setdefault(variable, variable.value)
        variable.value = value

    @contextmanager
    def journal(self) -> Iterator[dict[Variable, Value]]:
        """Yields a dictionary that collects the old value of each variable that is changed."""
        self._journals.append({})
        try:
            yield self._journals[-1]
        finally:
            self._journals.pop()

    @contextmanager
    def uncertainty(self) -> Iterator[None]:
        """Marks the code that is run inside as code that the program may not reach."""
        was_certain, self.is_certain = self.is_certain, False
        try:
            yield
        finally:
            self.is_certain = was_certain

    @contextmanager
    def inner_scope(self) -> Iterator[None]:
        outer = self.scope
        self.scope = Scope(outer)
        try:
            yield
        finally:
            self.scope = outer

    @contextmanager
    def at_top_level(self) -> Iterator[None]:
        """Sets the current function and loop aside, so that a global can be made on first use."""
        saved = self.scope, self.frames, self.line, self.summary, self.is_certain, self._journals
        self.scope, self.frames, self._journals = Scope(), [Frame(None)], []
        self.summary, self.is_certain = None, True
        try:
            yield
        finally:
            self.scope, self.frames, self.line = saved[:3]
            self.summary, self.is_certain, self._journals = saved[3:]
