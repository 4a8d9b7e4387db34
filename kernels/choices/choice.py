"""A built-in kernel with its settings and a shape: what it needs, and whether it can run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import lcm, prod
from typing import Any

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, Kernel, defaults, spell
from tilescope.kernels.choices.files import Value
from tilescope.kernels.choices.offsets import offsets_in
from tilescope.kernels.choices.rules import (
    too_much_shared,
)
from tilescope.kernels.choices.sizes import Sizes, all_constants, sizes_of
from tilescope.kernels.choices.specialise import specialise
from tilescope.kernels.model.access import BANKS
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.tree.binding import MAX_GRID_Y, MAX_SHARED_BYTES, MAX_THREADS, Launch
from tilescope.kernels.tree.types import ElementType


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
    def derived(self) -> dict[str, Any]:
        """With all that the file works out from them. Thread tiles must fill the block's tile."""
        return all_constants(self.kernel, self.constants)

    @cached_property
    def sizes(self) -> Sizes:
        return sizes_of(self.derived)

    @property
    def inputs(self) -> ElementType:
        """The type of the elements of A and B."""
        return _inputs(self.kernel)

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
    def tiles(self) -> tuple[int, int]:
        """Of C, down and across."""
        (M, N, _), (rows, cols) = self.shape, self.block_tile
        return ceil_div(M, rows), ceil_div(N, cols)

    @property
    def offsets(self) -> tuple[str, str]:
        """A thread's row and column within the block's tile, as the kernel spells them."""
        return _offsets(self.at(Shape(1, 1, 1)))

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

    def with_blocks_a_tile(self, each: int) -> "Choice":
        """Only some kernels can have more than one."""
        settings = self.entry.sharing
        return self.changed(**settings(prod(self.tiles), each)) if settings else self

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
        if (high := self.sizes.tallest_grid) > MAX_GRID_Y:
            return f"M = {M:,} needs {high:,} rows of blocks; a grid holds {MAX_GRID_Y:,}."
        broken = (rule(self.derived, self.sizes) for rule in self.entry.rules)
        return next(filter(None, broken), None)

    def check(self) -> None:
        if problem := self.problem():
            raise Refusal(problem)

    def job(self) -> Job:
        return _job(self)

    def launch(self) -> Launch:
        return _launch(self)


@cache
def _inputs(kernel: str) -> ElementType:
    return choose(kernel, Shape(1, 1, 1)).sizes.inputs


@lru_cache(maxsize=1024)
def _job(choice: Choice) -> Job:
    choice.check()
    return Job(specialise(choice.kernel, choice.constants), choice.shape, is_built_in=True)


@lru_cache(maxsize=64)
def _launch(choice: Choice) -> Launch:
    return prepare(choice.job())


@lru_cache(maxsize=256)
def _offsets(choice: Choice) -> tuple[str, str]:
    return offsets_in(choice.launch().kernel)


def choose(kernel: str, shape: Shape, **settings: Value) -> Choice:
    return Choice(kernel, tuple({**defaults(kernel), **settings}.items()), shape)


def parse_choice(kernel: str, shape: Shape, pairs: Iterable[tuple[str, str]]) -> Choice:
    known = {name.lower(): KERNELS[kernel].setting(name) for name in defaults(kernel)}
    settings = {}
    for name, text in pairs:
        if name.lower() not in known:
            raise Refusal(
                f"{kernel} has no setting {quoted(name)}; it has {', '.join(defaults(kernel))}."
            )
        settings[known[name.lower()].name] = known[name.lower()].parse(text)
    return choose(kernel, shape, **settings)
