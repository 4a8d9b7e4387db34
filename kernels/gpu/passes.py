"""The lowering passes between the typed tree that is traced and the tree that is compiled.

Plain Numba runs a coalesced kernel four times slower than CUDA C does, which hides the cost of
uncoalesced access. These passes close that gap, and change no index and no memory access. Every
kernel goes through them, whether it is built in or a user's. A `Block` here is a tuple of
statements, and not a block of threads.
"""

from collections.abc import Callable
from dataclasses import replace

from ..tree import nodes
from ..tree.binding import Launch
from ..tree.nodes import (
    Assign,
    Block,
    Expression,
    For,
    Variable,
    call,
    literal,
    walk,
)
from ..tree.operations import BARRIER
from ..tree.problem import ROLES
from ..tree.types import BOOL, FLOAT32, INT64, Array

MAX_UNROLLED_TRIPS = 32
Pass = Callable[[nodes.Statement], Block]  # returns the statements that replace one statement


def lower_for_gpu(launch: Launch) -> Launch:
    """Return `launch` after all the passes. Its kernel then takes (A, B, C, alpha, beta)."""
    helpers = {name: _run_passes(helper) for name, helper in launch.helpers.items()}
    return replace(launch, kernel=_run_passes(specialise_to_launch(launch)), helpers=helpers)


def _run_passes(function: nodes.Function) -> nodes.Function:
    body = function.body
    for rewrite in (unroll, for_to_while, align_shared):
        body = _rewrite_block(rewrite, body)
    return replace(function, body=body)


def specialise_to_launch(launch: Launch) -> nodes.Function:
    """Return the kernel with a prologue that tells the compiler all that the launch fixes.

    The prologue bounds the thread and block indices, fixes the matrices' shapes, and gives a
    constant value to every scalar parameter except alpha and beta. hints.py defines the intrinsics
    that it calls, `assume` and `with_shape`.
    """
    binding = launch.binding
    line = launch.kernel.line
    parameters = []
    prologue: list[nodes.Statement] = []
    for axis, threads, blocks in zip("xyz", binding.block, binding.grid, strict=True):
        for index, limit in ((f"threadIdx.{axis}", threads), (f"blockIdx.{axis}", blocks)):
            assumption = call("assume", line, call(index, line), literal(limit, line))
            prologue.append(nodes.Evaluate(line, assumption))
    for role in ROLES:  # "A", "B" and "C"
        matrix = binding.matrices[role]
        array = Variable(line, matrix.type, matrix.name)
        parameters.append(array)
        sides = nodes.pack(line, *(literal(side, line) for side in matrix.shape))
        prologue.append(Assign(line, (array,), call("with_shape", line, array, sides)))
    for factor_role in ("alpha", "beta"):
        factor = binding.factor(factor_role)
        name = factor.name if factor else f"unused_{factor_role}"
        parameters.append(Variable(line, FLOAT32, name))
    for scalar in binding.numbers:  # the scalar parameters, of which alpha and beta are "factors"
        if not scalar.is_factor and scalar.value is not None:
            variable = Variable(line, scalar.type, scalar.name)
            prologue.append(Assign(line, (variable,), literal(scalar.value, line)))
    body = (*prologue, *launch.kernel.body)
    return replace(launch.kernel, parameters=tuple(parameters), body=body)


def unroll(node: nodes.Statement) -> Block:
    """Unroll a short outer loop with constant bounds, but not the loops inside it."""
    if isinstance(node, For) and (trips := _trips_to_unroll(node)):
        statements: list[nodes.Statement] = []
        for trip in trips:
            statements.append(Assign(node.line, (node.variable,), literal(trip, node.line)))
            statements.extend(node.body)
        return tuple(statements)
    return _rewrite_nested_blocks(unroll, node)


