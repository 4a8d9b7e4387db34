"""Runs a launch, and hands each event to the meter, the checks and the log."""

from dataclasses import replace

import numpy as np

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.trace.checks import Checks
from tilescope.kernels.trace.events import Access, Counts, Event, Hazard
from tilescope.kernels.trace.interpreter import Interpreter
from tilescope.kernels.trace.limits import MAX_MATRIX_ELEMENTS, MAX_THREADS, Budget
from tilescope.kernels.trace.lineage import Lineage
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.meter import Cost, Meter
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.trace.threads import Threads
from tilescope.kernels.trace.verdict import findings_of
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch, Role
from tilescope.kernels.tree.problem import Inputs
from tilescope.kernels.tree.types import FLOAT32, FLOAT64, Array, ElementType

MAX_LOGGED = 40_000_000  # events times threads; the run goes on past it, unlogged


def small_integers(shape: Shape) -> Inputs:
    """Numbers that a viewer can multiply in their head."""
    M, N, K = shape
    random = np.random.default_rng(0)
    A, B = random.integers(1, 5, (M, K)), random.integers(1, 5, (K, N))
    if M * N > 64 * 64:  # repeats, so that a large picture's partial sums pack small
        A, B = A[np.arange(M) % 13], B[:, np.arange(N) % 11]
    return Inputs(A, B, np.zeros((M, N)))


def probing_inputs(launch: Launch) -> Inputs:
    """Small and exact in float32, with no zero to hide a product."""
    M, N, K = launch.shape
    if max(M * K, K * N, M * N) > MAX_MATRIX_ELEMENTS or launch.threads > MAX_THREADS:
        raise Refusal(
            f"{launch.shape} with {launch.threads:,} threads is too large to trace: the limits are "
            f"{MAX_MATRIX_ELEMENTS:,} elements a matrix and {MAX_THREADS:,} threads. "
            "Mistakes show best on a small ragged shape such as 50x70x33."
        )
    random, binding = np.random.default_rng(0), launch.binding
    # Whole numbers are easier to follow, but would hide a value that is cast to an integer.
    has_floats = all(matrix.element.kind == "float" for matrix in binding.matrices.values())
    unit = 0.5 if has_floats and any(map(_may_drop_a_fraction, launch.nodes())) else 1
    A, B, C = (_shuffled(random, launch.shape.of(role)) * unit for role in "ABC")
    if any(map(_may_drop_a_sign, launch.nodes())):
        A, B = (matrix * random.choice([-1, 1], matrix.shape) for matrix in (A, B))
    return Inputs(A, B, C * bool(binding.factor("beta")), *binding.alpha_beta(2.0, -1.0))


def _shuffled(random: np.random.Generator, sides: tuple[int, int]) -> np.ndarray:
    """1 to 7, each as often as the others, so that even a tiny matrix is not symmetric by luck."""
    numbers = np.resize(random.permutation(7) + 1, sides[0] * sides[1])
    return random.permutation(numbers).reshape(sides)


def _may_drop_a_fraction(node: nodes.Node) -> bool:
    match node:
        case nodes.Cast(_, ElementType() as to, value, False):
            return to.is_integer and value.type in (FLOAT32, FLOAT64)
        case nodes.Allocate(type=Array(element)):
            return element.is_integer
    return isinstance(node, nodes.Call) and node.operation.drops_fraction


def _may_drop_a_sign(node: nodes.Node) -> bool:
    """A test on a float, or a function such as abs or max."""
    return (
        isinstance(node, nodes.Call)
        and not node.operation.flops
        and not node.operation.access
        and any(argument.type in (FLOAT32, FLOAT64) for argument in node.arguments)
        and node.operation.name not in ("ceil", "floor")
    )


def trace(
    launch: Launch,
    inputs: Inputs | None = None,
    *,
    log: bool = False,
    check: bool = False,
    follow: bool = False,
    count: bool = True,
    budget: Budget | None = None,
) -> Trace:
    """`log` keeps events for the player. `check` finds mistakes, and `follow` explains them.

    Without `count` there are no counts and no speed findings, which is quicker.
    """
    inputs = inputs or probing_inputs(launch)
    if launch.inputs.is_low_precision:
        A, B = launch.inputs.rounded(inputs.A), launch.inputs.rounded(inputs.B)
        inputs = replace(inputs, A=A, B=B)
    matrices: dict[Role, np.ndarray] = {"A": inputs.A, "B": inputs.B, "C": inputs.C}
    threads = Threads(launch.block, launch.grid)
    meter, checks = Meter(threads), Checks(threads, launch.vocabulary)
    for earlier in launch.earlier:
        before = trace(earlier, replace(inputs, C=matrices["C"]), count=count, budget=budget)
        matrices["C"], meter.counts = before.C, meter.counts + before.counts
    room, moment = MAX_LOGGED // max(launch.threads, 256) if log else 0, 0
    events: list[Event] = []
    costs: dict[Access, Cost] = {}

    def listen(event: Event) -> None:
        nonlocal moment
        cost = meter.add(event) if count and type(event) is Access else None
        if check:
            checks.see(event, moment, cost)
        if isinstance(event, Hazard):
            return
        if (moment := moment + 1) <= room:
            events.append(event)
            if cost and isinstance(event, Access):
                costs[event] = cost

    lineage = Lineage() if follow else None
    machine = Machine(launch, threads, listen, matrices, log, check, lineage)
    Interpreter(machine, budget).run(inputs.alpha, inputs.beta)
    outcomes = {role: machine.outcome(role, given.shape) for role, given in matrices.items()}
    run = Trace(
        launch=launch,
        threads=threads,
        inputs=inputs,
        C=outcomes["C"][0],
        writers={role: writers for role, (_, writers) in outcomes.items()},
        buffers=(*machine.matrices.values(), *machine.shared),
        events=tuple(events),
        is_whole=moment == len(events),
        costs=costs,
        counts=meter.counts,
        findings=[],
        lineage=lineage,
    )
    return replace(run, findings=findings_of(run, checks)) if check else run


def count_accesses(launch: Launch, weights: np.ndarray | None = None) -> Counts:
    """Runs with no values, so no index may depend on one, and without the earlier launches.

    `weights` is as for Meter.
    """
    meter = Meter(threads := Threads(launch.block, launch.grid), weights)
    machine = Machine(launch, threads, lambda event: type(event) is Access and meter.add(event))
    Interpreter(machine).run(1.0, 0.0)
    return meter.counts
