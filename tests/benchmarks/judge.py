"""The wall time of `tilescope check`: for a verdict, for a fix, and for a class of 100.

    python -m tests.benchmarks.judge

Run it on an idle machine. Every time includes the start of the command and of its sandbox. The
wrong programs are single slips that a real run showed to be wrong.
"""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support.slips import PROGRAMS, Slip, bases, slips
from tilescope.kernels.system.child import ROOT

TILED = "tiled_checked.cu"  # a textbook kernel with tiles in shared memory, and its host code
SEEDS = (1, 2)  # of the slips that are timed
REPEATS = 5
CLASS_SIZE = 100


def wrong_slips() -> list[Slip]:
    truths = json.loads((PROGRAMS / "slips_h100.json").read_text())
    every_slip = [slip for seed in SEEDS for slip in slips(seed)]
    return [slip for slip in every_slip if truths[slip.name]["truth"] != "right"]


def timed_check(files: dict[str, str]) -> tuple[float, list[dict[str, Any]]]:
    """Checks files, given by name and text. Returns the seconds taken and the rows of the JSON."""
    # An installed package has its bytecode, so the command must be allowed to keep its own.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "class")  # so that its parent holds no stray source file
        folder.mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        command = [sys.executable, "-m", "launcher", "check", str(folder), "--json"]
        started = time.monotonic()
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        return time.monotonic() - started, json.loads(done.stdout)


def spread(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s"


def time_a_verdict() -> None:
    files = {TILED: bases()[TILED]}
    _, [row] = timed_check(files)  # not counted, since it may have to compile the bytecode
    seconds = [timed_check(files)[0] for _ in range(REPEATS)]
    print(f"Verdict ({row['verdict']}) on {TILED}: {spread(seconds)}. The aim is 2 s.")


def time_a_fix() -> None:
    with_fix, without_fix = [], []
    for slip in wrong_slips():
        if slip.base == TILED:
            seconds, [row] = timed_check({slip.name: slip.text})
            if row["fix"]:
                with_fix.append(seconds)
            else:
                without_fix.append(seconds)
    print(f"Fix for {len(with_fix)} slips in it: {spread(with_fix)}. The aim is 5 s.")
    if without_fix:
        print(f"No fix found for {len(without_fix)} more: {spread(without_fix)}.")


def time_a_class() -> None:
    half = CLASS_SIZE // 2
    files = {slip.name: slip.text for slip in random.Random(0).sample(wrong_slips(), half)}
    for number, (name, text) in zip(range(half), itertools.cycle(bases().items())):
        files[f"right_{number}_{name}"] = text
    seconds, rows = timed_check(files)
    verdicts = dict(Counter(row["verdict"] for row in rows))
    fixes = sum(bool(row["fix"]) for row in rows)
    print(f"{len(rows)} submissions: {seconds:.0f} s, {verdicts}, {fixes} fixes. The aim is 240 s.")


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores", flush=True)
    time_a_verdict()
    time_a_fix()
    time_a_class()
