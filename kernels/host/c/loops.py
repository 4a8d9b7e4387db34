"""Runs loops in a time that does not grow with the size of the matrices.

A loop that uses the GPU, copies or allocates is run trip by trip, until its trips only repeat. Any
other loop over arrays is summarised: only its first and last trips are run, and what they store is
merged into one step for each buffer.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass

from ..steps import Allocation, Step
from ..values import Buffer, Scalar
from . import nodes
from .branches import is_same, reached_words
from .expressions import dereference, truth
from .machine import Flow, Machine
from .memory import let_unknown_code_use
from .objects import (
    Address,
    Container,
    Element,
    Number,
    Opaque,
    Place,
    Value,
    ValueList,
    Variable,
)
from .resolution import resolve
from .summary import LoopSummary
from .syntax.program import LAUNCH_WORDS
from .variables import element_address, initialise, load, new_variable

_MEMORY_WORDS = LAUNCH_WORDS | {"malloc", "calloc", "new", "memcpy", "device_vector"}
_MAX_PLAIN_TRIPS = 64  # of a loop over plain numbers, after which it is summarised
_REPEATS = 2  # of a trip's steps, after which a loop is taken to be a timing loop
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


@dataclass
class _Counting:
    """A loop whose variable steps by addition towards a known bound."""

    counter: Variable
    first: Number
    stride: int
    trips: int

    def value_at(self, trip: int, varies: bool = False) -> Number:
        value = self.first.value + trip * self.stride
        return Number(value, self.first.type, self.first.definitions, varies)


def _uses_gpu(words: frozenset[str]) -> bool:
    if not _MEMORY_WORDS.isdisjoint(words):
        return True
    return any(word.startswith(("cuda", "hip", "cublas")) for word in words)


def _uses_arrays(machine: Machine, node: nodes.Statement, words: frozenset[str]) -> bool:
    if "[" in words:
        return True
    places = (machine.scope.find(word) for word in node.words)
    values = (place.value for place in places if isinstance(place, Variable))
    return any(not isinstance(value, Number | Opaque) for value in values)


def run_loop(machine: Machine, node: nodes.Loop) -> Flow:
    if not node.tests_first and isinstance(node.condition, nodes.Literal):
        if not node.condition.value:  # the `do { ... } while (0)` of a macro
            return _after_loop(machine.execute(node.body))
    with machine.inner_scope():
        _start(machine, node)
        words = reached_words(machine, node)
        counting = _counting(machine, node)
        if _uses_gpu(words) and not machine.summary:
            return _run_trips(machine, node, counting, max_trips=None)
        is_long = counting is not None and counting.trips > _MAX_PLAIN_TRIPS
        if is_long or machine.summary or _uses_arrays(machine, node, words):
            return _summarise(machine, node, counting)
        return _run_trips(machine, node, counting, _MAX_PLAIN_TRIPS)


def _after_loop(flow: Flow) -> Flow:
    return Flow.RETURN if flow is Flow.RETURN else Flow.NEXT


def _updates(step: nodes.Expression | None) -> Iterator[tuple[str, str, nodes.Expression]]:
    """Yields the variable, the operator and the operand of each update in a loop's step."""
    if isinstance(step, nodes.Binary) and step.operator == ",":
        yield from _updates(step.left)
        yield from _updates(step.right)
    elif isinstance(step, nodes.Assignment) and isinstance(step.target, nodes.Name):
        name, value = step.target.name, step.value
        if step.operator:
            yield name, step.operator, value
        elif isinstance(value, nodes.Binary) and getattr(value.left, "name", "") == name:
            yield name, value.operator, value.right


def _start(machine: Machine, node: nodes.Loop) -> None:
    """Runs the first part of a `for`, in which a counter makes no definition."""
    if node.start is None:
        return
    counters = {name for name, symbol, _ in _updates(node.step) if symbol in ("+", "-")}
    machine.counter_keys = {machine.key_of(name) for name in counters}
    machine.execute(node.start)
    machine.counter_keys = set()


