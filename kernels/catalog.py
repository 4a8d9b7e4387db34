"""The built-in kernels, their settings, and a choice of both with a shape."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from math import lcm

from kernels.refusal import Refusal, quoted
from kernels.rules import broken_rule
from kernels.shape import Shape
from kernels.source.launch import Job, Launch, prepare
from kernels.specialise import Value, constants_in, specialise

MAX_SETTING = 4096


@dataclass(frozen=True)
class Setting:
    name: str
    constant: str  # its name in the kernel's file
    meaning: str
    offered: tuple[Value, ...]  # on the pages and to the tuner; other numbers may be legal too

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
        Setting("group", "GROUP", "Rows of tiles that blocks take together, for L2", (1, 4, 8, 16)),
    ]
}


@dataclass(frozen=True)
class Kernel:
    name: str
    settings: tuple[str, ...]
    idea: str  # what this rung fixes


_TILES = ("BM", "BN", "BK", "TM", "TN")
KERNELS = {
    kernel.name: kernel
    for kernel in [
        Kernel("block2d", ("tile", "swap"), "One thread per output, in a 2D block"),
        Kernel("flat", ("tile", "swap"), "One thread per output, with coalesced loads"),
        Kernel("whole_rows", ("tile", "swap"), "Whole rows and columns in shared memory"),
        Kernel("tiled", ("tile", "swap", "layout"), "Shared tiles: a block loads each value once"),
        Kernel("register", _TILES, "Thread tiles: a read feeds many products"),
        Kernel("vector", _TILES, "16-byte accesses: a quarter as many loads"),
        Kernel("warp", (*_TILES, "LM"), "Warp tiles: a warp reads fewer shared words"),
        Kernel("pipelined", (*_TILES, "LM", "group"), "Two buffers: loads overlap the arithmetic"),
    ]
}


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
    def tile(self) -> Shape:
        """What a block covers of M and N, and the stretch of K after which its accesses repeat."""
        n = self.numbers
        if "BM" in n:
            return Shape(n["BM"], n["BN"], n["BK"])
        steps = {"tiled": n["tile"], "whole_rows": lcm(n["tile"], 32)}
        return Shape(n["tile"], n["tile"], steps.get(self.kernel, 1))

    def __str__(self) -> str:
        return " ".join([self.kernel, *(f"{name}={spell(value)}" for name, value in self.items)])

    def at(self, shape: Shape) -> "Choice":
        return replace(self, shape=shape)

    def changed(self, **settings: Value) -> "Choice":
        return choose(self.kernel, self.shape, **(self.settings | settings))

    def problem(self) -> str | None:
        return broken_rule(self.kernel, self.settings, self.shape)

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
    constants = {SETTINGS[name].constant: value for name, value in choice.items}
    return Job(specialise(choice.kernel, constants | choice.shape._asdict()), choice.shape)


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
