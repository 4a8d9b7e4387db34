"""Turns a trace into a scene: all that the browser needs to play it. See js/types.js."""

import base64
import bisect
import hashlib
import json
import zlib
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from tilescope.kernels.choices.specialise import setting_lines
from tilescope.kernels.printers.c.listing import listing
from tilescope.kernels.source.margins import margins_of
from tilescope.kernels.trace.cores import INSTRUCTION_DEPTH
from tilescope.kernels.trace.events import Access, Assignment, Buffer, Product, Waited
from tilescope.kernels.trace.findings import WrongCell
from tilescope.kernels.trace.origins import of_matrix, part_of_cell
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.trace.structure import effects_in, followed_helpers
from tilescope.kernels.trace.values import Mask, Value
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.operations import AccessKind
from tilescope.viz.player.excerpt import excerpt
from tilescope.viz.player.frames import Frame, cut
from tilescope.viz.player.vectors import ABSENT, Vectors
from tilescope.viz.wording.surfaces import on_the_page

MAX_FRAMES = 400
MAX_FLOATS = 4_000_000


@dataclass(frozen=True)
class Scene:
    """Already packed, since it is made once and sent many times."""

    id: str
    packed: str  # JSON, a zero byte and the vectors; then zlib, then base64
    labels: tuple[str, ...]


def scene_of(
    run: Trace,
    single_ks: int = MAX_FRAMES,
    unroll: bool = False,
    finale: bool = False,
    is_built_in: bool = False,
    tile: tuple[int, int] = (1, 1),
) -> Scene:
    """`unroll` adds a frame that lays A out in memory, and `finale` one that shows all of C.

    `tile` is a block's, so that the picture can show what hangs over C's edge. A built-in kernel
    is listed in both languages.
    """
    launch, kernel = run.launch, run.launch.kernel
    finale = finale or _adds_atomically(run)  # no one block sees what C comes to
    frames = cut(run, single_ks if run.shared else MAX_FRAMES)
    if len(frames) > MAX_FRAMES // 2 and run.shared:
        frames = cut(run, 8)
    if unroll:
        frames.insert(1, Frame("memory", end=frames[0].end))
    if finale:
        frames.append(Frame("result", end=frames[-1].end))
    encoder = _Encoder(run, tile, name_each_k=single_ks > 0 or not run.shared)
    with np.errstate(all="ignore"):
        shown = [
            encoder.frame(f) for f in frames[:MAX_FRAMES] if encoder.vectors.floats < MAX_FLOATS
        ]
        add = encoder.vectors.add
        matrices = [add(m) for m in (run.inputs.A, run.inputs.B)]
        owners = add(run.writers["C"].ravel())
        result = add(run.C) if finale else None
    ends = [frame.end for frame in frames[: len(shown)]]
    followed = [launch.helpers[name].line for name in followed_helpers(launch, effects_in(launch))]
    lines = [(kernel.body or [kernel])[0].line, kernel.last_line, *followed]
    lines += [finding.line for finding in run.findings]
    scene = {
        "shape": list(launch.shape),
        "block": list(launch.block),
        "grid": list(launch.grid),
        "tile": tile,
        "sumsByBlock": bool(launch.earlier),
        "listing": _listing(launch, min(lines), max(lines), is_built_in),
        "inC": _in_c(launch, followed) if is_built_in else None,
        "arrays": [
            {
                "name": b.name,
                "role": b.role,
                "shape": list(b.shape),
                "bytes": b.element.bytes,
            }
            for b in run.buffers
        ],
        "inputs": matrices,
        "owners": owners,
        "result": result,
        "correct": run.correct,
        "frames": shown,
        "complete": len(shown) == len(frames) and run.is_whole,
        "findings": [
            {
                "kind": f.kind,
                "severity": f.severity,
                "folded": f.is_folded,
                "line": f.line,
                "message": on_the_page(f.message),
                "thread": f.thread,
                "element": f.element and encoder.drawn_element(*f.element),
                "cell": f.cell and _cell(f.cell, run),
                "frame": min(bisect.bisect_right(ends, f.moment), len(shown) - 1),
            }
            for f in run.findings
        ],
        "table": encoder.vectors.table,
    }
    text = json.dumps(scene, separators=(",", ":")).encode()
    packed = zlib.compress(text + b"\0" + bytes(encoder.vectors), 1)
    return Scene(
        hashlib.sha256(packed).hexdigest()[:16],
        base64.b64encode(packed).decode(),
        tuple(frame["label"] for frame in shown),
    )