def _counting(machine: Machine, node: nodes.Loop) -> _Counting | None:
    """Recognises `for (...; i < bound; i += stride)` and its like."""
    test = node.condition
    if not isinstance(test, nodes.Binary) or test.operator not in _MIRRORED:
        return None
    for name, symbol, operand in _updates(node.step):
        if symbol not in ("+", "-") or _is_assigned_in(node.body, name):
            continue
        if isinstance(test.left, nodes.Name) and test.left.name == name:
            comparison, own_side, bound_side = test.operator, test.left, test.right
        elif isinstance(test.right, nodes.Name) and test.right.name == name:
            comparison, own_side, bound_side = _MIRRORED[test.operator], test.right, test.left
        else:
            continue
        counter = machine.locate(own_side)
        bound, stride = machine.evaluate(bound_side), machine.evaluate(operand)
        if not isinstance(counter, Variable) or not isinstance(first := counter.value, Number):
            return None
        if not isinstance(bound, Number) or not isinstance(stride, Number):
            return None
        step = int(stride.value) if symbol == "+" else -int(stride.value)
        if not first.type.is_integer or not step or comparison[0] == ("<" if step < 0 else ">"):
            return None
        span = bound.value - first.value
        trips = span // step + 1 if comparison in ("<=", ">=") else -(-span // step)
        if trips <= 0 and (first.varies or bound.varies):  # other outer trips may enter it
            return None
        return _Counting(counter, first, step, max(int(trips), 0))
    return None


def _is_assigned_in(body: nodes.Statement, name: str) -> bool:
    tokens = body.tokens
    return name in body.words and any(
        token.text == name and after.text in ("=", "+=", "-=", "*=", "++", "--")
        for token, after in zip(tokens, tokens[1:], strict=False)
    )


def _run_trips(
    machine: Machine, node: nodes.Loop, counting: _Counting | None, max_trips: int | None
) -> Flow:
    """Runs a loop trip by trip. After `max_trips`, if that is given, the rest is summarised."""
    # A variable that steps through sizes, as in `n *= 2`, keeps the one that the judge chose.
    stepped = [machine.scope.find(name) for name, op, _ in _updates(node.step) if op not in "+-"]
    is_pinned = any(isinstance(v, Variable) and v.key in machine.values for v in stepped)
    repeats = _Repeats(machine)
    trip = 0
    while True:
        machine.line = node.line or machine.line
        is_tested = (node.tests_first or trip > 0) and not is_pinned
        holds = truth(machine.evaluate(node.condition)) if is_tested else True
        if holds is False:
            return Flow.NEXT
        if max_trips is not None and (holds is None or trip > max_trips):
            return _summarise(machine, node, None)
        if holds is None and trip > 0:
            return Flow.NEXT
        with machine.journal() as old_values:
            flow = machine.execute(node.body)
        if flow in (Flow.BREAK, Flow.RETURN) or is_pinned:
            return _after_loop(flow)
        trip += 1
        if node.step:
            machine.evaluate(node.step)
        if max_trips is None and repeats.is_repeating():
            if counting and trip >= counting.trips - 1:
                continue
            _forget_changes(machine, old_values, numbers_only=True)
            if not counting:
                return Flow.NEXT
            # The last trip is still run, since it may differ, as by copying the result back.
            trip = counting.trips - 1
            machine.update(counting.counter, counting.value_at(trip))


class _Repeats:
    """Tells when the trips of a loop have begun to repeat their steps."""

    def __init__(self, machine: Machine) -> None:
        self._steps = machine.steps
        self._start = len(machine.steps)
        self._previous: object = None
        self._count = 0

    def is_repeating(self) -> bool:
        """Takes in the steps of the trip that has just ended."""
        steps: Sequence[Step] = self._steps[self._start :]
        self._start = len(self._steps)
        fresh = {step.buffer for step in steps if isinstance(step, Allocation)}
        outline = [_outline(step, fresh) for step in steps]
        self._count = self._count + 1 if outline == self._previous else 0
        self._previous = outline
        return self._count >= (_REPEATS if steps else _MAX_PLAIN_TRIPS)


def _outline(part: object, fresh: set[Buffer]) -> object:
    """Returns a step without its definitions, and without the identity of the fresh buffers."""
    if isinstance(part, Scalar):
        return part.value
    if isinstance(part, Buffer):
        return (part.line, part.bytes and part.bytes.value) if part in fresh else part
    if isinstance(part, dict):
        part = tuple(part.values())
    if isinstance(part, tuple):
        return [_outline(item, fresh) for item in part]
    if is_dataclass(part):
        return [_outline(item, fresh) for item in vars(part).values()]
    return part


