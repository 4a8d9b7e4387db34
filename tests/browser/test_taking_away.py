"""A teacher's lesson in the app, on a course page and on paper."""

import re
import shutil

from playwright.sync_api import expect

from tests.browser.driving import download, open_menu, press
from tests.browser.test_screen import measure
from tests.support.harness import serving, settled
from tests.support.kernels import DATA, edited
from tilescope.viz.cli.main import main
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import built_in_lesson

SLIDES = [slide for name in LESSONS for slide in built_in_lesson(name).slides]


def test_a_teachers_lesson_plays_and_a_reload_shows_an_edit_or_a_mistake(profile, tmp_path):
    path = shutil.copytree(DATA / "lessons_v1", tmp_path / "week") / "own.toml"
    text = path.read_text()
    with serving("--lesson", str(path)) as server, profile.new_page() as page:
        page.goto(f"{server.url}/lessons")
        expect(settled(page).locator(".say")).to_contain_text("<img src=x>, **stars**")
        press(page, "ArrowRight")
        expect(page.locator(".line.current")).to_contain_text("A[row * K + k]")
        expect(page.locator(".caption")).to_contain_text("k = 2")
        press(page, "ArrowRight")
        expect(page.locator(".findings")).to_be_hidden()
        press(page, "ArrowRight")
        expect(page.locator(".findings")).to_contain_text("race, line 12")

        path.write_text(edited(text, "Find the mistake.", "Spot it."))
        page.reload()
        press(settled(page), "ArrowLeft")
        expect(page.locator(".say")).to_have_text("Spot it.")
        path.write_text(edited(text, "ask =", "aks ="))
        page.reload()
        expect(page.locator(".notice")).to_contain_text("slide 3 ('What is wrong here?'), `aks`")


def test_every_slide_of_the_lecture_is_whole_and_readable_in_a_small_frame(visit, lecture):
    page, titles = visit(lecture.as_uri(), (800, 500)), []
    for slide in SLIDES:
        press(page, *["ArrowRight"] * (len(slide.frames or [0]) - 1 + bool(slide.ask)))
        found = measure(page)
        assert found["clipped"] == [] and found["smallest"] >= 11.5, (slide.title, found)
        titles.append(page.locator("h1").text_content())
        press(page, "ArrowRight")
    assert titles == [slide.title for slide in SLIDES]


def test_an_embedded_animation_takes_the_keys_only_when_focused(visit, tmp_path):
    page = visit("/tiling?frame=1")
    open_menu(page, "Share")
    with page.expect_download() as started:
        page.get_by_role("button", name="Embed in a course page").click()
    started.value.save_as(tmp_path / started.value.suggested_filename)
    snippet = page.get_by_role("textbox", name="Link").input_value()
    (tmp_path / "course.html").write_text(f"<h1>Course</h1>{snippet}<p style=height:200vh>")
    page.goto((tmp_path / "course.html").as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".tick-labels .bold")).to_have_text("load")
    for part in (".picture", ".code", ".card", ".footer"):
        expect(frame.locator(part)).to_be_in_viewport(ratio=0.99)
    press(page, "ArrowRight")
    frame.locator("h1").click()
    press(page, "ArrowRight")
    expect(frame.locator(".tick-labels .bold")).to_have_text("barrier")


def test_a_handout_prints_a_slide_a_page_and_each_answer_on_the_next(visit, tmp_path):
    download(visit("/lessons?lesson=tiling"), "Download this lesson").save_as(tmp_path / "t.html")
    page, slides = visit((tmp_path / "t.html").as_uri()), built_in_lesson("tiling").slides
    titles = [slide.title for slide in slides for _ in range(1 + bool(slide.ask))]
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) == len(titles)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".page h1").all_text_contents() == titles
    first = next(n for n, slide in enumerate(slides) if slide.ask)
    assert page.locator(".page .say").nth(first).text_content() == slides[first].ask
    assert page.locator(".page .say").nth(first + 1).text_content() == slides[first].answer


def test_a_lone_prediction_gets_its_answer(visit, tmp_path):
    lesson = 'version = 1\ntitle = "x"\n[[slide]]\ntitle = "y"\nask = "Why?"\nanswer = "Because."'
    (tmp_path / "one.toml").write_text(lesson)
    main(["export", str(tmp_path / "one.toml"), "--out", str(tmp_path / "one.html")])
    press(page := visit((tmp_path / "one.html").as_uri()), "ArrowRight")
    expect(page.locator(".say")).to_have_text("Because.")
