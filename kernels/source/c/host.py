"""Reads a kernel's launches from C host code, with the grid and the arguments as formulas.

The function that holds a launch is evaluated symbolically. A number is a `Term`, which is a formula
that can be evaluated again for other sizes of the matrices. `Term(function, operands)` applies a
function, `known(value)` is a constant, and `Term()` is a number that is unknown.

Before the text was parsed, text.py rewrote each `<<<...>>>` launch as a `do { ... } while (0)`.
Its body is a *marker*, `__launch("kernel")`, and then a call `__part(LaunchPart, position,
expression)` for each template argument, item of the configuration and argument.
"""

import math
import operator
import re
from typing import Any

from ..terms import HostArray, HostLaunch, Term, Unknown, choose, known
from .clang import DECREMENTS, INCREMENTS, MAIN, Syntax, TranslationUnit
from .expressions import NamedConstant, named_constant
from .mutation import changed_variables
from .text import LaunchPart, launch_marker

HostValue = Any  # a Term, or for a `dim3` a tuple of three

# fmt: off
_OPERATORS: dict[str, Any] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod,
    "<<": operator.lshift, ">>": operator.rshift, "<": operator.lt, ">": operator.gt,
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "&&": lambda left, right: left and right, "||": lambda left, right: left or right,
}
_FUNCTIONS: dict[str, Any] = {
    "ceil": math.ceil, "ceilf": math.ceil, "floor": math.floor, "min": min, "max": max,
}
# fmt: on
_UPDATE_OPERATORS = {
    **dict.fromkeys(("+=", *INCREMENTS), operator.add),
    **dict.fromkeys(("-=", *DECREMENTS), operator.sub),
    "*=": operator.mul,
}
_AXES = ("x", "y", "z")
_MAX_CALL_DEPTH = 4  # of nested calls of the host's own functions; a deeper result is unknown


def launches_of(unit: TranslationUnit, kernel: str) -> list[tuple[HostLaunch, dict[int, Term]]]:
    """Returns each launch of a kernel, paired with its template arguments by position."""
    evaluator = _HostEvaluator(kernel)
    for _, function in unit.functions():
        if launch_marker(kernel) in function.text:
            evaluator.preconditions = []
            evaluator.statement(function.children[-1])  # the function's body
    return evaluator.launches


