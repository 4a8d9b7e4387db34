"""The viewer's place and language belong to one lesson and one slide, and a link restores them."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import copied_link, download, press
from tests.support.harness import close_tabs, serving, settled

IN_NUMBA, IN_C = "t = cuda.threadIdx.x", "int t = threadIdx.x;"
SLIDES = [
    '[[slide]]\ntitle = "Before"\nlink = "/?frame=0"\n',
    '[[slide]]\ntitle = "In C"\nlink = "/?frame=0&language=c"\n',
    '[[slide]]\ntitle = "After"\nlink = "/?frame=0"\n',
    '[[slide]]\ntitle = "Last"\nask = "Why?"\nanswer = "Because."\n',
]


def write_lesson(path, slides):
    path.write_text('version = 1\ntitle = "Mine"\n' + "".join(slides))


@pytest.fixture(scope="module")
def classroom(tmp_path_factory):
    """A server whose teacher's lesson has the file name of a built-in one."""
    path = tmp_path_factory.mktemp("lesson") / "tiling.toml"
    write_lesson(path, SLIDES)
    with serving("--lesson", str(path)) as server:
        yield server.url, path


@pytest.fixture
def open_lessons(classroom, profile):
    url, path = classroom
    write_lesson(path, SLIDES)
    errors = []

    def open_page(query):
        page = profile.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(query if "://" in query else f"{url}/lessons?{query}")
        return settled(page)

    yield open_page
    close_tabs(profile)
    assert errors == []


def test_a_lesson_named_like_a_built_in_one_has_its_own_place(open_lessons):
    page = open_lessons("lesson=tiling&slide=3")
    page.locator("select[name=lesson]").select_option("my-tiling")
    expect(page.locator(".deck h1")).to_have_text("Before")


def test_the_player_goes_on_when_the_file_is_edited_under_it(open_lessons, classroom):
    page = open_lessons("slide=4&revealed=true")
    write_lesson(classroom[1], [*SLIDES[:3], '[[slide]]\ntitle = "Last"\nsay = "No question."'])
    download(page, "Download this lesson")  # any request reads the file again
    expect(page.locator(".say")).to_have_text("No question.")
    write_lesson(classroom[1], SLIDES[:2])
    download(page, "Download this lesson")
    expect(page.locator(".deck h1")).to_have_text("In C")
    press(page, "PageUp")
    expect(page.locator(".deck h1")).to_have_text("Before")


def test_a_slides_language_stays_on_that_slide_until_the_viewer_chooses(open_lessons):
    page = open_lessons("slide=1")
    code = page.locator(".code")
    press(page, "PageDown")
    expect(code).to_contain_text(IN_C)
    other = open_lessons(copied_link(page))
    expect(other.locator(".code")).to_contain_text(IN_C)
    for viewer in (page, other):
        press(viewer, "PageDown")
        expect(viewer.locator(".code")).to_contain_text(IN_NUMBA)

    press(other, "PageUp", "l")
    expect(open_lessons(copied_link(other)).locator(".code")).to_contain_text(IN_NUMBA)


def test_a_slides_link_restores_its_swap_thread_and_zoom(open_lessons):
    page = open_lessons("slide=3")
    page.get_by_role("button", name="row = t % 32").click()
    press(page, "z", "z")
    link = copied_link(page).replace("thread=0", "thread=9")
    assert "swap=true" in link and "zoom=block" in link
    assert copied_link(open_lessons(link)) == link


def test_a_links_warnings_outlast_the_change_to_the_remembered_language(visit):
    remembers_c = "localStorage.setItem('tilescope language', 'c')"
    page = visit("/your-kernel?shape=big&code=eJxLSU1T", script=remembers_c)
    expect(page.locator(".code textarea")).to_have_value(re.compile("__global__"))
    notices = settled(page).locator(".notices")
    expect(notices).to_contain_text("cut short")
    expect(notices).to_contain_text("“shape” was not changed")
    page.get_by_role("button", name="▶ Run").click()
    expect(notices).to_be_empty()
