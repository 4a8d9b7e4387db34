"""Traces a launch: runs it in the interpreter, and gathers its result, costs and findings."""

from dataclasses import replace

import numpy as np

from ..refusal import Refusal
from ..shape import Shape
from ..tree import nodes
from ..tree.binding import Launch
from ..tree.problem import Inputs, Role
from ..tree.types import FLOAT32, FLOAT64, Array, ElementType
from .checks import Checks
from .events import Access, Counts, Event, Hazard
from .interpreter import Interpreter
from .limits import MAX_MATRIX_ELEMENTS, MAX_THREADS, Budget
from .lineage import Lineage
from .machine import Machine
from .meter import Cost, Meter
from .result import Trace
from .threads import Threads
from .verdict import findings_of

MAX_LOGGED = 40_000_000  # events times threads. Beyond this the run goes on without a log.
MIN_THREADS_CHARGED = 256  # an event counts as at least this many threads towards MAX_LOGGED


def small_integers(shape: Shape) -> Inputs:
    """Returns inputs for the animation, which a viewer can multiply in their head."""
    M, N, K = shape
    random = np.random.default_rng(0)
    A = random.integers(1, 5, (M, K))
    B = random.integers(1, 5, (K, N))
    if M * N > 64 * 64:
        # Repeating the rows and columns lets a large scene's partial sums compress well.
        # The periods are primes, so that they do not line up with the usual tiles.
        A = A[np.arange(M) % 13]
        B = B[:, np.arange(N) % 11]
    return Inputs(A, B, np.zeros((M, N)))


def probing_inputs(launch: Launch) -> Inputs:
    """Returns inputs that expose mistakes: exact in float32, and with no zero to hide a product."""
    _refuse_if_too_large(launch)
    random = np.random.default_rng(0)
    binding = launch.binding
    # Positive whole numbers are the easiest to follow. Halves and negative numbers are used only
    # if the kernel has an operation whose effect would otherwise go unseen.
    has_floats = all(matrix.element.kind == "float" for matrix in binding.matrices.values())
    unit = 0.5 if has_floats and any(map(_may_drop_a_fraction, launch.nodes())) else 1
    A, B, C = (_shuffled_matrix(random, launch.shape.of(role)) * unit for role in "ABC")
    if any(map(_may_drop_a_sign, launch.nodes())):
        A, B = (matrix * random.choice([-1, 1], matrix.shape) for matrix in (A, B))
    if not binding.factor("beta"):
        C = np.zeros_like(C)
    return Inputs(A, B, C, *binding.alpha_beta(alpha=2.0, beta=-1.0))


def _refuse_if_too_large(launch: Launch) -> None:
    M, N, K = launch.shape
    if max(M * K, K * N, M * N) > MAX_MATRIX_ELEMENTS or launch.threads > MAX_THREADS:
        raise Refusal(
            f"{launch.shape} with {launch.threads:,} threads is too large to trace: the limits are "
            f"{MAX_MATRIX_ELEMENTS:,} elements a matrix and {MAX_THREADS:,} threads. "
            "Mistakes show best on a small ragged shape such as 50x70x33."
        )


