"""What each name outside a kernel stands for. Host code is read for constants, never run."""

import ast
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from tilescope.kernels.message import HowToSetValues, Line, Message
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.api import TYPES, USUAL_NAMES, Api, canonical
from tilescope.kernels.source.fold import (
    COMPARISONS,
    OPERATORS,
    constant,
    fold,
    number_of,
    value_of,
)

_HOST_FUNCTIONS: dict[str, Any] = {
    "int": int,
    "float": float,
    "min": min,
    "max": max,
    "abs": abs,
    "math.ceil": math.ceil,
    "math.floor": math.floor,
    "math.sqrt": math.sqrt,
    "math.isqrt": math.isqrt,
    "numpy.ceil": math.ceil,
}


class NotConstant(Refusal):
    """Only running the host code would tell this value."""

    def __init__(
        self, reason: str, line: int | None = None, name: str = "", is_defined: bool = True
    ) -> None:
        super().__init__(reason, line)
        self.name, self.is_defined = name, is_defined


@dataclass(frozen=True)
class Definition:
    """A function, and the scope that its free names come from."""

    node: ast.FunctionDef
    scope: "Scope"


@dataclass
class Assignment:
    """One assignment. Its value must be the same whichever of the `sources` is taken."""

    line: int
    sources: list[tuple[ast.expr, "Scope"]]
    value: ast.expr | None = None


