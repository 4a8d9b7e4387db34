"""Starts the app on loopback and opens it in Chromium, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tilescope.kernels.system.child import ROOT

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@dataclass
class Server:
    url: str
    pid: int


@contextmanager
def serving(*flags: str, module: str = "launcher") -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", module, "--port", str(port), *flags]
    environment = {**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"}
    process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)
    try:
        for _ in range(300):
            with socket.socket() as knock:
                if knock.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, "the server ended before it listened"
            time.sleep(0.2)
        yield Server(f"http://127.0.0.1:{port}", process.pid)
    finally:
        process.kill()
        process.wait()


@contextmanager
def chromium(*flags: str) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, *flags])
        yield browser
        browser.close()


def close_tabs(profile: Any) -> None:
    """Closes every tab but the first, which keeps the browser warm, and clears what they stored."""
    for page in profile.pages[1:]:
        page.evaluate("localStorage.clear()")  # the language, which all tabs share
        page.close()


def settled(page: Any) -> Any:
    """Waits until the player has drawn and the server has answered."""
    page.locator(".deck:not(.waiting) h1:not(:empty)").wait_for(timeout=60_000)
    page.locator("[data-test-script-state=running]").wait_for(state="detached", timeout=60_000)
    return page
