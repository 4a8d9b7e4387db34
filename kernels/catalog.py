"""The built-in kernels, their settings, and a choice of both with a shape."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from math import lcm
from typing import Any

from kernels.choices.offsets import offsets_in
from kernels.choices.rules import (
    Rule,
    can_be_unrolled,
    moves_fours,
    pairs_lanes,
    too_much_shared,
    warps_fill_the_tile,
)
from kernels.choices.sizes import Sizes, sizes_of
from kernels.choices.specialise import Value, constants_in, specialise
from kernels.model.access import BANKS
from kernels.refusal import Refusal, quoted
from kernels.shape import Shape
from kernels.source.launch import Job, prepare
from kernels.tree.binding import MAX_GRID_Y, MAX_SHARED_BYTES, MAX_THREADS, Launch

MAX_SETTING = 4096


@dataclass(frozen=True)
class Setting:
    name: str
    constant: str  # its name in the kernel's file
    meaning: str
    offered: tuple[Value, ...]  # on the pages and to the tuner; other numbers may be legal too
    only_reorders: bool = False  # the blocks; its first offered value takes them row by row

    def parse(self, text: str) -> Value:
        word = text.strip().lower()
        if isinstance(self.offered[0], bool):
            if word in ("true", "false", "1", "0"):
                return word in ("true", "1")
            wanted = "true or false"
        elif isinstance(self.offered[0], str):
            if word in self.offered:
                return word
            wanted = "one of " + ", ".join(map(str, self.offered))
        else:
            if word.isdecimal() and len(word) < 9 and 1 <= int(word) <= MAX_SETTING:
                return int(word)
            wanted = f"a whole number from 1 to {MAX_SETTING:,}"
        raise Refusal(f"{self.name} must be {wanted}, not {quoted(text)}.")


SETTINGS = {
    setting.name: setting
    for setting in [
        Setting("tile", "T", "Side of a block's tile of C", (4, 8, 16, 32, 64, 80)),
        Setting("swap", "SWAP", "Exchange a thread's row and column offsets", (False, True)),
        Setting("layout", "LAYOUT", "B's shared layout", ("plain", "transposed", "padded")),
        Setting("BM", "BM", "Rows of C per block", (32, 64, 128, 256)),
        Setting("BN", "BN", "Columns of C per block", (32, 64, 128, 256)),
        Setting("BK", "BK", "Depth of one K step", (4, 8, 16, 32)),
        Setting("TM", "TM", "Rows of C per thread", (1, 2, 4, 8, 16)),
        Setting("TN", "TN", "Columns of C per thread", (1, 2, 4, 8, 16)),
        Setting("LM", "LM", "Rows of lanes in a warp tile", (2, 4, 8, 16)),
        Setting(
            "group",
            "GROUP",
            "Rows of tiles that blocks take together, for L2",
            (1, 4, 8, 16),
            only_reorders=True,
        ),
    ]
}


@dataclass(frozen=True)
class Kernel:
    """What a file in kernels/ladder/ cannot say of itself. Tiles are named by its constants."""

    name: str
    idea: str  # what this rung fixes
    settings: tuple[str, ...]
    block_tile: tuple[str, str] = ("T", "T")
    thread_tile: tuple[str, str] | None = None  # None: one cell
    k_step: str | None = None  # how much of K is in shared memory at once
    rules: tuple[Rule, ...] = ()  # beyond the limits of any launch
    rungs: Mapping[str, Mapping[str, Value]] = field(default_factory=lambda: {"": {}})  # by suffix

    @property
    def holds_all_of_k(self) -> bool:
        return self.k_step == "K"

    @property
    def takes_k_in_steps(self) -> bool:
        return bool(self.k_step) and not self.holds_all_of_k


def _blocked(name: str, idea: str, more: tuple[str, ...] = (), *checks: Rule) -> Kernel:
    settings, all_rules = ("BM", "BN", "BK", "TM", "TN", *more), (can_be_unrolled, *checks)
    return Kernel(name, idea, settings, ("BM", "BN"), ("TM", "TN"), "BK", all_rules)


_SQUARE = ("tile", "swap")
_ONE_DIMENSIONAL = {"BM": 64, "BN": 64, "BK": 16, "TM": 16, "TN": 1}
# fmt: off
KERNELS = {kernel.name: kernel for kernel in [
    Kernel("block2d", "One thread per output, in a 2D block", _SQUARE, rungs={}),
    Kernel("flat", "One thread per output, with coalesced loads", _SQUARE),
    Kernel("whole_rows", "Whole rows and columns in shared memory", _SQUARE, k_step="K", rungs={}),
    Kernel("tiled", "Shared tiles: a block loads each value once", (*_SQUARE, "layout"),
           k_step="T"),
    replace(_blocked("register", "Thread tiles: a read feeds many products"),
            rungs={", 1D": _ONE_DIMENSIONAL, "": {}}),
    _blocked("vector", "16-byte accesses: a quarter as many loads", (), moves_fours),
    _blocked("warp", "Warp tiles: a warp reads fewer shared words", ("LM",),
             moves_fours, warps_fill_the_tile),
    _blocked("pipelined", "Two buffers: loads overlap the arithmetic", ("LM", "group"),
             moves_fours, pairs_lanes, warps_fill_the_tile),
]}
# fmt: on


@cache
def defaults(kernel: str) -> Mapping[str, Value]:
    """The values in the kernel's own file."""
    if kernel not in KERNELS:
        raise Refusal(
            f"There is no kernel called {quoted(kernel)}. Choose from {', '.join(KERNELS)}."
        )
    constants = constants_in(kernel)
    return {name: constants[SETTINGS[name].constant] for name in KERNELS[kernel].settings}


