"""What the player is given: slides, the scenes that they play, and the page's controls."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from viz.player.scene import Scene

Params = dict[str, str]


@dataclass
class Action:
    label: str
    set: Params | None = None
    href: str = ""


@dataclass
class Bar:
    label: str
    value: float
    text: str
    current: bool = False


@dataclass
class Card:
    headline: str
    aside: str = ""
    bars: list[Bar] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    note: str = ""
    busy: bool = False
    actions: list[Action] = field(default_factory=list)


@dataclass
class Control:
    """For a text field, the first option is its placeholder."""

    kind: str
    name: str
    label: str
    value: str
    options: list[tuple[str, str]] = field(default_factory=list)
    hint: str = ""
    folded: bool = False


@dataclass
class Variant:
    scene: Scene | None
    card: Card | None = None
    label: str = ""
    offsets: Iterable[str] = ()  # how the text spells a thread's row and column offsets


@dataclass
class Slide:
    title: str
    variants: list[Variant] = field(default_factory=list)
    swap: bool = False
    panel: str = "auto"
    zoom: str = "auto"
    frames: list[int] | None = None
    say: str = ""
    ask: str = ""
    answer: str = ""
    svg: str = ""
    table: list[list[str]] = field(default_factory=list)
    source: str = ""  # what kind of figures a chart or a table shows
    notice: Card | None = None


@dataclass
class Deck:
    key: str
    slides: list[Slide]
    controls: list[Control] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    params: Params = field(default_factory=dict)
    start: Params = field(default_factory=dict)
    editor: Params | None = None
    join: Params | None = None
    followSwap: bool = False

    def to_json(self) -> str:
        scenes = {v.scene.id: v.scene.json for s in self.slides for v in s.variants if v.scene}
        joined = ",".join(f'"{name}":{text}' for name, text in scenes.items())
        return f'{json.dumps(self, default=_plain)[:-1]},"scenes":{{{joined}}}}}'


def _plain(part: Any) -> Any:
    return part.id if isinstance(part, Scene) else vars(part)
