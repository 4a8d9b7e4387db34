"""Words a wrong cell's account. A remedy is given only where the account bears it out."""

import itertools
from collections import Counter

import numpy as np

from ..message import (
    Line,
    Message,
    Part,
)
from .cells import CellAccount, Factor, SumTerm
from .findings import NO_REMEDY, Remedy, RemedyKind
from .result import Trace


def span_of(ks: list[int]) -> str:
    """As in "k = 0, 4 to 7"."""
    runs = [
        [k for _, k in run] for _, run in itertools.groupby(enumerate(ks), lambda p: p[1] - p[0])
    ]
    words = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return f"k = {', '.join(words[:4])}" + f" and {sum(map(len, runs[4:]))} more" * (len(runs) > 4)


class Story:
    def __init__(self, run: Trace, account: CellAccount) -> None:
        self.run, self.account, self.K = run, account, run.launch.shape.K
        self.matrices = run.launch.binding.matrices
        self.cell = self.element("C", account.row, account.col)

    def element(self, role: str, *at: int) -> str:
        matrix = self.matrices[role]  # type: ignore[index]
        return f"{matrix.name}[{', '.join(map(str, at[::-1] if matrix.is_transposed else at))}]"

    def spelled(self, factor: Factor) -> str:
        if factor.kind == "outside":
            return f"{factor.label}[{', '.join(map(str, factor.at))}]"
        return self.element(factor.kind, *factor.at) if factor.at else f"{factor.number:g}"

    def product(self, term: SumTerm) -> str:
        return f"{self.spelled(term.a)}*{self.spelled(term.b)}"

    def due(self, role: str, k: int) -> str:
        return self.element(
            role, *((self.account.row, k) if role == "A" else (k, self.account.col))
        )

    @property
    def garbage(self) -> Factor | None:
        factors = [*(f for t in self.account.terms for f in (t.a, t.b)), *self.account.addends]
        return next((f for f in factors if f.kind in ("outside", "unwritten")), None)

    def facts(self) -> str:
        """What the cell lacks, and what it has that it should not."""
        account, parts = self.account, []
        if account.missing:
            parts.append(f"lacks {span_of(account.missing)}")
        if account.extra:
            first = account.extra[0]
            times = Counter(map(self.product, account.terms))[self.product(first)]
            how = {1: ", which does not belong", 2: " twice"}.get(times, f" {times} times")
            others = sum(self.product(term) != self.product(first) for term in account.extra)
            more = f" (and {others} more stray product{'s' * (others > 1)})" * bool(others)
            parts.append(f"has {self.product(first)}{how}{more}")
        if garbage := self.garbage:
            what = {
                "outside": f"{self.spelled(garbage)}, which is outside its array",
                "unwritten": f"{garbage.label}, which nothing has written"
                if garbage.label
                else "a variable that was never given a first value",
            }
            parts.append(f"is built on {what[garbage.kind]}")
        return f"{self.cell} {' and '.join(parts) or f'has all {self.K} of its products'}."

    def misread(self, kinds: tuple[str, ...]) -> tuple[Factor, str] | None:
        """A value of those kinds that stands where another is due, and that other."""
        for k in self.account.missing:
            if term := self.account.in_place_of(k):
                for role, factor in (("A", term.a), ("B", term.b)):
                    if factor.kind in kinds and self.spelled(factor) != self.due(role, k):
                        return factor, self.due(role, k)
        return None

    def cause(self) -> tuple[int, Remedy]:
        """The line where the stray or missing value came in, or 0, and the remedy."""
        account = self.account
        if found := self._of_another_cell() or self._overwritten():
            return found
        if misread := self.misread(("A", "B", "outside")):
            return self._misread(*misread)
        if account.missing:
            return self._never_added()
        return self._added_too_much() if account.extra else self._beside_the_products()

    def _of_another_cell(self) -> tuple[int, Remedy] | None:
        account = self.account
        products = [term for term in account.terms if term.is_product]
        if not products or products != account.extra or len(products) < 2:
            return None
        a, b = products[0].a, products[0].b
        if (a.kind, b.kind) != ("A", "B"):
            name = self.matrices[a.kind].name  # type: ignore[index]
            return a.line, _remedy(
                RemedyKind.FACTORS_FROM_ONE_MATRIX, f"Both factors come from {name}."
            )
        if all(term.k_for(a.at[0], b.at[1]) is not None for term in products):
            return 0, _remedy(
                RemedyKind.SUM_OF_ANOTHER_CELL,
                f"Its sum is that of {self.element('C', a.at[0], b.at[1])}: the loads on ",
                Line(a.line),
                " and this store disagree about which cell the thread has.",
            )
        if all(
            (t.b.at[0], t.b.at[1], t.a.at[1]) == (account.row, t.a.at[0], account.col)
            for t in products
        ):
            A, B = self.matrices["A"].name, self.matrices["B"].name
            return a.line, _remedy(
                RemedyKind.OPERANDS_EXCHANGED, f"That is a cell of {B} @ {A}, not of {A} @ {B}."
            )
        return None

    def _overwritten(self) -> tuple[int, Remedy] | None:
        if not (dropped := self.account.dropped):
            return None
        line = dropped[0].line
        if self.account.by_others:
            return 0, _remedy(
                RemedyKind.SUMS_NOT_COMBINED,
                "Other threads work those products out on ",
                Line(line),
                ", but their sums are never added to this one.",
            )
        opening = Message(Line(line, capital=True), " works those products out, but ")
        if not self.account.terms:
            return 0, _remedy(RemedyKind.PRODUCTS_UNUSED, opening, "none reaches the cell.")
        if not self.account.addends:
            return line, _remedy(
                RemedyKind.ASSIGNS_INSTEAD_OF_ADDING,
                opening,
                "each replaces the sum before it: add with +=.",
            )
        return line, _remedy(
            RemedyKind.SUM_RESET,
            opening,
            "they never reach the cell: the sum, or the cell, is set afresh afterwards. "
            "Zero the sum once, before the K loop.",
        )

    def _misread(self, factor: Factor, due: str) -> tuple[int, Remedy]:
        got = self.spelled(factor)
        if not factor.via:
            text = Message(Line(factor.line, capital=True), f" reads {got} where {due} is due.")
            return factor.line, Remedy(RemedyKind.WRONG_ELEMENT_READ, text, subject=due)
        buffer, address, _ = factor.via
        used = next(t.line for t in self.account.terms if factor in (t.a, t.b))
        text = Message(
            Line(used, capital=True),
            f" uses {buffer.spell(address)}, where {due} is due, but ",
            Line(factor.line),
            f" left {got} there.",
        )
        return factor.line, Remedy(RemedyKind.WRONG_ELEMENT_IN_TILE, text, subject=got)

    def _never_added(self) -> tuple[int, Remedy]:
        account, missing = self.account, self.account.missing
        stand_in = account.in_place_of(missing[0]) or next(
            (t for t in account.terms if _partner_k(t, account) in missing), None
        )
        if stand_in and (zeros := [f for f in (stand_in.a, stand_in.b) if f.is_zero]):
            return zeros[0].line, _remedy(
                RemedyKind.GUARD_TOO_STRICT,
                "The loop does reach those k, but ",
                Line(zeros[0].line),
                f" gives 0 in place of {self.due('A' if stand_in.a.is_zero else 'B', missing[0])}, "
                "which exists: check the bounds in its condition.",
            )
        if stand_in or account.extra:
            return (stand_in or account.extra[0]).a.line, NO_REMEDY
        if not account.terms:
            return 0, _remedy(RemedyKind.NO_PRODUCTS, "No product of A and B reaches it.")
        line, done = account.terms[-1].line, len(account.terms)
        if missing == list(range(done, self.K)) and not account.was_staged:
            rounding = ", rounding the number of steps up" if self.run.shared else ""
            return line, _remedy(
                RemedyKind.LOOP_TOO_SHORT,
                Line(line, capital=True),
                f" adds only {done} of the {self.K} products before the loop ends: make it cover "
                f"all of K{rounding}.",
            )
        opening = Message(Line(line, capital=True))
        if account.was_staged:
            opening = Message("Their factors are loaded, but ", Line(line))
        return line, _remedy(RemedyKind.NEVER_MULTIPLIED, opening, " never multiplies them.")

    @property
    def _is_added_atomically(self) -> bool:
        """Of due products only, which are then there several times over."""
        account, stores = self.account, self.run.lineage.stores if self.run.lineage else {}
        adds = (one.adds for buffer, made in stores.items() if buffer.role == "C" for one in made)
        are_due = (term.k_for(account.row, account.col) is not None for term in account.extra)
        return any(adds) and all(are_due)

    def _added_too_much(self) -> tuple[int, Remedy]:
        account, stray = self.account, self.account.extra[0]
        if len(account.extra) >= self.K and self._is_added_atomically:
            return stray.line, _remedy(
                RemedyKind.K_NOT_SPLIT,
                "Several threads sum the same k on ",
                Line(stray.line),
                ", and each adds that to the cell: give each its own part of K.",
            )
        earlier = list(itertools.takewhile(lambda term: term is not stray, account.terms))
        stores = {factor.via for term in earlier for factor in (term.a, term.b)} - {None}
        if (stale := next((f for f in (stray.a, stray.b) if f.via in stores), None)) and stale.via:
            kept = Message(
                f"{stale.via[0].spell(stale.via[1])} still holds what ",
                Line(stale.line),
                " put there",
            )
            if len(earlier) >= self.K and account.is_in_order:
                return stale.line, _remedy(
                    RemedyKind.STALE_TILE_EDGE,
                    kept,
                    " in an earlier step. Store 0 where the tile hangs over the edge.",
                )
            return stray.line, _remedy(
                RemedyKind.STALE_TILE, kept, ", and ", Line(stray.line), " uses it again."
            )
        if stray.k_for(account.row, account.col) is not None:
            return stray.line, _remedy(
                RemedyKind.ADDED_TWICE, Line(stray.line, capital=True), " adds it more than once."
            )
        odd = stray.a if stray.a.at[0] != account.row else stray.b
        text = Message(Line(odd.line, capital=True), f" brings in {self.spelled(odd)}.")
        return odd.line, Remedy(RemedyKind.STRAY_FACTOR, text, subject=self.spelled(odd))

    def _beside_the_products(self) -> tuple[int, Remedy]:
        account, inputs = self.account, self.run.inputs
        for addend in account.addends:
            if addend.kind == "C" and self.matrices["C"].starts_blank:
                return addend.line, _remedy(
                    RemedyKind.OUTPUT_NOT_ZEROED,
                    "It is added to what the cell held before, and the host never fills that "
                    "array with zeros. Sum in a variable, and store that.",
                )
            if addend.kind in ("A", "B") or (addend.kind == "number" and addend.number):
                stray = self.spelled(addend)
                text = Message(Line(addend.line, capital=True), f" also adds {stray}.")
                return addend.line, Remedy(RemedyKind.STRAY_ADDEND, text, subject=stray)
            if addend.kind == "other":
                return addend.line, _remedy(
                    RemedyKind.STRAY_OPERATION,
                    Line(addend.line, capital=True),
                    " does more to them than add.",
                )
        has_old = any(addend.kind == "C" for addend in account.addends)
        if inputs.beta and not has_old:
            return 0, _remedy(RemedyKind.BETA_MISSING, "The term beta * C is missing.")
        product = inputs.A[account.row] @ inputs.B[:, account.col]
        old = inputs.beta * inputs.C[account.row, account.col]
        if inputs.alpha != 1 and np.isclose(self.run.C[account.row, account.col], product + old):
            return 0, _remedy(RemedyKind.ALPHA_MISSING, "They are not multiplied by alpha.")
        return 0, NO_REMEDY


def _remedy(kind: RemedyKind, *pieces: str | Part) -> Remedy:
    return Remedy(kind, Message(*pieces))


def _partner_k(term: SumTerm, account: CellAccount) -> int | None:
    """For a product with 0, the k that its other factor belongs to."""
    if term.b.is_zero and term.a.kind == "A" and term.a.at[0] == account.row:
        return term.a.at[1]
    if term.a.is_zero and term.b.kind == "B" and term.b.at[1] == account.col:
        return term.b.at[0]
    return None
