"""Cuts a trace's events into the frames of an animation, by what the events do."""

from dataclasses import dataclass, field, replace

import numpy as np

from tilescope.kernels.trace.events import (
    Access,
    Assignment,
    Barrier,
    Committed,
    Event,
    Fragments,
    Product,
    Waited,
)
from tilescope.kernels.trace.origins import ks_in_a
from tilescope.kernels.trace.result import Trace


@dataclass
class Frame:
    phase: str  # index, memory, load, wait, barrier, compute, store or result
    events: list[Event] = field(default_factory=list)
    end: int = 0  # the index of the event after its last
    ks: list[int] = field(default_factory=list)  # the values of k that it multiplies
    multiplies: bool = False

    @property
    def accesses(self) -> list[Access]:
        return [event for event in self.events if isinstance(event, Access)]

    @property
    def instruction(self) -> Fragments | None:
        """The first of its matrix instructions."""
        return next((event for event in self.events if isinstance(event, Fragments)), None)

    @property
    def part(self) -> str:
        """Where a kernel does half of a phase ahead of time: fetch, stash, copy or read."""
        if any(access.group is not None for access in self.accesses):
            return "copy"
        spaces = {access.buffer.space for access in self.accesses}
        if self.phase == "load" and len(spaces) == 1:
            return "fetch" if "global" in spaces else "stash"
        return "read" if self.phase == "compute" and not self.multiplies else ""

    def label(self, k: int | None) -> str:
        if k is not None:
            return f"k = {k}"
        return self.part or {"store": "store C", "result": "all of C"}.get(self.phase, self.phase)


def cut(run: Trace, single_ks: int) -> list[Frame]:
    """The first `single_ks` values of k get a frame each; after that, a frame is a whole phase."""
    frames: list[Frame] = []
    for frame in _by_k(run):
        last = frames[-1] if frames else None
        if (
            last
            and last.phase == frame.phase == "compute"
            and (single_ks <= 0 or last.ks == frame.ks)
        ):
            last.events += frame.events
            last.ks += [k for k in frame.ks if k not in last.ks]
            last.end, last.multiplies = frame.end, last.multiplies or frame.multiplies
            continue
        single_ks -= bool(last and last.multiplies)
        frames.append(frame)
    return frames


def _by_k(run: Trace) -> list[Frame]:
    events = run.events
    product_lines = {event.shown_line for event in events if isinstance(event, Product)}
    start = next((n for n, e in enumerate(events) if not isinstance(e, Assignment)), len(events))
    looping = {event.shown_line for event in events[start:]}
    frames = [Frame("index", [e for e in events[:start] if e.shown_line not in looping], start)]
    waiting = [event for event in events[:start] if event.shown_line in looping]
    has_shared, ends_group = bool(run.shared), False
    factors: set[int] = set()  # of the frame's products
    for position, event in enumerate(events[start:], start):
        frame = frames[-1]
        if isinstance(event, Assignment):
            same_statement = not waiting and event.shown_line == frame.events[-1].shown_line
            (frame.events if same_statement else waiting).append(event)
            continue
        if isinstance(event, Committed):
            ends_group = True
            continue
        phase = "compute" if event.shown_line in product_lines else _phase(event, has_shared)
        next_k = frame.multiplies and isinstance(event, Access) and not event.writes
        # Reading ahead ends on two k with no load between them. The products of one k form an
        # outer product, in which each shares a factor with an earlier one.
        new_factors = _factors(event, frame)
        if frame.multiplies and new_factors and factors.isdisjoint(new_factors):
            next_k = True
        if phase != frame.phase or phase == "barrier" or next_k or ends_group:
            frames.append(frame := Frame(phase))
            factors = set()
        factors |= new_factors
        frame.events += [*waiting, event]
        frame.end, waiting, ends_group = position + 1, [], False
        if isinstance(event, Fragments) and not frame.ks:
            frame.ks = _ks_of_instruction(event, run)
        if isinstance(event, Product):
            frame.multiplies = True
            frame.ks = frame.ks or _k_of(event, run)
    frames[-1].events += waiting
    return [part for frame in frames for part in _split_off_first_read(frame, run)]


def _factors(event: Event, frame: Frame) -> set[int]:
    """The identities of the registers' values that an event multiplies."""
    if isinstance(event, Fragments):
        return {id(origin) for origin in event.a + event.b}
    if isinstance(event, Product) and not frame.instruction:  # which stands for its products
        return {id(origin) for origin in event.origins}
    return set()


def _split_off_first_read(frame: Frame, run: Trace) -> list[Frame]:
    """A loop that reads ahead loads for two k before its first product. Each gets a frame."""
    products = (event for event in frame.events if isinstance(event, Product))
    if not run.shared or not frame.multiplies or frame.instruction:
        return [frame]
    factors = {id(origin) for product in products for origin in product.origins}
    loads = frame.accesses
    used = [load for load in loads if not factors.isdisjoint(map(id, load.origins))]
    if not used or len(used) == len(loads) or used != loads[: len(used)]:
        return [frame]
    count = frame.events.index(used[-1]) + 1
    first_read = Frame("compute", frame.events[:count], run.events.index(used[-1]) + 1)
    return [first_read, replace(frame, events=frame.events[count:])]


def _phase(event: Event, has_shared: bool) -> str:
    if isinstance(event, Barrier):
        return "barrier"
    if isinstance(event, Waited):
        return "wait"
    assert isinstance(event, Access)
    if event.buffer.role == "C":
        return "store"
    if event.buffer.space == "shared":
        return "load" if event.writes else "compute"
    return "load" if has_shared else "compute"


def _ks_of_instruction(instruction: Fragments, run: Trace) -> list[int]:
    origins = np.concatenate([run.threads.active(held, instruction.mask) for held in instruction.a])
    return np.unique(ks_in_a(origins, run.launch.shape)).tolist()


def _k_of(product: Product, run: Trace) -> list[int]:
    origins = run.threads.active(np.minimum(*product.origins), product.mask)
    return ks_in_a(origins, run.launch.shape)[:1].tolist()