def _forget_changes(
    machine: Machine, old_values: dict[Variable, Value], numbers_only: bool = False
) -> None:
    """Makes each variable that a trip changed unknown, since the skipped trips change it too."""
    for variable, old in old_values.items():
        new = variable.value
        if isinstance(new, Number) and (new.varies or not is_same(old, new)):
            machine.update(variable, machine.unknown_data(variable.name))
        elif isinstance(new, Address) and isinstance(old, Address) and not numbers_only:
            if old.buffer is new.buffer and old.offset != new.offset:
                machine.update(variable, new._replace(offset=None))


@contextmanager
def _summarising(machine: Machine) -> Iterator[LoopSummary]:
    if machine.summary:
        yield machine.summary
        return
    summary = machine.summary = LoopSummary()
    try:
        yield summary
    finally:
        machine.summary = None
        machine.steps += summary.steps()


def _summarise(machine: Machine, node: nodes.Loop, counting: _Counting | None) -> Flow:
    def run_trip() -> Flow:
        flow = machine.execute(node.body)
        if node.step and flow in (Flow.NEXT, Flow.CONTINUE):
            machine.evaluate(node.step)
        return flow

    if counting is None:
        with _summarising(machine) as summary:
            if node.tests_first and truth(machine.evaluate(node.condition)) is False:
                return Flow.NEXT
            summary.is_irregular = True
            _run_corners(machine, 2, lambda trip: run_trip())
        return Flow.NEXT

    def run_counted_trip(trip: int) -> Flow:
        machine.update(counting.counter, counting.value_at(trip, varies=True))
        return run_trip()

    with _summarising(machine):
        flow = _run_corners(machine, counting.trips, run_counted_trip)
    if not machine.summary:
        is_regular = "break" not in node.words
        last = counting.value_at(counting.trips) if is_regular else machine.unknown_data()
        machine.update(counting.counter, last)
    return flow


def _run_corners(machine: Machine, trips: int, run_trip: Callable[[int], Flow]) -> Flow:
    """Runs the first and the last trip of a loop."""
    for trip in (0, trips - 1)[:trips]:
        with machine.journal() as old_values:
            flow = run_trip(trip)
        _forget_changes(machine, old_values)
        if flow in (Flow.BREAK, Flow.RETURN):
            return _after_loop(flow)
    return Flow.NEXT


def run_range_loop(machine: Machine, node: nodes.RangeLoop) -> Flow:
    place = machine.locate(node.items)
    items = load(machine, place)
    count = _item_count(machine, place, items)
    start = items.start.value if isinstance(items, Container) else items

    def run_trip(index: int) -> Flow:
        item: Value | Place = machine.unknown(node.variable.name)
        if isinstance(start, ValueList):
            item = start.items[index]
        elif isinstance(start, Address):
            offset = machine.unknown() if count is None and index else Number(index)
            item = dereference(machine, element_address(start, offset))
        if isinstance(item, Number) and machine.summary:
            item = item._replace(varies=True)
        with machine.inner_scope():
            machine.scope.names[node.variable.name] = _loop_variable(machine, node.variable, item)
            return machine.execute(node.body)

    if not isinstance(start, ValueList | Address):
        let_unknown_code_use(machine, items)
    if machine.summary or not _uses_gpu(reached_words(machine, node)):
        with _summarising(machine):
            return _run_corners(machine, 2 if count is None else count, run_trip)
    repeats = _Repeats(machine)
    for index in range(1 if count is None else count):
        flow = run_trip(index)
        if flow in (Flow.BREAK, Flow.RETURN) or repeats.is_repeating():
            return _after_loop(flow)
    return Flow.NEXT


def _item_count(machine: Machine, place: Value | Place, items: Value) -> int | None:
    count: Value | None = None
    if isinstance(items, ValueList):
        return len(items.items)
    if isinstance(items, Container):
        count = items.length.value
    elif isinstance(place, Variable | Element):
        count = (place.type if isinstance(place, Variable) else place.address.target).length
    return max(int(count.value), 0) if isinstance(count, Number) else None


def _loop_variable(machine: Machine, declarator: nodes.Declarator, item: Value | Place) -> Place:
    written = declarator.type
    is_shared = written.is_reference and "const" not in written.specifiers
    if isinstance(item, Variable | Element) and is_shared:
        return item
    variable = new_variable(machine, declarator.name, resolve(machine, written))
    initialise(machine, variable, load(machine, item))
    return variable
