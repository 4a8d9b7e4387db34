import csv
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import copied_link, download, enter, press
from tests.support.harness import serving, settled
from tests.support.kernels import DATA, NAIVE
from tilescope.viz.cli.main import main


def hover_until(page, pattern):
    """Moves over the picture until the caption matches, and gives the match."""
    box = page.locator(".picture").bounding_box()
    for y in range(9, 0, -2):
        for x in range(2, 10, 2):
            page.mouse.move(box["x"] + box["width"] * x / 10, box["y"] + box["height"] * y / 10)
            if found := re.match(pattern, page.locator(".caption").inner_text()):
                return found
    raise AssertionError(f"no cell says {pattern}")


def test_the_swap_changes_code_sectors_and_time_together_with_no_server(visit):
    page = visit("/?frame=4&thread=5")
    page.evaluate("() => { WebSocket.prototype.send = () => { window.sent = true } }")
    expect(page.locator(".panel")).to_contain_text(
        re.compile("A: broadcast1 sector.*B: coalesced4 sectors")
    )
    page.get_by_role("button", name="row = t % 32").click()
    press(page, "ArrowRight")
    expect(page.locator(".code")).to_contain_text("row = cuda.blockIdx.y * T + t % Trow = 5")
    expect(page.locator(".panel")).to_contain_text(
        re.compile("A: strided32 sectors.*B: broadcast1 sector")
    )
    expect(page.locator(".card")).to_contain_text(
        re.compile("× slower.*5 sectors.*33 sectors.*Recorded on H100")
    )
    expect(page.locator(".caption")).to_contain_text("k = 3")
    assert not page.evaluate("window.sent")


def test_the_playhead_survives_a_rerun_and_a_mix_is_named(visit):
    page = visit("/")
    press(page, "PageDown", "PageDown", "PageDown", "PageDown", "PageUp")
    page.get_by_role("button", name="8", exact=True).click()
    expect(page.locator(".panel")).to_contain_text("A: 4 rows, each shared by 8 lanes")
    expect(page.locator(".caption")).to_contain_text("k = 1")
    expect(page).to_have_url(re.compile("tile=8.*frame=3"))
    press(page, " ")
    expect(page.locator(".caption")).to_contain_text("k = 3")
    press(page, " ", "End")
    expect(page.locator(".caption")).to_contain_text("writes its sum")


def test_hovering(visit):
    page = visit("/coalescing?swap=true")
    row, col, thread = map(
        int, hover_until(page, r"C\[(\d+), (\d+)\] belongs to thread (\d+)").groups()
    )
    assert thread == 32 * col + row
    assert hover_until(page, r"A\[.*used by (\d+) threads")[1] == "32"


def test_a_bad_link_gets_a_notice_as_text_and_a_default(visit):
    page = visit("/?tile=**7**<img>")
    expect(page.locator(".notices")).to_contain_text("**7**<img>")
    expect(page.get_by_role("button", name="32", exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )


def test_the_example_goes_17_then_70_and_takes_new_numbers(visit):
    page = visit("/tiling")
    names = "index load barrier compute barrier load barrier compute barrier"
    expect(page.locator(".tick-labels span")).to_have_count(11)
    assert sorted(page.locator(".tick-labels span").all_inner_texts()) == sorted(
        [*names.split(), "store C", "all of C"]
    )
    press(page, *["ArrowRight"] * 3)
    expect(page.locator(".caption")).to_contain_text("C[0, 0] reaches 17")
    press(page, *["ArrowRight"] * 4)
    expect(page.locator(".caption")).to_contain_text("C[0, 0] reaches 70")
    page.get_by_role("button", name="Edit numbers").click()
    field = page.get_by_role("textbox", name="A:")
    field.fill("1,5 2 3 4\n" * 4)
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"A\[0, 0\] .* not '1,5'"))
    field.fill("-1, 2, 3, 4\n" * 4)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".caption")).to_contain_text("C[0, 0] reaches 60")


def test_removing_the_second_barrier_shows_the_race(visit):
    page = visit("/tiling")
    page.get_by_label("No second barrier").check()
    expect(page.locator(".finding").first).to_contain_text("race")
    expect(page.locator(".line.current")).to_contain_text("As[ty, tx] = ")
    expect(page.locator(".card")).not_to_contain_text(" ms")