def _trips_to_unroll(loop: For) -> range | None:
    """Return the values of the loop's variable if the loop should be unrolled, or else None.

    The compiler unrolls innermost loops by itself, but gives up on the loops around them.
    """
    start, stop, step = map(_constant_int, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step:
        return None
    body_nodes = list(walk(*loop.body))
    if any(map(_prevents_unrolling, body_nodes)):
        return None
    # A call of a helper function counts as an inner loop, since the helper may hold one.
    is_outer_loop = any(type(node) in (For, nodes.Invoke) for node in body_nodes)
    trips = range(start, stop, step)
    is_too_long = bool(trips[MAX_UNROLLED_TRIPS:])  # len() would overflow on a huge range
    if is_too_long or not is_outer_loop:
        return None
    return trips


def _prevents_unrolling(node: object) -> bool:
    if isinstance(node, nodes.Call):
        return node.operation is BARRIER
    return isinstance(node, nodes.Break | nodes.Continue | nodes.Allocate)


def for_to_while(loop: nodes.Statement) -> Block:
    """Rewrite a `for` loop as a `while` loop, which Numba compiles without a range iterator.

    The loop counts in a new variable, which advances before the body runs. So `continue`, and
    assignments to the loop's own variable, work as before.
    """
    if not isinstance(loop, For):
        return _rewrite_nested_blocks(for_to_while, loop)
    line = loop.line
    body = _rewrite_block(for_to_while, loop.body)
    counter_name = _unused_name(f"{loop.variable.name}_next", (loop, *body))
    setup = []

    def assign_before_loop(name: str, value: Expression) -> Variable:
        variable = Variable(line, INT64, name)
        # `as_written` strips the value's implicit casts, which this explicit one replaces.
        as_int64 = nodes.Cast(line, INT64, nodes.as_written(value), implicit=False)
        setup.append(Assign(line, (variable,), as_int64))
        return variable

    counter = assign_before_loop(counter_name, loop.start)
    stop = loop.stop
    if _constant_int(stop) is None:
        stop = assign_before_loop(f"{counter_name}_stop", stop)
    step = loop.step
    if _constant_int(step) is None:
        step = assign_before_loop(f"{counter_name}_step", step)
    header = (
        nodes.If(line, _exit_condition(line, counter, stop, step), (nodes.Break(line),)),
        Assign(line, (loop.variable,), counter),
        Assign(line, (counter,), call("add", line, counter, step), compound=True),
    )
    return (*setup, nodes.While(line, literal(True, line), header + body))


def _unused_name(name: str, scope: Block) -> str:
    """Return `name`, with underscores added until no variable in `scope` has it."""
    taken = {node.name for node in walk(*scope) if isinstance(node, Variable)}
    while name in taken:
        name += "_"
    return name


def _exit_condition(line: int, counter: Variable, stop: Expression, step: Expression) -> Expression:
    """Return the test for whether `counter` has reached `stop`, going up or down by `step`."""
    reached_going_up = call("at_least", line, counter, stop)
    reached_going_down = call("at_most", line, counter, stop)
    constant_step = _constant_int(step)
    if constant_step is None:
        is_going_up = call("greater", line, step, literal(0, line))
        return nodes.Select(line, BOOL, is_going_up, reached_going_up, reached_going_down)
    return reached_going_up if constant_step > 0 else reached_going_down


def align_shared(node: nodes.Statement) -> Block:
    """Align shared arrays to 16 bytes, as CUDA C does, so that neighbouring loads can merge."""
    match node:
        case Assign(value=nodes.Allocate(type=Array(space="shared"), alignment=None) as array):
            return (replace(node, value=replace(array, alignment=16)),)
    return _rewrite_nested_blocks(align_shared, node)


def _constant_int(expression: Expression) -> int | None:
    """Return the value of an integer constant, or None for any other expression."""
    if isinstance(expression, nodes.Constant) and type(expression.value) is int:
        return expression.value
    return None


def _rewrite_block(rewrite: Pass, block: Block) -> Block:
    return tuple(replacement for statement in block for replacement in rewrite(statement))


def _rewrite_nested_blocks(rewrite: Pass, node: nodes.Statement) -> Block:
    """Return the statement `node`, with `rewrite` applied to its branches or its loop body."""
    if isinstance(node, nodes.If):
        node = replace(node, otherwise=_rewrite_block(rewrite, node.otherwise))
    if isinstance(node, nodes.If | For | nodes.While):
        node = replace(node, body=_rewrite_block(rewrite, node.body))
    return (node,)
