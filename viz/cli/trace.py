"""`tilescope trace`."""

import json
from argparse import Namespace
from dataclasses import asdict, replace

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.trace.diagnose import Sweep
from tilescope.kernels.trace.report import Report, report_built_in
from tilescope.kernels.trace.sandbox import in_sandbox
from tilescope.viz.cli.arguments import subject
from tilescope.viz.cli.output import print_table, progress, say


def trace(args: Namespace) -> int:
    what, swept = subject(args), None
    assert what
    with progress() as bar:
        task = bar.add_task("Tracing", total=1 + args.sweep)
        report: Report = (
            report_built_in(what)
            if isinstance(what, Choice)
            else in_sandbox("tilescope.kernels.trace.report:report_pasted", what)
        )
        findings = list(report.findings)
        if args.sweep:
            bar.update(task, advance=1, description="Trying awkward shapes")
            job = what.at(what.tile).job() if isinstance(what, Choice) else what
            swept = in_sandbox("tilescope.kernels.trace.diagnose:sweep", job, sweep=True)
            findings += [replace(f, message=f"At {swept.shape}: {f.message}") for f in swept.errors]
    report = replace(report, findings=findings)
    settings = what.settings if isinstance(what, Choice) else dict(what.values)
    if args.json:
        result = {
            "kernel": report.kernel,
            "settings": settings,
            "shape": str(args.shape),
            "block": str(report.block),
            "grid": str(report.grid),
            "correct": report.correct,
            "exact": True,  # nothing is ever estimated: a launch too large to count is refused
            "counts": asdict(report.counts),
            "findings": [{"kind": f.kind, "line": f.line, "message": f.message} for f in findings],
        }
        if swept:
            result["sweep"] = {"shape": swept.shape and str(swept.shape), "tried": swept.tried}
        print(json.dumps(result, indent=2))
    else:
        _print(
            f"{what if isinstance(what, Choice) else report.kernel} at {args.shape}", report, swept
        )
    return int(report.correct is False or any(finding.is_error for finding in findings))


def _print(title: str, report: Report, swept: Sweep | None) -> None:
    say(f"{title}: {report.grid} blocks of {report.block} threads")
    results = {
        True: "matches NumPy",
        False: "WRONG",
        None: "not checked; the launch was counted from its regularity, not run whole",
    }
    say(f"Result: {results[report.correct]}\n")
    counts = [
        [name.replace("_", " "), f"{value:,}"] for name, value in asdict(report.counts).items()
    ]
    print_table([["Counted, exact (shared loads as written)", "total"], *counts])
    for finding in report.findings:
        say(
            f"\n{'error' if finding.is_error else 'speed'}: {finding.kind}, line "
            f"{finding.line}: {finding.message}"
        )
    if swept:
        say(f"\n{swept}")
