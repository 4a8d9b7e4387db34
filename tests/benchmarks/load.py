"""A class on loopback: every viewer changes a setting every 5 s, on the real pages.

    python -m tests.benchmarks.load [--viewers 100] [--seconds 600] [--standin]
    python -m tests.benchmarks.load --cold [--viewers 60]

The workers are killed half-way. --standin provides a GPU's where there is none.
--cold has the class arrive all at once on a fresh server: at a lesson, then each at another tile.
"""

import argparse
import asyncio
import random
import statistics
import time
from contextlib import suppress

import psutil

from tests.support.harness import Server, serving
from tests.support.viewer import Viewer
from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.presets import legal_choices
from tilescope.kernels.shape import cube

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


async def arrive(server: Server, page: str, query: str) -> tuple[float, float]:
    """Seconds until the player has its picture, and until all that is below it has come."""
    started = time.monotonic()
    async with Viewer(server.url) as viewer:
        await viewer.visit(page, query)
        assert viewer.deck_json and not viewer.errors, viewer.errors
    return viewer.first_deck_at - started, time.monotonic() - started


async def crowd(server: Server, page: str, queries: list[str], others: list[str]) -> None:
    """Opens `page` with every query at once, and meanwhile `others`, one after another."""
    process, peak = psutil.Process(server.pid), 0
    everyone = asyncio.gather(*(arrive(server, page, query) for query in queries))

    async def latecomer() -> None:
        await asyncio.sleep(1)
        for other in others:
            picture, whole = await arrive(server, other, "")
            print(f"  Meanwhile /{other}, also cold: {picture:.1f} s, and {whole:.1f} s for all")

    late = asyncio.create_task(latecomer())
    while not everyone.done():
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
        await asyncio.sleep(0.2)
    await late
    picture, whole = map(max, zip(*await everyone, strict=True))
    print(
        f"{len(queries)} viewers of /{page}: the last after {picture:.1f} s, and {whole:.1f} s "
        f"for all; at most {peak >> 20} MB, workers included"
    )


def cold(viewers: int) -> None:
    choices = [c for kernel in ("register", "warp") for c in legal_choices(kernel, cube(4096))]
    tiles = [
        "&".join([f"kernel={choice.kernel}", *(f"{n}={spell(v)}" for n, v in choice.items)])
        for choice in random.Random(0).sample(choices, viewers)
    ]
    with serving() as server:
        asyncio.run(crowd(server, "lessons", ["lesson=ladder"] * viewers, []))
    with serving() as server:
        asyncio.run(crowd(server, "explore", tiles, ["", "tiling", "roofline", "your-kernel"]))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--viewers", type=int)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--standin", action="store_true")
    options.add_argument("--cold", action="store_true")
    args = options.parse_args()
    if args.cold:
        cold(args.viewers or 60)
    else:
        with serving(module="tests.support.standin" if args.standin else "launcher") as app:
            asyncio.run(run(app, args.viewers or 100, args.seconds))
