"""Measures many choices: compiles on every core while the GPU times one at a time."""

import os
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.gpu.live import RUN_SECONDS, Gpu
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.system.child import Child

MAX_COMPILERS = 15


def build_all(
    gpu: Gpu, choices: Sequence[Choice], deadline: float | None = None
) -> Generator[tuple[Choice, Binary | Refusal], None, None]:
    """In order, and past the first only until the deadline. Closing it stops the compilers."""
    own, compilers = threading.local(), []

    def build(choice: Choice) -> Binary | Refusal:
        if not hasattr(own, "compiler"):
            own.compiler = Child("The compiler")
            compilers.append(own.compiler)
        try:
            function = f"{gpu.module}:build"
            return own.compiler.call(
                function, choice.job(), gpu.device.capability, seconds=2 * RUN_SECONDS
            )
        except Refusal as refusal:
            return refusal

    pool = ThreadPoolExecutor(min(MAX_COMPILERS, os.cpu_count() or 1))
    try:
        builds = [pool.submit(build, choice) for choice in choices]
        for n, (choice, built) in enumerate(zip(choices, builds, strict=True)):
            if n and deadline is not None:
                left = deadline - time.monotonic()
                if left <= 0 or not wait([built], left).done:
                    return
            yield choice, built.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for compiler in compilers:
            compiler.stop()


def measure_all(
    gpu: Gpu, choices: Sequence[Choice], deadline: float | None = None
) -> Generator[tuple[Choice, TimingStatus], None, None]:
    built = build_all(gpu, choices, deadline)
    try:
        for choice, binary in built:
            try:
                if isinstance(binary, Refusal):
                    raise binary
                status = TimingStatus(gpu.run(choice.job(), binary))
            except Refusal as refusal:
                status = TimingStatus(state="failed", note=str(refusal))
            yield choice, status
    finally:
        built.close()
