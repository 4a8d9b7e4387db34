"""Things that a viewer does on any page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.harness import settled

expect.set_options(timeout=20_000)

FIND_TEXT_FAULTS = (Path(__file__).parent / "text_faults.js").read_text()


def text_faults(page):
    """The text that is overprinted or cut off. The page must have run FIND_TEXT_FAULTS."""
    return page.locator(".deck").evaluate("(deck) => textFaults(deck)")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def open_menu(page, name):
    if not page.locator("details[open]").filter(has_text=name).count():
        page.locator(".deck").get_by_text(name, exact=True).click()


def download(page, label):
    open_menu(page, "Share")
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value


def copied_link(page):
    open_menu(page, "Share")
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.get_by_role("textbox", name="Link").input_value()


def enter(page, name, text):
    field = page.locator(f"input[name={name}]")
    if not field.is_visible():
        open_menu(page, "Change" if page.locator(".reading").count() else "More")
    field.fill(text)
    field.press("Enter")
    return settled(page)


def go_to(page, title, heading=None):
    """By the menu at the top."""
    page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
    expect(page.locator(".deck h1")).to_contain_text(heading or title)
    return settled(page)
