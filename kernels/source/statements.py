"""Turns checked Python functions into the typed tree, inferring each variable's type.

As in Numba, an assignment gives a name the type of its value. Where paths meet, after a branch or
round a loop, the name takes the type that holds them all, whichever paths the threads take.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.source.expressions import OPERATORS, ExpressionTyper, Types, arithmetic
from tilescope.kernels.source.fold import number_of
from tilescope.kernels.source.promotion import (
    as_scalar,
    common,
    converted,
    truth,
    unified,
)
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import Block, Expression, Function, Statement, Variable
from tilescope.kernels.tree.types import INT64, NOTHING, Array, ElementType, Group, Type


def typed(
    sources: Mapping[str, ast.FunctionDef], parameters: Sequence[Type]
) -> tuple[Function, dict[str, Function]]:
    """The kernel, which is the last of `sources`, and the device functions that it reaches."""
    made: dict[tuple[str, tuple[Type, ...]], Function] = {}

    def invoke(name: str, arguments: list[Expression], line: int) -> Expression:
        key = name, tuple(argument.type for argument in arguments)
        if key not in made:  # one copy for each list of argument types
            copies = sum(other == name for other, _ in made)
            title = f"{name}_as_{copies + 1}" if copies else name
            made[key] = _FunctionTyper(invoke).function(sources[name], title, key[1])
        helper = made[key]
        for node in helper.body:
            if isinstance(node, nodes.Invalid) and helper.result == NOTHING:
                raise (WontCompile if node.wont_compile else Refusal)(
                    node.reason, node.line
                )  # the cause, not the missing result
        return nodes.Invoke(line, helper.result, helper.name, tuple(arguments))

    *_, source = sources.values()
    kernel = _FunctionTyper(invoke).function(source, source.name, parameters)
    reached = {kernel.name}  # an early trip round a loop may have made copies that are not
    for function in [kernel, *reversed(made.values())]:
        if function.name in reached:
            reached |= {n.function for n in nodes.walk(function) if isinstance(n, nodes.Invoke)}
    return kernel, {helper.name: helper for helper in made.values() if helper.name in reached}


@dataclass
class _Loop:
    top: Types  # at the start of each trip
    after: Types
    repeats: list[Types] = field(default_factory=list)  # of each path back to the top
    breaks: list[Types] = field(default_factory=list)


class _FunctionTyper(ExpressionTyper):
    def function(self, source: ast.FunctionDef, name: str, types: Sequence[Type]) -> Function:
        line, names = source.lineno, [parameter.arg for parameter in source.args.args]
        self.result: Type = NOTHING
        self.loops: list[_Loop] = []
        while True:  # again if a later return widened the result
            self.types, self.reachable = dict(zip(names, types, strict=True)), True
            self.returned: list[Type] = []
            self.is_spoilt = False
            body = self.block(source.body)
            if all(returned == self.result for returned in self.returned):
                break
        parameters = tuple(Variable(line, *pair) for pair in zip(types, names, strict=True))
        ends = [getattr(n, "end_lineno", 0) or 0 for s in source.body for n in ast.walk(s)]
        return Function(line, name, parameters, self.result, body, max(ends))

    def value(self, node: ast.expr) -> Expression:
        if isinstance(node, ast.Name) and node.id not in self.types and not self.loops:
            raise WontCompile(f"`{node.id}` is used before it has a value.")
        return super().value(node)

    def block(self, body: list[ast.stmt]) -> Block:
        made: list[Statement] = []
        for node in body:
            try:
                made += self.statement(node)
            except Refusal as refusal:
                line, is_certain = refusal.line or node.lineno, isinstance(refusal, WontCompile)
                # Later uses of what it should have assigned must not pass for faults of their own.
                made.append(nodes.Invalid(line, refusal.reason, is_certain and not self.is_spoilt))
                self.is_spoilt = True
        return tuple(made)

    def statement(self, node: ast.stmt) -> Block:
        line = node.lineno
        match node:
            case ast.Assign(targets, source):
                self.array_name = getattr(targets[0], "id", "tile")
                if (value := self.value(source)).type == NOTHING:
                    if isinstance(value, nodes.Invoke):
                        raise WontCompile(f"`{value.function}` has no `return` with a value.")
                    raise Refusal("Using the result of this call is not supported.")
                places = tuple(self.target(target, value.type) for target in targets)
                return (nodes.Assign(line, places, value),)
            case ast.AugAssign(target, op, operand):
                old = self.value(target)
                new = arithmetic(OPERATORS[type(op)], line, old, self.value(operand))
                if isinstance(old, nodes.Index):
                    return (nodes.Update(line, old, new.operation, new.arguments[1]),)
                return (nodes.Assign(line, (self.target(target, new.type),), new, compound=True),)
            case ast.Expr(source):
                return (nodes.Evaluate(line, self.value(source)),)
            case ast.Assert(test):
                with suppress(Refusal):  # about whole shapes, say
                    return (nodes.Assert(line, truth(self.value(test))),)
            case ast.If():
                return (self.branch(node),)
            case ast.For(ast.Name(name), ast.Call(args=limits), body):
                start, stop, step = (as_scalar(self.value(limit), INT64) for limit in limits)
                counter = Variable(line, INT64, name)

                def counted() -> Statement:
                    self.types[name] = INT64
                    return nodes.For(line, counter, start, stop, step, self.trip(body, line))

                return self.loop(counted, line, is_endless=False)
            case ast.While(test, body):
                return self.loop(
                    lambda: nodes.While(line, truth(self.value(test)), self.trip(body, line)),
                    line,
                    is_endless=bool(number_of(test)),
                )
            case ast.Continue():
                return (*self.repeat(line), nodes.Continue(line))
            case ast.Break():
                loop = self.loops[-1]
                return (*self.leave(loop.breaks, loop.after, line), nodes.Break(line))
            case ast.Return(given):
                result = self.value(given) if given else None
                if result and self.reachable:
                    has_result = self.result != NOTHING
                    self.result = common(self.result, result.type) if has_result else result.type
                    result = converted(result, self.result)
                    self.returned.append(self.result)
                self.reachable = False
                return (nodes.Return(line, result),)
        return ()

    def target(self, node: ast.expr, given: Type) -> Expression:
        match node, given:
            case ast.Name(name), _:
                self.types[name] = given
                return Variable(node.lineno, given, name)
            case ast.Tuple(parts), Group(items) if len(parts) == len(items):
                return nodes.pack(node.lineno, *map(self.target, parts, items))
            case ast.Tuple(parts), _:
                raise WontCompile(f"The right side does not hold {len(parts)} values.")
        assert isinstance(node, ast.Subscript)
        place = self.place(self.value(node.value), node.value, node.slice)
        if isinstance(place.type, Array) and not isinstance(given, ElementType):
            raise Refusal("Only filling a slice of a fixed size with one number is supported.")
        if not isinstance(given, ElementType):
            raise WontCompile("One element cannot hold a whole array or tuple.")
        return place

    def branch(self, node: ast.If) -> Statement:
        test, before, was_reachable = truth(self.value(node.test)), self.types, self.reachable
        sides = []
        for body in (node.body, node.orelse):
            self.types, self.reachable = dict(before), was_reachable
            sides.append((self.block(body), self.types if self.reachable else None))
        going_on = [types for _, types in sides if types is not None]
        self.types, self.reachable = _met(going_on or [self.types]), bool(going_on)
        blocks = [block + _widen(types or {}, self.types, node.lineno) for block, types in sides]
        return nodes.If(node.lineno, test, *blocks)

    def loop(self, build: Callable[[], Statement], line: int, is_endless: bool) -> Block:
        """Types the loop again and again, until one more trip would widen nothing."""
        before, was_reachable, was_spoilt = self.types, self.reachable, self.is_spoilt
        loop = _Loop(before, {})
        while True:
            self.is_spoilt = was_spoilt
            self.types, self.reachable = dict(loop.top), was_reachable
            self.loops.append(loop)
            try:
                made = build()
            finally:
                self.loops.pop()
            top = _met([loop.top, *loop.repeats])
            after = _met(loop.breaks if is_endless and loop.breaks else [top, *loop.breaks])
            if top == loop.top and all(loop.after.get(n, top.get(n)) == after[n] for n in after):
                break
            loop = _Loop(top, after)
        self.types, self.reachable = after, was_reachable
        return (*_widen(before, top, line), *_widen(top, after, line), made)

    def trip(self, body: list[ast.stmt], line: int) -> Block:
        return self.block(body) + self.repeat(line)

    def repeat(self, line: int) -> Block:
        """Back to the top, which is also where the loop may end."""
        loop = self.loops[-1]
        ending = _widen(loop.top, loop.after, line) if self.reachable else ()
        return self.leave(loop.repeats, loop.top, line) + ending

    def leave(self, paths: list[Types], wanted: Types, line: int) -> Block:
        if not self.reachable:
            return ()
        paths.append(dict(self.types))
        self.reachable = False
        return _widen(self.types, {**self.loops[-1].top, **wanted}, line)


def _met(paths: list[Types]) -> Types:
    met: Types = {}
    for path in paths:
        met |= {name: unified(met.get(name, held), held) for name, held in path.items()}
    return met


def _widen(types: Types, wanted: Types, line: int) -> Block:
    return tuple(
        nodes.Widen(line, Variable(line, old, name), Variable(line, new, name))
        for name, old in types.items()
        if old and (new := wanted.get(name)) and new != old and unified(old, new) == new
    )
