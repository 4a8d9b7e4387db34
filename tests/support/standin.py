"""A stand-in for the GPU worker, to exercise the live path's queue and process without a GPU.

Its times mean nothing, and its device says so. `python -m tests.support.standin` serves with it.
"""

import os
import sys
import time
from dataclasses import replace
from unittest.mock import patch

from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.timing import Timing
from tilescope.kernels.model.devices import DEVICES, Device
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.job import Job
from tilescope.kernels.system.child import report

_runs = 0


def describe() -> Device:
    return replace(DEVICES["h100"], name="Stand-in")


def build(job: Job, capability: tuple[int, int]) -> Binary:
    return Binary("standin", "", b"", 0, 0, 0)


def run(job: Job, binary: Binary | None = None) -> Timing:
    """Its "time" is the number of runs so far. A job's text can ask for a fault."""
    global _runs
    _runs += 1
    report("Compiling")
    time.sleep(60 if job.text == "hang" else 0.05)
    if job.text == "crash":
        os._exit(1)
    if job.text == "wrong":
        raise Refusal("The result on the GPU is wrong.")
    return Timing(_runs, _runs, _runs, 1, 1.0, 32, 0, 0)


def open_standin(seconds: float = 30) -> Gpu:
    return Gpu("tests.support.standin", seconds)


if __name__ == "__main__":
    from tilescope.viz.cli.main import main

    with patch("tilescope.kernels.gpu.live.open_gpu", open_standin):
        sys.exit(main())
