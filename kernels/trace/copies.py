"""Keeps track of the asynchronous copies that no thread has waited for yet."""

from dataclasses import dataclass, replace

import numpy as np

from tilescope.kernels.model.access import Ints
from tilescope.kernels.trace.events import Access, Buffer, Waited
from tilescope.kernels.trace.threads import Threads


@dataclass(frozen=True)
class Copy:
    """One statement's, with a row for each thread."""

    buffer: Buffer
    line: int
    places: Ints
    threads: Ints
    groups: Ints

    def only(self, rows: np.ndarray) -> "Copy":
        places, threads, groups = self.places[rows], self.threads[rows], self.groups[rows]
        return replace(self, places=places, threads=threads, groups=groups)


class InFlight:
    def __init__(self, threads: Threads) -> None:
        self.threads, self.copies = threads, list[Copy]()
        self.lines: dict[Buffer, Ints] = {}  # for each element, of the copy on its way there, or 0

    def start(self, access: Access, firsts: Ints) -> None:
        threads, buffer = self.threads, access.buffer
        ids, groups = (threads.active(v, access.mask) for v in (threads.id, access.group))
        places = firsts[:, None] + np.arange(access.width)
        self.copies.append(Copy(buffer, access.line, places, ids, groups))
        if buffer not in self.lines:
            self.lines[buffer] = np.zeros(buffer.size * threads.grid.size, np.int64)
        self.lines[buffer][places] = access.line

    def land(self, wait: Waited) -> list[Copy]:
        landed = self.threads.spread(np.where(wait.mask, wait.landed, 0)).ravel()
        pairs = [(copy, copy.groups < landed[copy.threads]) for copy in self.copies]
        self.copies = [copy.only(~done) for copy, done in pairs if not done.all()]
        arrived = [copy.only(done) for copy, done in pairs if done.any()]
        for copy in arrived:
            self.lines[copy.buffer][copy.places] = 0
        return arrived

    def met(self, buffer: Buffer, places: Ints) -> tuple[int, int] | None:
        """The first of these places that a copy is on its way to, and that copy's line."""
        if buffer not in self.lines or not (lines := self.lines[buffer][places]).any():
            return None
        first = int(np.argmax(lines > 0))
        return first, int(lines[first])
