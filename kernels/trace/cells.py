"""Follows one cell of C back through the run, to the products that it summed."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tilescope.kernels.model.access import LANES
from tilescope.kernels.trace.events import Buffer
from tilescope.kernels.trace.lineage import Dealt, Either, Lineage, Loaded, Made, Strayed, Worked
from tilescope.kernels.trace.result import Trace
from tilescope.kernels.tree.operations import ADD, FMA, MULTIPLY

MAX_VISITS = 200_000
MAX_LOOKED_AT = 4000  # products, in the search for those that were dropped


@dataclass(frozen=True)
class Factor:
    """What one thread's value turns out to be."""

    kind: Literal["A", "B", "C", "number", "outside", "unwritten", "other"]
    line: int  # where it came in
    at: tuple[int, ...] = ()  # a row and column, or for "outside" the index as written
    label: str = ""  # the array that an "outside" or "unwritten" one was read from
    number: float = 0
    via: tuple[Buffer, int, int] | None = None  # a shared array, an address, and which store

    @property
    def is_zero(self) -> bool:
        return self.kind == "number" and self.number == 0


@dataclass(frozen=True)
class Term:
    a: Factor
    b: Factor
    line: int

    @property
    def is_product(self) -> bool:
        return self.a.kind in ("A", "B") and self.b.kind in ("A", "B")

    def k_for(self, row: int, col: int) -> int | None:
        """Its place in that cell's dot product, if it has one."""
        if (self.a.kind, self.b.kind) == ("A", "B"):
            (i, k), (depth, j) = self.a.at, self.b.at
            return k if (i, j, k) == (row, col, depth) else None
        return None


@dataclass
class Account:
    row: int
    col: int
    terms: list[Term] = field(default_factory=list)  # in the order that they were added
    addends: list[Factor] = field(default_factory=list)  # what was added beside the products
    missing: list[int] = field(default_factory=list)
    extra: list[Term] = field(default_factory=list)  # repeats included
    dropped: list[Term] = field(default_factory=list)  # due, worked out, but not in the sum
    by_others: bool = False  # those, by other threads than the one that stores the cell
    was_staged: bool = False  # whether the first missing element of A reached shared memory

    @property
    def is_in_order(self) -> bool:
        """Whether the nth term stands where k = n is due."""
        seen: dict[int | None, int] = {}
        for n, term in enumerate(self.terms):
            seen.setdefault(term.k_for(self.row, self.col), n)
        return all(k in (n, None) for k, n in seen.items())

    def in_place_of(self, k: int) -> Term | None:
        return self.terms[k] if k < len(self.terms) and self.is_in_order else None


def account_of(run: Trace, row: int, col: int) -> Account:
    account, reader = Account(row, col), _Reader(run)
    C = run.buffers[2]
    address = int(np.ravel_multi_index((row, col), run.C.shape, order=C.order))
    writer = max(0, int(run.writers["C"][row, col]))
    reader.gather(account, Loaded(0, C, address, len(reader.lineage.stores[C])), writer)
    counts: Counter[int | None] = Counter()
    for term in account.terms:
        counts[k := term.k_for(row, col)] += 1
        if term.is_product and (k is None or counts[k] > 1):
            account.extra.append(term)
    account.missing = [k for k in range(run.launch.shape.K) if not counts[k]]
    size, spare = run.threads.block.size, MAX_LOOKED_AT
    # Where there are more threads than cells, the others of its block may have worked them out.
    sharers = range(writer - writer % size, writer - writer % size + size)
    for thread in [writer, *(sharers if run.launch.threads >= 2 * run.C.size else ())]:
        for step in reader.lineage.multiplies if account.missing and not account.dropped else ():
            if run.threads.of(step.mask, thread) and (spare := spare - 1) > 0:
                term = reader.term(step, thread)
                account.dropped += [term] * (term.k_for(row, col) in account.missing)
                account.by_others = thread != writer
    account.was_staged = bool(account.missing) and reader.is_staged(row, account.missing[0])
    return account