def _listing(launch: Launch, first: int, last: int, is_built_in: bool) -> dict[str, Any]:
    if is_built_in:
        return {"text": launch.text, "settings": setting_lines(launch.text), "body": [first, last]}
    return excerpt(launch, first, last)


def _in_c(launch: Launch, followed: list[int]) -> dict[str, Any]:
    made = listing(launch, margins_of(launch))
    origins = [line.origin for line in made.lines]
    body = min([made.body[0], *(origins.index(line) + 1 for line in followed)]), made.body[1]
    return {"text": made.text, "settings": made.settings, "body": body, "origins": origins}


def _adds_atomically(run: Trace) -> bool:
    accesses = (access for access in run.costs if access.buffer.role == "C")
    return any(access.kind is AccessKind.ATOMIC_ADD for access in accesses)


def _cell(cell: WrongCell, run: Trace) -> dict[str, Any]:
    """The factors of the extra products are numbered as in origins.py."""
    numbered = {role: of_matrix(role, run.launch.shape) for role in ("A", "B")}
    factors = zip(chain(*cell.roles), chain(*cell.extra), strict=True)
    extra = {int(numbered[role][at]) for role, at in factors}  # type: ignore[index]
    return {"row": cell.row, "col": cell.col, "missing": cell.missing, "extra": sorted(extra)}


