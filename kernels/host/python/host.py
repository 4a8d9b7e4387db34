"""`PythonHost`, which parses the Python host code of one text and then runs it on request."""

import ast
from collections.abc import Mapping
from contextlib import suppress

from ...source.parsing import parse, tidy
from ...source.wrapping import without_markdown
from ..steps import Ending, HostRun
from . import branches, calls, comprehensions, expressions, loops, statements
from .entries import entry_name, run_function
from .interpreter import Handlers, Interpreter
from .jumps import Jump
from .program import Program, last_name
from .recorder import Recorder, RunEnded, TooMuchWork

TOP_LEVEL = ""
_MAX_LAUNCHERS = 64  # the most functions that are considered as entries
_MAX_ENDLESS_TRIALS = 2  # after these, the syntax alone decides what is an entry
_HANDLERS: Handlers = {
    **expressions.HANDLERS,
    **statements.HANDLERS,
    **comprehensions.HANDLERS,
    ast.Call: calls.evaluate_call,
    ast.IfExp: branches.evaluate_conditional,
    ast.If: branches.run_if,
    ast.Try: branches.run_try,
    ast.For: loops.run_for,
    ast.While: loops.run_while,
}


class PythonHost:
    """Implements `Host`, in steps.py, for Python. It raises Refusal for a text that is not Python.

    `constants` are the user's values for names that the text leaves undefined or unknown.
    """

    def __init__(self, text: str, constants: Mapping[str, object] = {}) -> None:
        self._program = Program(parse(without_markdown(tidy(text))))
        self._constants = constants
        self._functions = {
            entry_name(self._program, function): function
            for function in self._program.host_functions
        }
        self._trial_runs: dict[str, HostRun] = {}

    def entries(self, kernel: str) -> list[str]:
        """Names the places from which a run may reach a launch of `kernel`, the outermost first."""
        program = self._program
        nodes = [node for node, name in program.kernel_names.items() if name == kernel]
        if not nodes:
            return []
        launchers = [name for name, node in self._functions.items() if program.may_launch([node])]
        candidates = [
            name
            for name in launchers[:_MAX_LAUNCHERS]
            if self._mentions(self._functions[name], nodes[0])
        ]
        functions = {self._functions[name] for name in candidates}

        def functions_under(name: str) -> int:
            return len(functions.intersection(program.reachable(self._functions[name])))

        outermost_first = sorted(candidates, key=functions_under, reverse=True)
        return [name for name in (TOP_LEVEL, *outermost_first) if self._leads_to(name, nodes[0])]

    def _mentions(self, code: ast.AST, kernel: ast.AST) -> bool:
        """Returns whether some code names a kernel, or names something that may lead to it."""
        return kernel in self._program.reachable(code)

    def _leads_to(self, entry: str, kernel: ast.AST) -> bool:
        """Returns whether a run from `entry` launches a kernel, or may have with other sizes."""
        program = self._program
        code = self._functions.get(entry, program.module)
        if not program.may_launch([code]):
            return False
        for call in program.calls_in(code):
            launched = last_name(call.func.value) if isinstance(call.func, ast.Subscript) else ""
            if entry != TOP_LEVEL and program.meanings.get(launched) == [kernel]:
                return True
        if entry not in self._trial_runs:
            endless = sum(run.ending is Ending.TOO_LONG for run in self._trial_runs.values())
            if endless >= _MAX_ENDLESS_TRIALS:
                return self._mentions(code, kernel)
            self._trial_runs[entry] = self.run(entry, {})
        run = self._trial_runs[entry]
        if any(launch.kernel == program.kernel_names[kernel] for launch in run.launches):
            return True
        return run.ending is not Ending.FINISHED and self._mentions(code, kernel)

    def run(self, entry: str, values: Mapping[str, int]) -> HostRun:
        """Interprets the code from `entry`. `values` replaces the values of definitions, by key."""
        recorder = Recorder(values)
        interpreter = Interpreter(self._program, recorder, self._constants, _HANDLERS)
        end = None
        try:
            with suppress(Jump):  # a `return` or a `break` that is outside its block
                if entry == TOP_LEVEL:
                    interpreter.run(self._program.module.body)
                else:
                    run_function(interpreter, self._functions[entry])
        except RunEnded as ended:
            if not (ended.ending is Ending.DECLINED and interpreter.globals.may_have_returned):
                end = ended
        except (TooMuchWork, RecursionError):
            end = RunEnded(Ending.TOO_LONG, recorder.line)
        if not recorder.has_launched and interpreter.caught:
            end = interpreter.caught  # a `try` hid the reason why nothing was launched
        run = HostRun(recorder.steps, list(recorder.definitions.values()), recorder.parameters)
        if end and end.ending is not Ending.FINISHED:
            run.ending, run.line, run.reason = end.ending, end.line, end.reason
        return run
