"""`tilescope bench`, `tune` and `record`."""

import json
import time
from argparse import Namespace
from contextlib import closing
from dataclasses import fields
from pathlib import Path

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS, spell
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.gpu import live, recording
from tilescope.kernels.gpu.hashes import code_hash
from tilescope.kernels.gpu.recorder import add_counters, add_timings, new_recording, to_record
from tilescope.kernels.gpu.timing import Timing, TimingStatus
from tilescope.kernels.gpu.tune import across_kernels, search
from tilescope.kernels.model.devices import lacks
from tilescope.kernels.pasted.sandbox import in_sandbox
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.language import NUMBA, language_of
from tilescope.kernels.tree.types import FLOAT32
from tilescope.viz.cli.arguments import ALL, subject
from tilescope.viz.cli.output import print_table, progress, say
from tilescope.viz.cli.rows import Row, choice_row, open_source, row_of, timed_rows
from tilescope.viz.cli.targets import ignoring_ctrl_c
from tilescope.viz.views.timings import Recorded
from tilescope.viz.wording import words

SAVE_EVERY_SECONDS = 10


def bench(args: Namespace) -> int:
    what = subject(args)
    if isinstance(what, Job):
        rows = [_bench_file(what)]
    else:
        source = open_source(args.recording)
        every = (presets.on_device(choose(name, args.shape), source.device) for name in KERNELS)
        rows = timed_rows(source, choices := [what] if what else list(every))
        for choice, row in zip(choices, rows, strict=True):
            if isinstance(source, Recorded) and row["note"] == "not recorded":
                near = presets.nearest(choice, source.choices)
                row["note"] += f"; the nearest that is: {near} at {near.shape}" if near else ""
    _print(rows, args.json)
    if not args.json and any(row["note"].startswith("not recorded") for row in rows):
        say("`tilescope explain` gives a modelled time for any shape.", error=True)
    return int(all(row["ms"] is None for row in rows))


def _bench_file(job: Job) -> Row:
    name, settled = in_sandbox("tilescope.kernels.pasted.verdicts:settled", job)
    gpu = _need_gpu("Timing a file")
    if language_of(job) is not NUMBA:
        say(words.AS_NUMBA, error=True)
    with progress() as bar:
        task = bar.add_task("Starting", total=1)
        try:
            status = TimingStatus(
                gpu.run(settled, progress=lambda stage: bar.update(task, description=stage))
            )
        except Refusal as refusal:
            status = TimingStatus(
                state="failed", note=f"{refusal} `tilescope trace` on a small shape may say why."
            )
    return row_of(name, dict(job.values), job.shape, status, gpu.device.name)


def tune(args: Namespace) -> int:
    is_across = args.kernel == ALL
    budget = (30 if is_across else 120) if args.budget is None else args.budget
    if not is_across:
        _check_tunable(args.kernel, args.shape)
    if not 0 < budget <= 86_400:
        raise Refusal("--budget is a number of seconds, above 0 and at most a day.")
    gpu, started, exit_code = _gpu_for("Tuning", args.out), time.monotonic(), 0
    inputs = FLOAT32 if is_across else choose(args.kernel, args.shape).inputs
    if lack := lacks(gpu.device.capability, inputs):
        raise Refusal(f"{lack} `tilescope bench {args.kernel}` shows a recorded time.")
    kept = new_recording(gpu)
    if is_across:
        statuses = across_kernels(gpu, args.shape, budget)
    else:
        statuses = search(gpu, args.kernel, args.shape, budget)
    try:
        with progress() as bar, closing(statuses):
            task = bar.add_task("seconds; compiling", total=budget)
            for choice, status in statuses:
                if status.timing:
                    kept.add(recording.Row(choice, code_hash(choice), status.timing))
                    best = min(row.timing.ms for row in kept.rows.values())
                    so_far = f"seconds; {len(kept.rows)} timed, best {words.duration(best)}"
                    bar.update(task, completed=time.monotonic() - started, description=so_far)
                else:
                    say(f"{choice}: {status.note}", error=True)
    except KeyboardInterrupt:
        say(f"Interrupted; keeping the {len(kept.rows)} times so far.", error=True)
        exit_code = 130
    except Refusal as refusal:
        if not kept.rows:
            raise
        say(f"{refusal} Keeping the {len(kept.rows)} times so far.", error=True)
        exit_code = 2
    ranked = sorted(kept.rows.values(), key=lambda row: row.timing.ms)
    rows = [choice_row(row.choice, TimingStatus(row.timing), gpu.device.name) for row in ranked]
    try:  # either the file or the screen may fail, and the other still gets the times
        if args.out and ranked:
            with ignoring_ctrl_c():
                kept.add_to(args.out)
    finally:
        _print(rows if args.json else rows[:15], args.json)
    return exit_code or int(not ranked)


