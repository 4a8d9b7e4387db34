"""Edits that keep a kernel's accesses inside the matrices, on shapes with ragged edges."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...shape import Shape
from ...tree import nodes
from ..code import Code
from ..program import Program
from ..results import LineEdit
from .edit import (
    NAME,
    Edit,
    Span,
    closing_bracket,
    inserting_before,
    replacement,
    replacing,
    split_at,
)
from .names import as_written
from .statements import last_line_of


@dataclass(frozen=True)
class _Access:
    """An element of A, B or C as the text writes it, and the tests that would guard it."""

    line: int
    span: Span
    is_store: bool
    tests: tuple[tuple[str, str], ...]  # each an index, and the size that it must be less than


class Guards:
    def __init__(self, program: Program, code: Code, shape: Shape) -> None:
        """`shape` is one that the program takes, and whose sides differ where they can."""
        self.code = code
        self.kernel = program.kernel
        self._operands = program.reading.operands.by_parameter
        self._and, self._or = (" and ", " or ") if code.is_python else (" && ", " || ")
        self._size_names: dict[str, list[str]] = {}
        self._written = written = set(NAME.findall(code.text))
        for sequence in program.at(shape).sequences[:1]:
            values = {**sequence[0].arguments, **sequence[0].constants}
            for axis, side in shape._asdict().items():
                self._size_names[axis] = [
                    as_written(name, written) or name
                    for name, value in values.items()
                    if value == side
                ]
        function = self.kernel.draft.kernel
        self._lines = range(function.line + 1, function.last_line + 1)
        self.accesses = [access for line in self._lines for access in self._accesses_on(line)]

    def _accesses_on(self, line: int) -> Iterator[_Access]:
        text = self.code.line(line)
        for parameter, operand in self._operands.items():
            name = as_written(parameter, self._written) or parameter
            for match in re.finditer(rf"(?<![\w.]){re.escape(name)}\s*\[", text):
                closing = closing_bracket(text, match.end() - 1)
                if closing is None:
                    continue
                indices = [
                    text[slice(*span)] for span in split_at(text, (match.end(), closing), ",")
                ]
                if second := re.match(r"\[([^\[\]]+)\]", text[closing + 1 :]):
                    indices.append(second[1])
                    closing += second.end()
                if len(indices) == 2 and self.code.is_python:
                    sizes = [f"{name}.shape[0]", f"{name}.shape[1]"]
                else:
                    sizes = [
                        next(iter(self._size_names.get(axis, [])), "") for axis in operand.axes
                    ]
                if len(indices) == 1:
                    indices = self._row_and_column(
                        indices[0], self._size_names.get(operand.axes[1], [])
                    )
                if len(indices) == 2 and all(sizes):
                    tests = tuple(zip(indices, sizes, strict=True))
                    yield _Access(line, (match.start(), closing + 1), operand.role == "C", tests)
                elif operand.role == "C" and all(sizes):  # threads numbered through all of C
                    cell = text[match.end() : closing]
                    yield _Access(
                        line, (match.start(), closing + 1), True, ((cell, " * ".join(sizes)),)
                    )

    def _row_and_column(self, index: str, strides: list[str]) -> list[str]:
        """Takes a flat index such as `row * N + col` apart, given the names of a row's length."""
        rows, columns = [], []
        for span in split_at(index, (0, len(index)), "+"):
            term = index[slice(*span)]
            factors = [term[slice(*part)] for part in split_at(term, (0, len(term)), "*")]
            stride = next((factor for factor in factors if factor in strides), None)
            if stride and len(factors) > 1:
                factors.remove(stride)
                rows.append(_without_brackets(" * ".join(factors)))
            else:
                columns.append(_without_brackets(term))
        return [" + ".join(rows), " + ".join(columns)] if rows and columns else []

    def _inside(self, tests: tuple[tuple[str, str], ...]) -> str:
        return self._and.join(f"{index} < {size}" for index, size in tests)

    def _zero(self) -> str:
        if not self.code.is_python:
            return "0"
        return "float32(0)" if re.search(r"(?<![\w.])float32\b", self.code.text) else "0"

    def guarded_line(self, line: int) -> LineEdit | None:
        """Returns a line with its store under a test, or its loads giving 0 past the edge."""
        code, text = self.code, self.code.line(line)
        accesses = [access for access in self.accesses if access.line == line]
        if not accesses or re.search(r"\bif\b|\?", text) or len(code.statement_at(line)) > 1:
            return None
        indent = code.indent(line)
        if stores := [access for access in accesses if access.is_store]:
            statement = code.as_written[line - 1].lstrip()
            if code.is_python:
                return LineEdit(
                    line, f"{indent}if {self._inside(stores[0].tests)}:\n{indent}    {statement}"
                )
            return LineEdit(line, f"{indent}if ({self._inside(stores[0].tests)}) {statement}")
        pieces = {}
        for access in accesses:
            element, test = text[slice(*access.span)], self._inside(access.tests)
            if code.is_python:
                load = f"{element} if {test} else {self._zero()}"
            else:
                load = f"{test} ? {element} : 0"
            is_whole_value = re.search(r"[^-+*]=\s*$", text[: access.span[0]]) and not text[
                access.span[1] :
            ].strip(" ;")
            pieces[access.span] = load if is_whole_value else f"({load})"
        return replacing(code, line, pieces)

    def edits(self) -> Iterator[Edit]:
        yield from self._early_return()
        singles = [edit for line in self._lines if (edit := self.guarded_line(line))]
        for change in singles:
            yield Edit((change,), 0.6)
        for line in self._lines:
            yield from self._longer_tests(line)
            yield from self._zeros_past_the_edge(line)
        yield from self._without_early_return()

    def all_guards(self) -> Iterator[tuple[LineEdit, ...]]:
        """Yields ways to guard the whole kernel, for a program that has several such faults."""
        for edit in self._early_return():
            yield edit.changes
        changes = tuple(edit for line in self._lines if (edit := self.guarded_line(line)))
        stores = {access.line for access in self.accesses if access.is_store}
        yield tuple(change for change in changes if change.line not in stores)
        yield changes

    def _early_return(self) -> Iterator[Edit]:
        """Lets the threads outside C leave, which only a kernel with no barrier can do."""
        code = self.code
        store = next((access for access in self.accesses if access.is_store), None)
        if not store or "syncthreads" in " ".join(map(code.line, self._lines)):
            return
        names = set(re.findall(r"\w+", " ".join(index for index, _ in store.tests)))
        body = self.kernel.draft.kernel.body
        definitions = [
            statement.line
            for statement in body
            if isinstance(statement, nodes.Assign)
            and not isinstance(statement.targets[0], nodes.Index)
            and any(getattr(node, "name", "") in names for node in nodes.walk(*statement.targets))
        ]
        line = next((s.line for s in body if s.line > max(definitions, default=0)), None)
        if line:
            indent = code.indent(line)
            outside = self._or.join(f"{index} >= {size}" for index, size in store.tests)
            new = (
                [f"{indent}if {outside}:", f"{indent}    return"]
                if code.is_python
                else [f"{indent}if ({outside}) return;"]
            )
            yield Edit((inserting_before(code, line, *new),), -0.5)

    def _longer_tests(self, line: int) -> Iterator[Edit]:
        """Adds one more comparison to a guard that has only half of what it needs."""
        text = self.code.line(line)
        comparison = re.search(r"(?:\bif\b[\s(]*|=\s*\(?)()[^=?]*?(<|>=)", text)
        if not comparison or re.match(r"\s*(for|while)\b", text):
            return
        leaves = comparison[2] == ">="  # the test picks the threads that are outside
        later = [access for access in self.accesses if access.line >= line]
        stores = [access for access in later if access.is_store]
        tests = dict.fromkeys(test for access in (*later[:2], *stores) for test in access.tests)
        for index, size in tests:
            if not re.search(rf"{re.escape(index)}\)?\s*(<|>=)", text):
                extra = f"{index} >= {size}{self._or}" if leaves else f"{index} < {size}{self._and}"
                yield replacement(self.code, line, comparison.span(1), extra, -0.7)

    def _zeros_past_the_edge(self, line: int) -> Iterator[Edit]:
        """Adds the `else` that stores 0 in a tile where the matrix has ended."""
        code, text = self.code, self.code.line(line)
        loads = [access for access in self.accesses if access.line == line and not access.is_store]
        target = (
            re.search(r"(\w+(?:\[[^=]*\])+)\s*=\s*$", text[: loads[0].span[0]]) if loads else None
        )
        test_line = line if re.match(r"\s*if\b", text) else line - 1
        if not target or not re.match(r"\s*if\b", code.line(test_line)):
            return
        indent, last = code.indent(test_line), line
        if code.is_python:
            new = [f"{indent}else:", f"{indent}    {target[1]} = 0"]
        else:
            new = [f"{indent}else {target[1]} = 0;"]
            if code.line(test_line).endswith("{"):
                last += 1
        if last < len(code.as_written) and "else" not in code.line(last) + code.line(last + 1):
            yield Edit((inserting_before(code, last + 1, *new),), 1.8)

    def _without_early_return(self) -> Iterator[Edit]:
        """Keeps the threads outside C, which must help to load the tiles, and guards the store."""
        store_lines = dict.fromkeys(access.line for access in self.accesses if access.is_store)
        guarded = tuple(filter(None, map(self.guarded_line, store_lines)))
        for statement in self.kernel.draft.kernel.body:
            if guarded and isinstance(statement, nodes.If) and statement.body:
                if isinstance(statement.body[0], nodes.Return):
                    lines = range(statement.line, last_line_of(statement, self.code) + 1)
                    yield Edit((*(LineEdit(line, "") for line in lines), *guarded), 1.5)


def _without_brackets(expression: str) -> str:
    is_wrapped = (
        expression.startswith("(") and closing_bracket(expression, 0) == len(expression) - 1
    )
    return expression[1:-1] if is_wrapped else expression