class _Reader:
    def __init__(self, run: Trace) -> None:
        assert run.lineage
        self.run, self.threads, self.visits = run, run.threads, 0
        self.lineage: Lineage = run.lineage

    def gather(self, account: Account, made: Made, thread: int) -> None:
        waiting = [(made, thread, 0)]
        while waiting and self.visits < MAX_VISITS:
            made, thread, line, via = self.settled(*waiting.pop())
            if isinstance(made, list):  # what atomic adds left in one place
                waiting += made[::-1]
            elif not isinstance(made, Worked):
                account.addends.append(self.leaf(made, thread, line, via))
            elif made.operation not in (MULTIPLY, FMA):
                account.addends += [Factor("other", made.line)] * (made.operation is not ADD)
                waiting += [(part, thread, made.line) for part in made.operands[::-1]]
            else:
                term = self.term(made, thread)
                if _is_scaling(term):
                    parts = [p for p in made.operands[:2] if _is_step(p)]
                    waiting += [(part, thread, made.line) for part in parts]
                elif made.operation is FMA:
                    waiting.append(
                        (Worked(made.line, MULTIPLY, made.operands[:2], True), thread, 0)
                    )
                else:
                    account.terms.append(term)
                waiting += [(part, thread, made.line) for part in made.operands[2:]]

    def is_staged(self, row: int, k: int) -> bool:
        wanted = np.ravel_multi_index(
            (row, k), self.run.inputs.A.shape, order=self.run.buffers[0].order
        )
        for store in (s for buffer in self.run.shared for s in self.lineage.stores[buffer]):
            made, mask = store.made, store.mask
            if isinstance(made, Either):
                made, mask = made.new, mask & made.mask
            if (
                isinstance(made, Loaded)
                and made.buffer.role == "A"
                and np.any((made.address == wanted) & mask)
            ):
                return True
        return False

    def term(self, step: Worked, thread: int) -> Term:
        a, b = (self.factor(part, thread, step.line) for part in step.operands[:2])
        is_turned = a.kind == "B" or b.kind == "A"
        return Term(b, a, step.line) if is_turned else Term(a, b, step.line)

    def factor(self, made: Made, thread: int, line: int) -> Factor:
        made, thread, line, via = self.settled(made, thread, line)
        if isinstance(made, Worked) and made.operation is MULTIPLY:
            parts = [part for part in made.operands if _is_step(part)]
            if len(parts) == 1:  # scaled by alpha, it is still that element; by a test, maybe 0
                scale = next(part for part in made.operands if not _is_step(part))
                kept = parts[0] if self.threads.of(scale, thread) else 0
                return replace(self.factor(kept, thread, made.line), via=via)
        return self.leaf(made, thread, line, via)

    def settled(self, made: Made, thread: int, line: int) -> tuple[Made, int, int, tuple | None]:
        """Past choices, and through memory to the thread that put it there."""
        via = None
        while True:
            self.visits += 1
            if isinstance(made, Either):
                line = made.line or line
                made = made.new if self.threads.of(made.mask, thread) else made.old
            elif isinstance(made, Dealt):
                lane, n = divmod(int(made.places[thread % LANES]), len(made.parts))
                made, thread = made.parts[n], thread - thread % LANES + lane
            elif isinstance(made, Loaded) and (writes := self.writes(made, thread)):
                stores = self.lineage.stores[made.buffer]
                parts = [(stores[n].made, writer, stores[n].line) for n, writer in writes]
                if stores[writes[0][0]].adds:
                    parts.insert(0, (replace(made, after=0), thread, line))
                if len(parts) > 1:
                    return parts, thread, line, via
                via = made.buffer, self.threads.of(made.address, thread), writes[0][0]
                made, thread, line = parts[0]
            else:
                return made, thread, line, via

    def writes(self, load: Loaded, thread: int) -> list[tuple[int, int]]:
        """The last plain store to that place and any atomic adds since, each with its thread."""
        threads, found = self.threads, list[tuple[int, int]]()
        address, stores = threads.of(load.address, thread), self.lineage.stores[load.buffer]
        block = thread // threads.block.size
        blocks = slice(block, block + 1) if load.buffer.space == "shared" else slice(None)
        for n in reversed(range(load.after)):
            hit = np.broadcast_to((stores[n].address == address) & stores[n].mask, threads.shape)
            writers = threads.id[blocks][hit[blocks]].tolist()
            found[:0] = [(n, writer) for writer in (writers if stores[n].adds else writers[-1:])]
            if writers and not stores[n].adds:
                break
        return found

    def leaf(self, made: Made, thread: int, line: int, via: tuple | None) -> Factor:
        of = self.threads.of
        if isinstance(made, Loaded):
            buffer, address = made.buffer, of(made.address, thread)
            if not buffer.role:
                return Factor("unwritten", made.line, label=buffer.spell(address))
            at = np.unravel_index(address, self.run.launch.shape.of(buffer.role), buffer.order)
            return Factor(buffer.role, made.line, tuple(map(int, at)), via=via)
        if isinstance(made, Strayed):
            index = tuple(of(i, thread) for i in made.event.index if type(i) is not slice)
            return Factor("outside", made.line, index, made.event.label)
        if isinstance(made, Worked | list):
            return Factor("other", getattr(made, "line", line))
        number = of(made, thread)
        return Factor("unwritten" if np.isnan(number) else "number", line, number=number, via=via)


def _is_step(made: Made) -> bool:
    return isinstance(made, Dealt | Either | Loaded | Strayed | Worked)


def _is_scaling(term: Term) -> bool:
    """Of a sum by alpha, or of C by beta."""
    kinds = {term.a.kind, term.b.kind}
    is_zero = term.a.is_zero or term.b.is_zero
    return "number" in kinds and not is_zero and bool(kinds & {"other", "C", "unwritten"})