def _shuffled_matrix(random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Returns a matrix of the numbers 1 to 7 in random order.

    Each number is used equally often, so that even a tiny matrix is not symmetric by luck.
    """
    numbers = np.resize(random.permutation(7) + 1, shape[0] * shape[1])
    return random.permutation(numbers).reshape(shape)


def _may_drop_a_fraction(node: nodes.Node) -> bool:
    """Returns whether a node rounds a float, or declares an array of integers that could."""
    match node:
        case nodes.Cast(_, ElementType() as target, value, implicit=False):
            return target.is_integer and value.type in (FLOAT32, FLOAT64)
        case nodes.Allocate(type=Array(element)):
            return element.is_integer
    return isinstance(node, nodes.Call) and node.operation.drops_fraction


def _may_drop_a_sign(node: nodes.Node) -> bool:
    """Returns whether a node compares floats, or applies a function such as abs or max to them.

    That is any call on floats other than arithmetic, a memory access, `ceil` and `floor`.
    """
    return (
        isinstance(node, nodes.Call)
        and not node.operation.flops
        and not node.operation.access
        and any(argument.type in (FLOAT32, FLOAT64) for argument in node.arguments)
        and node.operation.name not in ("ceil", "floor")
    )


class _Recorder:
    """The listener of a run. It hands each event to the meter, the checks and the log."""

    def __init__(self, meter: Meter | None, checks: Checks | None, max_events: int) -> None:
        self.meter = meter
        self.checks = checks
        self.max_events = max_events
        self.moment = 0  # the number of events so far, logged or not, apart from hazards
        self.events: list[Event] = []
        self.costs: dict[Access, Cost] = {}

    def on_event(self, event: Event) -> None:
        cost = self.meter.add(event) if self.meter and type(event) is Access else None
        if self.checks:
            self.checks.on_event(event, self.moment, cost)
        if isinstance(event, Hazard):  # a possible mistake, which only the checks need
            return
        self.moment += 1
        if self.moment <= self.max_events:
            self.events.append(event)
            if cost and isinstance(event, Access):
                self.costs[event] = cost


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
    """Runs a launch with all of its threads, on `inputs` or else on `probing_inputs`.

    `log` keeps the events, for the animation.
    `check` looks for mistakes and slow patterns, which become the trace's findings.
    `follow` records how each value was computed, so that a wrong cell of C can be explained.
    `count` counts sectors and wavefronts, without which there are no findings about slow accesses.
    `budget` limits how long the run may take.
    """
    inputs = _rounded(inputs or probing_inputs(launch), launch.inputs)
    matrices: dict[Role, np.ndarray] = {"A": inputs.A, "B": inputs.B, "C": inputs.C}
    threads = Threads(launch.block, launch.grid)
    meter = Meter(threads)
    for earlier in launch.earlier:  # kernels that run first, such as one that scales C
        earlier_run = trace(earlier, replace(inputs, C=matrices["C"]), count=count, budget=budget)
        matrices["C"] = earlier_run.C
        meter.counts += earlier_run.counts

    checks = Checks(threads, launch.vocabulary) if check else None
    max_events = MAX_LOGGED // max(launch.threads, MIN_THREADS_CHARGED) if log else 0
    recorder = _Recorder(meter if count else None, checks, max_events)
    machine = Machine(
        launch,
        threads,
        recorder.on_event,
        matrices,
        follows_origins=log,
        reports_hazards=check,
        lineage=Lineage() if follow else None,
    )
    Interpreter(machine, budget).run(inputs.alpha, inputs.beta)

    results = {}
    writers = {}
    for role, matrix in matrices.items():
        results[role], writers[role] = machine.read_back(role, matrix.shape)
    run = Trace(
        launch=launch,
        threads=threads,
        inputs=inputs,
        C=results["C"],
        writers=writers,
        buffers=(*machine.matrices.values(), *machine.shared),
        events=tuple(recorder.events),
        is_whole=recorder.moment == len(recorder.events),
        costs=recorder.costs,
        counts=meter.counts,
        findings=[],
        lineage=machine.lineage,
    )
    return replace(run, findings=findings_of(run, checks)) if checks else run


def _rounded(inputs: Inputs, element: ElementType) -> Inputs:
    """Rounds A and B to their element type, so that the reference sees what the kernel sees."""
    if not element.is_low_precision:
        return inputs
    return replace(inputs, A=element.rounded(inputs.A), B=element.rounded(inputs.B))


def count_accesses(launch: Launch, weights: np.ndarray | None = None) -> Counts:
    """Counts a launch's accesses without computing values, so no index may depend on a value.

    The kernels that run before it (`launch.earlier`) are not counted. `weights` says how many
    blocks of the real launch each block stands for.
    """
    threads = Threads(launch.block, launch.grid)
    meter = Meter(threads, weights)

    def on_event(event: Event) -> None:
        if type(event) is Access:
            meter.add(event)

    Interpreter(Machine(launch, threads, on_event)).run(alpha=1.0, beta=0.0)
    return meter.counts
