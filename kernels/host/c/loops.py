"""Runs loops in a time that does not grow with the size of the matrices.

A loop that uses the GPU, copies or allocates is run trip by trip, until its trips only repeat. Any
other loop over arrays is summarised: only its first and last trips are run, and what they store is
merged into one step for each buffer.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from ..steps import KernelLaunch, Write
from . import nodes
from .branches import is_same, reached_words
from .counting import Counting, counting_of, updates
from .declaring import bind_parts
from .expressions import dereference
from .machine import Flow, Machine
from .memory import element_address, let_unknown_code_use
from .objects import (
    OTHER,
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
from .operators import truth
from .repeats import Repeats
from .resolution import resolve
from .summary import LoopSummary
from .syntax.program import LAUNCH_WORDS
from .variables import initialise, load, new_variable

_MEMORY_WORDS = LAUNCH_WORDS | {"malloc", "calloc", "new", "memcpy", "device_vector"}
_GPU_CALL = re.compile(r"(cuda|hip)\w*(alloc|Alloc|Memcpy|Memset|Synchronize)|cublas")
_FEW_TRIPS = 16  # so few that a loop with no launch, as over streams, is run in full
_MAX_PLAIN_TRIPS = 64  # of a loop over plain numbers, after which it is summarised


@lru_cache(maxsize=256)
def _uses_gpu(words: frozenset[str]) -> bool:
    return not _MEMORY_WORDS.isdisjoint(words) or any(map(_GPU_CALL.match, words))


def _uses_arrays(machine: Machine, node: nodes.Statement, words: frozenset[str]) -> bool:
    if "[" in words:
        return True
    places = (machine.scope.find(word) for word in node.words)
    values = (place.value for place in places if isinstance(place, Variable))
    return any(not isinstance(value, Number | Opaque) for value in values)


def run_loop(machine: Machine, node: nodes.Loop) -> Flow:
    is_never_true = isinstance(node.condition, nodes.Literal) and not node.condition.value
    if is_never_true and not node.tests_first:  # the `do { ... } while (0)` of a macro
        return _after_loop(machine.execute(node.body))
    with machine.inner_scope():
        _start(machine, node)
        words = reached_words(machine, node)
        counting = counting_of(machine, node)
        if _uses_gpu(words) and not machine.summary:
            return _run_trips(machine, node, counting, max_trips=None)
        is_long = counting is not None and counting.trips > _MAX_PLAIN_TRIPS
        if is_long or machine.summary or _uses_arrays(machine, node, words):
            return _summarise(machine, node, counting)
        return _run_trips(machine, node, counting, _MAX_PLAIN_TRIPS)


def _after_loop(flow: Flow) -> Flow:
    return Flow.RETURN if flow is Flow.RETURN else Flow.NEXT


def _start(machine: Machine, node: nodes.Loop) -> None:
    """Runs the first part of a `for`, in which a counter makes no definition."""
    if node.start is None:
        return
    counters = {name for name, symbol, _ in updates(node.step) if symbol in ("+", "-")}
    machine.counter_keys = {machine.key_of(name) for name in counters}
    machine.execute(node.start)
    machine.counter_keys = set()


def _run_trips(
    machine: Machine, node: nodes.Loop, counting: Counting | None, max_trips: int | None
) -> Flow:
    """Runs a loop trip by trip. After `max_trips`, if that is given, the rest is summarised."""
    # A variable that steps through sizes, as in `n *= 2`, keeps the one that the judge chose.
    stepped = [machine.scope.find(name) for name, op, _ in updates(node.step) if op not in "+-"]
    is_pinned = any(isinstance(v, Variable) and v.key in machine.values for v in stepped)
    repeats = Repeats(machine)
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
        if holds is None and LAUNCH_WORDS.isdisjoint(reached_words(machine, node)):
            return _summarise(machine, node, None)
        with machine.journal() as old_values:
            flow = machine.execute(node.body)
        if flow in (Flow.BREAK, Flow.RETURN) or is_pinned:
            return _after_loop(flow)
        trip += 1
        if node.step:
            machine.evaluate(node.step)
        if max_trips is None and repeats.is_repeating():
            has_launch = any(isinstance(step, KernelLaunch) for step in repeats.last_steps)
            if counting and counting.trips <= (
                trip + 1 if has_launch else max(trip + 1, _FEW_TRIPS)
            ):
                continue
            _record_skipped_stores(machine, repeats)
            _forget_changes(machine, old_values, numbers_only=True)
            if not counting:
                return Flow.NEXT
            # The last trip is still run, since it may differ, as by copying the result back.
            trip = counting.trips - 1
            machine.update(counting.counter, counting.value_at(trip))


def _record_skipped_stores(machine: Machine, repeats: Repeats) -> None:
    """Records that the skipped trips may store elsewhere in the buffers that the last one did."""
    for step in repeats.last_steps:
        if isinstance(step, Write) and step.by_host_code:
            size = step.target.buffer.bytes
            if size is None or step.bytes != size.value:
                let_unknown_code_use(machine, Address(step.target.buffer, 0, OTHER))


def _forget_changes(
    machine: Machine, old_values: dict[Variable, Value], numbers_only: bool = False
) -> None:
    """Makes each variable that a trip changed unknown, since the skipped trips change it too."""
    for variable, old in old_values.items():
        new = variable.value
        if isinstance(new, Number) and (new.varies or not is_same(old, new)):
            machine.update(variable, machine.unknown_data(variable.name))
        elif isinstance(new, Address) and isinstance(old, Address) and not numbers_only:
            has_moved = old.buffer is new.buffer and old.offset != new.offset
            machine.update(variable, new._replace(offset=None) if has_moved else new)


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


def _summarise(machine: Machine, node: nodes.Loop, counting: Counting | None) -> Flow:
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
            variable = _loop_variable(machine, node.variable, item)
            machine.scope.names[node.variable.name] = variable
            bind_parts(machine, node.variable, variable)
            return machine.execute(node.body)

    if not isinstance(start, ValueList | Address):
        let_unknown_code_use(machine, items)
    if machine.summary or not _uses_gpu(reached_words(machine, node)):
        with _summarising(machine):
            return _run_corners(machine, 2 if count is None else count, run_trip)
    repeats = Repeats(machine)
    for index in range(1 if count is None else count):
        flow = run_trip(index)
        if flow in (Flow.BREAK, Flow.RETURN):
            return _after_loop(flow)
        if repeats.is_repeating():
            _record_skipped_stores(machine, repeats)
            break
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
