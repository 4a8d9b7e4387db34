"""A stand-in for the GPU worker, to exercise the live path's queue and process without a GPU.

It has the functions of kernels/gpu/worker.py. Its times mean nothing, and its device is named
"Stand-in". `python -m tests.support.standin` runs the `tilescope` command with it as the GPU.
"""

import importlib
import os
import sys
import time
from dataclasses import replace
from unittest.mock import patch

from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.timing import Timing, WrongResult
from tilescope.kernels.model.devices import DEVICES, Device
from tilescope.kernels.source.job import Job
from tilescope.kernels.system.child import report_stage

_run_count = 0


def describe() -> Device:
    return replace(DEVICES["h100"], name="Stand-in")


def build(job: Job, capability: tuple[int, int]) -> Binary:
    return Binary(
        entry_name="standin", ptx="", cubin=b"", registers=0, spill_bytes=0, shared_bytes=0
    )


def run(job: Job, binary: Binary | None = None) -> Timing:
    """Return the number of runs so far as the time.

    A job whose text is "hang", "crash" or "wrong" fails in that way.
    """
    global _run_count
    _run_count += 1
    report_stage("Compiling")
    time.sleep(60 if job.text == "hang" else 0.05)
    if job.text == "crash":
        os._exit(1)
    if job.text == "wrong":
        raise WrongResult("The result on the GPU is wrong.")
    return Timing(
        ms=_run_count,
        ms_min=_run_count,
        ms_max=_run_count,
        samples=1,
        cublas_ms=1.0,
        registers=32,
        spill_bytes=0,
        shared_bytes=0,
    )


def open_standin(seconds: float = 30) -> Gpu:
    # Imported by name, because the worker process cannot import this file as `__main__`.
    return Gpu(importlib.import_module("tests.support.standin"), seconds)


if __name__ == "__main__":
    from tilescope.viz.cli.main import main

    with patch("tilescope.kernels.gpu.live.open_gpu", open_standin):
        sys.exit(main())
