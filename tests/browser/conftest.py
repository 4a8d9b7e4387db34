import pytest

from tests.support.harness import CHROMIUM, chromium, close_tabs, settled
from tests.support.kernels import skip_unless
from tilescope.viz.cli.main import main

FAST_FLAGS = [
    # Emulating a GPU only slows the tests.
    "--disable-gpu",
    "--disable-software-rasterizer",
    # The app's tabs share one process, which keeps the bytecode of Streamlit's scripts.
    "--process-per-site",
    # A tab is closed before V8's optimising compilers could repay their cost.
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode",
]


@pytest.fixture(scope="package")
def browser():
    skip_unless(CHROMIUM, "Chromium on the PATH, or named in $CHROMIUM")
    with chromium(*FAST_FLAGS) as opened:
        yield opened


@pytest.fixture(scope="package")
def profile(app, browser):
    """One for all tests, so that Streamlit's scripts load once. Each tab has its own memory.

    Its first tab stays open, or each test would start a new window and a new process for the app.
    """
    permissions = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(reduced_motion="reduce", permissions=permissions)
    context.new_page().goto(f"{app.url}/_stcore/health")
    return context


@pytest.fixture(scope="package")
def lecture(tmp_path_factory):
    """A handout of all the lessons."""
    path = tmp_path_factory.mktemp("lecture") / "all.html"
    assert main(["export", "all", "--out", str(path)]) == 0
    return path


@pytest.fixture
def visit(app, profile):
    """Opens a page in a fresh tab. A script error or an outside request fails the test."""
    problems = []

    def watch(request):
        own = "data:", "blob:", "file:", *[app.url] * (not request.frame.url.startswith("file:"))
        if not request.url.startswith(own):
            problems.append(request.url)

    def open_page(path, size=(1366, 768), script=""):
        page = profile.new_page()
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.add_init_script(script)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", watch)
        page.goto(path if "://" in path else app.url + path)
        return settled(page)

    yield open_page
    close_tabs(profile)
    assert problems == []
