"""Reads a page's settings from its URL. A bad value gets a notice and the default."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode

from kernels.catalog import spell
from kernels.refusal import Refusal, quoted
from kernels.shape import Shape, parse_shape
from viz.player.deck import Control, Params

T = TypeVar("T")


class Link:
    def __init__(self, query: Mapping[str, str]) -> None:
        self.query = dict(query)
        self.values: Params = {}  # every setting that was read, spelled out
        self.notices: list[str] = []

    def read(
        self, name: str, parse: Callable[[str], T], default: T, write: Callable[[T], str] = spell
    ) -> T:
        value = default
        if name in self.query:
            try:
                value = parse(self.query[name])
            except Refusal as refusal:
                self.notices.append(
                    f"“{name}” was not understood, so it is back at its default. {refusal}"
                )
        self.values[name] = write(value)
        return value

    def pick(self, name: str, options: Iterable[T], default: T) -> T:
        spelled = {spell(option).lower(): option for option in options}

        def parse(text: str) -> T:
            if text.strip().lower() not in spelled:
                raise Refusal(f"It must be one of {', '.join(spelled)}, not {quoted(text)}.")
            return spelled[text.strip().lower()]

        return self.read(name, parse, default)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.pick(name, (False, True), default)

    def whole(self, name: str, low: int, high: int, default: int) -> int:
        def parse(text: str) -> int:
            if not (text.strip().isdecimal() and len(text) < 12 and low <= int(text) <= high):
                raise Refusal(
                    f"It must be a whole number from {low:,} to {high:,}, not {quoted(text)}."
                )
            return int(text)

        return self.read(name, parse, default)

    def number(self, name: str, low: float, high: float, default: float) -> float:
        def parse(text: str) -> float:
            try:
                value = float(text)
            except ValueError:
                value = math.nan
            if not low <= value <= high:
                raise Refusal(
                    f"It must be a number from {low:g} to {high:,.0f}, not {quoted(text)}."
                )
            return value

        return self.read(name, parse, default, "{:.12g}".format)

    def shape(self, name: str, default: Shape, most: int) -> Shape:
        def parse(text: str) -> Shape:
            shape = parse_shape(text)
            if max(shape) > most:
                raise Refusal(f"Each side can be at most {most:,} here; got {shape}.")
            return shape

        return self.read(name, parse, default)

    def playhead(self) -> Params:
        """Where the player starts. It keeps these itself, so they are not among `values`."""
        own = Link(self.query)
        own.whole("frame", 0, 10_000, 0)
        own.whole("thread", 0, 1 << 20, 0)
        own.whole("slide", 1, 100, 1)
        own.flag("revealed")
        own.pick("zoom", ("auto", "all", "block", "warp", "thread"), "auto")
        own.pick("panel", ("auto", "sectors", "banks", "sums"), "auto")
        if "swap" not in self.values:
            own.flag("swap")
        self.notices += own.notices
        return {name: value for name, value in own.values.items() if name in self.query}

    def control(
        self,
        kind: str,
        name: str,
        label: str,
        options: Iterable[Any] = (),
        hint: str = "",
        folded: bool = False,
    ) -> Control:
        """`options` are values, or map values to labels. The current value is always offered."""
        labels = (
            options
            if isinstance(options, Mapping)
            else {option: spell(option) for option in options}
        )
        pairs = [(spell(value), text) for value, text in labels.items()]
        value = self.values[name]
        if kind in ("select", "range", "buttons") and value not in dict(pairs):
            pairs = sorted([*pairs, (value, value)], key=lambda pair: (len(pair[0]), pair[0]))
        return Control(kind, name, label, value, pairs, hint, folded)


def address(page: str, **params: object) -> str:
    return f"./{page}?{urlencode({name: spell(value) for name, value in params.items()})}"
