"""Runs `if` and `try`. An unknown condition takes the side that goes on, or else both sides."""

import ast
from dataclasses import replace

from ..steps import Allocation, Ending, Step, Write
from ..values import Pointer, Scalar
from .arithmetic import unknown_from
from .arrays import hand_over, have_equal_sides
from .containers import truth
from .interpreter import Interpreter
from .jumps import Jump, Return
from .objects import Array, Flag, Value, varies_in_loop
from .program import last_name
from .recorder import Recorder, RunEnded

_EXITS = ("exit", "quit", "_exit", "error")  # the last is an ArgumentParser's
_MAX_TUPLE_DEPTH = 2


def run_if(interpreter: Interpreter, node: ast.If) -> None:
    is_true = _truth_of_test(interpreter, node)
    if is_true is None:
        is_true = _side_to_take(interpreter, node)
    if is_true is None:
        run_alternatives(interpreter, [node.body, node.orelse])
    else:
        interpreter.run(node.body if is_true else node.orelse)


def evaluate_conditional(interpreter: Interpreter, node: ast.IfExp) -> Value:
    is_true = _truth_of_test(interpreter, node)
    if is_true is None:
        is_true = _side_with_default(interpreter, node.test, [node.body], [node.orelse])
    if is_true is None:
        values = [interpreter.evaluate(node.body), interpreter.evaluate(node.orelse)]
        return _merge(interpreter.recorder, values)
    return interpreter.evaluate(node.body if is_true else node.orelse)


def _truth_of_test(interpreter: Interpreter, node: ast.If | ast.IfExp) -> bool | None:
    value = interpreter.evaluate(node.test)
    if isinstance(value, Flag) and not interpreter.program.may_launch([node]):
        leaves = isinstance(node, ast.If) and (_leaves(node.body) or _leaves(node.orelse))
        return None if leaves else value.default
    return truth(value)


def _side_to_take(interpreter: Interpreter, node: ast.If) -> bool | None:
    """Picks a side of an unknown condition, if the other only gives up. None means both sides."""
    program = interpreter.program
    body_leaves, else_leaves = (
        _leaves(side) and not program.may_launch(side) for side in (node.body, node.orelse)
    )
    if body_leaves == else_leaves:
        return _side_with_default(interpreter, node.test, [*node.body], [*node.orelse])
    last = (node.body if body_leaves else node.orelse)[-1]
    if isinstance(last, ast.Return | ast.Break):
        interpreter.skipped_breaks += 1
    if isinstance(last, ast.Return | ast.Expr) and interpreter.recorder.has_launched:
        # If the skipped side was the one for success, the failure that follows is not certain.
        interpreter.scope.may_have_returned = True
    return else_leaves


def _leaves(side: list[ast.stmt]) -> bool:
    """Returns whether a block ends with a jump, a `raise` or an exit."""
    match side[-1:]:
        case [ast.Return() | ast.Raise() | ast.Break() | ast.Continue()]:
            return True
        case [ast.Expr(ast.Call(callee))]:
            is_logged = isinstance(callee, ast.Attribute) and "log" in last_name(callee.value)
            return last_name(callee) in _EXITS and not is_logged
    return False


def _side_with_default(
    interpreter: Interpreter, test: ast.expr, body: list[ast.AST], orelse: list[ast.AST]
) -> bool | None:
    """For a test of `sys.argv`, picks the side that does without it, if only one side does."""
    names_in = interpreter.program.names_in
    if "argv" not in names_in(test):
        return None
    body_reads, else_reads = (
        any("argv" in names_in(node) for node in side) for side in (body, orelse)
    )
    if body_reads == else_reads or interpreter.program.may_launch(body if body_reads else orelse):
        return None
    return else_reads