@dataclass(frozen=True)
class Choice:
    """A built-in kernel with every setting spelled out, and a shape. It may be illegal."""

    kernel: str
    items: tuple[tuple[str, Value], ...]
    shape: Shape

    @property
    def settings(self) -> dict[str, Value]:
        return dict(self.items)

    @property
    def numbers(self) -> dict[str, int]:
        return {name: value for name, value in self.items if isinstance(value, int)}

    @property
    def entry(self) -> Kernel:
        return KERNELS[self.kernel]

    @cached_property
    def constants(self) -> dict[str, Any]:
        """The settings and the shape, as the kernel's file names them."""
        return {SETTINGS[name].constant: value for name, value in self.items} | self.shape._asdict()

    @cached_property
    def sizes(self) -> Sizes:
        """Thread tiles must fill the block's tile, but the choice may be illegal otherwise."""
        return sizes_of(self.kernel, self.constants)

    @property
    def threads(self) -> int:
        return self.sizes.block.size

    @property
    def shared_bytes(self) -> int:
        return self.sizes.shared_bytes

    @property
    def block_tile(self) -> tuple[int, int]:
        rows, cols = self.entry.block_tile
        return self.constants[rows], self.constants[cols]

    @property
    def thread_tile(self) -> tuple[int, int]:
        names = self.entry.thread_tile
        return (self.constants[names[0]], self.constants[names[1]]) if names else (1, 1)

    @property
    def k_step(self) -> int:
        return self.constants[self.entry.k_step] if self.entry.k_step else 1

    @property
    def offsets(self) -> tuple[str, str]:
        """A thread's row and column within the block's tile, as the kernel spells them."""
        return offsets_in(self.launch().kernel)

    @property
    def tile(self) -> Shape:
        """What a block covers of M and N, and the stretch of K after which its accesses repeat."""
        rows, cols = self.block_tile
        return Shape(rows, cols, lcm(rows, BANKS) if self.entry.holds_all_of_k else self.k_step)

    def __str__(self) -> str:
        return " ".join([self.kernel, *(f"{name}={spell(value)}" for name, value in self.items)])

    def at(self, shape: Shape) -> "Choice":
        return replace(self, shape=shape)

    def changed(self, **settings: Value) -> "Choice":
        return choose(self.kernel, self.shape, **(self.settings | settings))

    def in_plain_order(self) -> "Choice":
        """The same blocks, taken row by row."""
        orders = (SETTINGS[name] for name in self.settings if SETTINGS[name].only_reorders)
        return self.changed(**{setting.name: setting.offered[0] for setting in orders})

    def problem(self) -> str | None:
        (rows, cols), (down, across), (M, _, K) = self.block_tile, self.thread_tile, self.shape
        if rows % down or cols % across:
            return f"Thread tiles of {down}x{across} do not fill a {rows}x{cols} block tile evenly."
        if self.threads > MAX_THREADS:
            return f"{rows}x{cols} needs {self.threads:,} threads; a block holds {MAX_THREADS:,}."
        whole = self.entry.holds_all_of_k
        if over := too_much_shared(
            f"Whole rows at K = {K:,}" if whole else "These tiles", self.sizes
        ):
            deepest = MAX_SHARED_BYTES * K // self.shared_bytes
            return over + f" At tile {rows} they fit up to K = {deepest:,}." * whole
        if (high := self.sizes.grid.y) > MAX_GRID_Y:
            return f"M = {M:,} needs {high:,} rows of blocks; a grid holds {MAX_GRID_Y:,}."
        broken = (rule(self.constants, self.sizes) for rule in self.entry.rules)
        return next(filter(None, broken), None)

    def check(self) -> None:
        if problem := self.problem():
            raise Refusal(problem)

    def job(self) -> Job:
        return _job(self)

    def launch(self) -> Launch:
        return _launch(self)


@lru_cache(maxsize=1024)
def _job(choice: Choice) -> Job:
    choice.check()
    return Job(specialise(choice.kernel, choice.constants), choice.shape)


@lru_cache(maxsize=64)
def _launch(choice: Choice) -> Launch:
    return prepare(choice.job())


def choose(kernel: str, shape: Shape, **settings: Value) -> Choice:
    return Choice(kernel, tuple({**defaults(kernel), **settings}.items()), shape)


def parse_choice(kernel: str, shape: Shape, pairs: Iterable[tuple[str, str]]) -> Choice:
    known = {name.lower(): SETTINGS[name] for name in defaults(kernel)}
    settings = {}
    for name, text in pairs:
        if name.lower() not in known:
            raise Refusal(
                f"{kernel} has no setting {quoted(name)}; it has {', '.join(defaults(kernel))}."
            )
        settings[known[name.lower()].name] = known[name.lower()].parse(text)
    return choose(kernel, shape, **settings)


def spell(value: object) -> str:
    """As written in a URL or after --set."""
    return str(value).lower() if isinstance(value, bool) else str(value)
