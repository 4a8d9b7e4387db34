"""A class on loopback: every viewer changes a setting every 5 s, on the real pages.

    python -m tests.benchmarks.load [--viewers 100] [--seconds 600] [--standin]

The worker is killed half-way, if there is one. --standin provides one where there is no GPU.
"""

import argparse
import asyncio
import random
import statistics
import time

import psutil

from tests.benchmarks.harness import Server, serving
from tests.benchmarks.viewer import Viewer

PAUSE = 5
# The settings that the lessons use, on the pages that they come from.
PAGES = {
    "": ["tile=32", "tile=8", "kernel=block2d", "tile=32&swap=true"],
    "tiling": ["kernel=flat", "kernel=whole_rows", "kernel=tiled", "race=true", "shape=3x3x3"],
    "explore": [
        *(
            f"kernel={name}"
            for name in ("flat", "tiled", "register", "vector", "warp", "pipelined")
        ),
        *("kernel=tiled&layout=transposed", "kernel=tiled&layout=padded"),
    ],
    "roofline": [
        "tile=1",
        "tile=32",
        "tile=80",
        "tile=128&blocking=true",
        "device=h100",
        "bf16=true&cores=true",
    ],
    "lessons": [f"lesson={name}" for name in ("coalescing", "tiling", "roofline", "ladder")],
}


async def attend(server: Server, seat: int, until: float, waits: list[float]) -> list[str]:
    rng = random.Random(seat)
    page = list(PAGES)[seat % len(PAGES)]
    await asyncio.sleep(rng.uniform(0, PAUSE))
    async with Viewer(server.url) as viewer:
        while (started := time.monotonic()) < until:
            await viewer.visit(page, rng.choice([q for q in PAGES[page] if q != viewer.query]))
            waits.append(time.monotonic() - started)
            await asyncio.sleep(started + PAUSE - time.monotonic())
        return viewer.errors


async def watch(server: Server, seconds: float) -> list[int]:
    process, megabytes = psutil.Process(server.pid), []
    for tenth in range(10):
        await asyncio.sleep(seconds / 10)
        megabytes.append(process.memory_info().rss >> 20)
        for worker in process.children() if tenth == 4 else ():
            worker.kill()
            print(f"Killed the worker, process {worker.pid}.")
    return megabytes


async def run(server: Server, viewers: int, seconds: float) -> None:
    async with Viewer(server.url) as first:  # warms the caches
        for page, queries in PAGES.items():
            for query in queries:
                await first.visit(page, query)
                await first.wait_for_gpu()
        waits: list[float] = []
        until = time.monotonic() + seconds
        memory = asyncio.create_task(watch(server, seconds))
        results = await asyncio.gather(
            *(attend(server, n, until, waits) for n in range(viewers)), return_exceptions=True
        )
        await first.visit("", "tile=16&size=512")
        await first.wait_for_gpu()
        print(
            "Afterwards, a new setting gives:",
            first.deck["slides"][0]["variants"][0]["card"]["note"],
        )
    lost = sum(isinstance(result, BaseException) for result in results)
    errors = [error for result in results if isinstance(result, list) for error in result]
    cuts = statistics.quantiles(waits, n=100)
    print(
        f"{len(waits):,} changes by {viewers} viewers: median "
        f"{cuts[49] * 1000:.0f} ms, p95 {cuts[94] * 1000:.0f} ms"
    )
    print(f"{len(errors)} errors, {lost} viewers lost", *errors[:3])
    print("Server memory at each tenth of the run, MB:", *await memory)


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--viewers", type=int, default=100)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--standin", action="store_true")
    args = options.parse_args()
    with serving(module="tests.benchmarks.standin" if args.standin else "launcher") as app:
        asyncio.run(run(app, args.viewers, args.seconds))
