"""Reads the settings of the Explore page.

Most of them make up a `Choice`: a built-in kernel, the values of its constants, and a shape.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ....kernels.choices import presets
from ....kernels.choices.catalog import KERNELS, spell
from ....kernels.choices.choice import Choice, choose, parse_choice
from ....kernels.refusal import Refusal
from ....kernels.shape import MAX_TIMED_SIDE, cube, parse_shape
from ...player.deck import Params
from ...views.link import Link
from ...views.memory import Memory
from ...views.timed import params_of
from ...views.timings import Timings, default_timed_size
from . import view
from .menus import LABELS

DEFAULT_TAB = "gpu"  # the Whole GPU tab
DEFAULT_KERNEL = "pipelined"
WHOLE_ROWS_DEFAULT_K = 256  # for a kernel that holds all of K in shared memory


class ExploreSettings(NamedTuple):
    """What a link to the Explore page selects."""

    tab: str  # a key of view.TABS
    chosen: Choice  # the viewer's choice, which `is_toy` does not change
    is_toy: bool  # the Toy size button: show matrices so small that every number is legible
    ragged: bool  # animate a shape that the tiles do not divide, whatever the chosen shape is
    pinned: Choice | None  # an earlier choice to compare with

    @property
    def shown(self) -> Choice:
        """The choice on the screen: the viewer's, or its counterpart at Toy size."""
        return _toy(self.chosen) if self.is_toy else self.chosen


@dataclass
class ExploreMemory(Memory):
    """What the Explore page remembers besides its current settings."""

    # The settings that each kernel last had, which come back when the viewer returns to it.
    settings_by_kernel: dict[str, Params] = field(default_factory=dict)
    # The device that was selected on the Roofline page when the viewer came from there.
    roofline_device: str = ""


def read(link: Link, timings: Timings) -> ExploreSettings:
    """Reads the page's settings. The default shape depends on the GPU behind `timings`."""
    # A first visit with no query, as from the site's menu, starts on a fixed choice.
    if link.is_bare:
        link.restore(params_of(presets.opening_choice()))
    return ExploreSettings(
        tab=link.pick("view", view.TABS, DEFAULT_TAB),
        chosen=_choice(link, timings),
        is_toy=link.flag("toy"),
        ragged=link.flag("ragged"),
        pinned=_pinned_choice(link, timings),
    )


def _choice(link: Link, timings: Timings) -> Choice:
    """Reads the kernel, its settings and the shape."""
    settings_by_kernel = link.memory(ExploreMemory).settings_by_kernel
    kernel = link.pick("kernel", KERNELS, DEFAULT_KERNEL)
    link.restore(settings_by_kernel.get(kernel, {}))  # only fills in the missing settings

    default_shape = cube(default_timed_size(timings))
    default_choice = presets.on_device(choose(kernel, default_shape), timings.device)
    settings = tuple(
        (name, link.read(name, KERNELS[kernel].setting(name).parse, default))
        for name, default in default_choice.items
    )

    if KERNELS[kernel].holds_all_of_k:
        default_shape = default_shape._replace(K=WHOLE_ROWS_DEFAULT_K)
    link.follow_default("shape", default_shape)  # until the viewer sets a shape
    choice = Choice(kernel, settings, link.shape("shape", default_shape, most=MAX_TIMED_SIDE))

    if link.is_from_controls:  # an illegal choice in a URL is explained, and not changed
        choice = _make_legal(link, choice)
    settings_by_kernel[kernel] = {name: spell(value) for name, value in choice.items}
    return choice


def _make_legal(link: Link, choice: Choice) -> Choice:
    """Returns the nearest legal choice that keeps the values that the viewer has just set."""
    just_set = [name for name in ("kernel", "shape", *choice.settings) if link.asked(name)]
    if not just_set:
        return choice
    legal = presets.nearest_legal(choice, kept=just_set) or choice
    adjusted = {name: value for name, value in legal.items if value != choice.settings[name]}
    if adjusted:
        for name, value in adjusted.items():
            link.override(name, value)
        labels = {**LABELS, "LM": "warp tile"}  # LM is the number of rows of lanes in a warp's tile
        menus = dict.fromkeys(labels.get(name, name) for name in adjusted)
        link.notices.append(f"{choice.why_illegal()} Changed to suit: {', '.join(menus)}.")
    return legal


def _toy(choice: Choice) -> Choice:
    """Returns a tiny choice, with the thread mapping and shared-memory layout of `choice`."""
    carried_over = {name: value for name, value in choice.items if name in ("swap", "layout")}
    return presets.toy(choice.kernel).changed(**carried_over)


def _pinned_choice(link: Link, timings: Timings) -> Choice | None:
    """Reads the choice that the viewer has pinned for comparison, if there is one."""

    def parse(text: str) -> Choice | None:
        if not text:
            return None
        # The Pin button sends "this" and not a choice, because the server may not yet have
        # answered the viewer's last change when the button is pressed.
        pinned = _choice(link.as_of("pin"), timings) if text == "this" else _parse_pin(text)
        pinned.check()
        return pinned

    return link.read("pin", parse, default=None, write=_write_pin)


def _parse_pin(text: str) -> Choice:
    """Parses a choice written as `tiled,4096x4096x4096,tile:32,swap:false,layout:plain`."""
    kernel, _, rest = text.partition(",")
    shape, *pairs = rest.split(",")
    settings = [(name, value) for name, _, value in (pair.partition(":") for pair in pairs)]
    choice = parse_choice(kernel, parse_shape(shape), settings)
    if max(choice.shape) > MAX_TIMED_SIDE:
        raise Refusal(f"Each side can be at most {MAX_TIMED_SIDE:,} here.")
    return choice


def _write_pin(choice: Choice | None) -> str:
    """Writes a choice as `_parse_pin` reads it."""
    if not choice:
        return ""
    pairs = [f"{name}:{spell(value)}" for name, value in choice.items]
    return ",".join([choice.kernel, str(choice.shape), *pairs])
