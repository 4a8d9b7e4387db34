"""Reads a page's settings. A bad value gets a notice, and the last good one stays."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlencode

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.numbers import parse_number
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import Shape, parse_sides
from tilescope.viz.player.deck import Control, Params

T = TypeVar("T")
LANGUAGES = ("numba", "c")
Resets = Mapping[str, Iterable[str]]


class Link:
    def __init__(
        self, changes: Sequence[Params], kept: Params | None = None, resets: Resets | None = None
    ) -> None:
        """`changes` is a URL's query, or what the viewer did since the settings `kept`, in order.

        `resets` names, for a setting, the others that return to their defaults when it changes.
        """
        self._made_from = changes, kept, resets
        self.is_answering = kept is not None  # a control, and not an address
        self.kept = dict(kept or {})  # every good setting, also those not in use just now
        self.values: Params = {}  # those in use, spelled out
        self.rejected: Params = {}  # what was typed in their place
        self.notices: list[str] = []
        self._reasons: Params = {}
        self.earlier: dict[str, tuple[Any, str]] = {}  # what the changes replaced, and its spelling
        self._offers: dict[str, list[str]] = defaultdict(list)
        for change in changes:
            for other in (other for name in change for other in (resets or {}).get(name, ())):
                self.kept.pop(other, None)
                self._offers.pop(other, None)
            for name, text in change.items():
                self._offers[name].append(text)

    def asked(self, name: str) -> str:
        """The latest word on `name`, for a request such as a download, which is no setting."""
        return self._offers[name][-1] if self._offers[name] else ""

    @property
    def offered(self) -> set[str]:
        return {name for change in self._made_from[0] for name in change}

    def insist(self) -> None:
        """Where there is nobody to read a notice, a bad value is refused."""
        for name, why in self._reasons.items():
            raise Refusal(f"“{name}”: {why}")
        for notice in self.notices:
            raise Refusal(notice)

    def is_later(self, name: str, other: str) -> bool:
        """Whether `name` was changed, and `other` not since."""
        latest = (
            change for change in self._made_from[0][::-1] if name in change or other in change
        )
        return name in next(latest, {})

    def as_of(self, name: str) -> "Link":
        """The settings as they stood when `name` was last changed."""
        changes, kept, resets = self._made_from
        last = max(n for n, change in enumerate(changes) if name in change)
        return Link(changes[: last + 1], kept, resets)

    def read(
        self, name: str, parse: Callable[[str], T], default: T, write: Callable[[T], str] = spell
    ) -> T:
        value, refused = default, None
        if name in self.kept:
            with suppress(Refusal):  # another setting has outdated it
                value = parse(self.kept[name])
        before = value
        for text in self._offers[name]:
            try:
                value, refused = parse(text), None
            except Refusal as refusal:
                refused = refusal
        self.values[name] = self.kept[name] = write(value)
        if value != before:
            self.earlier[name] = before, write(before)
        if refused:
            self._reject(name, str(refused))
        return value

    def take_back(self, name: str, why: str) -> None:
        """For a change that reads well, but turns out to be of no use."""
        self.values[name] = self.kept[name] = self.earlier[name][1]
        self._reject(name, why)

    def adopt(self, name: str, value: object) -> None:
        """For a setting that must give way to a change of another."""
        self.values[name] = self.kept[name] = spell(value)

    def is_silent_on(self, names: Iterable[str]) -> bool:
        return not any(name in self.kept or self._offers[name] for name in names)

    def _reject(self, name: str, why: str) -> None:
        self.rejected[name], written = self.asked(name)[:2000], self.values[name]
        self._reasons[name] = why
        staying = f" It stays {written}." if 0 < len(written) < 20 else ""
        self.notices.append(f"“{name}” was not changed. {why}{staying}")

    def follow(self, name: str, usual: object) -> None:
        """Before reading a setting whose default depends on others: it follows until it is set."""
        if self.kept.get(name) == self.kept.get(f"usual {name}"):
            self.kept.pop(name, None)
        self.kept[f"usual {name}"] = spell(usual)

    def pick(self, name: str, options: Iterable[T], default: T) -> T:
        spelled = {spell(option).lower(): option for option in options}

        def parse(text: str) -> T:
            if text.strip().lower() not in spelled:
                raise Refusal(f"It must be one of {', '.join(spelled)}, not {quoted(text)}.")
            return spelled[text.strip().lower()]

        return self.read(name, parse, default)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.pick(name, (False, True), default)

    def whole(self, name: str, low: int, high: int, default: int, unit: str = "") -> int:
        return int(self.number(name, low, high, default, unit, whole=True))

    def number(
        self,
        name: str,
        low: float,
        high: float,
        default: float,
        unit: str = "",
        whole: bool = False,
    ) -> float:
        """`unit` is a pattern for what may follow the number. An empty field is 0."""

        def parse(text: str) -> float:
            with suppress(Refusal):
                value = float(parse_number(re.sub(f"(?i)(?:{unit})$", "", text.strip() or "0")))
                if low <= value <= high and not (whole and value % 1):
                    return value
            raise Refusal(
                f"It must be a {'whole ' * whole}number from {low:,g} to {high:,.0f}, "
                f"such as {default:g}, not {quoted(text)}."
            )

        return self.read(name, parse, default, "{:.12g}".format)

    def shape(self, name: str, default: Shape, most: int) -> Shape:
        def parse(text: str) -> Shape:
            return Shape(*parse_sides(text, "shape", f"{default} (MxNxK)", range(3, 4), most))

        return self.read(name, parse, default)

    def playhead(self) -> Params:
        """Where the player starts. It keeps these itself, so they are not among `values`."""
        own = Link(self._made_from[0][-1:])
        own.whole("frame", 0, 10_000, 0)
        own.whole("thread", 0, 1 << 20, 0)
        own.whole("finding", 1, 10_000, 1)
        own.whole("slide", 1, 100, 1)
        own.flag("revealed")
        own.pick("zoom", ("auto", "all", "block", "warp", "thread"), "auto")
        own.pick("panel", ("auto", "sectors", "banks", "sums"), "auto")
        own.pick("language", LANGUAGES, "numba")
        if "swap" not in self.values:
            own.flag("swap")
        self._reasons |= own._reasons
        self.notices += [notice for notice in own.notices if notice not in self.notices]
        return {name: value for name, value in own.values.items() if own.asked(name)}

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
    """The player adds the viewer's own settings of that page, where these name none."""
    return f"./{page}?{urlencode({name: spell(value) for name, value in params.items()})}"
