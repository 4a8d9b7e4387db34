"""Slow work on a shared server: done once, and away from the threads that answer viewers."""

import importlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from tilescope.kernels.system.child import Child

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
WORKERS = min(os.cpu_count() or 1, 4)
PATIENCE_SECONDS = 120

# Each page has a line of its own, so a crowd on one does not hold up another. None: no server.
line: ContextVar[str | None] = ContextVar("line", default=None)
_turns: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(WORKERS))
_idle: list[Child] = []


def shared_cache(kept: int) -> Callable[[F], F]:
    """Like lru_cache, but callers who miss together wait for the first one's result."""
    return cast(Any, cached(LRUCache(kept), condition=threading.Condition()))


def start_workers(module: str) -> None:
    """Ahead of the first viewer, with `module` imported."""

    def start(worker: Child) -> None:
        worker.call(f"{__name__}:_load", module, seconds=PATIENCE_SECONDS)
        _idle.append(worker)

    map_in_parallel(start, [Child("The tracer", polite=True) for _ in range(WORKERS + 1)])


def _load(module: str) -> None:
    importlib.import_module(module)


def is_cached(function: Any, *args: Any) -> bool:
    """Whether a function under `shared_cache` would answer at once."""
    return function.cache_key(*args) in function.cache


def in_worker_process(function: F) -> F:
    """On a server, runs in a worker process: a thread would keep the GIL from everyone else."""

    @wraps(function)
    def run(*args: Any) -> Any:
        if (name := line.get()) is None:
            return function(*args)
        with _turns[name]:
            try:
                worker = _idle.pop()
            except IndexError:
                worker = Child("The tracer", polite=True)
            try:
                named = f"{function.__module__}:{function.__name__}"
                return worker.call(named, *args, seconds=PATIENCE_SECONDS)
            finally:
                _idle.append(worker) if len(_idle) <= WORKERS + 1 else worker.stop()

    return cast(F, run)


@contextmanager
def in_background(function: Callable[[], T]) -> Iterator[Future[T]]:
    with ThreadPoolExecutor(1, initializer=line.set, initargs=(line.get(),)) as pool:
        yield pool.submit(function)


def map_in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Like map, but keeps every worker busy."""
    with ThreadPoolExecutor(WORKERS + 1, initializer=line.set, initargs=(line.get(),)) as pool:
        return list(pool.map(function, items))
