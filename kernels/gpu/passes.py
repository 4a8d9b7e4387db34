"""Rewrites a kernel's typed tree (the IR) so that Numba compiles it to fast machine code.

Without these passes, Numba runs a coalesced kernel four times slower than CUDA C does, which hides
the cost of uncoalesced access. The passes change no index and no memory access. compile.py calls
`lower_for_gpu` on every kernel, whether it is built in or a user's.

A `Launch` holds the kernel's tree, its device functions and its `binding`, which gives the value or
matrix of each parameter, the block and the grid. Every node's first field is its line in the
source. `call(name, line, *arguments)` builds a node that applies the named operation.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..tree import nodes
from ..tree.binding import Binding, Launch
from ..tree.nodes import Assign, Expression, For, Variable, call, literal, walk
from ..tree.operations import BARRIER
from ..tree.problem import ROLES
from ..tree.types import BOOL, FLOAT32, INT64, Array

MAX_UNROLLED_TRIPS = 32  # a loop with more iterations is left as a loop
SHARED_ALIGNMENT_BYTES = 16  # the width of the widest load

Statements = tuple[nodes.Statement, ...]
Pass = Callable[[nodes.Statement], Statements]  # returns the statements that replace one statement


def lower_for_gpu(launch: Launch) -> Launch:
    """Return `launch` after all the passes. Its kernel then takes (A, B, C, alpha, beta)."""
    device_functions = {
        name: _run_passes(helper) for name, helper in launch.device_functions.items()
    }
    return replace(
        launch, kernel=_run_passes(specialise_to_launch(launch)), device_functions=device_functions
    )


def _run_passes(function: nodes.Function) -> nodes.Function:
    body = function.body
    for rewrite in (unroll, for_to_while, align_shared):
        body = _rewrite_statements(rewrite, body)
    return replace(function, body=body)


def specialise_to_launch(launch: Launch) -> nodes.Function:
    """Return the kernel with a prologue that tells the compiler all that the launch fixes.

    The new kernel takes (A, B, C, alpha, beta), under the names that the source gives them. Any
    other parameter, such as a size, becomes a variable with a constant value.
    """
    line = launch.kernel.line
    prologue = (
        *_bound_indices(launch.binding, line),
        *_fix_matrix_shapes(launch.binding, line),
        *_fix_scalar_values(launch.binding, line),
    )
    parameters = _standard_parameters(launch.binding, line)
    return replace(launch.kernel, parameters=parameters, body=prologue + launch.kernel.body)


def _bound_indices(binding: Binding, line: int) -> Iterator[nodes.Statement]:
    """Yield statements such as `assume(threadIdx.x, 32)`, which promises 0 <= threadIdx.x < 32."""
    for axis, threads, blocks in zip("xyz", binding.block, binding.grid, strict=True):
        for index, limit in ((f"threadIdx.{axis}", threads), (f"blockIdx.{axis}", blocks)):
            assumption = call("assume", line, call(index, line), literal(limit, line))
            yield nodes.Evaluate(line, assumption)


def _fix_matrix_shapes(binding: Binding, line: int) -> Iterator[nodes.Statement]:
    """Yield statements such as `A = with_shape(A, (64, 32))`, which makes A's strides constant."""
    for role in ROLES:  # "A", "B" and "C"
        matrix = binding.matrices[role]
        array = Variable(line, matrix.type, matrix.name)
        shape_tuple = nodes.pack(line, *(literal(side, line) for side in matrix.shape))
        yield Assign(line, (array,), call("with_shape", line, array, shape_tuple))


def _fix_scalar_values(binding: Binding, line: int) -> Iterator[nodes.Statement]:
    """Yield a statement such as `n = 64` for each scalar parameter except alpha and beta."""
    for scalar in binding.scalars:
        is_alpha_or_beta = scalar.is_factor
        if not is_alpha_or_beta and scalar.value is not None:
            variable = Variable(line, scalar.type, scalar.name)
            yield Assign(line, (variable,), literal(scalar.value, line))


def _standard_parameters(binding: Binding, line: int) -> tuple[Variable, ...]:
    """Return (A, B, C, alpha, beta), with an unused parameter if the kernel lacks alpha or beta."""
    matrices = [binding.matrices[role] for role in ROLES]
    parameters = [Variable(line, matrix.type, matrix.name) for matrix in matrices]
    for role in ("alpha", "beta"):
        declared = binding.factor(role)  # the kernel's own parameter for it, or None
        name = declared.name if declared else f"unused_{role}"
        parameters.append(Variable(line, FLOAT32, name))
    return tuple(parameters)


