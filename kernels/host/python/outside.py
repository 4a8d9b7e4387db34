"""Values that come from outside the text: an entry function's parameters, and undefined names.

Python declares no types, so whether such a name is an array or an integer is told from its uses.
"""

import ast
import difflib
from enum import Enum, auto

from ..values import Scalar
from .arrays import callers_array
from .library import path_of_unbound
from .objects import Scope, Value
from .program import Program, all_parameters, last_name
from .recorder import Recorder

_ARRAY_ATTRIBUTES = {
    *("shape", "size", "ndim", "dtype", "T", "nbytes", "astype", "reshape", "ravel", "flatten"),
    *("copy_to_host", "copy_to_device", "contiguous", "cuda", "cpu", "numel", "t", "dot", "fill"),
    *("detach", "is_cuda", "transpose"),
}
_TAKING_ARRAYS = {
    *("to_device", "as_cuda_array", "asarray", "ascontiguousarray", "asfortranarray", "array"),
    *("from_numpy", "dot", "matmul", "allclose", "copy_to_host", "copy_to_device", "pad", "shape"),
    "len",
}
_TAKING_INTEGERS = {
    *("range", "int", "min", "max", "zeros", "ones", "empty", "full", "eye", "arange", "rand"),
    *("randn", "random", "device_array", "reshape", "forall", "int32", "int64", "cdiv"),
}
_FACTORS = ("alpha", "beta", "scale", "eps", "tol", "atol", "rtol")
_MAX_CALLS_FOLLOWED = 4
_MAX_USES = 64  # of one name in one function
_MIN_SIMILARITY = 0.8  # how alike two names must be, from 0 to 1, for one to be a misspelling


class Use(Enum):
    """What one use of a name suggests that it holds."""

    MATRIX = auto()
    FLAT_ARRAY = auto()  # it is given to a kernel that indexes it with one subscript
    ARRAY = auto()  # of any number of axes
    INTEGER = auto()
    SEQUENCE = auto()  # it has a constant subscript, as a grid or a shape may


def value_from_outside(
    program: Program, recorder: Recorder, owner: ast.AST, key: str, name: str
) -> Value:
    """Returns an open array, an open integer or an Unknown for a name that `owner` is given."""
    uses = _uses_of(program, owner, name)
    if uses & {Use.MATRIX, Use.FLAT_ARRAY, Use.ARRAY}:
        is_flat = Use.FLAT_ARRAY in uses and Use.MATRIX not in uses
        return callers_array(recorder, key, name, is_flat)
    is_parameter = isinstance(owner, ast.FunctionDef)
    if is_parameter and uses == {Use.INTEGER} and name.lower() not in _FACTORS:
        return recorder.open_integer(key, name)
    return recorder.unknown(name)


def from_user(constant: object, recorder: Recorder) -> Value:
    """Converts a value that the user gave for a name."""
    if isinstance(constant, int | float):
        return Scalar(constant)
    if isinstance(constant, tuple | list):
        return tuple(from_user(item, recorder) for item in constant)
    return constant if isinstance(constant, str) else recorder.unknown()


def _uses_of(program: Program, owner: ast.AST, name: str, depth: int = 0) -> set[Use]:
    def work_out() -> set[Use]:
        uses: set[Use] = set()
        for node in _users_by_name(program, owner).get(name, [])[:_MAX_USES]:
            uses |= _uses_in_node(program, owner, node, name, depth)
        return uses

    if depth > _MAX_CALLS_FOLLOWED:
        return set()
    return program.remembered(("uses", owner, name, depth), work_out)


def _nodes_that_see(program: Program, owner: ast.AST) -> list[ast.AST]:
    return program.host_nodes if owner is program.module else program.nodes(owner)


