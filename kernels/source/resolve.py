"""Checks a kernel against the supported subset, and replaces every outside name by its value.

What comes out holds only local variables, constants, `Api` names and calls of other checked
functions. The typed tree is made from that, so nothing else is ever traced or compiled.
"""

import ast
import difflib
import re
from typing import NoReturn

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.source.api import (
    ALLOCATORS,
    ATTRIBUTES,
    FUNCTIONS,
    TYPES,
    VALUES,
    Api,
    canonical,
)
from tilescope.kernels.source.fold import (
    COMPARISONS,
    OPERATORS,
    constant,
    fold,
    number_of,
    value_of,
)
from tilescope.kernels.source.scope import Definition, NotConstant, argument, own_nodes
from tilescope.kernels.source.syntax import syntax_tree

_PLAIN_WORDS = {
    "Import": "An import",
    "ImportFrom": "An import",
    "FunctionDef": "A nested function",
    "List": "A list",
    "ListComp": "A list comprehension",
    "GeneratorExp": "A generator expression",
    "Dict": "A dictionary",
    "JoinedStr": "An f-string",
    "NamedExpr": "`:=`",
    "Starred": "Unpacking with `*`",
    "ClassDef": "A class",
    "Delete": "`del`",
}
_NOT_ON_A_GPU = re.compile(r"numpy\.((zeros|ones|empty|full)(_like)?|array|dot|matmul)")
_ONLY_NUMBA_HAS = re.compile(
    r"cuda\.(syncthreads_|syncwarp|atomic\.\w{2,3}$|const\.|fp16|lanemask)"
)


def unsupported(node: ast.AST, what: str = "") -> NoReturn:
    kind = type(node).__name__
    what = what or _PLAIN_WORDS.get(kind, f"`{kind.lower()}`")
    raise Refusal(f"{what} is not supported in a kernel.", getattr(node, "lineno", None))


def _refuse_if_unknown(name: object, node: ast.expr) -> None:
    """What Numba lacks is the kernel's fault; what only the tracer lacks is not."""
    if not isinstance(name, Api) or name.name in FUNCTIONS:
        return
    if _NOT_ON_A_GPU.fullmatch(name.name):
        raise WontCompile(f"Numba has no `{name}` in a kernel.", node.lineno)
    known = [*FUNCTIONS, *VALUES]
    if name.name.startswith("cuda.") and not _ONLY_NUMBA_HAS.match(name.name):
        for near in difflib.get_close_matches(name.name, known, 1, 0.85):
            raise WontCompile(f"Numba has no `{name}`. Did you mean `{near}`?", node.lineno)


def _remembering(written: ast.expr, value: ast.expr) -> ast.expr:
    """A constant keeps how it was written, so that a printer can say `BM + 4` and not 132."""
    if isinstance(value, ast.Constant):
        vars(value).setdefault("written", written)
    return value


def resolve(kernel: Definition) -> dict[Definition, ast.FunctionDef]:
    """The kernel's device functions, and last the kernel itself."""
    done: dict[Definition, ast.FunctionDef] = {}
    _Resolver(kernel, done, ()).function()
    return done


