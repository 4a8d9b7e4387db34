"""The mechanical passes between the tree that is traced and the tree that is compiled.

Plain Numba runs the good mapping four times slower than CUDA C does, which hides the lesson.
These passes change no index and no access. Every kernel takes them, built in or pasted.
"""

from collections.abc import Callable
from dataclasses import replace

from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import ROLES, Launch
from tilescope.kernels.tree.nodes import (
    Assign,
    Block,
    Expression,
    For,
    Variable,
    call,
    literal,
    walk,
)
from tilescope.kernels.tree.operations import BARRIER
from tilescope.kernels.tree.types import BOOL, FLOAT32, INT64, Array

MAX_UNROLLED_TRIPS = 32
Pass = Callable[[nodes.Statement], Block]


def for_gpu(launch: Launch) -> Launch:
    """The same launch, whose kernel now takes (A, B, C, alpha, beta)."""

    def improved(function: nodes.Function) -> nodes.Function:
        body = function.body
        for step in (unroll, count_by_hand, align_shared):
            body = _each(step, body)
        return replace(function, body=body)

    helpers = {name: improved(helper) for name, helper in launch.helpers.items()}
    return replace(launch, kernel=improved(fix_launch(launch)), helpers=helpers)


def fix_launch(launch: Launch) -> nodes.Function:
    """Makes constants of the shape, the launch and every parameter but the two factors."""
    binding, line = launch.binding, launch.kernel.line
    facts: list[nodes.Statement] = []
    for axis, threads, blocks in zip("xyz", binding.block, binding.grid, strict=True):
        for register, limit in ((f"threadIdx.{axis}", threads), (f"blockIdx.{axis}", blocks)):
            promise = call("assume", line, call(register, line), literal(limit, line))
            facts.append(nodes.Evaluate(line, promise))
    parameters = []
    for matrix in (binding.matrices[role] for role in ROLES):
        parameters.append(array := Variable(line, matrix.type, matrix.name))
        sides = nodes.pack(line, *(literal(side, line) for side in matrix.shape))
        facts.append(Assign(line, (array,), call("with_shape", line, array, sides)))
    for role in ("alpha", "beta"):
        factor = binding.factor(role)
        parameters.append(Variable(line, FLOAT32, factor.name if factor else f"unused_{role}"))
    for number in binding.numbers:
        if not number.is_factor and number.value is not None:
            variable = Variable(line, number.type, number.name)
            facts.append(Assign(line, (variable,), literal(number.value, line)))
    return replace(launch.kernel, parameters=tuple(parameters), body=(*facts, *launch.kernel.body))


def unroll(node: nodes.Statement) -> Block:
    """Writes out a short constant loop, but not the loops inside it."""
    if not isinstance(node, For) or not (trips := _trips_to_unroll(node)):
        return _inside(unroll, node)
    starts = (Assign(node.line, (node.variable,), literal(trip, node.line)) for trip in trips)
    return tuple(statement for start in starts for statement in (start, *node.body))


def _trips_to_unroll(loop: For) -> range | None:
    """Innermost loops are left to the compiler; it is the loop around them that it gives up on."""
    start, stop, step = map(_known, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step:
        return None
    inside = list(walk(*loop.body))
    if any(
        isinstance(node, nodes.Break | nodes.Continue | nodes.Allocate)
        or (isinstance(node, nodes.Call) and node.operation is BARRIER)
        for node in inside
    ):
        return None
    trips, is_outer = range(start, stop, step), any(type(n) in (For, nodes.Invoke) for n in inside)
    return trips if is_outer and not trips[MAX_UNROLLED_TRIPS:] else None


def count_by_hand(loop: nodes.Statement) -> Block:
    """Writes `for` as `while`. The counter is new, so `continue` and writes work as before."""
    if not isinstance(loop, For):
        return _inside(count_by_hand, loop)
    line, body = loop.line, _each(count_by_hand, loop.body)
    taken = {node.name for node in walk(loop, *body) if isinstance(node, Variable)}
    name = f"{loop.variable.name}_next"
    while name in taken:
        name += "_"
    setup = []

    def held(suffix: str, value: Expression) -> Variable:
        whole = nodes.Cast(line, INT64, nodes.as_written(value), implicit=False)
        setup.append(Assign(line, (variable := Variable(line, INT64, name + suffix),), whole))
        return variable

    counter = held("", loop.start)
    stop = held("_stop", loop.stop) if _known(loop.stop) is None else loop.stop
    step = held("_step", loop.step) if _known(loop.step) is None else loop.step
    above, below = (call(test, line, counter, stop) for test in ("at_least", "at_most"))
    finished: Expression = above if (_known(step) or 0) > 0 else below
    if _known(step) is None:
        rising = call("greater", line, step, literal(0, line))
        finished = nodes.Select(line, BOOL, rising, above, below)
    head = (
        nodes.If(line, finished, (nodes.Break(line),)),
        Assign(line, (loop.variable,), counter),
        Assign(line, (counter,), call("add", line, counter, step), compound=True),
    )
    return (*setup, nodes.While(line, literal(True, line), head + body))


def align_shared(node: nodes.Statement) -> Block:
    """To 16 bytes, as in CUDA C, where it lets the compiler merge neighbouring shared loads."""
    match node:
        case Assign(value=nodes.Allocate(type=Array(space="shared"), alignment=None) as array):
            return (replace(node, value=replace(array, alignment=16)),)
    return _inside(align_shared, node)


def _known(value: Expression) -> int | None:
    return value.value if isinstance(value, nodes.Constant) and type(value.value) is int else None


def _each(step: Pass, body: Block) -> Block:
    return tuple(made for node in body for made in step(node))


def _inside(step: Pass, node: nodes.Statement) -> Block:
    """The statement, with `step` applied to the blocks that it holds."""
    if isinstance(node, nodes.If):
        node = replace(node, otherwise=_each(step, node.otherwise))
    if isinstance(node, nodes.If | For | nodes.While):
        node = replace(node, body=_each(step, node.body))
    return (node,)