class _HostEvaluator:
    """Runs host code symbolically, taking a loop's body once, and records a kernel's launches."""

    def __init__(self, kernel: str) -> None:
        self.marker = launch_marker(kernel)
        self.call_depth = 0
        self.variables: dict[Syntax | None, HostValue] = {}  # by canonical declaration
        self.constants: dict[str, Term] = {}  # the macros and `const`s that were used, by name
        self.preconditions: list[Term] = []  # what the host has checked so far, as with `assert`
        self.launches: list[tuple[HostLaunch, dict[int, Term]]] = []

    def statement(self, node: Syntax) -> None:
        if node.kind == "DO_STMT" and node.text.startswith(f"do {{ {self.marker}"):
            self._record_launch(node)
        elif node.kind == "VAR_DECL":
            initial = self._value(node.parts[-1]) if node.parts else Term()
            self.variables[node.canonical] = _named(node.name, initial)
        elif node.operator == "=" or (node.kind == "CALL_EXPR" and node.name == "operator="):
            self._assign(node.parts[0].unwrapped, self._value(node.parts[-1]))
        elif node.operator in _UPDATE_OPERATORS:
            old = self._number(node.parts[0])
            operand = self._number(node.parts[1]) if len(node.parts) > 1 else known(1)
            new = Term(_UPDATE_OPERATORS[node.operator], (old, operand))
            self._assign(node.parts[0].unwrapped, new)
        elif node.kind == "CALL_EXPR" and node.name == "__assert":  # `assert` expands to this
            self.preconditions.append(self._number(node.parts[-1]))
        elif node.kind == "IF_STMT" and self.marker not in node.text:
            self._if(node)
        elif "STMT" in node.kind:
            for child in node.children:
                self.statement(child)
        else:
            self._forget_changed_variables(node)

    def _forget_changed_variables(self, node: Syntax) -> None:
        for variable in changed_variables(node):
            if isinstance(self.variables.get(variable), tuple):
                self.variables[variable] = (Term(), Term(), Term())
            else:
                self.variables[variable] = Term()

    def _if(self, node: Syntax) -> None:
        """Runs both branches and merges their variables, as for `if (n % 16) grid.x++`."""
        test, then_branch, *else_branches = node.parts
        condition = self._number(test)
        returns_early = any(part.kind == "RETURN_STMT" for part in then_branch.walk())
        if returns_early and "%" in test.text:  # such as `if (n % 16) return`
            self.preconditions.append(Term(operator.not_, (condition,)))
        before = self.variables
        self.variables = dict(before)
        self.statement(then_branch)
        after_then = self.variables
        self.variables = dict(before)
        if else_branches:
            self.statement(else_branches[0])
        for variable, then_value in after_then.items():
            else_value = self.variables.get(variable, then_value)
            if else_value is not then_value:
                self.variables[variable] = _merged(condition, then_value, else_value)

    def _assign(self, target: Syntax, value: HostValue) -> None:
        if target.kind == "DECL_REF_EXPR":
            self.variables[target.referenced] = _named(target.name, value)
        elif target.kind == "MEMBER_REF_EXPR" and target.parts and target.name in _AXES:
            owner = target.parts[0].unwrapped.referenced
            if isinstance(self.variables.get(owner), tuple):
                dimensions = list(self.variables[owner])
                dimensions[_AXES.index(target.name)] = _as_term(value)
                self.variables[owner] = tuple(dimensions)

    def _record_launch(self, node: Syntax) -> None:
        items = self._launch_items(node)
        configuration = items[LaunchPart.CONFIGURATION]  # <<<grid, block, shared bytes>>>
        arguments = items[LaunchPart.ARGUMENTS]
        argument_count = max(arguments, default=0) + 1
        launch = HostLaunch(
            node.lines.start,
            grid=_dimensions(configuration.get(0)),
            block=_dimensions(configuration.get(1)),
            shared_bytes=configuration.get(2),
            arguments=[arguments.get(position) for position in range(argument_count)],
            names=self.constants,
            conditions=list(self.preconditions),
        )
        template_arguments = {
            position: _as_term(value) for position, value in items[LaunchPart.TEMPLATE].items()
        }
        self.launches.append((launch, template_arguments))

    def _launch_items(self, launch: Syntax) -> dict[LaunchPart, dict[int, Any]]:
        """Evaluates the `__part` calls that `with_plain_launches` wrote in place of a launch.

        Each of the launch's three lists maps positions to HostValues, or to HostArrays for
        pointers.
        """
        items: dict[LaunchPart, dict[int, Any]] = {part: {} for part in LaunchPart}
        for part_call in launch.parts[0].parts[1:]:  # the first statement is the marker
            operands = part_call.unwrapped.parts[1:]  # the first part is the callee
            if len(operands) != 3 or operands[0].constant not in list(LaunchPart):
                continue  # the item has an error
            part, position, expression = operands
            by_position = items[LaunchPart(int(part.constant or 0))]
            is_array = expression.type.kind in ("pointer", "array")
            value = _array(expression, launch) if is_array else self._value(expression)
            by_position[int(position.constant or 0)] = value
        return items

    def _number(self, node: Syntax) -> Term:
        return _as_term(self._value(node))

    def _numbers(self, operands: list[Syntax]) -> tuple[Term, ...]:
        return tuple(self._number(operand) for operand in operands)

    def _value(self, node: Syntax) -> HostValue:
        parts = node.parts
        if node.kind == "DECL_REF_EXPR" and node.referenced in self.variables:
            return self.variables[node.referenced]
        # Parentheses or an implicit conversion round a name are entered first, so that the name's
        # own formula is found.
        wraps_name = node.is_wrapper and node.unwrapped.kind == "DECL_REF_EXPR"
        constant = None if wraps_name else named_constant(node)
        if constant:
            return self._constant(node, constant)
        if node.is_wrapper_or_cast and parts:
            inner = self._value(parts[-1])
            is_truncated = node.type.is_integer and parts[-1].type.kind == "float"
            return Term(math.trunc, (_as_term(inner),)) if is_truncated else inner
        match node.kind:
            case "DECL_REF_EXPR":  # a parameter or a global variable, at its first use
                initialiser = _initialiser(node)
                initial = self._value(initialiser) if initialiser else Term()
                return self.variables.setdefault(node.referenced, _named(node.name, initial))
            case "BINARY_OPERATOR" if node.operator == "/":
                divide = operator.truediv if node.type.kind == "float" else operator.floordiv
                return Term(divide, self._numbers(parts))
            case "BINARY_OPERATOR" if node.operator in _OPERATORS:
                return Term(_OPERATORS[node.operator], self._numbers(parts))
            case "BINARY_OPERATOR" if node.operator == ",":  # the mistake `dim3 block = (16, 16)`
                return self._value(parts[1])
            case "CONDITIONAL_OPERATOR":
                return Term(choose, self._numbers(parts))
            case "MEMBER_REF_EXPR" if parts:
                owner = self._value(parts[0])
                if isinstance(owner, tuple):
                    return owner[_AXES.index(node.name)]
                # A member of any other object is unknown, but is the same term at every use.
                return _as_term(owner).root.attributes.setdefault(node.name, Term())
            case "INIT_LIST_EXPR" if len(parts) == 1:
                return self._value(parts[0])
            case "CALL_EXPR":
                return self._call(node)
        return Term()

    def _constant(self, node: Syntax, constant: NamedConstant) -> Term:
        """Returns a constant's term. `const int GRID = N / 16` keeps its formula, to follow N."""
        value, name = constant
        if not name:
            return known(value)
        if name not in self.constants:
            initialiser = _initialiser(node)
            formula = self._number(initialiser) if initialiser else Term()
            if not _is_formula_for(formula, value):
                formula = known(value)
            self.constants[name] = _named(name, formula)
        return self.constants[name]

    def _call(self, node: Syntax) -> HostValue:
        arguments = [
            self._value(argument) for argument in node.arguments if not argument.is_default_argument
        ]
        if node.name == "dim3":
            return _dim3(node, arguments)
        if node.name in _FUNCTIONS:
            return Term(_FUNCTIONS[node.name], tuple(map(_as_term, arguments)))
        callee = node.referenced
        result = _returned_expression(callee) if callee else None
        if not callee or not result or self.call_depth > _MAX_CALL_DEPTH:
            return Term()
        for parameter, argument in zip(callee.parameters, arguments, strict=False):
            self.variables[parameter.canonical] = argument
        self.call_depth += 1
        value = self._value(result)
        self.call_depth -= 1
        return value


