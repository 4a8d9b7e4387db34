"""The player in headless Chromium: step to paint, frames a second, payload, change to picture.

python -m tests.benchmarks.player
"""

import asyncio
import statistics
from typing import Any

from tests.support.harness import chromium, serving, settled
from tests.support.viewer import Viewer

# From a key press until the browser has painted, and then one step on every screen refresh.
STEPPING = """async () => {
  const press = (key) =>
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const refresh = () => new Promise(requestAnimationFrame);
  const key = (n) => (n % 24 < 12 ? "ArrowRight" : "ArrowLeft");
  const waits = [];
  for (let n = 0; n < 48; n++) {
    const started = performance.now();
    press(key(n));
    await refresh();
    await new Promise((done) => setTimeout(done));
    waits.push(performance.now() - started);
  }
  let started = performance.now();
  for (let n = 0; n < 120; n++) { press(key(n)); await refresh(); }
  const stepping = 120000 / (performance.now() - started);
  started = performance.now();
  for (let n = 0; n < 240; n++) { if (n % 20 === 0) press("ArrowRight"); await refresh(); }
  return [waits, stepping, 240000 / (performance.now() - started)];
}"""

# From a change of a setting until the browser has painted the server's answer.
CHANGE = """async (select, value) => {
  const [deck, started] = [select.closest(".deck"), performance.now()];
  select.value = value;
  select.dispatchEvent(new Event("change"));
  await new Promise((done) =>
    new MutationObserver(() => deck.matches(".waiting") || done())
      .observe(deck, { attributes: true }));
  await new Promise(requestAnimationFrame);
  await new Promise((done) => setTimeout(done));
  return performance.now() - started;
}"""


def stepping(page: Any, url: str) -> None:
    page.goto(url)
    settled(page).wait_for_timeout(3000)
    waits, rate, moving = page.evaluate(STEPPING)
    p95 = statistics.quantiles(waits, n=20)[18]
    print(
        f"{url[url.rindex('/') :]}: step to paint {statistics.median(waits):.0f} ms (p95 "
        f"{p95:.0f}), {rate:.0f} steps/s, {moving:.0f} frames/s in motion"
    )


def changes(page: Any, url: str, tab: str, shape: str) -> None:
    """Each choice is new to the server, so nothing comes from a cache."""
    page.goto(f"{url}/explore?kernel=tiled&view={tab}&shape={shape}")
    waits = []
    for name, value in [
        *(("kernel", kernel) for kernel in ("register", "vector", "warp", "pipelined")),
        ("BK", "16"),
    ]:
        settled(page).wait_for_timeout(1500)
        waits.append(page.locator(f"select[name={name}]").evaluate(CHANGE, value) / 1000)
    print(f"{tab} at {shape}: new picture after", ", ".join(f"{wait:.2f} s" for wait in waits))


async def payloads(url: str) -> None:
    async with Viewer(url) as viewer:
        for query in ("kernel=register", "kernel=pipelined", "kernel=warp&BK=32&ragged=true"):
            await viewer.visit("explore", f"{query}&view=block")
            print(f"{query}: {len(viewer.deck_json) / 1e6:.2f} MB sent")


if __name__ == "__main__":
    with serving() as server:
        with chromium() as browser:
            for view, side in [("gpu", 1500), ("block", 4096), ("block", 1001), ("tiles", 777)]:
                tab = browser.new_page(viewport={"width": 1366, "height": 768})  # with no memory
                changes(tab, server.url, view, f"{side}x{side}x{side}")
            for path in ("/?shape=32x32x32&swap=true", "/explore?kernel=pipelined&view=block"):
                stepping(tab, server.url + path)
        asyncio.run(payloads(server.url))