def _users_by_name(program: Program, owner: ast.AST) -> dict[str, list[ast.AST]]:
    """Returns, for each name or attribute, the nodes that have it as a child or a grandchild."""

    def work_out() -> dict[str, list[ast.AST]]:
        users: dict[str, list[ast.AST]] = {}
        for node in _nodes_that_see(program, owner):
            children = list(ast.iter_child_nodes(node))
            grandchildren = [part for child in children for part in ast.iter_child_nodes(child)]
            names = {last_name(part) for part in children + grandchildren}
            for name in [node.arg] if isinstance(node, ast.arg) else names:
                users.setdefault(name, []).append(node)
        return users

    return program.remembered(("users", owner), work_out)


def _uses_in_node(
    program: Program, owner: ast.AST, node: ast.AST, name: str, depth: int
) -> set[Use]:
    """Returns what a node suggests about a name that is directly in it."""

    def is_it(child: ast.AST) -> bool:
        return isinstance(child, ast.Name) and child.id == name

    match node:
        case ast.arg(parameter, ast.expr() as annotation) if parameter == name:
            return _uses_in_annotation(ast.unparse(annotation))
        case ast.Attribute(base, attribute) if is_it(base) and attribute in _ARRAY_ATTRIBUTES:
            needs_no_axes = attribute in ("dtype", "astype", "copy_to_host", "copy_to_device")
            return {Use.ARRAY if needs_no_axes else Use.MATRIX}
        case ast.Subscript(ast.Subscript(base)) if is_it(base):
            return {Use.MATRIX}
        case ast.Subscript(base, index) if is_it(base):
            if isinstance(index, ast.Constant) or _is_configuration(program, owner, node):
                return {Use.SEQUENCE}
            return {Use.MATRIX if isinstance(index, ast.Tuple) else Use.FLAT_ARRAY}
        case ast.BinOp(left, operation, right) if is_it(left) or is_it(right):
            return {Use.MATRIX if isinstance(operation, ast.MatMult) else Use.INTEGER}
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            return {Use.INTEGER} if is_it(left) or is_it(right) else set()
        case ast.Tuple(items) if any(map(is_it, items[:_MAX_USES])):
            # The grid in `kernel[grid, block]` may be a number or a tuple.
            return set() if _is_configuration(program, owner, node) else {Use.INTEGER}
        case ast.Assign(targets, value):
            return _uses_after_assignment(program, owner, targets[0], value, name, depth)
        case ast.Call():
            return _uses_in_call(program, node, name, depth)
    return set()


def _uses_in_annotation(annotation: str) -> set[Use]:
    if annotation == "int":
        return {Use.INTEGER}
    if "array" in annotation.lower() or "Tensor" in annotation:
        return {Use.ARRAY}
    return {Use.SEQUENCE} if annotation.lower().startswith(("float", "tuple", "list")) else set()


def _is_configuration(program: Program, owner: ast.AST, node: ast.AST) -> bool:
    """Returns whether a node is the `kernel[grid, block]` of a launch, or its `grid, block`."""

    def work_out() -> set[ast.AST]:
        callees = [n.func for n in _nodes_that_see(program, owner) if isinstance(n, ast.Call)]
        return {part for c in callees if isinstance(c, ast.Subscript) for part in (c, c.slice)}

    return node in program.remembered(("configurations", owner), work_out)


