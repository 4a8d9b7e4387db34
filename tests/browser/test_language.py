"""The switch between Numba and CUDA C."""

from playwright.sync_api import expect

from tests.browser.driving import copied_link, download, go_to, press
from tests.support.harness import settled
from tests.support.kernels import NAIVE


def switch(page, name):
    page.get_by_role("group", name="Language").get_by_role("button", name=name).click()
    return settled(page)


def test_the_line_and_its_values_follow_and_the_choice_goes_everywhere(visit, tmp_path):
    page = switch(visit("/?frame=3"), "CUDA C")
    current = page.locator(".line.current")
    expect(current).to_have_text("    acc += A[row * K + k] * B[k * N + col];4 + 3·1 = 7")
    expect(page.locator(".right .card")).to_contain_text("in Numba")
    press(page, "Home")
    expect(page.locator(".lane-table")).to_contain_text("row: t / 32")
    link = copied_link(page)
    download(page, "Download this animation").save_as(tmp_path / "one.html")
    expect(go_to(page, "Tiling", "Split-K").locator(".code")).to_contain_text("__syncthreads();")
    expect(go_to(page, "Your kernel").locator(".code")).to_contain_text("__global__ void matmul")

    page.evaluate("localStorage.clear()")
    for address in (link, (tmp_path / "one.html").as_uri()):
        other = visit(address)
        expect(other.locator(".code")).to_contain_text("int t = threadIdx.x;")
        press(other, "l")
        expect(other.locator(".code")).to_contain_text("t = cuda.threadIdx.x")


def test_an_example_and_ones_own_text_change_language_and_come_back(visit):
    page = visit("/your-kernel?example=one-barrier&language=c")
    editor, findings = page.locator(".code textarea"), page.locator(".findings")
    expect(findings).to_contain_text("race, line 12")
    page.get_by_role("button", name="Show the fix").click()
    expect(page.locator(".diff ins")).to_contain_text("__syncthreads();")
    page.locator("select[name=example]").select_option("no-guards")
    expect(findings).to_contain_text("out-of-bounds, line 12")
    expect(switch(page, "Numba").locator(".findings")).to_contain_text("out-of-bounds, line 17")
    expect(page.locator("select[name=example]")).to_have_value("no-guards")

    editor.fill(NAIVE)
    expect(switch(page, "CUDA C").locator(".code")).to_contain_text("A[i * K + k] * B[k * N + j]")
    printed = editor.input_value()
    expect(switch(page, "Numba").locator(".code textarea")).to_have_value(NAIVE)
    editor.fill(f"// mine\n{printed}")
    expect(switch(page, "Numba").locator(".notices")).to_contain_text("Your text stays as it is")
    expect(editor).to_have_value(f"// mine\n{printed}")
