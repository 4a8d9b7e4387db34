"""Runs loops, at a cost that does not grow with the sizes of the matrices.

A loop that uses no GPU, and that goes through arrays or is long, is *summarised*: only its first
and last trips run, and their loads and stores are merged. Any other loop runs for real, until its
trips repeat one another.
"""

import ast
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..steps import Read, Step, Write
from ..values import Scalar, Unknown
from .arithmetic import unknown_from
from .containers import items_of, truth
from .expressions import subscript
from .interpreter import Interpreter
from .jumps import Break, Continue
from .objects import LOOP_COUNTER, Array, Instance, List, Range, Value
from .statements import assign
from .summaries import fingerprint, merged

Loop = ast.For | ast.While

_MAX_PLAIN_TRIPS = 512  # of a nest of loops over plain numbers that runs for real
_MEASURES = ("shape", "size", "ndim", "dtype", "nbytes")
_REPEATS_TO_SKIP = 2
_TRIPS_TO_WATCH = 2  # before a loop that might use the GPU is taken for one that does not


def run_for(interpreter: Interpreter, node: ast.For) -> None:
    iterable = interpreter.evaluate(node.iter)
    try:
        if isinstance(iterable, Range):
            _run_counted(interpreter, node, iterable)
        elif (items := items_of(iterable)) is not None:
            _run_over_items(interpreter, node, items)
        else:
            _run_over_unknown(interpreter, node, iterable)
    except Break:
        return
    interpreter.run(node.orelse)


def _run_trip(interpreter: Interpreter, node: Loop) -> None:
    with suppress(Continue):
        interpreter.run(node.body)


def set_counter(interpreter: Interpreter, target: ast.expr, value: Scalar) -> None:
    """Gives a loop's counter its value, which unlike any other variable's is no definition."""
    if isinstance(target, ast.Name):
        interpreter.scope.variables[target.id] = value


def _as_varying(numbers: Range, position: int) -> Scalar:
    """Returns a counter's value on one trip, marked as standing for its values on all of them."""
    item = numbers.item(position)
    return Scalar(item.value, item.definitions | numbers.length.definitions | {LOOP_COUNTER})


def _run_counted(interpreter: Interpreter, node: ast.For, numbers: Range) -> None:
    count = int(numbers.length.value)
    if count == 0:
        return
    uses_gpu = interpreter.program.may_use_gpu(node)
    is_long = count * interpreter.enclosing_trips > _MAX_PLAIN_TRIPS
    in_summary = interpreter.recorder.in_summary
    if not uses_gpu and (is_long or in_summary or _uses_arrays(interpreter, node)):
        _run_first_and_last(interpreter, node, numbers, len(interpreter.recorder.steps))
        return

    first_step = len(interpreter.recorder.steps)
    outer_trips = interpreter.enclosing_trips
    if not uses_gpu:
        interpreter.enclosing_trips *= count
    trips = _Trips(interpreter, node)
    try:
        position = 0
        while position < count:
            set_counter(interpreter, node.target, numbers.item(position))
            trips.run_one()
            position += 1
            if position == _TRIPS_TO_WATCH and _only_stores(
                interpreter.recorder.steps[first_step:]
            ):
                # It fills an array after all, through a function whose effects were not plain.
                _forget(interpreter, node)
                _run_first_and_last(interpreter, node, numbers, first_step)
                return
            # The last trip still runs, since it is often the one that copies the result back.
            if trips.are_repeating(needs_steps=not uses_gpu) and position < count - 1:
                trips.forget_changes()
                position = count - 1
    finally:
        interpreter.enclosing_trips = outer_trips


def _only_stores(steps: list[Step]) -> bool:
    """Returns whether some steps store to arrays, and otherwise only read them."""
    kinds = {type(step) for step in steps}
    return Write in kinds and kinds <= {Write, Read}


def _run_first_and_last(
    interpreter: Interpreter, node: ast.For, numbers: Range, first_step: int
) -> None:
    with _summary(interpreter, node, first_step):
        for position in sorted({0, int(numbers.length.value) - 1}):
            set_counter(interpreter, node.target, _as_varying(numbers, position))
            _run_trip(interpreter, node)
            _forget(interpreter, node)


def _run_over_items(interpreter: Interpreter, node: ast.For, items: list[Value]) -> None:
    for item in items:
        interpreter.recorder.line = node.lineno
        assign(interpreter, node.target, item)
        _run_trip(interpreter, node)
        names = interpreter.program.assigned_names(node.target)
        if names and all(_is_replaced(interpreter, name) for name in names):
            return  # every other trip would have the same sizes


def _is_replaced(interpreter: Interpreter, name: str) -> bool:
    return interpreter.scope.key_of(name) in interpreter.recorder.values


def any_item(interpreter: Interpreter, iterable: Value) -> Value:
    """Returns a value that stands for every item of a sequence whose items are not all known."""
    recorder = interpreter.recorder
    if isinstance(iterable, Array):
        return subscript(interpreter, iterable, recorder.unknown())
    if isinstance(iterable, List) and iterable.items and not isinstance(iterable.items[0], Scalar):
        return iterable.items[0]
    return unknown_from([iterable], recorder.line)


