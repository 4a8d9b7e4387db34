"""The real server's live path: with the stand-in worker, and with a GPU if there is one."""

import asyncio
from urllib.parse import urlencode

import psutil
import pytest

from tests.support.harness import serving
from tests.support.viewer import Viewer
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.refusal import Refusal


@pytest.fixture(scope="module", params=["tests.support.standin", "launcher"])
def server(request):
    if request.param == "launcher":
        try:
            open_gpu().child.stop()
        except Refusal as refusal:
            pytest.skip(f"needs a GPU: {refusal}")
    with serving("--allow-custom-kernels", module=request.param) as started:
        yield started


def cards(server, page, slide=0, **settings):
    """The timing card as the page first shows it, and once the GPU has answered."""

    async def look():
        async with Viewer(server.url) as viewer:
            await viewer.visit(page, urlencode(settings))
            first = viewer.deck["slides"][slide]["variants"][0]["card"]
            await viewer.wait_for_gpu()
            assert viewer.errors == []
            return first, viewer.deck["slides"][slide]["variants"][0]["card"]

    return asyncio.run(look())


def test_the_page_is_live_while_it_measures_and_the_result_is_cached(server):
    first, last = cards(server, "", tile=32, size=4096)
    print(last)
    assert first["busy"] and not last["busy"]
    assert "Measured here" in last["note"] and all(bar["value"] > 0 for bar in last["bars"])
    assert [action["label"] for action in last["actions"]] == ["Measure again"]
    assert cards(server, "", tile=32, size=4096)[0] == last


@pytest.mark.parametrize("page, slide", [("explore", 0), ("lessons", 7)])
def test_other_pages_end_up_with_this_gpus_times(server, page, slide):
    _, last = cards(server, page, slide)
    assert "Measured here" in last["note"] + last["aside"] and not last["modelled"]


def test_a_new_setting_is_measured_after_the_worker_is_killed(server):
    cards(server, "", tile=32, size=4096)
    # The other children are tracers, which run politely.
    min(psutil.Process(server.pid).children(), key=psutil.Process.nice).kill()
    _, last = cards(server, "tiling")
    print(last)
    assert "Measured here" in last["note"] and "–" not in last["facts"][0]
