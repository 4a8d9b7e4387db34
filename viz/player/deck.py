"""What the player is given: slides, the scenes that they play, and the page's controls."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tilescope.viz.player.scene import Scene

Params = dict[str, str]


@dataclass
class Action:
    label: str
    set: Params | None = None
    href: str = ""
    unless: Params | None = None  # the viewer's own settings there that win over those in `href`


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
    """For a text field, the first option is its placeholder. A matrix opens in a dialog."""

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
    line: int | None = None  # of the text, that the notice is about


@dataclass
class Editor:
    text: str  # as it was traced
    picker: str  # the control that offers other texts
    max_characters: int
    max_lines: int


@dataclass
class File:
    name: str
    text: str


@dataclass
class Deck:
    key: str
    slides: list[Slide]
    controls: list[Control] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    title: str = ""
    below: str = ""  # what the page has under the player
    editor: Editor | None = None
    before: Params | None = None  # where the clicker goes from either end
    after: Params | None = None
    followSwap: bool = False
    # The rest is the answer to the viewer's request: see component.show.
    page: str = ""
    serial: str = ""
    linked: bool = False
    start: Params = field(default_factory=dict)
    params: Params = field(default_factory=dict)
    kept: Params = field(default_factory=dict)
    rejected: Params = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    proposal: Params | None = None
    downloads: list[Action] = field(default_factory=list)
    file: File | None = None
    join: Params | None = None

    def as_data(self) -> dict[str, Any]:
        scenes = {v.scene.id: v.scene.packed for s in self.slides for v in s.variants if v.scene}
        return {**json.loads(json.dumps(self, default=_plain)), "scenes": scenes}


def _plain(part: Any) -> Any:
    return part.id if isinstance(part, Scene) else vars(part)