class _Encoder:
    def __init__(self, run: Trace, tile: tuple[int, int], name_each_k: bool) -> None:
        self.run, self.tile, self.name_each_k = run, tile, name_each_k
        self.vectors = Vectors()
        # Where a built-in kernel's blocks share tiles, each block's tile has sums of its own.
        self.by_block = bool(run.launch.earlier)
        places = run.launch.grid.size * tile[0] * tile[1] if self.by_block else run.C.size
        self.sums = np.full(places + 1, ABSENT)  # the last place takes products of padding
        self.shares_cells = _adds_atomically(run) and not self.by_block
        self._costs: dict[int, int] = {}
        self._operands: dict[tuple[int, int], tuple[int, int]] = {}
        self._parts: dict[int, np.ndarray] = {}
        self._names: dict[tuple[object, bytes], int] = {}  # equal parts share one

    def frame(self, frame: Frame) -> dict[str, Any]:
        products = [event for event in frame.events if isinstance(event, Product)]
        pairs = self._products(products)
        lines = [e.shown_line for e in frame.events if not isinstance(e, Assignment)]
        if frame.phase == "index":
            lines = [e.shown_line for e in frame.events if np.ndim(getattr(e, "value", 0))]
        instruction, add = frame.instruction, self.vectors.add
        is_one_k = len(frame.ks) == 1 or (instruction and 0 < len(frame.ks) <= INSTRUCTION_DEPTH)
        k = frame.ks[0] if self.name_each_k and frame.phase == "compute" and is_one_k else None
        waits = (event.landed for event in frame.events if isinstance(event, Waited))
        return {
            "phase": frame.phase,
            "part": frame.part,
            "k": k,
            "label": frame.label(k),
            "ks": frame.ks,
            "lines": list(dict.fromkeys(lines)),
            "values": self._values(frame),
            "accesses": list(map(self._access, frame.accesses)),
            "products": pairs,
            "productLine": products[-1].shown_line if products else 0,
            "sums": add(self.sums[:-1]) if products else None,
            "fragments": instruction
            and [
                [add(held, instruction.mask) for held in f] for f in (instruction.a, instruction.b)
            ],
            "landed": max((int(np.min(groups)) for groups in waits), default=0),
        }

    def _values(self, frame: Frame) -> list[list[Any]]:
        """The last value that each thread gave each name on each line."""
        latest: dict[tuple[int, str], Value] = {}
        for event in frame.events:
            if isinstance(event, Assignment):
                key, value = (event.shown_line, event.name), event.value
                latest[key] = (
                    value
                    if event.mask is True
                    else np.where(event.mask, value, latest.get(key, ABSENT))
                )
        return [[line, name, self.vectors.add(value)] for (line, name), value in latest.items()]

    def _access(self, access: Access) -> dict[str, Any]:
        add, cost = self.vectors.add, self.run.costs[access]
        return {
            "array": self.run.buffers.index(access.buffer),
            "line": access.shown_line,
            "kind": access.kind.value,
            "width": access.width,
            "address": add(self.drawn(access.buffer, access.address), access.mask),
            "memory": add(access.address, access.mask) if access.buffer.order == "F" else None,
            "values": list(map(add, access.values)) if access.writes else [],
            "origins": list(map(add, access.origins)) if access.writes else [],
            "cost": self._per_warp(cost.total),
            "conflicts": self._per_warp(cost.conflicts),
        }

    def drawn(self, buffer: Buffer, address: Value) -> Value:
        """The picture numbers a matrix row by row, however it lies in memory."""
        if buffer.order == "C":
            return address
        return address % buffer.pitch * (buffer.size // buffer.pitch) + address // buffer.pitch

    def drawn_element(self, name: str, address: int) -> tuple[str, int]:
        buffers = (buffer for buffer in self.run.buffers if buffer.name == name)
        return name, next((self.drawn(buffer, address) for buffer in buffers), address)

    def _per_warp(self, cost: np.ndarray) -> int:
        if id(cost) not in self._costs:  # the meter hands out one array for equal patterns
            self._costs[id(cost)] = self.vectors.add(cost.reshape(-1, self.run.threads.warps))
        return self._costs[id(cost)]

    def _products(self, products: list[Product]) -> list[int]:
        """Gives the factors' vectors in pairs, and brings the partial sums up to date."""
        refs, spare, latest = [], len(self.sums) - 1, dict[tuple[int, int], Value]()
        for product in products:
            a, part_a = self._operand(product.origins[0], product.mask)
            b, part_b = self._operand(product.origins[1], product.mask)
            refs += [a, b]
            if self.shares_cells:
                self._add_up(product, self._parts[part_a] + self._parts[part_b])
                continue
            latest.pop((part_a, part_b), None)
            latest[part_a, part_b] = product.total  # many values of k go into the same cells
        for (part_a, part_b), total in latest.items():
            cells = self.run.threads.spread(self._parts[part_a] + self._parts[part_b])
            is_padding = (cells < 0) | (cells >= self.run.C.size)
            self.sums[np.where(is_padding, spare, self._places(cells))] = total
        return refs

    def _places(self, cells: np.ndarray) -> np.ndarray:
        """In `sums`. `cells` has a row for each block."""
        if not self.by_block:
            return cells
        (rows, columns), (row, column) = self.tile, np.divmod(cells, self.run.launch.shape.N)
        return (np.arange(len(cells))[:, None] * rows + row % rows) * columns + column % columns

    def _add_up(self, product: Product, cells: np.ndarray) -> None:
        """Where several threads work on a cell, its sum so far is that of all their products."""
        inputs = np.concatenate([self.run.inputs.A.ravel(), self.run.inputs.B.ravel()])
        real = self.run.threads.spread((cells >= 0) & (cells < self.run.C.size))
        cells, a, b = (self.run.threads.spread(part)[real] for part in (cells, *product.origins))
        self.sums[cells] = np.nan_to_num(self.sums[cells], posinf=0)
        np.add.at(self.sums, cells, inputs[a] * inputs[b])

    def _operand(self, origin: Value, mask: Mask) -> tuple[int, int]:
        """Its vector, and the key to its part of the cell's address."""
        key = id(origin), id(mask)  # the trace keeps both alive, and an operand is used many times
        if key not in self._operands:
            part = part_of_cell(origin, self.run.launch.shape)
            part = np.where((origin >= 0) & mask, part, -self.run.C.size - 1)
            name = self._names.setdefault((part.shape, part.tobytes()), len(self._names))
            self._parts[name] = part
            self._operands[key] = self.vectors.add(origin, mask), name
        return self._operands[key]
