"""The state of one run of Python host code: its scopes and variables, and the walk over its syntax.

Each kind of node is handled by a function in expressions.py, calls.py, statements.py, branches.py
or loops.py. host.py gathers those functions into one table.
"""

import ast
from collections.abc import Callable, Mapping

from ..values import Buffer, Unknown
from .library import library_value, path_of_unbound
from .objects import Array, Class, Function, Instance, LibraryName, Scope, Value, is_integer
from .outside import from_user, misspelt_variable, value_from_outside
from .program import Program
from .recorder import Recorder, RunEnded

# For each class of syntax node, the function that is called with the interpreter and such a node.
Handlers = Mapping[type, Callable[..., Value]]

_WORK_OF_A_GUESS = 10  # at what an undefined name holds


class Interpreter:
    """Runs the statements of one program. `constants` are the user's values for unknown names."""

    def __init__(
        self,
        program: Program,
        recorder: Recorder,
        constants: Mapping[str, object],
        handlers: Handlers,
    ) -> None:
        self._handlers = handlers
        self.program = program
        self.recorder = recorder
        self.constants = constants
        self.globals = Scope("", program.module, variables={"__name__": "__main__"})
        self.scope = self.globals
        self.star_imports: list[str] = []
        self.call_stack: list[ast.AST] = []
        self.enclosing_trips = 1  # the product of the trips of the host-only loops that are running
        self.skipped_breaks = 0  # counts each `break` or `return` that an unknown condition hid
        self.stops_at_launch = False  # set while the top level runs only for its definitions
        self.caught: RunEnded | None = None  # the first error that a `try` handled
        # The latest of each, for an entry that is a nested function or a method.
        self.functions: dict[ast.AST, Function] = {}
        self.classes: dict[ast.AST, Class] = {}
        self.instances: dict[Class, Instance] = {}
        self._naming_scopes: dict[Buffer, Scope] = {}  # where each buffer got its name

    def evaluate(self, node: ast.expr) -> Value:
        self.recorder.spend(1)
        handler = self._handlers.get(type(node))
        return handler(self, node) if handler else self.recorder.unknown()

    def run(self, body: list[ast.stmt]) -> None:
        recorder = self.recorder
        for statement in body:
            recorder.spend(1)
            recorder.line = statement.lineno
            recorder.literals = {}
            if handler := self._handlers.get(type(statement)):
                handler(self, statement)
            else:  # it has no model, so what it would assign is unknown
                for name in self.program.assigned_names(statement):
                    self.bind(name, recorder.unknown(name))

    def look_up(self, name: str) -> Value:
        """Returns the value of a name that the running code reads."""
        owner = self.scope.owner_of(name)
        if owner:
            return owner.variables[name]
        recorder = self.recorder
        if name in self.constants:
            return self.known_value(self.globals, name)
        if path := path_of_unbound(name, self.star_imports):
            return library_value(path, recorder.line)
        if meant := misspelt_variable(self.program, self.scope, name):
            recorder.crash(f"`{name}` is not defined. Did you mean `{meant}`?")
        if name in self.program.assigned_names(self.scope.node):  # by code that has not run
            return recorder.unknown(name)
        recorder.spend(_WORK_OF_A_GUESS)
        value = value_from_outside(self.program, recorder, self.program.module, name, name)
        if isinstance(value, Array):
            self.globals.variables[name] = value
        return value

    def known_value(self, scope: Scope, name: str) -> Value:
        """Returns the value that the text or the user has given a name, or else None."""
        owner = scope.owner_of(name)
        if owner:
            return owner.variables[name]
        if name in self.constants:
            return self.bind(name, self.recorder.unknown(name), self.globals)
        return None

    def bind(self, name: str, value: Value, scope: Scope | None = None) -> Value:
        """Gives a variable a value, and returns what the variable then holds."""
        recorder = self.recorder
        scope = scope or self.scope
        if name in scope.outer_names:
            scope = scope.outer_names[name]
            if recorder.in_summary and not isinstance(value, Array):
                value = recorder.unknown(name)
        if name in self.constants and isinstance(value, Unknown | LibraryName):
            value = from_user(self.constants[name], recorder)
        if is_integer(value):
            if name not in self.program.while_counters(scope.node):
                value = recorder.define(scope.key_of(name), name, value)
        elif isinstance(value, Array):
            self.name_buffer(value.buffer, name, scope)
        elif type(value) is Unknown and not value.what:
            value = Unknown(value.line or recorder.line, name)
        scope.variables[name] = value
        return value

    def name_buffer(self, buffer: Buffer, name: str, scope: Scope) -> None:
        """Names a buffer after its first variable, or after a caller's once a helper returns it."""
        held: Buffer | None = buffer
        while held and not held.is_callers:
            earlier = self._naming_scopes.get(held)
            has_returned = earlier and earlier.name and earlier.node not in self.call_stack
            if held.name and not has_returned:
                return
            self.recorder.spend(1)
            old_name, held.name = held.name, name
            self._naming_scopes[held] = scope
            # In `A = np.ones(n).astype(float32)`, the array before the copy is A's too.
            held = self.recorder.originals.get(held)
            if held and held.name != old_name:
                return
