import pytest

from tests.benchmarks.harness import CHROMIUM, chromium, settled
from tests.support import skip_unless


@pytest.fixture(scope="package")
def browser():
    skip_unless(CHROMIUM, "Chromium on the PATH, or named in $CHROMIUM")
    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(app, browser):
    """Opens a page in a fresh profile. A script error or an outside request fails the test."""
    contexts, problems = [], []

    def watch(request):
        if not request.url.startswith((app.url, "data:", "blob:", "file:")):
            problems.append(request.url)

    def open_page(path, size=(1366, 768), script="", **options):
        viewport = dict(zip(("width", "height"), size, strict=True))
        contexts.append(browser.new_context(viewport=viewport, reduced_motion="reduce", **options))
        page = contexts[-1].new_page()
        page.add_init_script(script)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", watch)
        page.goto(path if ":/" in path else app.url + path)
        return settled(page)

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
