"""Slow work on a shared server: done once, and away from the threads that answer viewers."""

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

from ...kernels.system.pool import ProcessPool

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

WORKERS_PER_PAGE = min(os.cpu_count() or 1, 4)
CALL_LIMIT_SECONDS = 120

# The title of the page that this thread is running. It is None outside the server.
current_page: ContextVar[str | None] = ContextVar("current_page", default=None)

# Each page has its own slots for workers, so a crowd on one page does not hold up another.
_slots_by_page: dict[str, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(WORKERS_PER_PAGE)
)
# The title is the subject of the message that a viewer sees if a worker crashes or hangs.
_workers = ProcessPool(title="The tracer", max_idle=WORKERS_PER_PAGE + 2, low_priority=True)


def shared_cache(max_size: int) -> Callable[[Function], Function]:
    """Cache like `lru_cache`, except that callers who miss together share one computation."""
    return cast(Any, cached(LRUCache(max_size), condition=threading.Condition()))


def is_cached(function: Any, *args: Any) -> bool:
    """Return whether `function`, which has a `shared_cache`, already holds a result for `args`."""
    return function.cache_key(*args) in function.cache


def in_worker_process(function: Function) -> Function:
    """Decorate a module-level function so that the server runs it in a worker process.

    In a thread, the function would keep the GIL from every other viewer. Outside the server, and
    in the worker itself, the function is called directly.
    """

    @wraps(function)
    def call(*args: Any) -> Any:
        page = current_page.get()
        if page is None:
            return function(*args)
        with _slots_by_page[page]:
            return _workers.call(function, *args, seconds=CALL_LIMIT_SECONDS)

    return cast(Function, call)


def start_workers(module: str) -> None:
    """Start the worker processes, with `module` imported, before the first viewer needs them."""

    def start_worker(_number: int) -> None:
        _workers.start_child(module, seconds=CALL_LIMIT_SECONDS)

    map_in_parallel(start_worker, range(WORKERS_PER_PAGE + 1))


@contextmanager
def in_background(function: Callable[[], Result]) -> Iterator[Future[Result]]:
    """Run `function` in another thread during the `with` block, whose end waits for the thread."""
    with _threads_for_this_page(count=1) as threads:
        yield threads.submit(function)


def map_in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Return `function` of each item, using enough threads to keep this page's workers busy."""
    with _threads_for_this_page(WORKERS_PER_PAGE + 1) as threads:
        return list(threads.map(function, items))


def _threads_for_this_page(count: int) -> ThreadPoolExecutor:
    """Return threads that know the caller's page, since a new thread inherits no ContextVar."""
    return ThreadPoolExecutor(count, initializer=current_page.set, initargs=(current_page.get(),))