def _uses_after_assignment(
    program: Program, owner: ast.AST, target: ast.expr, value: ast.expr, name: str, depth: int
) -> set[Use]:
    """Follows a name through `other = name`, `other = to_device(name)` or `self.other = name`."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        uses: set[Use] = set()
        for part, item in zip(target.elts, value.elts, strict=False):
            uses |= _uses_after_assignment(program, owner, part, item, name, depth)
        return uses
    if isinstance(value, ast.Call) and last_name(value.func) in _TAKING_ARRAYS and value.args:
        value = value.args[0]
    if not isinstance(value, ast.Name) or value.id != name:
        return set()
    if isinstance(target, ast.Name):
        return _uses_of(program, owner, target.id, depth + 1)
    if isinstance(target, ast.Attribute):
        return _uses_of_attribute(program, target.attr)
    return {Use.SEQUENCE} if isinstance(target, ast.Tuple) else set()


def _uses_of_attribute(program: Program, attribute: str) -> set[Use]:
    for node in _users_by_name(program, program.module).get(attribute, [])[:_MAX_USES]:
        match node:
            case ast.Attribute(ast.Attribute(_, name), inner) if inner in _ARRAY_ATTRIBUTES:
                if name == attribute:
                    return {Use.MATRIX}
            case ast.Call(callee, [ast.Attribute(_, name), *_]) if name == attribute:
                if last_name(callee) in _TAKING_ARRAYS:
                    return {Use.ARRAY}
    return {Use.INTEGER}


def _uses_in_call(program: Program, call: ast.Call, name: str, depth: int) -> set[Use]:
    places: list[int | str | None] = [
        position
        for position, argument in enumerate(call.args[:_MAX_USES])
        if isinstance(argument, ast.Name) and argument.id == name
    ]
    places += [
        keyword.arg
        for keyword in call.keywords[:_MAX_USES]
        if isinstance(keyword.value, ast.Name) and keyword.value.id == name
    ]
    uses: set[Use] = set()
    callee_name = last_name(call.func)
    for place in places:
        functions = _functions_called(program, call)
        for function in functions[:_MAX_CALLS_FOLLOWED]:
            parameters = [p.arg for p in all_parameters(function) if p.arg != "self"]
            if isinstance(place, int):
                parameters = parameters[place : place + 1]
            for parameter in parameters:
                if isinstance(place, int) or parameter == place:
                    uses |= _uses_of(program, function, parameter, depth + 1)
        if functions:
            continue
        is_pair = callee_name in ("dot", "matmul", "allclose")
        if callee_name in _TAKING_ARRAYS or callee_name.endswith("_like"):
            if place == 0 or (is_pair and place == 1):
                uses.add(Use.MATRIX if callee_name in ("dot", "matmul", "shape") else Use.ARRAY)
        elif callee_name in _TAKING_INTEGERS and isinstance(place, int):
            is_dtype = place > 0 and callee_name in ("zeros", "ones", "empty", "device_array")
            uses |= set() if is_dtype else {Use.INTEGER}
    return uses


def _functions_called(program: Program, call: ast.Call) -> list[ast.FunctionDef]:
    """Returns the text's functions and kernels that a call may be of."""
    callee = call.func
    if isinstance(callee, ast.Attribute) and last_name(callee.value) != "self":
        return []
    is_launch = isinstance(callee, ast.Subscript | ast.Call)
    name = last_name(callee.value if isinstance(callee, ast.Subscript) else callee)
    meanings = program.meanings.get(name, [])
    functions = [meaning for meaning in meanings if isinstance(meaning, ast.FunctionDef)]
    if functions or not (is_launch or meanings):
        return functions
    return [
        kernel
        for kernel in program.kernel_names
        if isinstance(kernel, ast.FunctionDef) and len(kernel.args.args) == len(call.args)
    ]


def misspelt_variable(program: Program, scope: Scope, name: str) -> str | None:
    """Returns the variable that an undefined name is a misspelling of, in a complete program.

    In a part of a notebook, or after `import *`, an undefined name may well have a value.
    """
    if program.remembered(("undefined",), lambda: _undefined_names(program)) != {name}:
        return None
    visible: list[str] = []
    outer: Scope | None = scope
    while outer:
        visible += outer.variables
        outer = outer.parent
    for variable in visible:
        if variable.lower() == name.lower():
            return variable
    return next(iter(difflib.get_close_matches(name, visible, 1, _MIN_SIMILARITY)), None)


def _undefined_names(program: Program) -> set[str]:
    """Returns the names that host code reads and never binds, with "*" for `import *`."""
    read, bound = set(), set()
    for node in program.host_nodes:
        match node:
            case ast.Name(name, ast.Load()):
                read.add(name)
            case ast.alias("*"):
                read.add("*")
            case ast.alias(name, alias):
                bound.add(alias or name.partition(".")[0])
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.ExceptHandler(name=str(name)):
                bound.add(name)
    if not bound & {"cuda", "numba", "nb", "jit"}:
        read.add("*")  # the text has lost its imports, so it may have lost more
    return {name for name in read - bound if path_of_unbound(name, []) is None}
