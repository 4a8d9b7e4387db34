"""In Warp and thread, the figures, the captions and the kernel's settings all agree."""

import json
import re
from math import prod

import pytest

from tests.browser.test_functions import SOURCES
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.shape import Shape, cube
from tilescope.viz.player.scenes import animate, scaled_down, small_shape

# Whole tiles; ragged ones, where blocks that share a tile get one K step each; less than a tile.
SHAPES = [cube(128), cube(1000), Shape(3, 5, 7)]
CHOICES = [choose(kernel, shape) for kernel in KERNELS for shape in SHAPES]

# For the first thread and the one with the last cell of C: each frame that multiplies.
DESCRIBE_FRAMES = """async (packed) => {
  const scene = await unpack(packed);
  return [0, scene.storingThread(scene.M * scene.N - 1)].map((thread) => ({
    inside: Object.values(scene.extentInC([thread])).map((side) => side.length),
    frames: scene.frames.flatMap((frameData, frame) => {
      if (!scene.threadProducts(frameData, thread).length) return [];
      const [view, state] = [document.createElement("div"), { frame, thread, panel: "auto" }];
      showThread(view, scene, state, () => {});
      const count = (selector) => view.querySelectorAll(selector).length;
      return {
        caption: captionFor(scene, state),
        text: [...view.querySelectorAll(".muted, .large")].map((e) => e.textContent).join("\\n"),
        registers: [count(".operand-cell.hue-a:not(.repeated)"), count(".operand-cell.hue-b")],
      };
    }),
  }));
}"""


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_page() as opened:
        loader = SOURCES["loader.js"].replace("export ", "")
        opened.add_script_tag(content=f"{loader}const all = {json.dumps(SOURCES)};")
        for module in ("scene.js", "caption.js", "thread-view.js"):
            opened.evaluate(
                "async (name) => {Object.assign(window, await importFrom(all, name))}", module
            )
        yield opened


def numbers(pattern, text):
    match = re.search(pattern, text)
    assert match, (pattern, text)
    return [int(number) for number in match.groups() if number]


@pytest.mark.parametrize(
    "choice", [c for c in CHOICES if not c.why_illegal()], ids=lambda c: f"{c.kernel}-{c.shape}"
)
def test_the_view_its_captions_and_the_settings_agree(page, choice):
    drawn = scaled_down(choice, small_shape(choice))
    for thread in page.evaluate(DESCRIBE_FRAMES, animate(drawn).packed):
        assert thread["frames"]
        if choice.inputs.is_low_precision:
            check_instructions(drawn, thread["frames"])
            continue
        tile = choice.thread_tile
        for frame in thread["frames"]:
            reads = numbers(r"(\d+) values in \d+ loads,(\d+) multiply-add", frame["text"])
            assert reads == [sum(tile), prod(tile)]
            assert frame["registers"] == thread["inside"]
            if choice.catalog_entry.k_step:
                check_the_latest_k(frame)
        if choice.catalog_entry.thread_tile:
            check_outer_products(drawn, thread)


def named_ks(frame):
    ends = numbers(r"^k = (\d+)(?: to (\d+))?", frame["caption"])
    return range(ends[0], ends[-1] + 1)


def check_the_latest_k(frame):
    if frame["caption"].startswith("k = "):
        assert numbers(r"after k = (\d+)", frame["text"]) == [named_ks(frame)[-1]]


def check_outer_products(drawn, thread):
    tile, inside, all_ks = drawn.thread_tile, thread["inside"], []
    for frame in thread["frames"]:
        caption, ks = frame["caption"], named_ks(frame)
        all_ks += ks
        assert (numbers(r"makes (?:an|(\d+)) outer product", caption) or [1]) == [len(ks)]
        assert numbers(r"(\d+) values? of A by (\d+) of B", caption) == inside
        if tuple(inside) == tile:
            assert numbers(r"(\d+) multiply-adds from (\d+)", caption) == [prod(tile), sum(tile)]
        else:
            assert numbers(r"(\d+) of its (\d+) multiply", caption) == [prod(inside), prod(tile)]
    # The captions name each k of the block's share of K once.
    assert all_ks == list(range(all_ks[0], all_ks[-1] + 1))
    assert all_ks[0] % drawn.k_step == 0
    assert len(all_ks) % drawn.k_step == 0 or all_ks[-1] == drawn.shape.K - 1


def check_instructions(drawn, frames):
    each = prod(drawn.thread_tile) // 4  # an instruction gives a lane four sums
    for frame in frames:
        pieces_of_k = -(-len(named_ks(frame)) // 16)
        assert numbers(r"runs (\d+) matrix instruction", frame["caption"]) == [each * pieces_of_k]