def _run_over_unknown(interpreter: Interpreter, node: ast.For, iterable: Value) -> None:
    assign(interpreter, node.target, any_item(interpreter, iterable))
    _run_unknown_trips(interpreter, node)


def _run_unknown_trips(interpreter: Interpreter, node: Loop) -> None:
    """Runs one trip in place of an unknown number of them."""
    if interpreter.program.may_use_gpu(node):
        trips = _Trips(interpreter, node)
        trips.run_one()
        trips.forget_changes()
        return
    with _summary(interpreter, node, len(interpreter.recorder.steps)):
        _forget(interpreter, node)
        _run_trip(interpreter, node)


def run_while(interpreter: Interpreter, node: ast.While) -> None:
    try:
        _run_while_trips(interpreter, node)
    except Break:
        return
    interpreter.run(node.orelse)


def _run_while_trips(interpreter: Interpreter, node: ast.While) -> None:
    program = interpreter.program
    uses_gpu = program.may_use_gpu(node)
    changing = set(program.assigned_names(node))
    tested = [name for name in program.names_in(node.test) if name in changing]
    if uses_gpu and any(_is_replaced(interpreter, name) for name in tested):
        _run_trip(interpreter, node)  # it loops over sizes, and one size has been chosen
        return
    goes_through_arrays = not uses_gpu and _uses_arrays(interpreter, node)
    trips = _Trips(interpreter, node)
    while True:
        interpreter.recorder.line = node.lineno
        goes_on = truth(interpreter.evaluate(node.test))
        if goes_on is False:
            return
        is_long = not uses_gpu and trips.count >= _MAX_PLAIN_TRIPS
        if goes_on is None and trips.count:
            trips.forget_changes()
            return
        if goes_on is None or goes_through_arrays or is_long:
            _run_unknown_trips(interpreter, node)
            return
        skipped_breaks = interpreter.skipped_breaks
        trips.run_one()
        may_have_left = interpreter.skipped_breaks > skipped_breaks and not tested
        if may_have_left or trips.are_repeating(needs_steps=True):
            trips.forget_changes()
            return


class _Trips:
    """Runs the trips of one loop for real, and watches for them to repeat."""

    def __init__(self, interpreter: Interpreter, node: Loop) -> None:
        self.interpreter = interpreter
        self.node = node
        self.count = 0
        self.repeats = 0  # how many trips in a row have done what the one before did
        self.last_steps: list[object] | None = None
        self.values_before: dict[str, Value] = {}  # of the assigned variables, before the last trip

    def run_one(self) -> None:
        interpreter = self.interpreter
        variables, steps = interpreter.scope.variables, interpreter.recorder.steps
        names = interpreter.program.assigned_names(self.node)
        self.values_before = {name: variables[name] for name in names if name in variables}
        first_step = len(steps)
        _run_trip(interpreter, self.node)
        interpreter.recorder.spend(len(steps) - first_step + len(names) // 8)
        trip_steps = fingerprint(steps[first_step:])
        self.repeats = self.repeats + 1 if trip_steps == self.last_steps else 0
        self.last_steps = trip_steps
        self.count += 1

    def are_repeating(self, needs_steps: bool) -> bool:
        """Returns whether the rest may be skipped. Trips with no steps get longer to show one."""
        if self.last_steps:
            return self.repeats >= _REPEATS_TO_SKIP
        return not needs_steps and self.repeats >= _MAX_PLAIN_TRIPS

    def forget_changes(self) -> None:
        """Makes each number that the last trip changed unknown, as later trips may change it."""
        variables = self.interpreter.scope.variables
        for name, before in self.values_before.items():
            after = variables.get(name)
            if isinstance(after, Scalar) and getattr(before, "value", None) != after.value:
                variables[name] = Unknown(self.node.lineno, name)


def _uses_arrays(interpreter: Interpreter, node: Loop) -> bool:
    """Returns whether a loop's body names an array, other than to ask for its sides."""
    program = interpreter.program

    def names_used() -> list[str]:
        nodes = [part for statement in node.body for part in program.nodes(statement)]
        measured = {n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr in _MEASURES}
        return list({n.id for n in nodes if isinstance(n, ast.Name) and n not in measured})

    for name in program.remembered(("names used", node), names_used):
        owner = interpreter.scope.owner_of(name)
        value = owner.variables[name] if owner else None
        held = value.attributes.values() if isinstance(value, Instance) else [value]
        if any(isinstance(item, Array) for item in held):
            return True
    return False


@contextmanager
def _summary(interpreter: Interpreter, node: Loop, first_step: int) -> Iterator[None]:
    """After the trips that run inside it, merges the steps and forgets what the loop assigned."""
    recorder = interpreter.recorder
    was_in_summary, recorder.in_summary = recorder.in_summary, True
    try:
        yield
    finally:
        recorder.in_summary = was_in_summary
        if not was_in_summary:
            recorder.steps[first_step:] = merged(recorder.steps[first_step:])
        _forget(interpreter, node)


def _forget(interpreter: Interpreter, node: Loop) -> None:
    """Makes the numbers that a loop assigns unknown."""
    variables = interpreter.scope.variables
    names = interpreter.program.assigned_names(node)
    interpreter.recorder.spend(len(names) // 8)
    for name in names:
        if isinstance(variables.get(name), Scalar | tuple | str):
            variables[name] = Unknown(node.lineno, name)