def test_explore_from_an_illegal_choice_to_the_heat_map_and_the_roofline(visit):
    page = visit("/explore?kernel=tiled&tile=80")
    expect(page.locator(".notice")).to_contain_text(
        "80x80 needs 6,400 threads; a block holds 1,024"
    )
    page.get_by_role("button", name="nearest legal").click()
    expect(page.locator("select[name=tile]")).to_have_value("32")
    page.get_by_role("button", name="Pin").click()
    settled(page).locator("select[name=kernel]").select_option("warp")
    expect(page.locator(".second-card")).to_contain_text("Pinned: tiled 32×32")
    settled(page).get_by_role("button", name="Compare tiles").click()
    page.get_by_role("button", name="64×128, 8×4: ").first.click()
    expect(page.locator("select[name='BM,BN']")).to_have_value("64,128")
    expect(page.locator("select[name='TM,TN']")).to_have_value("8,4")
    table = download(page, "CSV").path().read_text(encoding="utf-8-sig").splitlines()
    columns = ("kernel", "tile", "swap", "layout", "BM", "BN")
    chosen, pinned = ([row[name] for name in columns] for row in list(csv.DictReader(table))[:2])
    assert chosen == ["warp", "", "", "", "64", "128"]
    assert pinned == ["tiled", "32", "false", "plain", "", ""]
    page.locator(".deck").get_by_role("link", name="Roofline").click()
    expect(page.locator(".verdict")).to_contain_text("256 threads, each with 32")
    page.get_by_role("link", name="Open in Explore").click()
    expect(page.locator("select[name=kernel]")).to_have_value("warp")
    expect(page.locator("select[name='BM,BN']")).to_have_value("64,128")


def test_from_the_whole_gpu_into_an_edge_block_and_one_lane_and_to_a_toy_and_back(visit):
    page = visit("/explore?kernel=register&BM=64&BN=64&TM=4&TN=4&shape=100x100x20")
    expect(page.locator(".caption")).to_contain_text("only 4 blocks, so 128 SMs wait")
    tiles = page.locator(".whole-gpu canvas").first
    side = min(tiles.bounding_box()[name] for name in ("width", "height"))
    tiles.click(position={"x": 0.7 * side, "y": 0.7 * side})
    expect(page.locator(".panel")).to_contain_text("64 × 64 (36 × 36 in C)")
    page.get_by_role("button", name="Warp and thread").click()
    page.locator(".lane-map").get_by_role("button", name="5", exact=True).click()
    expect(page.locator(".registers")).to_contain_text("Lane 5")
    page.get_by_role("button", name="Toy size").click()
    expect(page.locator(".sizes")).to_contain_text("8, 8, 4")
    page.get_by_role("button", name="Back to 100").click()
    expect(page.locator("select[name='BM,BN']")).to_have_value("64,64")


def test_the_roofline_slider_hits_the_wall_and_practice_checks_an_answer(visit):
    page = visit("/roofline")
    expect(page.locator(".verdict")).to_contain_text("2.5× under the ridge")
    page.get_by_role("slider").focus()
    press(page, "ArrowRight", "ArrowRight", "ArrowRight")
    expect(page.locator(".verdict")).to_contain_text("80×80 needs 6,400 threads")
    page.get_by_role("button", name="Register blocking").click()
    expect(page.locator(".verdict")).to_contain_text("can be built")
    page.get_by_text("Ask me the drill's questions").click()
    page.get_by_role("textbox", name="How much work").fill("137")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_text("= 137.4 GFLOP")).to_be_visible()


def test_the_point_follows_one_unbroken_drag(visit):
    page = visit("/roofline")
    box = page.get_by_role("slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.37, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    for part, words in [(0, "80× under"), (1, "512×512 needs")]:
        page.mouse.move(box["x"] + box["width"] * part, middle)
        expect(page.locator(".verdict")).to_contain_text(words)


def test_a_class_sees_the_address_and_a_paste_can_be_timed(browser, monkeypatch):
    flags = ("--host", "0.0.0.0", "--allow-custom-kernels")
    monkeypatch.setenv("STREAMLIT_SERVER_BASE_URL_PATH", "course")
    with serving(*flags, module="tests.support.standin") as server:
        page = browser.new_page()
        page.goto(f"{server.url}/course/your-kernel")
        settled(page).get_by_role("button", name="Time it").click()
        expect(page.locator(".right .card")).to_contain_text(re.compile("1.00\\sms.*Stand-in"))
        page.get_by_role("button", name="Measure again").click()
        expect(page.locator(".right .card")).not_to_contain_text("1.00")
        expect(page.get_by_text("Beside the ladder")).to_be_visible()
        page.get_by_role("button", name=f"{server.url[-5:]}/course/").click()
        expect(page.get_by_role("img", name="QR code")).to_be_visible()
        page.close()


def test_a_paste_is_diagnosed_and_never_lost(visit):
    page = visit("/your-kernel")
    editor, broken = (
        page.locator(".code textarea"),
        NAIVE.replace("A[i, k]", "A[i, k + 1]") + "# <img src=x>\n",
    )
    editor.fill(broken)
    editor.press("Control+Enter")
    page.get_by_role("button", name="wrong-result").click()
    expect(page.locator(".line.current")).to_contain_text("A[i, k + 1]")
    expect(page.locator(".code img")).to_have_count(0)
    expect(page).to_have_url(re.compile("frame=10"))
    expect(visit(page.url).locator(".code textarea")).to_have_value(broken)
    editor.fill(huge := NAIVE + "    x = 9**9**9\n")
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".notice")).to_contain_text("line 11")
    expect(editor).to_have_value(huge)
    page.get_by_role("link", name="Tiling").click()
    expect(page.locator(".deck h1")).to_contain_text("Split-K")
    page.get_by_role("link", name="Your kernel").click()
    expect(editor).to_have_value(huge)
    expect(visit("/your-kernel").locator(".code textarea")).not_to_have_value(huge)