@dataclass(eq=False)
class Scope:
    given: Mapping[str, Any]  # the shape and --set, which win over the file's own values
    parent: "Scope | None" = None
    bindings: dict[str, list[Assignment]] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)

    def child(self, function: ast.FunctionDef, calls: list[tuple[ast.Call, "Scope"]]) -> "Scope":
        """The scope inside a factory, with its parameters as `calls` pass them."""
        inner = Scope(self.given, self)
        for parameter in [*function.args.args, *function.args.kwonlyargs]:
            passed = [(argument(function, parameter.arg, call), at) for call, at in calls]
            default = argument(function, parameter.arg, None)
            sources = [(node, at) for node, at in passed or [(default, self)] if node]
            inner.bindings[parameter.arg] = [Assignment(function.lineno, sources)]
        return inner.read(function.body)

    def read(self, body: list[ast.stmt], certain: bool = True) -> "Scope":
        for statement in body:
            match statement:
                case ast.Import() | ast.ImportFrom():
                    self._import(statement)
                case ast.FunctionDef(name):
                    self._bind(name, constant(Definition(statement, self), statement))
                case ast.Assign(targets, value):
                    for target in targets:
                        self._assign(target, value, certain)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, value, certain)
                case ast.AugAssign(target, op, value):
                    changed = ast.copy_location(ast.BinOp(target, op, value), statement)
                    self._assign(target, changed, certain)
                case ast.If(test, inside, otherwise):
                    self.read(inside, certain and "__name__" in ast.dump(test))
                    self.read(otherwise, certain=False)
                case ast.For(target, values, inside):
                    self._assign(target, values, certain=False)
                    self.read(inside, certain=False)
                case ast.While(_, inside):
                    self.read(inside, certain=False)
                case ast.Try(body=inside, orelse=after):
                    self.read([*inside, *after], certain)
                case ast.With(body=inside):
                    self.read(inside, certain)
        return self

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                path = alias.name if alias.asname else alias.name.split(".")[0]
                self._bind(alias.asname or path, constant(canonical(path), statement))
            elif alias.name == "*":
                self.stars.append(str(statement.module))
            else:
                # A course's own module often hands on `cuda`, or a stand-in for it.
                is_usual = alias.name == "cuda" and statement.module != "torch"
                name = canonical("cuda" if is_usual else f"{statement.module}.{alias.name}")
                self._bind(alias.asname or alias.name, constant(name, statement))

    def _assign(self, target: ast.expr, value: ast.expr, certain: bool) -> None:
        if isinstance(target, ast.Name):
            self._bind(target.id, value, certain)
        elif isinstance(target, ast.Tuple):
            for position, part in enumerate(target.elts):
                item = ast.copy_location(ast.Subscript(value, constant(position, value)), value)
                self._assign(part, item, certain)

    def _bind(self, name: str, value: ast.expr, certain: bool = True) -> None:
        binding = Assignment(value.lineno, [(value, self)] if certain else [])
        self.bindings.setdefault(name, []).append(binding)

    def _outwards(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent._outwards()

    def lookup(self, name: ast.Name) -> ast.expr:
        """The latest value given to `name` above its use, or else the first one below."""
        if name.id in self.given:
            return constant(self.given[name.id], name)
        for scope in self._outwards():
            bindings = scope.bindings.get(name.id)
            if bindings and (name.id != "cuda" or bindings[0].sources):
                above = [b for b in bindings if b.line < name.lineno]
                return _settle(above[-1] if above else bindings[0], name)
        if name.id in USUAL_NAMES:
            return constant(Api(USUAL_NAMES[name.id]), name)
        for module in (star for scope in self._outwards() for star in scope.stars):
            if module in ("math", "numba.cuda"):
                return constant(canonical(f"{module}.{name.id}"), name)
        raise NotConstant(
            Message(
                f"`{name.id}` is not defined here. A kernel can use its own variables, "
                "constants, device functions, cuda and math; give a number ",
                HowToSetValues((name.id,)),
                ".",
            ),
            name.lineno,
            name.id,
            is_defined=any(scope.stars for scope in self._outwards()),
        )

    def evaluate(self, node: ast.expr) -> ast.expr:
        """A host expression as a constant, a tuple of constants, or a cast of a constant."""
        result = self._evaluate(node)
        if isinstance(result, ast.Call):
            return result
        if value_of(result) is None or (
            isinstance(result, ast.Tuple) and any(isinstance(e, ast.Tuple) for e in result.elts)
        ):
            raise NotConstant("This is not a constant.", node.lineno)
        return result

    def _evaluate(self, node: ast.expr) -> ast.expr:
        go = self.evaluate
        made: ast.expr
        match node:
            case ast.Constant(value):
                return constant(value, node)
            case ast.Name():
                return self.lookup(node)
            case ast.Attribute(base, attr) if isinstance(api := value_of(go(base)), Api):
                return constant(canonical(f"{api.name}.{attr}"), node)
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                made = ast.BinOp(go(left), op, go(right))
            case ast.UnaryOp(op, operand):
                made = ast.UnaryOp(op, go(operand))
            case ast.BoolOp(op, values):
                made = ast.BoolOp(op, list(map(go, values)))
            case ast.Compare(left, ops, rest) if all(type(op) in COMPARISONS for op in ops):
                made = ast.Compare(go(left), ops, list(map(go, rest)))
            case ast.IfExp(test, body, orelse):
                made = ast.IfExp(go(test), go(body), go(orelse))
            case ast.Tuple(items) | ast.List(items):
                made = ast.Tuple(list(map(go, items)))
            case ast.Subscript(base, index):
                made = ast.Subscript(go(base), go(index))
            case _:
                raise NotConstant("This is not a constant.", node.lineno)
        return fold(ast.copy_location(made, node))

    def _call(self, call: ast.Call) -> ast.expr:
        if wrapped := self.jitted(call):
            return self.evaluate(wrapped)
        callee = value_of(self.evaluate(call.func))
        if isinstance(callee, Definition):  # a factory, or a helper such as ceil_div
            last = callee.node.body[-1]
            returns = [n for n in own_nodes(callee.node) if isinstance(n, ast.Return)]
            if returns == [last] and returns[0].value:
                return callee.scope.child(callee.node, [(call, self)]).evaluate(returns[0].value)
        elif isinstance(callee, Api) and call.args:
            numbers = [number_of(self.evaluate(arg)) for arg in call.args]
            if None not in numbers and callee.name in TYPES:
                if "int" in callee.name:
                    return constant(int(numbers[0]), call)
                cast = ast.Call(constant(callee, call), [constant(numbers[0], call)], [])
                return ast.copy_location(cast, call)
            if None not in numbers and callee.name in _HOST_FUNCTIONS:
                return constant(_HOST_FUNCTIONS[callee.name](*numbers), call)
        raise NotConstant("This is not a constant.", call.lineno)

    def is_jit(self, node: ast.expr) -> bool:
        """Whether `node` is `cuda.jit` or `cuda.jit(...)`, in any spelling."""
        node = node.func if isinstance(node, ast.Call) else node
        return isinstance(node, ast.Name | ast.Attribute) and self.peek(node) == Api("cuda.jit")

    def jitted(self, call: ast.Call) -> ast.Name | None:
        """The `f` of `cuda.jit(f)` or `cuda.jit(signature)(f)`."""
        first = call.args[0] if call.args else None
        return first if isinstance(first, ast.Name) and self.is_jit(call.func) else None

    def peek(self, node: ast.expr) -> Any:
        """The value of `node`, or None where it has no constant one."""
        try:
            return value_of(self.evaluate(node))
        except Refusal:
            return None


def named_constant(scope: Scope, name: str) -> Any:
    """Its last value, or None."""
    return scope.peek(ast.Name(name, lineno=1 << 30, col_offset=0))


def _settle(binding: Assignment, name: ast.Name) -> ast.expr:
    if binding.value is None:
        sources, binding.sources = binding.sources, []  # emptied, so that `x = x` cannot loop
        try:
            values = [scope.evaluate(node) for node, scope in sources]
        except NotConstant:
            if any(isinstance(node, ast.Tuple) for node, _ in sources):
                raise  # --set takes numbers, so name the part that is unknown
            values = []
        finally:
            binding.sources = sources
        if len({ast.dump(value) for value in values}) != 1:
            raise NotConstant(
                Message(
                    f"`{name.id}` gets its value from host code on ",
                    Line(binding.line),
                    ", which is never run. Make it one plain constant, or give it ",
                    HowToSetValues((name.id,)),
                    ".",
                ),
                name.lineno,
                name.id,
            )
        binding.value = values[0]
    if isinstance(binding.value, ast.Call):
        return ast.copy_location(ast.Call(binding.value.func, list(binding.value.args), []), name)
    return constant(value_of(binding.value), name)


def argument(function: ast.FunctionDef, name: str, call: ast.Call | None) -> ast.expr | None:
    """What `call` passes for the parameter `name`, or else its default."""
    spec = function.args
    names = [parameter.arg for parameter in spec.args]
    found: dict[str | None, ast.expr | None] = {}
    found.update(zip(reversed(names), reversed(spec.defaults), strict=False))
    found.update(zip((p.arg for p in spec.kwonlyargs), spec.kw_defaults, strict=True))
    if call:
        found.update(zip(names, call.args, strict=False))
        found.update((keyword.arg, keyword.value) for keyword in call.keywords)
    return found.get(name)


@lru_cache(maxsize=256)
def own_nodes(owner: ast.AST) -> list[ast.AST]:
    """Like ast.walk, but in the text's order, and stops at the functions defined inside `owner`."""
    found, waiting = [], [*ast.iter_child_nodes(owner)][::-1]
    while waiting:
        found.append(node := waiting.pop())
        if not isinstance(node, ast.FunctionDef | ast.Name | ast.Constant):
            waiting += [*ast.iter_child_nodes(node)][::-1]
    return found
