"""A pool of reusable child processes, for calls that are slow or that might hang or crash.

The web server uses such a pool for its pages' work, and gpu/batch.py uses one to compile kernels in
parallel. ChildLost is the exception for a child that hung or died.
"""

import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .child import Child, ChildLost, RemoteFunction


class ProcessPool:
    """Runs each call in an idle child process, or in a new one if all are busy.

    A call blocks its thread, so the caller's threads decide how many calls run at once. A child
    that hangs or crashes fails only the call that it was running.
    """

    def __init__(self, title: str, *, max_idle: int, low_priority: bool = False) -> None:
        """`title` names a child in error messages, as in "The compiler crashed".

        At most `max_idle` idle children are kept. With `low_priority`, the operating system lets
        other processes run before the children.
        """
        self._title = title
        self._max_idle = max_idle
        self._low_priority = low_priority
        self._lock = threading.Lock()  # guards the three attributes below
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self._is_closed = False

    def call(self, function: RemoteFunction, *args: Any, seconds: float) -> Any:
        """Return `function(*args)` as run in a child process. Raise ChildLost after `seconds`."""
        with self._borrow_child(reuse=True) as child:
            return child.call(function, *args, seconds=seconds)

    def start_child(self, module: str, *, seconds: float) -> None:
        """Add an idle child that has imported `module`, to spare a later call that slow import."""
        with self._borrow_child(reuse=False) as child:
            child.call(_import_module, module, seconds=seconds)

    def close(self) -> None:
        """Kill every child. Calls in progress, and any later ones, raise ChildLost."""
        with self._lock:
            self._is_closed = True
            children = [*self._idle, *self._busy]
            self._idle.clear()
        for child in children:
            child.stop()

    @contextmanager
    def _borrow_child(self, *, reuse: bool) -> Iterator[Child]:
        """Lend a child to a `with` block: an idle child if `reuse` allows it, or else a new one."""
        with self._lock:
            if self._is_closed:
                raise ChildLost(f"{self._title} was stopped.")
            if reuse and self._idle:
                child = self._idle.pop()
            else:
                child = Child(self._title, low_priority=self._low_priority)
            self._busy.add(child)
        try:
            yield child
        finally:
            self._give_back(child)

    def _give_back(self, child: Child) -> None:
        """Keep a child that has finished its call for reuse, or kill it if the pool has no room."""
        with self._lock:
            self._busy.remove(child)
            if not self._is_closed and len(self._idle) < self._max_idle:
                self._idle.append(child)
                return
        child.stop()


def _import_module(module: str) -> None:
    """Import `module` and return nothing, since a module cannot be pickled for the parent."""
    importlib.import_module(module)