def _dim3(constructor: Syntax, arguments: list[HostValue]) -> HostValue:
    """Evaluates a call of one of `dim3`'s constructors. A dimension that is left out is 1."""
    if arguments:
        is_copy = isinstance(arguments[0], tuple) or constructor.arguments[0].type.kind == "struct"
        if is_copy:
            return arguments[0]
    one = known(1)
    return (*arguments, one, one, one)[:3]


def _returned_expression(function: Syntax) -> Syntax | None:
    """Returns the expression of a function whose whole body is `return expression`."""
    statements = function.body.parts if function.body else []
    if len(statements) == 1 and statements[0].kind == "RETURN_STMT" and statements[0].parts:
        return statements[0].parts[0]
    return None


def _initialiser(name: Syntax) -> Syntax | None:
    """Returns the initialiser of the variable that a name refers to, if it has one."""
    variable = name.referenced if name.kind == "DECL_REF_EXPR" else None
    if variable and variable.kind == "VAR_DECL" and variable.parts:
        return variable.parts[-1]
    return None


def _is_formula_for(term: Term, value: float) -> bool:
    """Returns whether a term is computed from other terms, and evaluates to `value`."""
    try:
        return bool(term.parts) and term.value(values={}) == value
    except Unknown:
        return False


def _array(argument: Syntax, launch: Syntax) -> HostArray:
    """Describes a pointer argument. It is uninitialised if its latest mention is a cudaMalloc."""
    name = argument.unwrapped.name
    launch_start, _ = launch.span
    earlier_code = launch.unit.files[MAIN][:launch_start].decode(errors="replace")
    is_uninitialised = False
    if name:
        for statement in reversed(earlier_code.split(";")):
            if re.search(rf"\b{name}\b", statement):
                allocation = re.search(rf"\bcudaMalloc\s*\(.*&\s*{name}\b", statement, re.S)
                is_uninitialised = allocation is not None
                break
    return HostArray(sides=(), is_blank=is_uninitialised, name=name)


def _merged(condition: Term, if_true: HostValue, if_false: HostValue) -> HostValue:
    """Returns the value of a variable after an `if` whose branches left it different."""
    if if_true is if_false:
        return if_true
    if isinstance(if_true, tuple) and isinstance(if_false, tuple):
        pairs = zip(if_true, if_false, strict=True)
        return tuple(_merged(condition, *pair) for pair in pairs)
    return Term(choose, (condition, _as_term(if_true), _as_term(if_false)))


def _named(name: str, value: HostValue) -> HostValue:
    """Wraps a number in a term that carries its variable's name."""
    return Term(parts=(value,), name=name) if isinstance(value, Term) else value


def _as_term(value: HostValue) -> Term:
    return value if isinstance(value, Term) else Term()


def _dimensions(value: HostValue) -> tuple[Term, ...]:
    """Returns the dimensions of a grid or a block, which is a `dim3` or a single number."""
    if isinstance(value, tuple):
        return tuple(map(_as_term, value))
    return (_as_term(value),)
