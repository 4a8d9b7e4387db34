"""Traces a whole launch with real values and checks the result against NumPy."""

import ast
from dataclasses import dataclass

import numpy as np

from kernels.refusal import Refusal
from kernels.shape import Shape
from kernels.source.fold import value_of
from kernels.source.launch import Launch
from kernels.trace.events import Finding
from kernels.trace.interpreter import Interpreter
from kernels.trace.limits import MAX_MATRIX_ELEMENTS, MAX_THREADS, Budget
from kernels.trace.machine import Machine
from kernels.trace.verdict import findings_of, wrong_cells


@dataclass(frozen=True)
class Inputs:
    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    alpha: float = 1.0
    beta: float = 0.0


@dataclass(frozen=True)
class Trace:
    machine: Machine
    inputs: Inputs
    C: np.ndarray
    correct: bool
    findings: list[Finding]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]


def small_integers(shape: Shape) -> Inputs:
    """Numbers that a viewer can multiply in their head."""
    M, N, K = shape
    random = np.random.default_rng(0)
    return Inputs(random.integers(1, 5, (M, K)), random.integers(1, 5, (K, N)), np.zeros((M, N)))


def probing_inputs(launch: Launch) -> Inputs:
    """Small and exact in float32, with no zero to hide a product."""
    M, N, K = launch.shape
    if max(M * K, K * N, M * N) > MAX_MATRIX_ELEMENTS or launch.threads > MAX_THREADS:
        raise Refusal(
            f"{launch.shape} with {launch.threads:,} threads is too large to trace: the limits are "
            f"{MAX_MATRIX_ELEMENTS:,} elements a matrix and {MAX_THREADS:,} threads. "
            "Mistakes show best on a small ragged shape such as 50x70x33."
        )
    random = np.random.default_rng(0)
    # Whole numbers are easier to follow, but would hide a value that is cast to an integer.
    names = {str(value_of(node)) for f in launch.functions.values() for node in ast.walk(f)}
    unit = 0.5 if any("int" in name or name in ("round", "math.floor") for name in names) else 1
    A, B, C = (random.integers(1, 8, sides) * unit for sides in [(M, K), (K, N), (M, N)])
    return Inputs(A, B, C * ("beta" in launch.factors), *launch.alpha_beta(2.0, -1.0))


def trace(
    launch: Launch,
    inputs: Inputs | None = None,
    *,
    log: bool = False,
    check: bool = False,
    budget: Budget | None = None,
) -> Trace:
    """`log` keeps the events for the player; `check` looks for mistakes."""
    inputs = inputs or probing_inputs(launch)
    machine = Machine(launch, (inputs.A, inputs.B, inputs.C), log, check)
    Interpreter(launch, machine, budget).run(inputs.alpha, inputs.beta)
    C = machine.matrices[2].data.reshape(inputs.C.shape)
    wrong = wrong_cells(C, inputs)
    return Trace(machine, inputs, C, not wrong.any(), findings_of(machine, C, wrong, inputs))
