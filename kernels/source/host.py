"""Finds a Numba kernel's launches by abstract interpretation of the Python host code.

The code is never run. Each statement is read once, with both sides of a branch and one trip of a
loop. A number becomes a formula (a Term), an array becomes its shape and layout (a HostArray), a
list or a tuple becomes a tuple of such values, and anything else is unknown, written `Term()`.
A function becomes a _Closure. A value that is typed as `Any` below may be any of these. terms.py
defines Term and HostArray, and arrays.py models the library calls that make and reshape arrays.
"""

import ast
import math
import operator
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from . import arrays
from .fold import COMPARISONS, OPERATORS, UNARY
from .terms import HostArray, HostLaunch, Term, choose, known

MAX_EXPRESSIONS = 50_000  # the most that are evaluated for one module
MAX_CALL_DEPTH = 8
FORALL_BLOCK_SIZE = 256  # our choice for `kernel.forall(n)`, where Numba would ask the GPU

Scope = ChainMap[str, Any]  # the value of each name, with the innermost function's names first
_UNKNOWN_ARGUMENTS = Term()  # stands for `*args` of an unknown length


def _ceil_div(dividend: Any, divisor: Any) -> Any:
    return -(-dividend // divisor)


# The functions of numbers that formulas may use, by the last part of their name.
_NUMERIC_FUNCTIONS: dict[str, Any] = {
    **dict.fromkeys(["int", "int32", "int64", "uint32", "intp"], int),
    **dict.fromkeys(["float", "float32"], float),
    **dict.fromkeys(["cdiv", "ceil_div", "ceildiv"], _ceil_div),
    **{"min": min, "max": max, "abs": abs, "round": round},
    **{"ceil": math.ceil, "floor": math.floor, "sqrt": math.sqrt, "isqrt": math.isqrt},
}


class _TooManyExpressions(Exception):
    """Ends the reading after MAX_EXPRESSIONS. The launches that were found so far still count."""


@dataclass(eq=False)
class _Closure:
    """A function of the host code, with the scope in which it was defined."""

    node: ast.FunctionDef
    scope: Scope
    attributes: dict[str, Any] = field(default_factory=dict)  # set as in `function.name = value`
    instance: Term | None = None  # the value of `self`, for a method


def launches_of(tree: ast.Module, kernel: ast.FunctionDef) -> list[HostLaunch]:
    """Returns the launches of `kernel` in a module, in the order in which they are reached.

    If there are none, it returns one stand-in. That reports a call with no `[grid, block]`, or else
    has the sides in the module's constants BLOCK and GRID, which are empty if it lacks them.
    """
    reader = _HostReader(kernel)
    module = Scope()
    with suppress(_TooManyExpressions, RecursionError):
        reader.run_block(tree.body, module)
        reader.run_uncalled_functions()
    if reader.launches:
        return reader.launches
    if reader.bare_call_line:
        fault = "The kernel is called without a launch: write its name, then [grid, block]."
        return [HostLaunch(reader.bare_call_line, grid=(), block=(), names=module, fault=fault)]
    block_line = next((node.lineno for node in tree.body if "'BLOCK'" in ast.dump(node)), 0)
    grid = _as_sides(module.get("GRID", ()))
    block = _as_sides(module.get("BLOCK", ()))
    return [HostLaunch(block_line, grid, block, names=module)]


def _as_term(value: Any) -> Term:
    """Returns a value for use as a number, which is unknown if the value is not a Term."""
    return value if isinstance(value, Term) else Term()


def _as_sides(value: Any) -> tuple[Term, ...]:
    """Returns the sides of a grid or a block, given as one number or as a tuple."""
    return tuple(map(_as_term, value if isinstance(value, tuple) else [value]))


def _attributes(value: Any) -> dict[str, Any]:
    """Returns the mutable attributes of a value, or a throwaway dict if it can have none."""
    return getattr(value.root if isinstance(value, Term) else value, "attributes", {})


def _merge(test: Term, if_true: Any, if_false: Any) -> Any:
    """Merges the values from the two sides of a branch. None means that a side gives no value.

    Only numbers can depend on the test. Otherwise one side is kept, an array in preference to a
    Term, which may be merely unknown.
    """
    if isinstance(if_true, tuple) and isinstance(if_false, tuple) and len(if_true) == len(if_false):
        return tuple(_merge(test, *pair) for pair in zip(if_true, if_false, strict=True))
    if isinstance(if_true, Term) and isinstance(if_false, Term) and if_true is not if_false:
        return Term(choose, (test, if_true, if_false))
    if if_true is None or (isinstance(if_true, Term) and if_false is not None):
        return if_false
    return if_true


def _subscript(container: Any, index: ast.expr) -> Any:
    """Returns `container[index]`, which is unknown unless the index is a literal."""
    with suppress(ValueError, TypeError, IndexError):
        if isinstance(container, tuple) and isinstance(index, ast.Slice):
            bounds = index.lower, index.upper, index.step
            start, stop, step = (ast.literal_eval(bound) if bound else None for bound in bounds)
            return container[start:stop:step]
        if isinstance(container, tuple):
            return container[ast.literal_eval(index)]
        if isinstance(container, HostArray) and isinstance(index, ast.Constant):
            return HostArray(container.sides[1:])
    return Term()


def _library_call(
    node: ast.Call, name: str, owner: Any, arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    """Returns the value of `owner.name(...)`, where the host code does not define the function."""
    if arguments and isinstance(arguments[0], _Closure):  # a decorator, as in cuda.jit(kernel)
        return arguments[0]
    if name in _NUMERIC_FUNCTIONS and arguments and not isinstance(owner, HostArray):
        result = Term(_NUMERIC_FUNCTIONS[name], tuple(map(_as_term, arguments)))
        # Unlike the math module's, NumPy's and CuPy's ceil and floor return floats.
        if name in ("ceil", "floor") and ast.unparse(node.func).startswith(("np", "cp", "numpy")):
            return Term(float, (result,))
        return result
    if name == "astype" and node.args:
        to_integer = ast.unparse(node.args[0]).endswith(("int", "int32", "int64"))
        if to_integer:
            is_number = isinstance(owner, Term) and owner.root.function  # None if unknown
            return Term(int, (owner,)) if is_number else owner
    if name == "zip" and all(isinstance(argument, tuple) for argument in arguments):
        return tuple(zip(*arguments, strict=False))
    if name in ("tuple", "list") and arguments and isinstance(arguments[0], tuple):
        return arguments[0]
    return arrays.call(name, owner, arguments, keywords)


class _HostReader:
    """The abstract interpreter. It collects the launches of one kernel in `launches`."""

    def __init__(self, kernel: ast.FunctionDef) -> None:
        self.kernel = kernel
        self.launches: list[HostLaunch] = []
        self.bare_call_line = 0  # the first line that calls the kernel with no [grid, block]
        self._functions: list[_Closure] = []  # all that have been defined
        self._called: set[ast.FunctionDef] = set()
        self._conditions: list[Term] = []  # what the host has asserted on the way to this point
        self._return_value: Any = None  # of the function that is being read
        self._call_depth = 0
        self._expressions = 0  # evaluated so far

    def run_uncalled_functions(self) -> None:
        """Reads each function that nothing calls, with unknown arguments, until one launches."""
        for function in self._functions:
            if not self.launches and function.node not in self._called:
                self._conditions = []
                self._run_function(function, arguments=[], keywords={})

    # Statements

    def run_block(self, body: list[ast.stmt], scope: Scope) -> None:
        for statement in body:
            self._run_statement(statement, scope)

    def _run_statement(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.FunctionDef(name):
                scope[name] = _Closure(node, scope)
                if node not in {function.node for function in self._functions}:
                    self._functions.append(scope[name])
            case ast.ClassDef():
                self._define_class(node, scope)
            case ast.Assign(targets, expression):
                value = self._evaluate(expression, scope)
                for target in targets:
                    self._assign(target, value, scope)
            case ast.AnnAssign(target, _, ast.expr() as expression):
                self._assign(target, self._evaluate(expression, scope), scope)
            case ast.AugAssign(target, op, operand):
                self._assign(target, self._evaluate(ast.BinOp(target, op, operand), scope), scope)
            case ast.Assert(test):
                self._conditions.append(self._number(test, scope))
            case ast.If(test, [*_, ast.Raise()], otherwise):  # an assertion of the opposite
                self._conditions.append(Term(operator.not_, (self._number(test, scope),)))
                self.run_block(otherwise, scope)
            case ast.If(test, body) if "__name__" in ast.dump(test):  # the main guard is true
                self.run_block(body, scope)
            case ast.If():
                self._run_both_branches(node, scope)
            case ast.For(target, iterable, body):
                items = self._evaluate(iterable, scope)
                first_item = items[0] if isinstance(items, tuple) and items else Term()
                self._assign(target, first_item, scope)
                self.run_block(body, scope)
            case ast.While(body=body) | ast.With(body=body):
                self.run_block(body, scope)
            case ast.Try(body, _, otherwise, cleanup):
                self.run_block([*body, *otherwise, *cleanup], scope)
            case ast.Return(ast.expr() as expression):
                value = self._evaluate(expression, scope)
                if self._return_value is not None:  # which `return` is reached is unknown
                    value = _merge(Term(), value, self._return_value)
                self._return_value = value
            case ast.Expr(expression):
                self._evaluate(expression, scope)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> None:
        """Defines a class. One object stands for both the class and all of its instances."""
        members: dict[str, Any] = {}
        self.run_block(node.body, scope.new_child(members))
        instance = Term(attributes=members)
        scope[node.name] = instance
        for member in members.values():
            if isinstance(member, _Closure):
                parameters = member.node.args.args
                if parameters and parameters[0].arg in ("self", "cls"):
                    member.instance = instance

    def _run_both_branches(self, node: ast.If, scope: Scope) -> None:
        """Reads each branch from the same state, and then merges the variables that they leave."""
        test = self._number(node.test, scope)
        variables = scope.maps[0]
        variables_before = dict(variables)
        conditions_before = self._conditions

        def variables_after(body: list[ast.stmt]) -> dict[str, Any]:
            self._conditions = list(conditions_before)
            variables.clear()
            variables.update(variables_before)
            self.run_block(body, scope)
            return dict(variables)

        if_true = variables_after(node.body)
        if_false = variables_after(node.orelse)
        self._conditions = conditions_before
        for name, value in if_true.items():
            merged = _merge(test, value, if_false.get(name))
            # A number that depends on the test takes the variable's name, as in an assignment.
            if isinstance(merged, Term) and merged.function is choose:
                merged.name = name
            variables[name] = merged

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                # A number is wrapped in a Term that records the variable's name, so that the user
                # can override that variable with another value.
                scope[name] = Term(parts=(value,), name=name) if isinstance(value, Term) else value
            case ast.Attribute(owner, name):
                _attributes(self._evaluate(owner, scope))[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                can_unpack = isinstance(value, tuple) and len(value) == len(targets)
                for i, item_target in enumerate(targets):
                    self._assign(item_target, value[i] if can_unpack else Term(), scope)
            case ast.Subscript(ast.Name(name)) if isinstance(scope.get(name), tuple):
                scope[name] = tuple(Term() for _ in scope[name])  # any item may have changed
            case ast.Subscript(owner):
                arrays.assume_filled([self._evaluate(owner, scope)])

    # Expressions

    def _number(self, node: ast.expr, scope: Scope) -> Term:
        return _as_term(self._evaluate(node, scope))

    def _numbers(self, nodes: list[ast.expr], scope: Scope) -> tuple[Term, ...]:
        return tuple(self._number(node, scope) for node in nodes)

    def _evaluate(self, node: ast.expr, scope: Scope) -> Any:
        self._expressions += 1
        if self._expressions > MAX_EXPRESSIONS:
            raise _TooManyExpressions
        match node:
            case ast.Constant(value):
                return known(value)
            case ast.Name(name):
                if name not in scope:  # such as a module, which gets one unknown for all its uses
                    scope.maps[-1][name] = Term()
                return scope[name]
            case ast.Tuple(items) | ast.List(items):
                return tuple(self._evaluate(item, scope) for item in items)
            case ast.BinOp(op=op) if type(op) in OPERATORS:
                return self._binary_operation(node, scope)
            case ast.UnaryOp(op, operand):
                return Term(UNARY[type(op)], (self._number(operand, scope),))
            case ast.BoolOp(op, operands):
                join = all if isinstance(op, ast.And) else any
                return Term(lambda *tests: join(tests), self._numbers(operands, scope))
            case ast.Compare(left, ops, rest) if all(type(op) in COMPARISONS for op in ops):
                sides = self._numbers([left, *rest], scope)
                pairs = (Term(COMPARISONS[type(op)], sides[i : i + 2]) for i, op in enumerate(ops))
                return Term(lambda *tests: all(tests), tuple(pairs))
            case ast.IfExp(test, if_true, if_false):
                return _merge(
                    self._number(test, scope),
                    self._evaluate(if_true, scope),
                    self._evaluate(if_false, scope),
                )
            case ast.Attribute(attr="ENABLE_CUDASIM"):
                return known(False)  # the launch that counts is the GPU's, not the simulator's
            case ast.Attribute(owner_node, name):
                owner = self._evaluate(owner_node, scope)
                return _attributes(owner).get(name) or arrays.attribute(owner, name)
            case ast.Subscript(container, index):
                return _subscript(self._evaluate(container, scope), index)
            case ast.Call():
                return self._call(node, scope)
            case ast.GeneratorExp(element, [loop]) | ast.ListComp(element, [loop]) if not loop.ifs:
                return self._comprehension(element, loop, scope)
            case ast.Lambda(body=body):
                self._evaluate(body, scope)  # a launch is often wrapped in a lambda to be timed
        return Term()

    def _binary_operation(self, node: ast.BinOp, scope: Scope) -> Any:
        left = self._evaluate(node.left, scope)
        right = self._evaluate(node.right, scope)
        repeats = getattr(node.right, "value", None)
        if isinstance(left, tuple) and repeats in (2, 3):  # a block such as (16,) * 2
            return left * repeats
        for operand in (left, right):
            if isinstance(operand, HostArray):
                return arrays.like(operand)
        return Term(OPERATORS[type(node.op)], (_as_term(left), _as_term(right)))

    def _comprehension(self, element: ast.expr, loop: ast.comprehension, scope: Scope) -> Any:
        """Evaluates a comprehension over at most three items, which is enough for a grid."""
        items = self._evaluate(loop.iter, scope)
        if not isinstance(items, tuple) or len(items) > 3:
            return Term()
        results = []
        for item in items:
            inner_scope = scope.new_child()
            self._assign(loop.target, item, inner_scope)
            results.append(self._evaluate(element, inner_scope))
        return tuple(results)

    # Calls

    def _positional_arguments(self, node: ast.Call, scope: Scope) -> list[Any]:
        arguments: list[Any] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                items = self._evaluate(argument.value, scope)
                arguments += items if isinstance(items, tuple) else [_UNKNOWN_ARGUMENTS]
            else:
                arguments.append(self._evaluate(argument, scope))
        return arguments

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        arguments = self._positional_arguments(node, scope)
        keywords = {
            str(keyword.arg): self._evaluate(keyword.value, scope) for keyword in node.keywords
        }
        callee = node.func
        if isinstance(callee, ast.Subscript):  # kernel[grid, block](...)
            kernel = self._evaluate(callee.value, scope)
            configuration = self._evaluate(callee.slice, scope)
            return self._launch(node.lineno, kernel, configuration, arguments)
        if isinstance(callee, ast.Attribute):
            owner = self._evaluate(callee.value, scope)
            name = callee.attr
            function = _attributes(owner).get(name)
        else:
            owner = None
            name = callee.id if isinstance(callee, ast.Name) else ""
            function = self._evaluate(callee, scope)

        # kernel.forall(n)(...) is two calls. The first leaves its launch for the second to make.
        if name == "forall" and arguments:
            block = known(FORALL_BLOCK_SIZE)
            grid = Term(_ceil_div, (_as_term(arguments[0]), block))
            return Term(attributes={"launch": (owner, (grid, block))})
        if isinstance(callee, ast.Call) and _attributes(function).get("launch"):
            kernel, configuration = _attributes(function)["launch"]
            return self._launch(node.lineno, kernel, configuration, arguments)

        if isinstance(function, _Closure):
            if function.node is self.kernel and self.kernel.decorator_list:
                self.bare_call_line = self.bare_call_line or node.lineno
            return self._run_function(function, arguments, keywords)
        constructor = _attributes(function).get("__init__")
        if isinstance(constructor, _Closure):
            self._run_function(constructor, arguments, keywords)
            return function
        return _library_call(node, name, owner, arguments, keywords)

    def _run_function(
        self, function: _Closure, arguments: list[Any], keywords: dict[str, Any]
    ) -> Any:
        """Reads the body of a host function, and returns its result. Compiled code is skipped."""
        node = function.node
        is_compiled = any("jit" in ast.dump(decorator) for decorator in node.decorator_list)
        if self._call_depth >= MAX_CALL_DEPTH or is_compiled:
            return Term()
        self._called.add(node)
        scope = self._bind_parameters(function, arguments, keywords)

        callers_return_value = self._return_value
        callers_conditions = list(self._conditions)
        self._return_value = None
        self._call_depth += 1
        self.run_block(node.body, scope)
        result = self._return_value
        self._call_depth -= 1
        self._return_value = callers_return_value
        self._conditions = callers_conditions
        return Term() if result is None else result

    def _bind_parameters(
        self, function: _Closure, arguments: list[Any], keywords: dict[str, Any]
    ) -> Scope:
        """Returns the scope for a call. A parameter that is given no value is unknown."""
        signature = function.node.args
        parameters = [parameter.arg for parameter in signature.args]
        defaults = [self._evaluate(default, function.scope) for default in signature.defaults]
        if function.instance:
            arguments = [function.instance, *arguments]
        values = dict(zip(reversed(parameters), reversed(defaults), strict=False))
        values.update(zip(parameters, arguments, strict=False))
        values.update(keywords)
        scope = function.scope.new_child()
        for name in [*parameters, *(parameter.arg for parameter in signature.kwonlyargs)]:
            self._assign(ast.Name(name), values.get(name, Term()), scope)
        return scope

    def _launch(self, line: int, kernel: Any, configuration: Any, arguments: list[Any]) -> Term:
        """Records `kernel[configuration](*arguments)`, if it launches the kernel that is sought.

        Numba's configuration is the grid, the block, and optionally a stream and the shared bytes.
        """
        if not (isinstance(kernel, _Closure) and kernel.node is self.kernel):
            arrays.assume_filled(arguments)
        elif isinstance(configuration, tuple) and len(configuration) >= 2:
            # Arrays are copied, because later calls may fill one that is still unfilled here.
            snapshot = [
                replace(argument) if isinstance(argument, HostArray) else argument
                for argument in arguments
            ]
            launch = HostLaunch(
                line,
                grid=_as_sides(configuration[0]),
                block=_as_sides(configuration[1]),
                shared_bytes=_as_term(configuration[3]) if len(configuration) > 3 else None,
                arguments=snapshot,
                names=dict(kernel.scope),
                conditions=list(self._conditions),
                fault=self._argument_count_fault(arguments),
            )
            self.launches.append(launch)
        return Term()

    def _argument_count_fault(self, arguments: list[Any]) -> str:
        """Returns a message if the kernel cannot take this many arguments, and otherwise ""."""
        most = len(self.kernel.args.args)
        fewest = most - len(self.kernel.args.defaults)
        if fewest <= len(arguments) <= most or _UNKNOWN_ARGUMENTS in arguments:
            return ""
        return (
            f"The launch passes {len(arguments)} arguments, but `{self.kernel.name}` takes {most}."
        )
