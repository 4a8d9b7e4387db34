"""No text on any slide is overprinted or cut off, on a laptop, a projector, a frame or a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import FIND_TEXT_FAULTS, press, text_faults
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import built_in

PHONE = (390, 844)
# Each step of the lecture, as a clicker reaches it. In the page, since a round trip is slow.
WALK = """async (deck) => {
  const steps = [];
  while (deck.textContent !== steps.at(-1)?.text) {
    await new Promise(requestAnimationFrame);
    const { top, bottom, left } = deck.querySelector(".icon.back").getBoundingClientRect();
    steps.push({
      title: deck.querySelector("h1").textContent,
      text: deck.textContent,
      prose: [...deck.querySelectorAll(".say, .caption, .legend, .half")].map((e) => e.innerText),
      faults: textFaults(deck),
      canStep: top >= 0 && left >= 0 && bottom <= innerHeight,
    });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
  }
  return steps;
}"""
# The dark theme turns each of these into its opposite.
LIGHTNESS = re.compile(r"\b((dark|light|bright|pale)(e?r|e?st)?|black|white)\b", re.IGNORECASE)


@pytest.mark.parametrize("size", [(1366, 768), (1024, 768), (800, 500), PHONE], ids=str)
def test_every_step_of_every_slide_can_be_read(visit, lecture, size):
    steps = visit(lecture.as_uri(), size, FIND_TEXT_FAULTS).locator(".deck").evaluate(WALK)
    titles = {slide.title for name in LESSONS for slide in built_in(name).slides}
    assert {step["title"] for step in steps} == titles
    assert {step["title"]: step["faults"] for step in steps if step["faults"]} == {}
    assert [step["title"] for step in steps if not step["canStep"]] == []
    assert [words for step in steps for words in step["prose"] if LIGHTNESS.search(words)] == []


def test_the_search_finds_each_kind_of_fault(browser):
    with browser.new_page() as page:
        page.set_content(
            """<div class="deck">
            <p>one <span style="margin-left: -1em">two</span></p>
            <p style="width: 2em; overflow: hidden">overlong</p>
            <p>62.4<b style="position: absolute; left: 0; background: red">&emsp;</b></p>
            <canvas width="100" height="50"></canvas></div>"""
        )
        page.evaluate(FIND_TEXT_FAULTS)
        page.evaluate(
            """const pen = document.querySelector("canvas").getContext("2d");
            pen.fillText("10", 0, 20), pen.fillText("11", 6, 20), pen.fillText("edge", 90, 40);"""
        )
        assert sorted(text_faults(page)) == [
            '"10" in canvas runs into "11" in canvas',
            '"62.4" in p is under b',
            '"edge" in canvas leaves canvas',
            '"one" in p runs into "two" in span',
            '"overlong" in p leaves p',
        ]


def test_a_phone_keeps_the_step_buttons_and_the_chosen_lanes_number_in_view(visit):
    page = visit("/explore?kernel=tensor&view=thread&thread=13", PHONE)
    expect(page.get_by_role("button", name="Step forward")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1024, "height": 768})
    expect(page.locator(".cells .left-out").first).to_be_attached()
    expect(page.locator(".cells .own .left-out")).to_have_count(0)


def test_a_key_press_draws_no_frame_round_the_page(visit):
    page = visit("/")
    page.locator(".deck h1").click()
    press(page, "ArrowRight")
    ring = "(main) => getComputedStyle(main, '::before').boxShadow"
    assert page.get_by_test_id("stMain").evaluate(ring) == "none"
