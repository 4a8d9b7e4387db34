"""Runs `if` and `switch`, also where the condition is unknown."""

import re

from ..steps import Ending, KernelLaunch
from . import memory, nodes
from .machine import Flow, Machine, Stop
from .objects import BadPointer, FunctionValue, Number, Record, Value, ValueList, Variable
from .operators import combined, truth
from .syntax.program import LAUNCH_WORDS

EXITS = ("exit", "_exit", "_Exit", "quick_exit", "abort", "terminate")
_SUCCESS = re.compile(r"(return|exit \() (0|EXIT_SUCCESS) ")


def reached_words(machine: Machine, statement: nodes.Statement) -> frozenset[str]:
    """Returns the words of a statement and of all that it may call, also through variables."""
    words = statement.words
    for word in statement.words:
        found = machine.scope.find(word)
        if isinstance(found, Variable) and isinstance(found.value, FunctionValue):
            for function in found.value.overloads:
                if not function.is_kernel:
                    words |= function.words
    return machine.program.words_reached_from(words)


def _may_launch(machine: Machine, statement: nodes.Statement) -> bool:
    return bool(LAUNCH_WORDS & reached_words(machine, statement))


def _leaves(machine: Machine, statement: nodes.Statement) -> bool:
    """Whether a statement ends in a jump or an exit, and neither launches nor copies first."""
    last = statement
    while isinstance(last, nodes.Block) and last.statements:
        last = last.statements[-1]
    is_exit = isinstance(last, nodes.Evaluation) and not last.words.isdisjoint(EXITS)
    if not is_exit and not isinstance(last, nodes.Jump):
        return False
    return "cudaMemcpy" not in statement.words and not _may_launch(machine, statement)


def is_guess(machine: Machine, value: Value) -> bool:
    """Whether a number rests on one that we made up for an unknown value, such as an error code."""
    if not isinstance(value, Number) or not machine.guessed_keys:
        return False
    keys = {definition.key for definition in value.definitions}
    return bool(keys & machine.guessed_keys - machine.values.keys())


def run_if(machine: Machine, node: nodes.If) -> Flow:
    condition = machine.evaluate(node.condition)
    holds = truth(condition)
    if holds is None or is_guess(machine, condition):
        for side, other in ((node.if_true, node.if_false), (node.if_false, node.if_true)):
            if _leaves(machine, side):
                _skip(machine, side)
                return machine.execute(other)
    if holds is None:
        return run_each(machine, [node.if_true, node.if_false])
    return machine.execute(node.if_true if holds else node.if_false)


def _skip(machine: Machine, side: nodes.Statement) -> None:
    """Records what a side that leaves, such as a report of an error, might have done."""
    if machine.summary:
        machine.summary.is_irregular = True
    is_in_main = machine.frame.function is not None and machine.frame.function.name == "main"
    if "return" in side.words and not is_in_main:
        machine.frame.has_skipped_return = True
    elif _SUCCESS.search(" ".join(token.text for token in side.tokens)):
        machine.may_have_succeeded |= any(isinstance(s, KernelLaunch) for s in machine.steps)
    for word in dict.fromkeys(token.text for token in side.tokens):
        found = machine.scope.find(word)
        if isinstance(found, Variable) and "[" in side.words:
            memory.let_unknown_code_read(machine, found.value)


def run_each(machine: Machine, sides: list[nodes.Statement]) -> Flow:
    """Runs each side of a branch from the same state, and merges the states that they leave."""
    launching = [side for side in sides if _may_launch(machine, side)]
    if len(launching) == 1:  # the program is of interest only if it goes that way
        return machine.execute(launching[0])
    outcomes: list[dict[Variable, Value]] = []
    flows = []
    was_certain = machine.is_certain
    for side in launching or sides:
        machine.is_certain = was_certain and bool(launching)
        try:
            with machine.journal() as old_values:
                flows.append(machine.execute(side))
            outcomes.append({variable: variable.value for variable in old_values})
        except Stop as stop:
            if stop.ending not in (Ending.DECLINED, Ending.FINISHED):
                raise
        finally:
            machine.is_certain = was_certain
        for variable, value in old_values.items():
            variable.value = value
    for variable in dict.fromkeys(variable for outcome in outcomes for variable in outcome):
        values = [outcome.get(variable, variable.value) for outcome in outcomes]
        machine.update(variable, _merged(machine, variable, values))
    return flows[0] if len(set(flows)) == 1 else Flow.NEXT


def _merged(machine: Machine, variable: Variable, values: list[Value]) -> Value:
    """Returns the value of a variable that may have any of some values."""
    # A side that leaves a pointer without memory cannot be the one that leads to its use.
    values = [value for value in values if not isinstance(value, BadPointer)] or values[:1]
    if all(is_same(values[0], value) for value in values):
        return values[0]
    for value in values:
        memory.let_unknown_code_use(machine, value)
    return combined(machine, *values)._replace(what=variable.name, is_undeclared=False)


def is_same(one: Value, other: Value) -> bool:
    """Whether two values are equal, wherever they came from."""
    if isinstance(one, Number) and isinstance(other, Number):
        return one.value == other.value and one.varies == other.varies
    if isinstance(one, ValueList):
        return one is other
    if isinstance(one, Record) and isinstance(other, Record) and one is not other:
        pairs = zip(one.members.values(), other.members.values(), strict=False)
        return all(is_same(ours.value, theirs.value) for ours, theirs in pairs)
    return one == other


def run_switch(machine: Machine, node: nodes.Switch) -> Flow:
    subject = machine.evaluate(node.subject)
    labels = {
        position: machine.evaluate(statement.value) if statement.value else None
        for position, statement in enumerate(node.statements)
        if isinstance(statement, nodes.Case)
    }
    numbers = {at: label.value for at, label in labels.items() if isinstance(label, Number)}
    defaults = [position for position, label in labels.items() if label is None]
    are_labels_known = len(numbers) + len(defaults) == len(labels)
    is_known = truth(subject) is not None and not is_guess(machine, subject) and are_labels_known
    if isinstance(subject, Number) and is_known:
        starts = [at for at, number in numbers.items() if number == subject.value] or defaults
        flow = machine.execute(_case_from(node, starts[0])) if starts else Flow.NEXT
    else:
        flow = run_each(machine, [_case_from(node, position) for position in labels])
    return Flow.NEXT if flow is Flow.BREAK else flow


def _case_from(node: nodes.Switch, start: int) -> nodes.Statement:
    """Returns the statements from a label of a `switch` to the next jump, as a block."""
    block = nodes.Block([])
    for statement in node.statements[start:]:
        block.statements.append(statement)
        last = statement
        while isinstance(last, nodes.Block) and last.statements:
            last = last.statements[-1]
        if isinstance(last, nodes.Jump):
            break
    block.tokens = [token for statement in block.statements for token in statement.tokens]
    return block