class _Resolver:
    def __init__(
        self,
        definition: Definition,
        done: dict[Definition, ast.FunctionDef],
        callers: tuple[ast.FunctionDef, ...],
    ) -> None:
        self.definition, self.done = definition, done
        self.callers = (*callers, definition.node)
        self.parameters = [parameter.arg for parameter in definition.node.args.args]
        self.locals = set(self.parameters) | {
            node.id
            for node in own_nodes(definition.node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def function(self) -> ast.FunctionDef:
        node, spec = self.definition.node, self.definition.node.args
        if spec.vararg or spec.kwarg or spec.kwonlyargs or spec.posonlyargs:
            unsupported(node, "A `*` or `/` among the parameters")
        body = self.block(node.body, in_loop=False)
        name = node.name
        while name in FUNCTIONS or name in {function.name for function in self.done.values()}:
            name += "_"
        made = syntax_tree(f"def {name}({', '.join(self.parameters)}): pass").body[0]
        assert isinstance(made, ast.FunctionDef)
        made.body = body or [ast.copy_location(ast.Pass(), node)]
        self.done[self.definition] = ast.copy_location(made, node)
        return made

    def block(self, body: list[ast.stmt], in_loop: bool) -> list[ast.stmt]:
        return [made for node in body for made in self.statement(node, in_loop)]

    def statement(self, node: ast.stmt, in_loop: bool) -> list[ast.stmt]:
        made: ast.stmt
        nothing: list[ast.stmt] = [ast.copy_location(ast.Pass(), node)]
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.AnnAssign(value=None):
                return []
            case ast.Expr(ast.Attribute() | ast.Name() as named) if self.is_function(named):
                return []  # with no (), which flaws.py points out
            case ast.Assert(test):
                try:
                    made = ast.Assert(self.value(test))
                except NotConstant:
                    raise
                except Refusal:
                    return []  # about types, say, which the tracer does not have
            case ast.Raise():  # with no `debug`, it too only ends the thread
                made = ast.Assert(constant(False, node))
            case ast.Expr(ast.Call(ast.Name("print"))):
                return []
            case ast.Expr(value):
                made = ast.Expr(self.value(value))
            case ast.Assign(targets, value):
                made = ast.Assign(list(map(self.target, targets)), self.value(value))
            case ast.AnnAssign(target, _, ast.expr() as value):
                made = ast.Assign([self.target(target)], self.value(value))
            case ast.AugAssign(ast.Name() | ast.Subscript(), op, value) if type(op) in OPERATORS:
                made = ast.AugAssign(self.target(node.target), op, self.value(value))  # type: ignore[arg-type]
            case ast.AugAssign():
                unsupported(node, "This kind of assignment")
            case ast.If(test, body, orelse):
                test = self.value(test)
                if number_of(test) is not None:
                    return self.block(body if number_of(test) else orelse, in_loop)
                made = ast.If(
                    test, self.block(body, in_loop) or nothing, self.block(orelse, in_loop)
                )
            case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
                unsupported(node, "A loop with `else`")
            case ast.For(ast.Name() as target, values, body):
                made = ast.For(target, self.range(values), self.block(body, True) or nothing, [])
            case ast.For():
                unsupported(node, "A `for` with several variables")
            case ast.While(test, body):
                made = ast.While(self.value(test), self.block(body, True) or nothing, [])
            case ast.Break() | ast.Continue():
                if not in_loop:
                    unsupported(node, f"`{ast.unparse(node)}` outside a loop")
                made = node
            case ast.Return(None | ast.Constant(None)):
                made = ast.Return(None)
            case ast.Return(ast.expr() as value):
                if len(self.callers) == 1:
                    raise WontCompile("A kernel cannot return a value; store it in C.", node.lineno)
                made = ast.Return(self.value(value))
            case _:
                unsupported(node)
        return [ast.copy_location(made, node)]

    def is_function(self, node: ast.expr) -> bool:
        return getattr(value_of(self.expression(node)), "name", None) in FUNCTIONS

    def range(self, node: ast.expr) -> ast.expr:
        """Always `range(start, stop, step)`."""
        match node:
            case ast.Call(func, args, []) if value_of(self.expression(func)) == Api("range"):
                bounds = list(map(self.value, args))
                if len(bounds) == 1:
                    bounds.insert(0, constant(0, node))
                if len(bounds) == 2:
                    bounds.append(constant(1, node))
                if len(bounds) == 3:
                    call = ast.Call(constant(Api("range"), node), bounds, [])
                    return ast.copy_location(call, node)
        unsupported(node, "A `for` over anything but range(start, stop, step)")

    def target(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name():
                return node
            case ast.Tuple(parts) | ast.List(parts):
                return ast.copy_location(
                    ast.Tuple(list(map(self.target, parts)), ast.Store()), node
                )
            case ast.Subscript(base, index):
                made = ast.Subscript(self.value(base), self.value(index), ast.Store())
                return ast.copy_location(made, node)
        unsupported(node, f"Assigning to `{ast.unparse(node)[:40]}`")

    def value(self, node: ast.expr, text_allowed: bool = False) -> ast.expr:
        """An expression that a variable could hold: no module, function or text."""
        made = self.expression(node)
        for part in made.elts if isinstance(made, ast.Tuple) else [made]:
            if not isinstance(part, ast.Constant):
                continue
            held = value_of(part)
            if isinstance(held, Api) and held.name not in VALUES:
                _refuse_if_unknown(held, node)
                unsupported(node, f"`{held.name}`" + " without its ()" * (held.name in FUNCTIONS))
            if not isinstance(held, (int, float, Api, str) if text_allowed else (int, float, Api)):
                unsupported(node, f"`{ast.unparse(node)[:40]}`, which is not a number,")
        return made

    def expression(self, node: ast.expr) -> ast.expr:
        go = self.value
        made: ast.expr
        match node:
            case ast.Constant(value):
                return constant(value, node)
            case ast.Name(name):
                if name in self.locals:
                    return node
                return _remembering(node, self.definition.scope.lookup(node))
            case ast.Attribute():
                return self.attribute(node)
            case ast.Call():
                made = self.call(node)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                made = ast.BinOp(go(left), op, go(right))
            case ast.BinOp():
                unsupported(node, "`@`")
            case ast.UnaryOp(op, operand):
                made = ast.UnaryOp(op, go(operand))
            case ast.BoolOp(op, values):
                made = ast.BoolOp(op, list(map(go, values)))
            case ast.Compare(left, ops, rest) if all(type(op) in COMPARISONS for op in ops):
                first, *others = [go(side, text_allowed=True) for side in [left, *rest]]
                made = ast.Compare(first, ops, others)
            case ast.Compare():
                unsupported(node, "`in` or `is`")
            case ast.IfExp(test, body, orelse):
                made = ast.IfExp(go(test), go(body), go(orelse))
            case ast.Tuple(items):
                made = ast.Tuple(list(map(go, items)), ast.Load())
            case ast.Subscript(base, index):
                made = ast.Subscript(go(base), go(index), ast.Load())
            case ast.Slice(lower, upper, None):
                made = ast.Slice(lower and go(lower), upper and go(upper))
            case ast.Slice():
                unsupported(node, "A slice with a step")
            case _:
                unsupported(node)
        return _remembering(made, fold(ast.copy_location(made, node)))

    def attribute(self, node: ast.Attribute) -> ast.expr:
        base = self.expression(node.value)
        owner = value_of(base)
        if isinstance(owner, Api) and owner.name not in VALUES:
            name = canonical(f"{owner.name}.{node.attr}")
            return constant(32 if name == Api("cuda.warpsize") else name, node)
        if node.attr not in ATTRIBUTES:
            unsupported(node, f"`.{node.attr}`")
        return ast.copy_location(ast.Attribute(self.value(node.value), node.attr, ast.Load()), node)

    def call(self, node: ast.Call) -> ast.expr:
        match node.func:
            case ast.Attribute(attr="shape" | "size" | "x" | "y" | "z" as name):
                raise WontCompile(f"`.{name}` is not a function, so it takes no ().", node.lineno)
            case ast.Attribute(base, "reshape") | ast.Attribute(
                ast.Attribute(attr="dtype") as base, "type"
            ):
                method = ast.Attribute(self.value(base), node.func.attr, ast.Load())
                return ast.Call(method, list(map(self.value, node.args)), [])
        callee = value_of(self.expression(node.func))
        if isinstance(callee, Definition):
            return self.device_call(node, callee)
        if not isinstance(callee, Api) or callee.name not in FUNCTIONS:
            _refuse_if_unknown(callee, node)
            unsupported(node, f"Calling `{callee or ast.unparse(node.func)[:40]}`")
        args = list(node.args)
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if callee.name in ALLOCATORS:
            names = ["shape", "dtype", "alignment"][len(args) :]
            args += [keywords.pop(name) for name in names if name in keywords]
            if len(args) > 1 and value_of(self.expression(args[1])) in (Api("float"), Api("int")):
                raise WontCompile("Numba needs an element type such as float32 here.", node.lineno)
            if len(args) > 1 and value_of(args[1]) in TYPES:  # dtype="float32"
                args[1] = constant(Api(value_of(args[1])), node)
        fewest, most = FUNCTIONS[callee.name]
        if keywords or not fewest <= len(args) <= most:
            raise WontCompile(f"`{callee}` does not take these arguments.", node.lineno)
        return ast.Call(constant(callee, node), list(map(self.value, args)), [])

    def device_call(self, node: ast.Call, callee: Definition) -> ast.expr:
        function = callee.node
        if function in self.callers:
            unsupported(node, "Recursion")
        if any(ast.unparse(mark).endswith("intrinsic") for mark in function.decorator_list):
            unsupported(node, f"`{function.name}`, an @intrinsic,")
        names = [parameter.arg for parameter in function.args.args]
        by_keyword = {keyword.arg for keyword in node.keywords}
        if len(node.args) > len(names) or not by_keyword <= set(names[len(node.args) :]):
            raise WontCompile(f"`{function.name}` does not take these arguments.", node.lineno)
        args = []
        for name in names:
            passed = argument(function, name, node)
            if passed is None:
                raise WontCompile(f"This call of `{function.name}` lacks `{name}`.", node.lineno)
            is_default = passed in function.args.defaults
            args.append(self.value(callee.scope.evaluate(passed) if is_default else passed))
        checked = self.done.get(callee) or _Resolver(callee, self.done, self.callers).function()
        return ast.Call(ast.Name(checked.name, ast.Load()), args, [])
