"""Writing a kernel on the Your kernel page: its verdict, its fix and its launch fields."""

import re

from playwright.sync_api import expect

from tests.browser.driving import download, enter, press
from tests.support.harness import settled
from tests.support.kernels import NAIVE

STARTS_AT_ONE = NAIVE.replace("range(A", "range(1, A")
IN_C = """\
__global__ void sgemm_nt(const float *a, const float *b, float *c, int M, int N, int K) {
  int y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.x * blockDim.x + threadIdx.x;
  if (y >= M || x >= N) return;
  float sum = 0;
  for (int p = 0; p < K; p++) sum += a[y * K + p] * b[x * K + p];
  c[y * N + x] = sum;
}
"""


def run(page, text):
    page.locator(".code textarea").fill(text)
    page.locator(".code textarea").press("Control+Enter")
    return settled(page)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def headline(page):
    return page.locator(".results .headline:visible").first


def test_a_fix_is_shown_on_request_applied_and_undone(visit, tmp_path):
    below_the_screen = "\n" * 40
    page = run(visit("/your-kernel"), wrong := below_the_screen + STARTS_AT_ONE + below_the_screen)
    editor = page.locator(".code textarea")
    expect(headline(page)).to_have_text("Wrong, because of line 48")
    expect(page.locator(".line.blamed")).to_contain_text("range(1, A")
    expect(page.locator(".line.blamed")).to_be_in_viewport(ratio=0.5)
    expect(page.locator(".diff")).to_be_hidden()
    click(page, "Show the fix")
    expect(page.locator(".diff del")).to_contain_text("1")
    expect(page.locator(".edit-outcome")).to_contain_text(re.compile(r"right on all \d+ shapes"))

    download(page, "(HTML)").save_as(tmp_path / "handout.html")
    press(page, "Escape")
    for undo in (lambda: click(page, "Undo"), lambda: press(page, "Control+z")):
        click(page, "Apply")
        expect(headline(page)).to_have_text("Correct")
        assert "range(1, A" not in editor.input_value()
        undo()
        expect(editor).to_have_value(wrong)
        expect(headline(page)).to_have_text("Wrong, because of line 48")

    handout = visit((tmp_path / "handout.html").as_uri())
    expect(handout.locator(".caveats")).to_contain_text("the grid was ours")
    click(handout, "Show the fix")
    expect(handout.locator(".diff")).to_be_visible()
    expect(handout.get_by_role("button", name="Apply")).to_have_count(0)


def test_apply_leaves_a_text_that_has_changed_since_the_verdict(visit):
    # A misspelt name leaves nothing to animate, so the verdict stays on the screen during typing.
    page = run(visit("/your-kernel"), NAIVE.replace("= total", "= totl"))
    click(page, "Show the fix")
    page.locator(".code textarea").fill(mine := "# mine\n" + NAIVE)
    click(page, "Apply")
    expect(page.locator(".notices")).to_contain_text("The text has changed")
    expect(page.locator(".code textarea")).to_have_value(mine)


def test_a_questions_button_sets_the_value_that_answers_it(visit):
    page = run(visit("/your-kernel"), IN_C)
    expect(page.locator(".lead")).to_have_text("Does b hold B transposed, or as it is?")
    expect(page.get_by_role("button", name="b holds B as it is")).to_be_visible()
    click(page, "b holds B transposed")
    expect(headline(page)).to_have_text("Correct")
    expect(page.locator("input[name=set]")).to_have_value("b=B.T")
    expect(page.locator(".caveats")).to_contain_text("holds the transpose of B")
    expect(page.locator(".reading")).to_contain_text("c = a @ b.T")


def test_fields_go_with_the_text_that_they_were_typed_for(visit):
    page = run(visit("/your-kernel"), NAIVE + "\n" + NAIVE.replace("product", "other"))
    editor = page.locator(".code textarea")
    grid, function = page.locator("input[name=grid]"), page.locator("input[name=function]")
    click(page, "other")
    expect(function).to_have_value("other")
    enter(page, "grid", "3x3")
    run(page, edited := editor.input_value().replace("total", "running_sum"))
    expect(page.locator(".reading")).to_contain_text("grid 3x3")
    expect(function).to_have_value("other")

    run(page, IN_C.replace("b[x * K + p]", "b[p * N + x]").replace("_nt", ""))
    expect(headline(page)).to_have_text("Correct")
    expect(page.locator(".notices")).to_contain_text("Grid, Function")
    expect(grid).to_have_value("")
    click(page, "Undo")
    expect(editor).to_have_value(edited)
    expect(grid).to_have_value("3x3")
    expect(function).to_have_value("other")


def test_the_editor_has_half_the_screen_until_the_picture_is_enlarged(visit):
    page = visit("/your-kernel")
    code, picture = page.locator(".code"), page.locator(".picture")
    assert code.bounding_box()["x"] < picture.bounding_box()["x"]
    line_height = page.locator(".line").first.bounding_box()["height"]
    assert code.evaluate("(code) => code.clientHeight") >= 22 * line_height
    click(page, "Enlarge the picture")
    expect(page).to_have_url(re.compile("picture=large"))
    assert code.bounding_box()["x"] > picture.bounding_box()["x"]
    other = visit(page.url)
    expect(other.locator(".chooser")).to_be_visible()
    click(other, "Enlarge the editor")
    expect(other.locator(".chooser")).to_be_hidden()


def test_an_edit_for_speed_is_applied_and_the_next_rung_opens_on_explore(visit):
    page = run(visit("/your-kernel"), NAIVE.replace("j, i = ", "i, j = "))
    expect(page.locator(".tried-edit")).to_contain_text(re.compile("Exchange.*as fast"))
    click(page, "Show the edit")
    click(page, "Apply")
    expect(page.locator(".results")).to_contain_text(re.compile("Correct.*up to flat.*of cuBLAS"))
    expect(page.locator(".tried-edit")).to_have_count(0)
    page.get_by_role("link", name="Next rung: tiled").click()
    expect(page.locator("select[name=kernel]")).to_have_value("tiled")
