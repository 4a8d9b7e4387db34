"""The example notebook, in a real JupyterLab."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.kernels import ROOT


@pytest.fixture
def lab(tmp_path):
    shutil.copy(ROOT / "docs/example.ipynb", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    options += ["--IdentityProvider.token=test", "--LabApp.expose_app_in_browser=True"]
    # Neither the news nor the extension manager may ask the network.
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(homes, str(tmp_path / ".home"))
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    command = [sys.executable, "-m", "jupyterlab", *options]
    server = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
    for _ in range(300):
        with socket.socket() as knock:
            if knock.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.2)
    yield f"http://127.0.0.1:{port}"
    server.terminate()
    server.wait()


def test_players_on_one_page_play_apart_with_no_network(browser, lab):
    with browser.new_context(viewport={"width": 1366, "height": 3200}) as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{lab}/lab/tree/example.ipynb?token=test")
        expect(page.get_by_text("| Idle")).to_be_visible(timeout=60_000)
        for _ in range(8):  # all but the recording, which needs a GPU
            page.evaluate("jupyterapp.commands.execute('notebook:run-cell-and-select-next')")
        own, built_in, times = (page.frame_locator(f"iframe >> nth={n}") for n in range(3))
        expect(own.locator(".findings")).to_contain_text("race, line 17", timeout=60_000)
        expect(page.get_by_text("(True, ['race', 'race'])")).to_be_visible()
        expect(times.locator(".card")).to_contain_text("SMs have no work", timeout=60_000)
        built_in.locator("h1").click()
        page.keyboard.press("ArrowRight")
        expect(built_in.locator(".tick-labels .bold")).to_have_text("k = 0")
        expect(own.locator(".tick-labels .bold")).to_have_text("load")
        assert all(url.startswith((lab, "blob:", "data:")) for url in asked)
