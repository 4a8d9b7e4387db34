"""The findings that can only be made once a run has ended, with each cause before its effects."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..message import (
    Line,
    Message,
    sentences,
)
from ..tree import nodes
from ..tree.binding import FlawKind, Launch
from ..tree.types import Array, is_float
from .causes import Story
from .cells import account_of
from .checks import Checks
from .events import Buffer
from .findings import (
    ERRORS,
    NO_REMEDY,
    Finding,
    FindingKind,
    Remedy,
    RemedyKind,
    WrongCell,
)
from .result import Trace

_GUARD_LOAD = Remedy(
    RemedyKind.GUARD_LOAD, "Test the row and the column first, and use 0 past the edge."
)
_GUARD_STORE = Remedy(
    RemedyKind.GUARD_STORE, "Guard the store, so that only threads inside C make it."
)


def findings_of(run: Trace, checks: Checks) -> list[Finding]:
    found = _Review(run, checks).findings()
    errors = sorted(
        (f for f in found if f.is_error), key=lambda f: (ERRORS.index(f.kind), f.moment)
    )
    for flaw in run.launch.flaws:
        if (
            errors
            and errors[0].kind == FindingKind.OUT_OF_BOUNDS
            and flaw.kind is FlawKind.EMPTY_IF
        ):
            facts = sentences(flaw.message, errors[0].facts)
            errors[0] = replace(errors[0], line=flaw.line, facts=facts, remedy=NO_REMEDY)
    errors[:0] = flaws_of(run.launch)
    for n, error in enumerate(errors):  # a second error of one kind goes under the first
        if any(earlier.kind == error.kind for earlier in errors[:n]):
            errors[n] = replace(error, is_folded=True)
    errors.sort(key=lambda error: error.is_folded)
    return [*errors, *(f for f in found if not f.is_error), *checks.speed.findings()]


def flaws_of(launch: Launch) -> list[Finding]:
    """What the compiler would refuse, whether or not a thread gets there."""
    flaws = [
        (flaw.line, flaw.message) for flaw in launch.flaws if flaw.kind is FlawKind.COMPILE_ERROR
    ]
    for node in launch.nodes():
        if isinstance(node, nodes.Invalid) and node.wont_compile:
            flaws.append((node.line, node.reason))
    return [Finding(FindingKind.COMPILE_ERROR, *flaw) for flaw in sorted(set(flaws))]


class _Review:
    def __init__(self, run: Trace, checks: Checks) -> None:
        self.run, self.checks, self.writers = run, checks, run.writers["C"]
        self.wrong = run.wrong & (self.writers >= 0)
        self.line, self.moment = checks.last_store or (run.launch.kernel.line, 0)
        first = np.argwhere(self.wrong)[:1].tolist() if run.lineage else []
        self.story = Story(run, account_of(run, *first[0])) if first else None

    def findings(self) -> list[Finding]:
        advise = {FindingKind.RACE: self._race, FindingKind.OUT_OF_BOUNDS: self._out_of_bounds}
        found = [advise.get(f.kind, lambda same: same)(f) for f in self.checks.found.values()]
        if self.wrong.any():
            found += self._unwritten_reads()
            found.append(self._wrong_result(found))
        if (self.writers < 0).any():
            found.append(self._unwritten_output(self.writers < 0))
        return found

    def _race(self, race: Finding) -> Finding:
        for flaw in self.run.launch.flaws:
            if flaw.kind is FlawKind.UNCALLED_BARRIER:
                return replace(
                    race,
                    line=flaw.line,
                    facts=sentences(flaw.message, race.facts),
                    remedy=NO_REMEDY,
                )
        # Threads that run past the end of a flat C's row land on the next row's cells.
        return replace(race, is_folded=race.role == "C" and self._overruns_c)

    @property
    def _overruns_c(self) -> bool:
        return any(
            f.kind == FindingKind.OUT_OF_BOUNDS and f.role == "C"
            for f in self.checks.found.values()
        )

    def _out_of_bounds(self, finding: Finding) -> Finding:
        """A guard is the remedy if all that is due is there, and only the edges spoil it."""
        story, run = self.story, self.run
        if not finding.role:
            return finding
        if finding.role == "C":
            is_edge = (self.writers >= 0).all() or run.launch.threads < run.C.size
        elif story and (found := story.misread(("outside",))) and found[0].line == finding.line:
            needs = f"{story.cell} needs {found[1]} there, and gets {story.spelled(found[0])}."
            remedy = Remedy(RemedyKind.MEND_INDEX, "A guard would only hide that: mend the index.")
            return replace(finding, facts=sentences(finding.facts, needs), remedy=remedy)
        elif (
            story
            and not run.shared
            and story.garbage
            and len(story.account.terms) > run.launch.shape.K
            and not story.account.missing
        ):
            done = f"It adds {len(story.account.terms)} products to {story.cell}"
            return replace(
                finding,
                remedy=Remedy(
                    RemedyKind.LOOP_TOO_LONG, f"{done}, so the loop over K must stop sooner."
                ),
            )
        else:
            is_edge = not story or (story.account.is_in_order and not story.misread(("A", "B")))
        guard = _GUARD_STORE if finding.role == "C" else _GUARD_LOAD
        return replace(finding, remedy=guard if is_edge else NO_REMEDY)

    def _unwritten_reads(self) -> Iterator[Finding]:
        """By threads whose result is wrong. Garbage that never reaches C does no harm."""
        threads, garbage = self.run.threads, self.story and self.story.garbage
        spoiled = np.isin(threads.id, self.writers[self.wrong])
        has_garbage = np.isnan(self.run.C[self.wrong]).any()
        for (line, buffer), reads in self.checks.suspects.items():
            guilty = [(moment, read) for moment, read in reads if np.any(spoiled & read.mask)]
            if not has_garbage and buffer.element.kind == "float":
                continue
            for moment, read in guilty[:1] or reads[: bool(garbage and garbage.line == line)]:
                thread = threads.first(spoiled & read.mask if guilty else read.mask)
                address, who = threads.of(read.address, thread), threads.name(thread).capitalize()
                yield Finding(
                    FindingKind.UNWRITTEN_READ,
                    line,
                    f"{who} reads {buffer.spell(address)}, which nothing has written.",
                    moment,
                    thread,
                    (buffer.name, address),
                    self._about_garbage(buffer, moment, thread),
                    is_folded=bool(garbage and garbage.kind == "outside"),
                )

    def _about_garbage(self, buffer: Buffer, moment: int, thread: int) -> Remedy:
        story, threads = self.story, self.run.threads
        is_tile = (story and story.account.missing) or buffer.shape == threads.block[1::-1]
        if buffer.space == "local" and self.checks.epochs.any() and is_tile:
            return Remedy(
                RemedyKind.TILE_IS_LOCAL,
                "Each thread has its own copy of it. To be shared, it must be in shared memory.",
            )
        if buffer.space == "local":
            return Remedy(
                RemedyKind.ZERO_LOCAL_ARRAY, "Set it to 0 first: a local array starts with garbage."
            )
        same_block = threads.block_id == thread // threads.block.size
        for when, left in self.checks.left:
            if when <= moment and np.any(left.mask & same_block):
                text = Message(
                    "Threads of its block have ended on ",
                    Line(left.line),
                    " without loading their share of the tile. "
                    "Let them stay: guard only the loads and the store.",
                )
                return Remedy(RemedyKind.EARLY_RETURN, text)
        if story and not story.account.missing:
            return Remedy(
                RemedyKind.ZERO_PAST_EDGE,
                "It is past the edge of the matrices: store 0 there, in an `else`.",
            )
        if story and (found := story.misread(("unwritten",))):
            return Remedy(
                RemedyKind.NEVER_LOADED,
                f"{story.cell} needs {found[1]} there, and no thread has loaded that.",
            )
        return NO_REMEDY

    def _unwritten_output(self, missing: np.ndarray) -> Finding:
        launch, checks, line = self.run.launch, self.checks, self.line
        name, (row, col) = launch.binding.matrices["C"].name, np.argwhere(missing)[0].tolist()
        why = Remedy(
            RemedyKind.STATES_LAUNCH,
            f"The launch is {launch.grid} blocks of {launch.block} threads.",
        )
        if failed := next((left.line for _, left in checks.left if left.by_assert), 0):
            line = failed
            assertion, effect = launch.vocabulary.assertion, launch.vocabulary.failed_assertion
            why = Remedy(
                RemedyKind.FAILED_ASSERTION,
                Message(f"The {assertion} on ", Line(line), f" {effect}."),
            )
        elif not checks.last_store:
            why = Remedy(RemedyKind.NO_STORE, f"No thread reaches a store to `{name}`.")
        elif min(missing.shape) > 1 and np.array_equal(~missing, np.eye(*missing.shape)):
            why = Remedy(
                RemedyKind.DIAGONAL_ONLY,
                "Only the diagonal is stored: each thread's row and column are the same number.",
            )
        elif checks.overlap:
            why = Remedy(
                RemedyKind.BLOCKS_OVERLAP,
                f"Meanwhile {checks.overlap}: each block must start as far on as a block is wide.",
            )
        in_all = _in_all(missing, "never written")
        facts = f"No thread stores row {row}, column {col} of {name}{in_all}."
        cell = WrongCell(row, col, list(range(launch.shape.K)), [])
        return Finding(
            FindingKind.UNWRITTEN_OUTPUT,
            line,
            facts,
            self.moment,
            remedy=why,
            cell=cell,
            is_folded=self._overruns_c and not failed,
        )

    def _wrong_result(self, others: list[Finding]) -> Finding:
        run, story, (row, col) = self.run, self.story, np.argwhere(self.wrong)[0].tolist()
        got, right = run.C[row, col], run.launch.problem.reference(run.inputs)[row, col]
        held = "unknown" if np.isnan(got) else f"{got:g}"
        tally = f"It is {held}, where NumPy has {right:g}{_in_all(self.wrong, 'wrong')}."
        finding = Finding(
            FindingKind.WRONG_RESULT, self.line, tally, self.moment, int(self.writers[row, col])
        )
        if not story:
            return finding
        account, facts, (line, why) = story.account, story.facts(), story.cause()
        extra = [(term.a.at, term.b.at) for term in account.extra]
        roles: list[tuple[str, str]] = [(term.a.kind, term.b.kind) for term in account.extra]
        cell = WrongCell(row, col, account.missing, extra, roles)
        # A bad read explains its garbage, but not products that are missing elsewhere.
        is_effect = story.garbage and (
            not account.missing or story.misread(("outside", "unwritten"))
        )
        if not account.terms and self.checks.idle_loop:
            line = self.checks.idle_loop
            text = Message(
                "The loop on ", Line(line), " makes no trip at all: round its number of steps up."
            )
            why = Remedy(RemedyKind.LOOP_NEVER_RUNS, text)
        elif not account.terms and (whole := _made_whole(run.launch)):
            facts, cell = f"{story.cell} has lost its fractions.", WrongCell(row, col, [], [])
            line, is_effect = whole, True
            text = Message(Line(line, capital=True), " makes integers of floats.")
            why = Remedy(RemedyKind.CAST_TO_INTEGER, text)
        is_folded = any(f.is_error and (is_effect or f.spoils_lockstep) for f in others)
        return replace(
            finding,
            line=line or self.line,
            facts=f"{facts} {tally}",
            remedy=why,
            cell=cell,
            is_folded=is_folded,
        )


def _in_all(cells: np.ndarray, what: str) -> str:
    return f"; {cells.sum():,} of the {cells.size:,} cells are {what}" if cells.sum() > 1 else ""


def _made_whole(launch: Launch) -> int:
    """The line of an integer array or cast, past which a value cannot be followed."""
    counts = {
        part
        for node in launch.nodes()
        if isinstance(node, nodes.Call) and node.operation.name in ("divide", "ceil")
        for part in nodes.walk(node)
    }
    for node in launch.nodes():
        match node:
            case nodes.Allocate(type=Array(element)) if element.is_integer:
                return node.line
            case nodes.Call(operation=operation, arguments=[value]) if (
                operation.drops_fraction and value not in counts
            ):
                return node.line
            case nodes.Cast(_, to, value, False) if (
                is_float(value.type) and value not in counts and not is_float(to)
            ):
                return node.line
    return 0
