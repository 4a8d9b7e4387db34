"""The findings that can only be made once a run has ended."""

from typing import TYPE_CHECKING

import numpy as np

from kernels.trace.checks import Checks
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
    if (wrong & (writers >= 0)).any():
        found += _unwritten_reads(machine, checks, np.isin(machine.threads.id, writers[wrong]))
    if (writers < 0).any():
        found.append(_unwritten(machine, writers < 0))
    if (wrong & (writers >= 0)).any():
        found.append(_wrong(machine, C, wrong & (writers >= 0), writers, inputs))
    return sorted(found, key=lambda finding: (KINDS.index(finding.kind), finding.moment))


def _unwritten_reads(machine: Machine, checks: Checks, spoiled: np.ndarray) -> list[Finding]:
    """The reads by threads whose result is wrong; if there are none, any."""
    for among in (spoiled, True):
        found = []
        for (line, buffer), reads in checks.suspects.items():
            if read := next((r for r in reads if np.any(among & r.readers)), None):
                thread = machine.threads.first(among & read.readers)
                address = machine.threads.of(read.address, thread)
                fix = (
                    "Set it to 0 first: a local array starts with garbage."
                    if buffer.space == "local"
                    else "Every thread must load its share of the tile, even one outside C: "
                    "do not return early, and store 0 past the edge."
                )
                who = machine.threads.name(thread).capitalize()
                message = f"{who} reads {buffer.element(address)}, which nothing has written. {fix}"
                place = buffer.name, address
                found.append(Finding("unwritten-read", line, message, read.moment, thread, place))
        if found:
            break
    return found


def _last_store(machine: Machine) -> tuple[int, int]:
    return machine.stores_to_c[-1] if machine.stores_to_c else (machine.launch.kernel.lineno, 0)


def _unwritten(machine: Machine, missing: np.ndarray) -> Finding:
    launch, name = machine.launch, machine.matrices[2].name
    row, col = np.argwhere(missing)[0]
    if missing.all():
        fix = f"Store each thread's sum in `{name}`, and check that its guard can be true."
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
    why = _likely_slip(C, wrong, inputs) or (
        f"Mend any finding above; then check that this thread multiplies row {row} of A "
        f"by column {col} of B."
    )
    line, moment = _last_store(machine)
    who = machine.threads.name(thread).capitalize()
    message = (
        f"{who} leaves {got:g} in row {row}, column {col} of "
        f"{machine.matrices[2].name}, where NumPy "
        f"has {right:g}; {wrong.sum():,} of {wrong.size:,} cells are wrong. {why}"
    )
    return Finding("wrong-result", line, message, moment, thread)


def _likely_slip(C: np.ndarray, wrong: np.ndarray, inputs: "Inputs") -> str | None:
    """A classic slip, if it explains the first few wrong cells alike."""
    rows, cols = (axis[:16] for axis in np.nonzero(wrong))
    got, terms = C[rows, cols], inputs.alpha * inputs.A[rows] * inputs.B.T[cols]
    summed, K = (got - inputs.beta * inputs.C[rows, cols])[:, None], terms.shape[1]
    first, last = (
        np.flatnonzero(np.isclose(np.cumsum(part, axis=1), summed).all(axis=0)) + 1
        for part in (terms, terms[:, ::-1])
    )
    if np.isnan(got[0]):
        return "It is built from a value that was never written."
    if len(first):
        return (
            f"That is the sum of only the first {first[0]} of the {K} products: make the loop "
            "cover all of K, rounding the number of steps up."
        )
    if len(last):
        return (
            f"That is the sum of only the last {last[0]} of the {K} products: start the loop at "
            "0, add with +=, and zero the sum only once, before the loop."
        )
    if inputs.beta and np.allclose(got, terms.sum(axis=1)):
        return "The term beta * C is missing."
    return None