def test_upload_gallery_and_awkward_shapes(visit):
    page = visit("/your-kernel")
    text = f"# coding: latin-1\n# é\n{NAIVE}"
    saved = text.replace("\n", "\r\n").encode("latin-1")
    page.locator("input[type=file]").set_input_files(
        {"name": "k.py", "mimeType": "text/plain", "buffer": saved}
    )
    expect(page.locator(".code textarea")).to_have_value(text)
    expect(page.locator(".reading")).to_contain_text("block 16x16")  # and not the example's
    expect(page.locator(".right .card")).to_contain_text(
        re.compile(r"Correct.*No error on \d+ shapes.*the grid was ours"), timeout=30_000
    )
    page.locator("select[name=example]").select_option("no-guards")
    expect(page.locator(".finding").first).to_contain_text("out-of-bounds")
    enter(page, "shape", "8x8x8")
    page.get_by_role("button", name="Show me 1x1x1").click()
    expect(page.locator(".finding").first).to_contain_text("out-of-bounds")
    page.locator(".finding").last.click()
    selected = visit(copied_link(page)).locator(".finding[aria-pressed=true]")
    expect(selected).to_contain_text("wrong-result")


def test_a_class_report_plays_each_failure_offline(visit, tmp_path):
    report = tmp_path / "report.html"
    main(["check", str(DATA / "verdicts" / "guard_uses_c_bounds.py"), f"--html={report}"])
    page = visit("/tiling")
    page.goto(report.as_uri())
    page.get_by_role("button", name="4x8x12").click()
    expect(page.locator(".caption")).to_contain_text("C[0, 0] lacks k = 4 to 11")
    expect(page.locator(".legend").last).to_contain_text("due, but missing")
    page.get_by_role("button", name="All submissions").click()
    expect(page.get_by_role("table")).to_be_visible()


def test_copy_link_restores_everything_in_a_fresh_browser(visit):
    page = visit("/explore?kernel=tiled&tile=16&view=block")
    page.get_by_role("spinbutton", name="Thread").fill("37")
    page.locator(".deck h1").click()
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "s")
    link = copied_link(settled(page))
    assert link == page.evaluate("navigator.clipboard.readText()")
    assert "layout=plain" in link and "swap=true" in link
    fresh = visit(link)
    for part in (".caption", ".code", ".panel"):
        assert fresh.locator(part).inner_text() == page.locator(part).inner_text()


def test_a_frame_is_saved_as_a_slide(visit):
    page = visit("/?frame=5&swap=true")
    picture = Image.open(download(page, "Save frame as PNG").path()).convert("RGB")
    assert picture.size == (1920, 1080)
    assert (0, 0x68, 0xA5) in {
        colour for _, colour in picture.crop((0, 0, 700, 1080)).getcolors(1 << 20)
    }


@pytest.mark.parametrize("path", ["/", "/lessons"])
def test_a_handout_plays_from_disk_with_no_network(visit, path, tmp_path):
    page = visit(path)
    download(page, "(HTML)").save_as(tmp_path / "handout.html")
    page = visit((tmp_path / "handout.html").as_uri() + "#slide=8")
    press(page, "PageDown")
    before = page.locator(".card").inner_text()
    press(page, "s")
    assert "Recorded on H100" in before and page.locator(".card").inner_text() != before


def test_a_running_sum_starts_from_zero_and_the_last_frame_is_all_of_c(visit):
    page = visit("/tiling?kernel=flat&shape=1x1x2&a=0.1,2&b=0.7_3&frame=1")
    expect(page.locator(".line.current").last).to_contain_text("0 + 0.1·0.7 = 0.07")
    press(page, "End")
    expect(page.locator(".caption")).to_contain_text("the whole product")


def test_a_race_keeps_its_caption_through_a_reload(visit):
    page = visit("/tiling?race=true")
    caption = page.locator(".caption").inner_text()
    expect(page).to_have_url(re.compile("finding=1"))
    assert "no barrier" in caption == visit(page.url).locator(".caption").inner_text()


def test_the_whole_timeline_takes_a_click_and_a_drag(visit):
    page = visit("/tiling?frame=4")
    box, now = page.locator(".timeline").bounding_box(), page.locator(".tick-labels .bold")
    left, right, middle = box["x"] + 1, box["x"] + box["width"] - 1, box["y"] + box["height"] / 2
    page.mouse.click(right, middle)
    expect(now).to_have_text("all of C")
    page.mouse.down()
    page.mouse.move(left - 50, middle - 100)
    expect(now).to_have_text("index")
