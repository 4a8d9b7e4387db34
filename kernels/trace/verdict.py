"""The findings that can only be made once a run has ended."""

from typing import TYPE_CHECKING

import numpy as np

from kernels.trace.events import KINDS, Finding
from kernels.trace.machine import Machine

if TYPE_CHECKING:
    from kernels.trace.run import Inputs


def expected(inputs: "Inputs") -> np.ndarray:
    return inputs.alpha * (inputs.A.astype(np.float64) @ inputs.B) + inputs.beta * inputs.C


def wrong_cells(C: np.ndarray, inputs: "Inputs") -> np.ndarray:
    """The tolerance follows the size of the terms, not of their sum. NaN is wrong."""
    size = abs(inputs.alpha) * (np.abs(inputs.A).astype(np.float64) @ np.abs(inputs.B))
    size += np.abs(inputs.beta * inputs.C)
    return ~(np.abs(C - expected(inputs)) <= 3e-7 * np.sqrt(inputs.A.shape[1] + 4) * size)


def findings_of(
    machine: Machine, C: np.ndarray, wrong: np.ndarray, inputs: "Inputs"
) -> list[Finding]:
    checks = machine.checks
    if not checks:
        return []
    busiest = [line for line, _ in checks.float64_uses.most_common(1)]
    found = [f for f in checks.found.values() if f.kind != "float64" or f.line in busiest]
    writers = machine.matrices[2].written.reshape(C.shape)
    if np.isnan(C).any():
        spoiled = np.isin(machine.threads.id, writers[np.isnan(C)])
        guilty = [f for f, readers in checks.suspects.values() if np.any(spoiled & readers)]
        found += [f for f in guilty or [f for f, _ in checks.suspects.values()] if f not in found]
    if (writers < 0).any():
        found.append(_unwritten(machine, writers < 0))
    if (wrong & (writers >= 0)).any():
        found.append(_wrong(machine, C, wrong & (writers >= 0), writers, inputs))
    return sorted(found, key=lambda finding: (KINDS.index(finding.kind), finding.moment))


def _last_store(machine: Machine) -> tuple[int, int]:
    return machine.stores_to_c[-1] if machine.stores_to_c else (machine.launch.kernel.lineno, 0)


def _unwritten(machine: Machine, missing: np.ndarray) -> Finding:
    launch, name = machine.launch, machine.matrices[2].name
    row, col = np.argwhere(missing)[0]
    if missing.all():
        fix = (
            f"The arrays are taken as A, B and C in the order of the parameters, so `{name}` is C."
        )
    else:
        fix = (
            f"The grid is {launch.grid} blocks of {launch.block} threads: round it up, so that "
            "every cell has a thread, and check the guard on the store."
        )
    line, moment = _last_store(machine)
    message = (
        f"No thread stores row {row}, column {col} of {name}; {missing.sum():,} of its "
        f"{missing.size:,} cells are never written. {fix}"
    )
    return Finding("unwritten-output", line, message, moment)


def _wrong(
    machine: Machine, C: np.ndarray, wrong: np.ndarray, writers: np.ndarray, inputs: "Inputs"
) -> Finding:
    row, col = np.argwhere(wrong)[0]
    got, right, thread = C[row, col], expected(inputs)[row, col], int(writers[row, col])
    terms = inputs.alpha * inputs.A[row] * inputs.B[:, col]
    summed, K = got - inputs.beta * inputs.C[row, col], len(terms)
    first = np.flatnonzero(np.isclose(np.cumsum(terms), summed))
    last = np.flatnonzero(np.isclose(np.cumsum(terms[::-1]), summed))
    if np.isnan(got):
        why = "It is built from a value that was never written."
    elif len(first):
        why = (
            f"That is the sum of only the first {first[0] + 1} of the {K} products: make the "
            "loop cover all of K, rounding the number of steps up."
        )
    elif len(last):
        why = (
            f"That is the sum of only the last {last[0] + 1} of the {K} products: add with +=, "
            "and set the sum to zero once, before the loop over K."
        )
    elif inputs.beta and np.isclose(got, terms.sum()):
        why = "The term beta * C is missing."
    else:
        why = (
            "Mend any finding above; then check that this thread multiplies row "
            f"{row} of A by column {col} of B."
        )
    line, moment = _last_store(machine)
    who = machine.threads.name(thread).capitalize()
    message = (
        f"{who} leaves {got:g} in row {row}, column {col} of "
        f"{machine.matrices[2].name}, where NumPy "
        f"has {right:g}; {wrong.sum():,} of {wrong.size:,} cells are wrong. {why}"
    )
    return Finding("wrong-result", line, message, moment, thread)