def run_alternatives(interpreter: Interpreter, sides: list[list[ast.stmt]]) -> None:
    """Runs each block from the same variables, and merges the variables that they leave."""
    recorder, scope = interpreter.recorder, interpreter.scope
    has_launches = any(map(interpreter.program.may_launch, sides))
    before = scope.variables
    first_step = len(recorder.steps)
    was_in_doubt = recorder.in_doubt
    outcomes: list[dict[str, Value]] = []
    departures: list[Jump | RunEnded] = []
    stores: list[set[tuple[Pointer, int | None]]] = []
    recorder.in_doubt = was_in_doubt or not has_launches
    try:
        for side in sides:
            recorder.spend(len(before) // 8)
            scope.variables = dict(before)
            side_start = len(recorder.steps)
            try:
                interpreter.run(side)
                outcomes.append(scope.variables)
            except (Jump, RunEnded) as departure:
                has_crashed = isinstance(departure, RunEnded) and departure.ending is Ending.CRASHED
                if has_crashed and has_launches:
                    raise
                departures.append(departure)
            steps = recorder.steps[side_start:]
            stores.append({(s.target, s.bytes) for s in steps if isinstance(s, Write)})
    finally:
        recorder.in_doubt = was_in_doubt

    if not has_launches:
        recorder.spend(len(recorder.steps) - first_step)
        recorder.steps[first_step:] = _in_doubt(
            recorder.steps[first_step:], set.intersection(*stores)
        )
    results = [departure.value for departure in departures if isinstance(departure, Return)]
    if not outcomes:
        raise Return(_merge(recorder, results)) if results else departures[-1]
    hand_over(recorder, results)
    scope.variables = before
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome):
        values = [outcome[name] for outcome in outcomes if name in outcome]
        before[name] = _merge(recorder, values)


def _in_doubt(steps: list[Step], certain_stores: set[tuple[Pointer, int | None]]) -> list[Step]:
    """Marks the stores to older buffers as uncertain, except those that every side makes."""
    new_buffers = {step.buffer for step in steps if isinstance(step, Allocation)}
    marked = []
    for step in steps:
        if isinstance(step, Write) and step.target.buffer not in new_buffers:
            is_certain = step.is_certain and (step.target, step.bytes) in certain_stores
            step = replace(step, is_certain=is_certain)
        marked.append(step)
    return marked


def _merge(recorder: Recorder, values: list[Value], depth: int = 0) -> Value:
    """Returns the value of something that has one of several values."""
    first, last = values[0], values[-1]
    if all(value is first for value in values):
        return first
    recorder.spend(len(values))
    if all(isinstance(value, Scalar) and not varies_in_loop(value) for value in values):
        if all(value.value == first.value for value in values):
            return Scalar(first.value, frozenset().union(*(v.definitions for v in values)))
    elif all(isinstance(value, Array) for value in values):
        if all(have_equal_sides(value, first) for value in values):
            if recorder.has_launched:  # later code may be reading any of them
                hand_over(recorder, values)
            # As after `if x.dtype != np.float32: x = x.astype(np.float32)`, keep the newest.
            return max(values, key=lambda array: (not array.buffer.is_callers, array.buffer.line))
    elif all(isinstance(value, tuple) and len(value) == len(first) for value in values):
        if depth < _MAX_TUPLE_DEPTH:
            return tuple(_merge(recorder, list(v), depth + 1) for v in zip(*values, strict=True))
    elif isinstance(first, str) and first == last:
        return first
    hand_over(recorder, values, may_write=True)
    return unknown_from(values, recorder.line)


def run_try(interpreter: Interpreter, node: ast.Try) -> None:
    """Runs the body. A handler runs only for the program's own `raise`, or an expected error."""
    try:
        interpreter.run(node.body)
    except RunEnded as end:
        # A handler for any exception usually just reports it, so the crash is still the news.
        is_expected = any(
            handler.type and last_name(handler.type) in ("ValueError", "TypeError", "NameError")
            for handler in node.handlers
        )
        is_caught = end.ending is Ending.DECLINED or (end.ending is Ending.CRASHED and is_expected)
        if not is_caught or not node.handlers:
            raise
        handler = node.handlers[0]
        if handler.name:
            interpreter.bind(handler.name, interpreter.recorder.unknown(handler.name))
        interpreter.caught = interpreter.caught or end
        interpreter.run(handler.body)
    except Jump:
        interpreter.run(node.finalbody)
        raise
    else:
        interpreter.run(node.orelse)
    interpreter.run(node.finalbody)
