"""A lesson file of version 1 shows the slides that it showed under Explore's old defaults."""

import tomllib

import pytest

from tests.support.kernels import DATA
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.shape import cube
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import FOLDER
from tilescope.viz.lessons.file import load
from tilescope.viz.lessons.migrations import upgrade_link
from tilescope.viz.lessons.urls import split_link
from tilescope.viz.pages.explore.link import read
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Recorded

SMALL_REGISTER = choose("register", cube(512), BM=64, BN=64, BK=8, TM=4, TN=4)
LARGE_PIPELINED = choose("pipelined", cube(4096))


def tab_and_choice(folder, version, link):
    """Returns what Explore makes of `link`, once it has been loaded from a lesson file."""
    path = folder / "lesson.toml"
    path.write_text(f'version = {version}\ntitle = "T"\n[[slide]]\ntitle = "S"\nlink = "{link}"')
    _, query = split_link(load(path).slides[0].link)
    settings = read(Link([query]), Recorded(shipped()))
    return settings.tab, settings.drawn_choice


@pytest.mark.parametrize(
    "link, tab, choice",
    [
        ("/explore", "gpu", SMALL_REGISTER),
        ("http://localhost:8501/explore?view=tiles", "tiles", SMALL_REGISTER),
        ("/explore?language=c&pin=tiled,512x512x512,tile:16", "gpu", SMALL_REGISTER),
        ("/explore?frame=6", "block", LARGE_PIPELINED),
        ("/explore?view=thread&thread=3", "thread", LARGE_PIPELINED),
        ("/explore?kernel=tiled&ragged=true", "block", choose("tiled", cube(4096))),
        ("/explore?kernel=register", "gpu", choose("register", cube(4096))),
        ("/explore?BM=64", "gpu", LARGE_PIPELINED.changed(BM=64)),
        ("/explore?shape=512x512x512", "gpu", choose("pipelined", cube(512))),
    ],
)
def test_version_1_keeps_the_old_defaults(tmp_path, link, tab, choice):
    assert tab_and_choice(tmp_path, 1, link) == (tab, choice)


@pytest.mark.parametrize(
    "link, tab, choice",
    [
        ("/explore", "gpu", SMALL_REGISTER),
        ("/explore?view=tiles", "tiles", LARGE_PIPELINED),
        ("/explore?frame=6", "gpu", LARGE_PIPELINED),
    ],
)
def test_version_2_has_the_defaults_of_the_page(tmp_path, link, tab, choice):
    assert tab_and_choice(tmp_path, 2, link) == (tab, choice)


@pytest.mark.parametrize("folder", [FOLDER, DATA / "lessons_v1"], ids=["built-in", "released"])
@pytest.mark.parametrize("name", LESSONS)
def test_no_shipped_lesson_relies_on_the_old_defaults(folder, name):
    slides = tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8"))["slide"]
    links = [slide["link"] for slide in slides if "link" in slide]
    assert [upgrade_link(link, version=1) for link in links] == links
