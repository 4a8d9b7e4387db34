"""`tilescope trace`: interprets a kernel on the CPU, and prints its counts and its findings.

A finding is a mistake or a slow pattern. A *sweep* traces the kernel at many awkward shapes, to
find the smallest that breaks it.
"""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from ...kernels.choices.choice import Choice
from ...kernels.pasted.sandbox import in_sandbox
from ...kernels.pasted.sweep import Sweep, with_shape
from ...kernels.source.job import Job
from ...kernels.source.saved import place_of, worded_for_file
from ...kernels.trace.findings import Finding, FindingKind, WrongCell
from ...kernels.trace.report import Report, report_built_in
from .arguments import named_kernel
from .output import console_safe, print_table, progress, say


def trace(args: Namespace) -> int:
    """Returns the exit status, which is 1 if the kernel is wrong or does not finish."""
    kernel = named_kernel(args)
    assert kernel
    sweep = None
    with progress() as bar:
        task = bar.add_task("Tracing", total=2 if args.sweep else 1)
        report = report_on(kernel)
        if args.sweep and report.block:  # there is no block if the text does not compile
            bar.update(task, advance=1, description="Trying awkward shapes")
            sweep = _sweep_of(kernel)
            report = _with_sweep_errors(report, sweep)
    if args.json:
        print(json.dumps(_as_json(kernel, report, sweep), indent=2))
    else:
        _print(kernel, report, sweep)
    if report.correct is False or report.errors or (sweep and sweep.stuck):
        return 1
    return 0


def report_on(kernel: Choice | Job) -> Report:
    """Traces a built-in kernel in this process, or a user's kernel in the sandbox."""
    if isinstance(kernel, Choice):
        return report_built_in(kernel)
    return in_sandbox("tilescope.kernels.pasted.verdicts:report", kernel)


def _sweep_of(kernel: Choice | Job) -> Sweep:
    """Traces the kernel at awkward shapes: those just below, at and above its tile's sides."""
    # A built-in kernel becomes a job at the shape of one tile.
    job = kernel.at(kernel.tile).job() if isinstance(kernel, Choice) else kernel
    return in_sandbox("tilescope.kernels.pasted.verdicts:swept", job, sweep=True)


def _with_sweep_errors(report: Report, sweep: Sweep) -> Report:
    """Adds the kinds of error that only the sweep found, between the errors and the speed notes."""
    known_kinds = {error.kind for error in report.errors}
    new_errors = [error for error in sweep.errors if error.kind not in known_kinds]
    if not sweep.shape or not new_errors:
        return report
    others = [finding for finding in report.findings if not finding.is_error]
    return replace(report, findings=[*report.errors, *with_shape(new_errors, sweep.shape), *others])


def _as_json(kernel: Choice | Job, report: Report, sweep: Sweep | None) -> dict[str, Any]:
    cell = report.wrong_cell
    result = {
        "kernel": report.kernel,
        "settings": kernel.settings if isinstance(kernel, Choice) else dict(kernel.values),
        "shape": str(kernel.shape),
        "block": str(report.block or ""),
        "grid": str(report.grid or ""),
        "correct": report.correct,
        "exact": True,  # nothing is ever estimated: a launch too large to count is refused
        "counts": asdict(report.counts),
        "findings": [finding_as_json(finding) for finding in report.findings],
        "wrong_cell": _cell_as_json(cell) if cell else None,
        # Each setting that a user's kernel was run with, and where it came from.
        "binding": [origin._asdict() for origin in report.origins],
    }
    if sweep:
        result["sweep"] = {
            "shape": str(sweep.shape) if sweep.shape else None,
            "tried": sweep.tried,
            "note": str(sweep),
        }
    return result


def finding_as_json(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind.value,
        "line": finding.line,
        "message": str(finding.message),
        "folded": finding.is_folded,  # it follows from another error
    }


def _cell_as_json(cell: WrongCell) -> dict[str, Any]:
    """Gives a wrong cell with the k of each `missing` product, and the factors of each `extra` one.

    The JSON cannot say which matrix a factor is from, so it lists only products of A and B.
    """
    products = zip(cell.extra, cell.roles, strict=True)
    extra = [factors for factors, roles in products if roles == ("A", "B")]
    return {"row": cell.row, "col": cell.col, "missing": cell.missing, "extra": extra}


def _print(kernel: Choice | Job, report: Report, sweep: Sweep | None) -> None:
    if isinstance(kernel, Choice):
        name, text = str(kernel), ""
    else:
        name, text = report.kernel or "The kernel", kernel.text
    title = f"{name} at {kernel.shape}"
    if report.block:
        title += f": {report.grid} blocks of {report.block} threads"
    say(title)
    for origin in report.origins:
        say(
            console_safe(
                f"  {origin.name} = {origin.value} ({worded_for_file(origin.source, text)})"
            )
        )
    say(f"Result: {_result(report)}\n")
    _print_counts(report)
    _print_findings(report.findings, text)
    if sweep:
        say(f"\n{sweep}")
    elif isinstance(kernel, Job) and not report.errors:
        say(f"\nOnly {kernel.shape} was checked; --sweep tries awkward shapes.")


def _result(report: Report) -> str:
    if any(error.kind is FindingKind.COMPILE_ERROR for error in report.errors):
        return "none, as it would not compile"
    if report.correct is None:
        return "not checked; the launch was counted from its regularity, not run whole"
    if not report.correct:
        has_run = report.counts.global_load_requests or report.wrong_cell
        return "WRONG" if has_run else "none"
    if report.errors:
        return "the numbers agree in this run, but the kernel has errors"
    return "matches NumPy"


def _print_counts(report: Report) -> None:
    counts = asdict(report.counts)
    if any(counts.values()):
        rows = [[name.replace("_", " "), f"{count:,}"] for name, count in counts.items()]
        print_table([["Counted, exact (shared loads as written)", "total"], *rows])


def _print_findings(findings: list[Finding], text: str) -> None:
    """Folded findings follow from other errors, so they are only named, after the last error."""
    shown = [finding for finding in findings if not finding.is_folded]
    folded = [
        f"{finding.kind} ({place_of(finding.line, text)})"
        for finding in findings
        if finding.is_folded
    ]
    error_count = sum(finding.is_error for finding in shown)
    for number, finding in enumerate(shown, 1):
        heading = f"{finding.severity}: {finding.kind}, {place_of(finding.line, text)}"
        say(console_safe(f"\n{heading}: {worded_for_file(finding.message, text)}", keep="\n"))
        if folded and number == error_count:
            say(f"  With it: {', '.join(folded)}.")
