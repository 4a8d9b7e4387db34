"""What C must be told of each function's arrays, since a pointer does not know its sides."""

from dataclasses import dataclass, field

from tilescope.kernels.printers import python
from tilescope.kernels.printers.c.names import FLOAT4, no_plain_form
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch, Matrix
from tilescope.kernels.tree.nodes import Expression, Variable, as_written, call, walk
from tilescope.kernels.tree.operations import AccessKind
from tilescope.kernels.tree.types import INT64, NOTHING, Array, Group

Sides = tuple[Expression, ...]
_SIDES = {"A": "MK", "B": "KN", "C": "MN"}


@dataclass
class Signature:
    function: nodes.Function
    sides: dict[str, Sides] = field(default_factory=dict)  # of each array, by its name
    sized: set[str] = field(default_factory=set)  # the arrays whose sides are passed after them
    written: set[str] = field(default_factory=set)
    defaults: dict[str, Expression] = field(default_factory=dict)
    results: Sides = ()  # several are given back through references


def path(node: Expression) -> tuple[Variable, list[Expression], Expression | None]:
    """The array, the indices so far, and where the next one starts: `As[x:][i, y]` is x + i, y."""
    if isinstance(node, Variable):
        return node, [], None
    if not isinstance(node, nodes.Index):
        raise no_plain_form("This view of an array", node.line)
    array, indices, start = path(node.array)
    for part in node.indices:
        given = part.start if isinstance(part, nodes.Slice) else part
        start = call("add", node.line, start, given) if start and given else start or given
        if isinstance(part, Expression) and start:
            indices, start = [*indices, start], None
        elif part is not node.indices[-1]:
            raise no_plain_form("A slice across rows", node.line)
    return array, indices, start


def signatures(launch: Launch, sizes: dict[str, Variable], are_fixed: bool) -> dict[str, Signature]:
    """`sizes` stand for M, N and K. Where they are fixed, every function can name them."""
    made = {f.name: Signature(f) for f in [*launch.helpers.values(), launch.kernel]}
    made[launch.kernel.name].sides = {
        matrix.name: _sides_of(matrix, sizes, launch.kernel.line)
        for matrix in launch.binding.matrices.values()
    }
    calls: dict[str, list[tuple[nodes.Invoke, Signature]]] = {name: [] for name in made}
    for own in reversed(made.values()):  # each after its callers
        _receive(own, calls[own.function.name], are_fixed)
        for node in walk(own.function):
            match node:
                case nodes.Invoke():
                    calls[node.function].append((node, own))
                case nodes.Assign(_, [Variable(name=name)], nodes.Allocate(sides=sides)):
                    own.sides[name] = sides.items if isinstance(sides, nodes.Pack) else (sides,)
                case nodes.Assign(_, [nodes.Pack(items=names)], nodes.Invoke(_, kind, callee)):
                    made[callee].results = made[callee].results or names * (kind != FLOAT4)
    for own in made.values():
        own.written = {path(place)[0].name for place in _stores(own.function, made)}
    return made


def _sides_of(matrix: Matrix, sizes: dict[str, Variable], line: int) -> Sides:
    if matrix.is_strided:
        raise no_plain_form("An array in Fortran order", line)
    rows, cols = (sizes[axis] for axis in _SIDES[matrix.role])
    if len(matrix.shape) == 1:
        return (call("multiply", line, rows, cols),)
    return (cols, rows) if matrix.is_transposed else (rows, cols)


def sides_left(view: Expression, own: Signature) -> Sides:
    array, indices, start = path(view)
    if start or array.name not in own.sides:
        raise no_plain_form("This view of an array", view.line)
    return own.sides[array.name][len(indices) :]


def _receive(own: Signature, calls: list[tuple[nodes.Invoke, Signature]], are_fixed: bool) -> None:
    function = own.function
    arrays = [p for p in function.parameters if isinstance(p.type, Array)]
    for n, parameter in enumerate(function.parameters if calls else ()):
        name, given = parameter.name, [invoke.arguments[n] for invoke, _ in calls]
        if not isinstance(parameter.type, Array):
            # A default is the one argument that is written on the callee's own line.
            if default := next((value for value in given if value.line == function.line), None):
                own.defaults[name] = default
            continue
        each = [sides_left(view, caller) for view, (_, caller) in zip(given, calls, strict=True)]
        is_same = len({tuple(python.expression(side) for side in sides) for sides in each}) == 1
        are_passed = any(path(v)[0].name in c.sized for v, (_, c) in zip(given, calls, strict=True))
        if is_same and (parameter.type.space != "global" or (are_fixed and not are_passed)):
            own.sides[name] = each[0]
        elif parameter.type.space == "global" or parameter.type.rank == 1:
            taken = {node.name for node in walk(function) if isinstance(node, Variable)}
            words = ["rows", "cols"] if parameter.type.rank == 2 else ["size"]
            prefix = f"{name}_" * (len(arrays) > 1 or bool(taken & set(words)))
            own.sides[name] = tuple(Variable(function.line, INT64, prefix + word) for word in words)
            own.sized.add(name)
        else:
            raise no_plain_form("A function of tiles with different sides", function.line)
    names = [parameter.name for parameter in function.parameters]
    if set(own.defaults) != set(names[len(names) - len(own.defaults) :]):
        own.defaults = {}  # C's must come last
    is_tuple = isinstance(function.result, Group) and function.result not in (NOTHING, FLOAT4)
    if is_tuple and not own.results:
        raise no_plain_form("A tuple that is not unpacked", function.line)


def _stores(function: nodes.Function, made: dict[str, Signature]) -> list[Expression]:
    places: list[Expression] = []
    for node in walk(function):
        match node:
            case nodes.Assign(targets=targets):
                parts = (part for t in targets for part in getattr(t, "items", [t]))
                places += (part for part in parts if isinstance(part, nodes.Index))
            case nodes.Update(place=place):
                places.append(place)
            case nodes.Call(operation=op) if op.fragments:  # the first is the one that it fills
                places.append(as_written(node.arguments[-len(op.fragments)]))
            case nodes.Call(operation=op) if op.access not in (None, AccessKind.LOAD):
                places.append(as_written(node.arguments[0]))
            case nodes.Invoke(function=name, arguments=given):
                pairs = zip(made[name].function.parameters, given, strict=True)
                places += (view for own, view in pairs if own.name in made[name].written)
    return places
