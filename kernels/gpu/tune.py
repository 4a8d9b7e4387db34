"""Searches a kernel's legal settings for the fastest, within a time budget."""

import os
import time
from collections.abc import Generator
from contextlib import closing

from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import distance, heat_map, legal_choices, on_device
from tilescope.kernels.costs.search import shortlist
from tilescope.kernels.gpu.batch import MAX_COMPILERS, measure_all
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape


def search(
    gpu: Gpu, kernel: str, shape: Shape, seconds: float
) -> Generator[tuple[Choice, TimingStatus], None, None]:
    """The defaults and a spread of tile sizes first, then the neighbours of the best so far."""
    deadline = time.monotonic() + seconds
    untried = dict.fromkeys(on_device(c, gpu.device) for c in legal_choices(kernel, shape))
    best, best_ms = on_device(choose(kernel, shape), gpu.device), float("inf")
    per_round = 3 * min(MAX_COMPILERS, os.cpu_count() or 1)
    spread = sorted(heat_map(best).values(), key=lambda choice: distance(best, choice))
    batch = [
        c
        for c in dict.fromkeys([best, *spread[:: max(1, len(spread) // per_round)]])
        if c in untried
    ]
    while batch := batch or sorted(untried, key=lambda choice: distance(best, choice))[:per_round]:
        with closing(measure_all(gpu, batch, deadline)) as statuses:
            for choice, status in statuses:
                del untried[choice]
                if status.timing and status.timing.ms < best_ms:
                    best, best_ms = choice, status.timing.ms
                yield choice, status
        if time.monotonic() > deadline:
            return
        batch = []


def across_kernels(
    gpu: Gpu, shape: Shape, seconds: float
) -> Generator[tuple[Choice, TimingStatus], None, None]:
    """The model's shortlist among the float32 kernels, for as far as the time goes."""
    deadline = time.monotonic() + seconds
    if not (choices := shortlist(shape, gpu.device)):
        raise Refusal(f"No built-in kernel can be launched at {shape}.")
    yield from measure_all(gpu, choices, deadline)
