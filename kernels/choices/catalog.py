"""The built-in kernels and their settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from tilescope.kernels.choices.files import Value
from tilescope.kernels.choices.rules import (
    Rule,
    can_be_unrolled,
    counts_steps_in_an_int,
    fits_the_instruction,
    is_one_wave,
    moves_fours,
    pairs_lanes,
    warps_fill_the_tile,
)
from tilescope.kernels.choices.specialise import constants_in
from tilescope.kernels.refusal import Refusal, quoted

MAX_SETTING = 4096


@dataclass(frozen=True)
class Setting:
    name: str
    constant: str  # its name in the kernel's file
    meaning: str
    offered: tuple[Value, ...]  # on the pages and to the tuner; other numbers may be legal too
    only_reorders: bool = False  # the blocks; its first offered value takes them row by row
    gives_way: bool = True  # to make the other settings legal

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
        Setting(
            "layout",
            "LAYOUT",
            "How a tile lies in shared memory",
            ("plain", "transposed", "padded"),
        ),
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
            gives_way=False,
        ),
        Setting(
            "splits",
            "SPLITS",
            "Blocks that share one tile's K",
            (1, 2, 3, 4, 6, 8, 12, 16, 32, 64),
            gives_way=False,
        ),
        Setting(
            "sms", "SMS", "SMs that the one wave is to fill", (40, 108, 128, 132), gives_way=False
        ),
        Setting("per_sm", "PER_SM", "Blocks on each SM", (1, 2, 4, 8)),
        Setting("stages", "STAGES", "Shared buffers, for copies in flight", (2, 3, 4)),
    ]
}


@dataclass(frozen=True)
class Kernel:
    """What a file in kernels/ladder/ cannot say of itself. Tiles are named by its constants."""

    name: str
    gist: str  # its idea in a few words, for a menu
    idea: str  # what this rung fixes
    settings: tuple[str, ...]
    block_tile: tuple[str, str] = ("T", "T")
    thread_tile: tuple[str, str] | None = None  # None: one cell
    k_step: str | None = None  # how much of K is in shared memory at once
    rules: tuple[Rule, ...] = ()  # beyond the limits of any launch
    rungs: Mapping[str, Mapping[str, Value]] = field(default_factory=lambda: {"": {}})  # by suffix
    menus: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)  # where it has its own
    # Where blocks share tiles: the settings that give so many tiles so many blocks each.
    sharing: Callable[[int, int], Mapping[str, Value]] | None = None

    def setting(self, name: str) -> Setting:
        usual = SETTINGS[name]
        return replace(usual, offered=self.menus[name]) if name in self.menus else usual

    @property
    def holds_all_of_k(self) -> bool:
        return self.k_step == "K"

    @property
    def takes_k_in_steps(self) -> bool:
        return bool(self.k_step) and not self.holds_all_of_k


def _blocked(name: str, gist: str, idea: str, more: tuple[str, ...] = (), *checks: Rule) -> Kernel:
    settings, all_rules = ("BM", "BN", "BK", "TM", "TN", *more), (can_be_unrolled, *checks)
    return Kernel(name, gist, idea, settings, ("BM", "BN"), ("TM", "TN"), "BK", all_rules)


def _split(tiles: int, each: int) -> dict[str, Value]:
    return {"splits": each}


_PIPELINE = (moves_fours, pairs_lanes, warps_fill_the_tile)
_CORE_MENUS: dict[str, tuple[Value, ...]] = {
    "BK": (32, 64),
    "TM": (2, 4, 8),
    "TN": (4, 8, 16),
    "layout": ("plain", "padded", "swizzled"),
}
_SQUARE = ("tile", "swap")
_ONE_DIMENSIONAL = {"BM": 64, "BN": 64, "BK": 16, "TM": 16, "TN": 1}
# fmt: off
KERNELS = {kernel.name: kernel for kernel in [
    Kernel("block2d", "a 2D block", "One thread per output, in a 2D block", _SQUARE, rungs={}),
    Kernel("flat", "one cell a thread", "One thread per output, with coalesced loads", _SQUARE),
    Kernel("whole_rows", "all of K", "Whole rows and columns in shared memory", _SQUARE,
           k_step="K", rungs={}),
    Kernel("tiled", "shared tiles", "Shared tiles: a block loads each value once",
           (*_SQUARE, "layout"), k_step="T"),
    Kernel("tiled_split", "K in parts", "The same, with K split across blocks", ("tile", "splits"),
           k_step="T", rules=(counts_steps_in_an_int,), rungs={}, sharing=_split),
    replace(_blocked("register", "thread tiles", "Thread tiles: a read feeds many products"),
            rungs={", 1D": _ONE_DIMENSIONAL, "": {}}),
    _blocked("vector", "16-byte loads", "16-byte accesses: a quarter as many loads", (),
             moves_fours),
    _blocked("warp", "warp tiles", "Warp tiles: a warp reads fewer shared words", ("LM",),
             moves_fours, warps_fill_the_tile),
    _blocked("buffered", "two buffers", "Two buffers: loads overlap the arithmetic", ("LM",),
             moves_fours, warps_fill_the_tile),
    _blocked("pipelined", "reads ahead", "Two buffers, and shared memory is read ahead",
             ("LM", "group"), *_PIPELINE),
    replace(_blocked("split_k", "blocks share K", "Several blocks share one tile's K",
                     ("LM", "splits"), *_PIPELINE, counts_steps_in_an_int), sharing=_split),
    replace(_blocked("stream_k", "one even wave", "One wave, with equal runs of K steps",
                     ("LM", "sms", "per_sm"), *_PIPELINE, is_one_wave, counts_steps_in_an_int),
            sharing=lambda tiles, each: {"sms": tiles * each, "per_sm": 1}),
    replace(_blocked("tensor", "matrix cores", "Matrix cores, with A and B in bf16",
                     ("layout", "stages", "group")),
            rules=(fits_the_instruction,), menus=_CORE_MENUS),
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


def spell(value: object) -> str:
    """As written in a URL or after --set."""
    return str(value).lower() if isinstance(value, bool) else str(value)