def unroll(node: nodes.Statement) -> Statements:
    """Unroll a short outer loop with constant bounds, but not the loops inside it."""
    if isinstance(node, For):
        values = _values_to_unroll(node)
        if values:
            statements: list[nodes.Statement] = []
            for value in values:
                statements.append(Assign(node.line, (node.variable,), literal(value, node.line)))
                statements.extend(node.body)
            return tuple(statements)
    return _rewrite_nested_statements(unroll, node)


def _values_to_unroll(loop: For) -> range | None:
    """Return the values of the loop's variable if the loop should be unrolled, or else None.

    The compiler unrolls innermost loops by itself, but gives up on the loops around them.
    """
    start, stop, step = map(_constant_int, (loop.start, loop.stop, loop.step))
    if start is None or stop is None or not step:
        return None
    body_nodes = list(walk(*loop.body))
    if any(map(_prevents_unrolling, body_nodes)):
        return None
    # A call of a device function (an `Invoke`) counts as an inner loop, since it may contain one.
    is_outer_loop = any(type(node) in (For, nodes.Invoke) for node in body_nodes)
    values = range(start, stop, step)
    is_too_long = bool(values[MAX_UNROLLED_TRIPS:])  # len() would overflow on a huge range
    if is_too_long or not is_outer_loop:
        return None
    return values


def _prevents_unrolling(node: object) -> bool:
    """Return whether `node` keeps the loop around it from being unrolled.

    `break` and `continue` need their loop, and each copy of an allocation would be a new array. A
    barrier marks the long loop over K steps, whose large body is not worth copying.
    """
    if isinstance(node, nodes.Call):
        return node.operation is BARRIER
    return isinstance(node, nodes.Break | nodes.Continue | nodes.Allocate)


def for_to_while(loop: nodes.Statement) -> Statements:
    """Rewrite a `for` loop as a `while` loop, which Numba compiles without a range iterator.

    `for i in range(0, 8, 2): BODY` becomes the code below. The counter advances before BODY, so
    that `continue` works. It is a new variable, so that BODY may assign to `i`.

        i_next = int64(0)
        while True:
            if i_next >= 8: break
            i = i_next
            i_next += 2
            BODY
    """
    if not isinstance(loop, For):
        return _rewrite_nested_statements(for_to_while, loop)
    line = loop.line
    body = _rewrite_statements(for_to_while, loop.body)
    counter_name = _unused_name(f"{loop.variable.name}_next", (loop, *body))
    setup = []

    def assign_before_loop(name: str, value: Expression) -> Variable:
        variable = Variable(line, INT64, name)
        as_int64 = nodes.Cast(line, INT64, nodes.without_implicit_casts(value), implicit=False)
        setup.append(Assign(line, (variable,), as_int64))
        return variable

    counter = assign_before_loop(counter_name, loop.start)
    # `range` evaluates its arguments once, so those that are not constant are saved in variables.
    stop = loop.stop
    if _constant_int(stop) is None:
        stop = assign_before_loop(f"{counter_name}_stop", stop)
    step = loop.step
    if _constant_int(step) is None:
        step = assign_before_loop(f"{counter_name}_step", step)
    header = (
        nodes.If(line, _exit_condition(line, counter, stop, step), (nodes.Break(line),)),
        Assign(line, (loop.variable,), counter),
        Assign(line, (counter,), call("add", line, counter, step), is_compound=True),  # shown as +=
    )
    return (*setup, nodes.While(line, literal(True, line), header + body))


def _unused_name(name: str, scope: Statements) -> str:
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


def align_shared(node: nodes.Statement) -> Statements:
    """Align shared arrays to 16 bytes, as CUDA C does, so that neighbouring loads can merge."""
    match node:
        case Assign(value=nodes.Allocate(type=Array(space="shared"), alignment=None) as array):
            return (replace(node, value=replace(array, alignment=SHARED_ALIGNMENT_BYTES)),)
    return _rewrite_nested_statements(align_shared, node)


def _constant_int(expression: Expression) -> int | None:
    """Return the value of an integer constant, or None for any other expression."""
    if isinstance(expression, nodes.Constant) and type(expression.value) is int:
        return expression.value
    return None


def _rewrite_statements(rewrite: Pass, statements: Statements) -> Statements:
    """Return `statements`, with each one replaced by what `rewrite` makes of it."""
    rewritten: list[nodes.Statement] = []
    for statement in statements:
        rewritten.extend(rewrite(statement))
    return tuple(rewritten)


def _rewrite_nested_statements(rewrite: Pass, node: nodes.Statement) -> Statements:
    """Return the statement `node`, with `rewrite` applied to its branches or its loop body."""
    if isinstance(node, nodes.If):
        node = replace(node, otherwise=_rewrite_statements(rewrite, node.otherwise))
    if isinstance(node, nodes.If | For | nodes.While):
        node = replace(node, body=_rewrite_statements(rewrite, node.body))
    return (node,)
