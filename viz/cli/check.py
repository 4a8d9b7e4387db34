"""`tilescope check`."""

import csv
import io
import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from tilescope.kernels.pasted.sandbox import apart
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.saved import SUFFIXES, place_of, with_places
from tilescope.kernels.system.files import check_writable, write_atomically
from tilescope.viz import words
from tilescope.viz.cli.arguments import job_in, split_function
from tilescope.viz.cli.output import plain, print_table, progress, say
from tilescope.viz.views.class_report import Submission, class_report
from tilescope.viz.views.marking import MODELLED_AT, Mark, unreadable

WORK_SECONDS = 60  # for one file, whatever it holds
MAX_FILES = 5000
_NOT_SUBMISSIONS = {"__pycache__", "__MACOSX", "site-packages", "node_modules"}
Row = dict[str, Any]


def check(args: Namespace) -> int:
    names, outputs = _files(args.paths), list(filter(None, [args.csv, args.html]))
    for output in outputs:
        if (
            output.suffix.lower() in SUFFIXES
            or [o.resolve() for o in outputs].count(output.resolve()) > 1
        ):
            raise Refusal(f"Writing to {output} would overwrite a submission or the other report.")
        check_writable(output)
    marked = _mark_all(names, args)
    rows = list(map(_row, marked))
    if args.json:
        print(json.dumps(rows, indent=2))
    else:
        _print(marked)
    if args.csv:
        write_atomically(args.csv, _as_csv(rows))
    if args.html:
        write_atomically(args.html, class_report(marked))
    return int(any(one.mark.verdict != "pass" for one in marked))


def _files(paths: list[str]) -> list[str]:
    found, skipped = dict[object, str](), list[str]()
    for given in paths:
        for name in _within(given) if os.path.isdir(given) else [given]:
            if name == given or name.lower().endswith(SUFFIXES):
                found.setdefault(os.path.abspath(name), name)
            else:
                skipped.append(name)
            if len(found) + len(skipped) > MAX_FILES:
                raise Refusal(f"There are more than the limit of {MAX_FILES:,} files in {given}.")
    kinds = f"{', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}"
    if not found:
        raise Refusal(f"There is no {kinds} file in {', '.join(paths)}.")
    if skipped:
        listed = ", ".join(skipped[:5]) + f" and {len(skipped) - 5} more" * (len(skipped) > 5)
        say(plain(f"Not checked, as they are not {kinds}: {listed}"), error=True)
    return list(found.values())


def _within(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _NOT_SUBMISSIONS)
        yield from (os.path.join(parent, name) for name in sorted(files) if name[0] != ".")


def _mark_all(names: list[str], args: Namespace) -> list[Submission]:
    def one(name: str) -> Submission:
        text, (path, function) = "", (name, None) if os.path.exists(name) else split_function(name)
        try:
            if Path(path).exists() and not Path(path).is_file():
                raise Refusal("This is a device or a pipe, not a file.")
            job = job_in(path, function, args, args.shape or Shape(5, 7, 9))
            text, how = job.text, (bool(args.shape), bool(args.html))
            mark: Mark = apart("tilescope.viz.views.marking:mark", job, *how, work=WORK_SECONDS)
        except Refusal as refusal:
            mark = unreadable(refusal)
        cause = mark.cause and with_places(mark.cause, text)
        mark = replace(mark, cause=cause, note=with_places(mark.note, text))
        bar.advance(task)
        if (
            not bar.console.is_terminal
            and len(names) > 20
            and not (done := int(bar.tasks[0].completed)) % 20
        ):
            say(f"Checked {done} of {len(names)}", error=True)
        return Submission(name.encode(errors="replace").decode(), text, mark)

    cores = len(getattr(psutil.Process(), "cpu_affinity", list)()) or os.cpu_count()
    with progress() as bar:
        task, pool = bar.add_task("Checking", total=len(names)), ThreadPoolExecutor(cores)
        try:
            return list(pool.map(one, names))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _row(one: Submission) -> Row:
    mark = one.mark
    in_notebook = mark.line and (place := place_of(mark.line, one.text)).startswith("cell")
    return {
        "file": one.name,
        "verdict": mark.verdict,
        "shape": mark.shape and str(mark.shape),
        "kind": mark.kind,
        "line": mark.line,
        "cause": f"In {place}: {mark.cause}" if in_notebook else mark.cause,
        "loads_saved": mark.loads_saved,
        "modelled_ms": mark.modelled_ms,
        "kernel": mark.kernel,
        "note": mark.note,
    }


def _as_csv(rows: list[Row]) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would run a cell that starts like a formula."""
        is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
        return f"'{value}" if is_formula else value

    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([list(rows[0]), *(list(map(inert, row.values())) for row in rows)])
    return text.getvalue()


def _print(marked: list[Submission]) -> None:
    table = [["file", "verdict", "fails at", "cause", "loads saved", "modelled"]]
    for one in marked:
        mark = one.mark
        table.append(
            [
                plain(one.name),
                mark.verdict,
                str(mark.shape or ""),
                ", ".join(filter(None, [mark.kind, one.place])),
                f"{mark.loads_saved:g}x" if mark.loads_saved else "",
                plain(words.roughly(mark.modelled_ms)) if mark.modelled_ms else "",
            ]
        )
    print_table(table, numbers_from=4, wraps=None)
    for one in marked:
        if one.mark.cause or any(word in one.mark.note for word in ("Only ", "bf16")):
            said = [one.place and f"{one.place}:", one.mark.cause, one.mark.note]
            say(plain(f"\n{one.name}: {' '.join(filter(None, said))}", keep="\n"))
    tally = Counter(one.mark.verdict for one in marked)
    ours = sum("grid was ours, so yours was not checked" in one.mark.note for one in marked)
    say(f"\n{tally['pass']} pass, {tally['fail']} fail, {tally['unreadable']} unreadable.")
    if ours:
        say(f"{ours} of those that pass ran on our grid, where their own launch was not checked.")
    if tally["pass"]:
        say(
            "Loads are counted against a naive kernel's. "
            f"Times are modelled for an H100 at {MODELLED_AT}."
        )