def _check_tunable(kernel: str, shape: Shape) -> None:
    if kernel not in KERNELS:
        known = f"{', '.join(KERNELS)}, or {ALL}"
        raise Refusal(f"There is no kernel called {quoted(kernel)}. Choose from {known}.")
    if not presets.legal_choices(kernel, shape):
        problem = choose(kernel, shape).problem()
        raise Refusal(f"No setting of {kernel} is legal at {shape}: {problem}")


def record(args: Namespace) -> int:
    gpu = _gpu_for("Recording", args.out)
    kept, choices = new_recording(gpu), to_record(gpu.device, args.quick)
    saved, exit_code = time.monotonic(), 0

    def each(choice: Choice, status: TimingStatus) -> None:
        nonlocal saved
        bar.update(task, advance=1, description=f"{choice} at {choice.shape}")
        if not status.timing:
            say(f"Left out {choice} at {choice.shape}: {status.note}", error=True)
        elif time.monotonic() - saved > SAVE_EVERY_SECONDS:
            kept.add_to(args.out)  # a notebook's GPU can be taken away at any time
            saved = time.monotonic()
            if bar.disable:
                say(f"{len(kept.rows)} of {len(choices)} timed", error=True)

    try:
        with progress() as bar:
            task = bar.add_task("Compiling", total=len(choices))
            add_timings(kept, gpu, choices, each)
            bar.update(task, description="Reading counters with Nsight Compute")
            try:
                add_counters(kept, gpu)
            except Refusal as refusal:
                say(f"Going on without measured bytes. {refusal}", error=True)
    except Refusal as refusal:
        say(f"Stopped early. {refusal}", error=True)
        exit_code = 2
    except KeyboardInterrupt:
        exit_code = 130
    if not kept.rows:
        raise Refusal(f"Nothing was measured, so {args.out} was not written.")
    with ignoring_ctrl_c():
        kept.add_to(args.out)
    say(f"Wrote {len(kept.rows)} of {len(choices)} timings on {gpu.device.name} to {args.out}.")
    return exit_code


def _gpu_for(work: str, out: Path | None) -> live.Gpu:
    """Refuses, before anything is timed, a file that this GPU's times cannot be added to."""
    if out:
        recording.check_can_add_to(out)
    gpu = _need_gpu(work)
    if out:
        recording.check_can_add_to(out, gpu.device)
    return gpu


def _need_gpu(work: str) -> live.Gpu:
    try:
        return live.open_gpu()
    except Refusal as refusal:
        raise Refusal(f"{work} needs a CUDA GPU. {refusal}") from None


def _print(rows: list[Row], as_json: bool) -> None:
    if as_json or not rows:
        print(json.dumps(rows, indent=2) if as_json else "Nothing was timed.")
        return
    table = [["kernel", "settings", "median ms", "spread", "GFLOP/s", "of cuBLAS"]]
    for row in rows:
        figures = ["-"] * 4
        if row["ms"]:
            timing = Timing(**{field.name: row[field.name] for field in fields(Timing)})
            rate = words.three_digits(row["gflops"])
            figures = [
                f"{timing.ms:.4g}",
                words.spread(timing).replace("±", "+/-"),
                rate,
                f"{timing.share:.1%}",
            ]
        table.append(
            [
                row["kernel"] + " (bf16)" * (row["inputs"] == "bf16"),
                " ".join(f"{name}={spell(value)}" for name, value in row["settings"].items()),
                *figures,
            ]
        )
    first = rows[0]
    say(
        f"{first['shape']}, {'measured' if first['source'] == 'live' else 'recorded'} "
        f"on {first['device']}, {first['date']}"
    )
    print_table(table, numbers_from=2)
    for inputs in sorted({row["inputs"] for row in rows} - {FLOAT32.name}):
        say(words.about_low_precision(inputs))
    for row in rows:
        if row["note"] or row["stale"]:
            say(
                f"{row['kernel']}: "
                f"{row['note'] or 'recorded from an earlier version of the kernel'}"
            )
