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
    # For a setting in `href`, the values that stay if the viewer left that page with one of them.
    unless: dict[str, list[str]] | None = None


@dataclass
class Bar:
    label: str
    value: float
    text: str
    current: bool = False
    modelled: bool = False
    set: Params | None = None  # what a click on the label changes
    note: str = ""


@dataclass
class Card:
    headline: str
    aside: str = ""
    bars: list[Bar] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    note: str = ""
    busy: bool = False
    actions: list[Action] = field(default_factory=list)
    modelled: bool = False  # the headline's figure
    reason: str = ""  # in bold, and then `why`
    why: str = ""
    limits: list[Bar] = field(default_factory=list)  # what each resource needs, and the whole
    choices: list[Bar] = field(default_factory=list)


@dataclass
class Wave:
    """A frame of the whole GPU. Tiles are numbered row by row, and listed in the blocks' order."""

    label: str
    caption: str
    first: int  # block
    tiles: list[int]
    from_end: bool  # only the tiles of later frames are still to do
    reads: str = ""
    tally: str = ""
    runs: list[list[float]] = field(default_factory=list)  # each block's start and end, in tiles
    adds: bool = False  # it shows the sums meeting in C


@dataclass
class WholeGpu:
    shape: list[int]  # of C
    tile: list[int]
    device: str
    sms: int
    resident: int
    room: str  # what limits that
    outside: str  # the share of the tiles that is past C's edge, if any is
    waves: list[Wave]
    inside: list[list[Params]]  # leads into a block: by whether it is in the last row, and column
    sharers: list[int] = field(default_factory=list)  # of each tile, if there are few tiles
    first_gained: int | None = None  # of the SMs that one block for each tile would leave idle


@dataclass
class Board:
    """A heat map. A cell's `value` is its shade, and the best few have their rank as `label`."""

    titles: list[str]  # of the rows and the columns
    rows: list[str]
    columns: list[str]
    cells: list[list[Bar | None]]


@dataclass
class Control:
    """For a text field, the first option is its placeholder. A matrix opens in a dialog.

    A select may set several settings, whose names and values are then joined by commas.
    """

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
    second: Card | None = None


@dataclass
class Slide:
    title: str
    variants: list[Variant] = field(default_factory=list)
    swap: bool = False
    subject: str = ""  # what is shown, for a picture or a handout, which have no controls
    panel: str = "auto"
    zoom: str = "auto"
    frames: list[int] | None = None
    start: Params = field(default_factory=dict)  # the thread, finding and language of its link
    say: str = ""
    ask: str = ""
    answer: str = ""
    picture: str = ""  # "thread" shows the scene as one warp and one thread see it
    gpu: WholeGpu | None = None
    board: Board | None = None
    rungs: list[Bar] = field(default_factory=list)
    svg: str = ""
    table: list[list[str]] = field(default_factory=list)
    source: str = ""  # what kind of figures a chart or a table shows
    notice: Card | None = None
    line: int | None = None  # of the text, that the notice is about


@dataclass
class Editor:
    text: str  # as it was traced
    picker: str  # the control that offers other texts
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
    tabs: Control | None = None
    title: str = ""  # of a lesson
    chapters: list[tuple[int, str]] = field(default_factory=list)  # first slides, and titles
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
    downloads: list[Action] = field(default_factory=list)
    file: File | None = None
    join: Params | None = None

    def as_data(self) -> dict[str, Any]:
        scenes = {v.scene.id: v.scene.packed for s in self.slides for v in s.variants if v.scene}
        return {**json.loads(json.dumps(self, default=_plain)), "scenes": scenes}


def _plain(part: Any) -> Any:
    return part.id if isinstance(part, Scene) else vars(part)
