"""The findings that can only be made once a run has ended."""

import numpy as np

from tilescope.kernels.trace.checks import Checks
from tilescope.kernels.trace.findings import KINDS, Finding
from tilescope.kernels.trace.result import Inputs, Trace


def findings_of(run: Trace, checks: Checks) -> list[Finding]:
    busiest = [line for line, _ in checks.float64_flops.most_common(1)]
    found = [f for f in checks.found.values() if f.kind != "float64" or f.line in busiest]
    writers, wrong = run.writers["C"], run.wrong
    last_store = checks.last_store or (run.launch.kernel.line, 0)
    if (stored_wrong := wrong & (writers >= 0)).any():
        found += _unwritten_reads(run, checks, np.isin(run.threads.id, writers[wrong]))
        found.append(_wrong(run, stored_wrong, *last_store))
    if (writers < 0).any():
        found.append(_unwritten(run, writers < 0, *last_store))
    return sorted(found, key=lambda finding: (KINDS.index(finding.kind), finding.moment))


def _unwritten_reads(run: Trace, checks: Checks, spoiled: np.ndarray) -> list[Finding]:
    """The reads by threads whose result is wrong; if there are none, any."""
    for among in (spoiled, True):
        found = []
        for (line, buffer), reads in checks.suspects.items():
            for moment, read in [(m, r) for m, r in reads if np.any(among & r.mask)][:1]:
                thread = run.threads.first(among & read.mask)
                address = run.threads.of(read.address, thread)
                fix = (
                    "Set it to 0 first: a local array starts with garbage."
                    if buffer.space == "local"
                    else "Every thread must load its share of the tile, even one outside C: "
                    "do not return early, and store 0 past the edge."
                )
                who = run.threads.name(thread).capitalize()
                message = f"{who} reads {buffer.spell(address)}, which nothing has written. {fix}"
                place = buffer.name, address
                found.append(Finding("unwritten-read", line, message, moment, thread, place))
        if found:
            break
    return found


def _unwritten(run: Trace, missing: np.ndarray, line: int, moment: int) -> Finding:
    launch, name = run.launch, run.launch.binding.matrices["C"].name
    row, col = np.argwhere(missing)[0]
    if missing.all():
        fix = f"Store each thread's sum in `{name}`, and check that its guard can be true."
    else:
        fix = (
            f"The grid is {launch.grid} blocks of {launch.block} threads: round it up, so that "
            "every cell has a thread, and check the guard on the store."
        )
    message = (
        f"No thread stores row {row}, column {col} of {name}; {missing.sum():,} of its "
        f"{missing.size:,} cells are never written. {fix}"
    )
    return Finding("unwritten-output", line, message, moment)


def _wrong(run: Trace, wrong: np.ndarray, line: int, moment: int) -> Finding:
    (row, col), C, inputs = np.argwhere(wrong)[0], run.C, run.inputs
    got, right, thread = C[row, col], inputs.expected()[row, col], int(run.writers["C"][row, col])
    why = _likely_slip(C, wrong, inputs) or (
        f"Mend any finding above; then check that this thread multiplies row {row} of A "
        f"by column {col} of B."
    )
    who = run.threads.name(thread).capitalize()
    message = (
        f"{who} leaves {got:g} in row {row}, column {col} of "
        f"{run.launch.binding.matrices['C'].name}, where NumPy "
        f"has {right:g}; {wrong.sum():,} of {wrong.size:,} cells are wrong. {why}"
    )
    return Finding("wrong-result", line, message, moment, thread)


def _likely_slip(C: np.ndarray, wrong: np.ndarray, inputs: Inputs) -> str | None:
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
