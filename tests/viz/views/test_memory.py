"""A page's memory survives the trip through the browser, which keeps only strings."""

from dataclasses import dataclass, field

from tilescope.viz.views.link import Link
from tilescope.viz.views.memory import Memory


@dataclass
class ExampleMemory(Memory):
    device: str = ""
    tiles_by_kernel: dict[str, list[int]] = field(default_factory=dict)


def test_a_memory_comes_back_and_is_no_setting():
    first = Link([{"tile": "4"}])
    first.integer("tile", 1, 8, 2)
    first.memory(ExampleMemory).device = "t4"
    first.memory(ExampleMemory).tiles_by_kernel["warp"] = [64, 128]
    assert first.values == {"tile": "4"}
    assert all(isinstance(text, str) for text in first.kept.values())

    unread = Link([], first.kept)
    assert unread.kept == first.kept  # or the player would send its request again
    last = Link([], unread.kept)
    assert last.memory(ExampleMemory) == ExampleMemory("t4", {"warp": [64, 128]})
    assert last.kept == first.kept


def test_opening_a_link_erases_nothing_that_it_does_not_name():
    earlier = Link([])
    earlier.memory(ExampleMemory).device = "t4"
    earlier.memory(ExampleMemory).tiles_by_kernel["warp"] = [64]
    opened = Link([])
    opened.memory(ExampleMemory).tiles_by_kernel["flat"] = [32]
    merged = Link([], earlier.kept | opened.kept)  # as js/settings.js merges them
    assert merged.memory(ExampleMemory) == ExampleMemory("t4", {"warp": [64], "flat": [32]})


def test_a_setting_follows_its_default_until_it_is_set():
    def request(change, kept, default):
        link = Link([change], kept)
        link.follow_default("BK", default)
        return link.integer("BK", 1, 64, default), link.kept

    _, kept = request({}, None, default=8)
    value, kept = request({}, kept, default=16)
    assert value == 16
    _, kept = request({"BK": "4"}, kept, default=16)
    assert request({}, kept, default=32)[0] == 4
