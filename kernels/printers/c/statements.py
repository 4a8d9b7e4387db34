"""Prints a function's statements in a language with C's syntax, keeping the author's comments."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from ...tree import nodes
from ...tree.margins import SourceNotes
from ...tree.nodes import Block, Expression, Variable, as_written, walk
from ...tree.operations import Operation
from ...tree.types import INT64, Array, is_float
from ..base import Line
from .expressions import CStyleExpressionPrinter
from .scopes import (
    assigned_names,
    declared_types,
    live_in,
    names_in,
    target_variables,
)
from .signatures import Signature

MAX_JOINED_CHARACTERS = 80  # of declarations that share a statement


class CStylePrinter(CStyleExpressionPrinter):
    """Prints the body of one function, and declares each variable in the innermost block it can.

    A subclass supplies `LANGUAGE`, `type_name` and `allocation`, and overrides whatever else its
    language spells differently from C. An instance prints its function once.
    """

    INDENT = "  "
    JOINS_DECLARATIONS: ClassVar[bool] = True  # whether `int x = 1, y = 2;` is allowed
    BRACES_ARE_OPTIONAL: ClassVar[bool] = True  # round a body of one statement

    def __init__(
        self,
        name: str,
        signatures: dict[str, Signature],
        margins: SourceNotes,
        needs_64_bit_offsets: bool = False,
    ) -> None:
        """`margins` has the comments and the indentation of the Numba text, by line."""
        super().__init__(name, signatures, needs_64_bit_offsets)
        function = self.signature.function
        self.margins = margins
        self.variable_types = declared_types(function)
        self.in_scope: set[str] = set()  # the variables that are declared at this point
        self.unprinted_comments = {
            line: comment
            for line, comment in margins.comments.items()
            if function.line < line <= function.last_line
        }

    @abstractmethod
    def allocation(self, name: str, array: nodes.Allocate) -> list[str]:
        """Prints the statements that declare a shared or local array."""

    def declaration(self, type_name: str, name: str) -> str:
        """Prints the declaration of a variable, without its initial value."""
        return f"{type_name} {name}"

    def loop_hints(self, loop: nodes.For) -> list[Line]:
        """Returns the lines to put above a loop for the compiler's sake, such as a pragma."""
        return []

    def terminated(self, statement: str) -> str:
        return f"{statement};"

    # Blocks and scopes

    def function_body(self) -> list[Line]:
        """Prints what stands between the function's braces, not yet indented."""
        function = self.signature.function
        parameters = (*function.parameters, *self.signature.results)
        names = [parameter.name for parameter in parameters if isinstance(parameter, Variable)]
        return self.block(function.body, names)

    def block(self, body: Block, predeclared: Iterable[str] = ()) -> list[Line]:
        """Prints a block in a new scope. `predeclared` are its parameters or its loop counter."""
        # A Widen only changes a variable's type, and each is declared with its widest type.
        body = tuple(node for node in body if not isinstance(node, nodes.Widen))
        if not body:
            return []
        outer_scope = self.in_scope
        self.in_scope = {*outer_scope, *predeclared}
        lines: list[Line] = []
        for position, node in enumerate(body):
            lines += self._statement_in_context(node, following=body[position + 1 :])
            if isinstance(node, nodes.Return):
                break  # the rest is dead code, as after an `if` on constants that was folded away
        self.in_scope = outer_scope
        return lines + self._comments_at_end(body)

    def _statement_in_context(self, node: nodes.Statement, following: Block) -> list[Line]:
        """Prints a statement with its comments, and with any declarations that must precede it."""
        above = self._comments_before(node.line)
        trailing_comment = self.trailing_comment(self.unprinted_comments.pop(node.line, ""))
        if isinstance(node, nodes.If | nodes.For | nodes.While):
            above += self._hoisted_declarations(node, live_after=live_in(following))
        if isinstance(node, nodes.For):
            above += self.loop_hints(node)
        lines = self.statement(node)
        if lines:
            lines[0] = Line(lines[0].text + trailing_comment, lines[0].origin)
        return above + lines

    def _hoisted_declarations(self, node: nodes.Statement, live_after: set[str]) -> list[Line]:
        """Declares the variables that a branch or loop assigns and that must outlive its braces.

        These are the ones that a later statement or the loop's next iteration reads.
        """
        if isinstance(node, nodes.For) and node.variable.name in live_after:
            raise self.refusal(f"Using `{node.variable.name}` after its loop", node.line)
        undeclared = (live_after | live_in((node,))) - self.in_scope
        names = [name for name in assigned_names(node) if name in undeclared]
        self.in_scope.update(names)
        return [Line(self.terminated(self.declare(name, node.line))) for name in names]

    def declare(self, name: str, line: int) -> str:
        """Prints the declaration of one of this function's variables or scalar parameters."""
        type_name = self.type_name(self.variable_types[name], line)
        return self.declaration(type_name, self.identifier(name))

    # Comments

    def comment(self, text: str) -> list[str]:
        """Turns the text of a Python comment or docstring into `//` lines."""
        # A commented-out line of code may end in a comment of its own.
        lines = text.replace(" # ", "// ").splitlines()
        # A backslash at the end of a comment would take the next line into it.
        return [f"// {line}".rstrip("\\ ") for line in lines]

    def trailing_comment(self, text: str) -> str:
        """Prints a comment to append to a line of code, or "" if there is no text."""
        return "".join(f"  {line}" for line in self.comment(text))

    def _comments_before(self, source_line: int) -> list[Line]:
        lines: list[Line] = []
        for origin in [line for line in self.unprinted_comments if line < source_line]:
            comment = self.comment(self.unprinted_comments.pop(origin))
            lines += (Line(text, origin) for text in comment)
        return lines

    def _comments_at_end(self, body: Block) -> list[Line]:
        """Prints the comments that follow a block's last statement and are indented as it is."""
        indents = self.margins.indents
        line = max(node.line for node in walk(body[-1])) + 1
        while line in self.unprinted_comments and indents[line] >= indents[body[0].line]:
            line += 1
        return self._comments_before(line)

    # Branches and loops

    def if_statement(self, node: nodes.If) -> list[Line]:
        header = Line(f"if ({self.expression(node.test)})", node.line)
        if_true = self.block(node.body)
        if_false = self.block(node.otherwise)
        if not if_false:
            return self._with_body(header, if_true, node.body)
        opening = [Line(f"{header.text} {{", header.origin), *self.indented(if_true)]
        is_elif = len(node.otherwise) == 1 and isinstance(node.otherwise[0], nodes.If)
        first, *rest = if_false
        if is_elif and first.text.endswith(" {"):
            return [*opening, Line(f"}} else {first.text}", first.origin), *rest]
        return [*opening, Line("} else {"), *self.indented(if_false), Line("}")]

    def while_loop(self, node: nodes.While) -> list[Line]:
        header = Line(f"while ({self.expression(node.test)})", node.line)
        return self._with_body(header, self.block(node.body), node.body)

    def for_loop(self, node: nodes.For) -> list[Line]:
        inside = self.block(node.body, predeclared=[node.variable.name])
        return self._with_body(Line(self._for_header(node), node.line), inside, node.body)

    def _for_header(self, loop: nodes.For) -> str:
        # Python fixes a loop's iterations at the start, whereas C tests the bounds every time.
        if set(assigned_names(*loop.body)) & names_in(loop.variable, loop.stop, loop.step):
            raise self.refusal("A loop that changes its own counter or bounds", loop.line)
        counter = self.identifier(loop.variable.name)
        step = self.expression(loop.step)
        increment = {"1": f"{counter}++", "-1": f"{counter}--"}.get(step, f"{counter} += {step}")
        comparison = ">" if _is_negative_constant(loop.step) else "<"
        test = f"{counter} {comparison} {self.expression(loop.stop, self.PRECEDENCE['+'])}"
        declaration = self.declaration(self.type_name(INT64, loop.line), counter)
        return f"for ({declaration} = {self.expression(loop.start)}; {test}; {increment})"

    def _with_body(self, header: Line, inside: list[Line], body: Block) -> list[Line]:
        """Puts the printed lines of `body` under a header, in braces if they need them."""
        if self._needs_braces(inside, body):
            return [Line(f"{header.text} {{", header.origin), *self.indented(inside), Line("}")]
        return [header, *self.indented(inside)]

    def _needs_braces(self, inside: list[Line], body: Block) -> bool:
        """Returns whether `body`, whose printed lines are `inside`, needs braces.

        One statement goes without them, so that the text is no longer than Numba's.
        """
        if not self.BRACES_ARE_OPTIONAL:
            return True
        outermost = [line.text for line in inside if not line.text.startswith(self.INDENT)]
        if len(outermost) != 1 or outermost[0].startswith("//"):
            return True
        # An assignment to a variable may be its declaration, which needs a block.
        return any(
            isinstance(node, nodes.Assign) and target_variables(node) and not node.compound
            for node in body
        )

    # Assignments

    def assign(self, node: nodes.Assign) -> list[str]:
        match node.targets, node.value:
            case [target], nodes.Call(operation=operation, arguments=[_, operand]) if (
                node.compound and self._has_compound_form(operation, operand)
            ):
                return [self.compound_assignment(target, operation, operand)]
            case [Variable(name=name)], nodes.Allocate() as array:
                self.in_scope.add(name)
                return self.allocation(name, array)
            # `a, b = f(x)` becomes `f(x, a, b)`, after the declarations of a and b.
            case [nodes.Pack(items=targets)], nodes.Invoke() as invoke if self._fills(invoke):
                variables = target_variables(node)
                undeclared = [target for target in variables if target.name not in self.in_scope]
                declarations = self._assignments([(target, None) for target in undeclared])
                return [*declarations, self.invoke(invoke, results=targets).text]
            case [nodes.Pack(items=targets)], value:
                return self._parallel_assignment(targets, self.tuple_items(value))
        # `x = y = value` becomes `x = value; y = x;`.
        first, *others = node.targets
        statements = self._parallel_assignment((first,), (node.value,))
        for other in others:
            statements += self._parallel_assignment((other,), (first,))
        return statements

    def _fills(self, invoke: nodes.Invoke) -> bool:
        """Returns whether the called function fills reference parameters with its results."""
        return bool(self.signatures[invoke.function].results)

    def update(self, node: nodes.Update) -> list[str]:
        if self._has_compound_form(node.operation, node.operand):
            return super().update(node)
        new_value = nodes.call(node.operation.name, node.line, node.place, node.operand)
        return [f"{self.expression(node.place)} = {self.expression(new_value)}"]

    def _has_compound_form(self, operation: Operation, operand: Expression) -> bool:
        """Returns whether an update can be printed in the form `x += y`."""
        if operation.name in ("add", "subtract", "multiply"):
            return True
        return self.infix_symbol(operation) is not None and not is_float(operand.type)

    def return_statement(self, node: nodes.Return) -> list[str]:
        """Prints a `return`. A tuple is assigned to the reference parameters in `results`."""
        if not node.value or not self.signature.results:
            return super().return_statement(node)
        statements = self._parallel_assignment(self.signature.results, self.tuple_items(node.value))
        is_early = node not in self.signature.function.body
        if is_early:
            statements.append("return")
        return statements

    def _parallel_assignment(
        self, targets: tuple[Expression, ...], values: tuple[Expression, ...]
    ) -> list[str]:
        """Prints Python's `a, b = x, y` as one assignment after another, omitting any `x = x`."""
        for position, target in enumerate(targets):
            if isinstance(target.type, Array):
                raise self.refusal("Assigning a slice or a view", target.line)
            if names_in(target) & names_in(*values[position + 1 :]):
                raise self.refusal("Exchanging values in one assignment", target.line)
        pairs = zip(targets, [self.expression(value) for value in values], strict=True)
        return self._assignments(
            [(target, value) for target, value in pairs if value != self.expression(target)]
        )

    def _assignments(self, pairs: list[tuple[Expression, str | None]]) -> list[str]:
        """Assigns printed values to targets, and declares any target that is not yet in scope.

        A value of None only declares its target. Consecutive declarations of one type share a
        statement, as in `int y = t / T, x = t % T`.
        """
        statements: list[str] = []
        previous_type = None  # of the last statement, if that was a declaration
        for target, value in pairs:
            initialiser = f" = {value}" if value else ""
            assignment = self.expression(target) + initialiser
            if not isinstance(target, Variable) or target.name in self.in_scope:
                statements.append(assignment)
                previous_type = None
                continue
            type_name = self.type_name(self.variable_types[target.name], target.line)
            can_join = self.JOINS_DECLARATIONS and type_name == previous_type
            if can_join and len(statements[-1] + assignment) < MAX_JOINED_CHARACTERS:
                statements[-1] += f", {assignment}"
            else:
                statements.append(self.declare(target.name, target.line) + initialiser)
            previous_type = type_name
            self.in_scope.add(target.name)
        return statements


def _is_negative_constant(value: Expression) -> bool:
    value = as_written(value)
    return isinstance(value, nodes.Constant) and value.value is not None and value.value < 0
