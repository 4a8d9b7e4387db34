"""Captures the README's animation from the running app.

python -m tests.benchmarks.capture docs/tilescope.gif
"""

import io
import sys

from PIL import Image

from tests.support.harness import chromium, serving, settled

# A key, how many pictures to take after it, and how long the last one stays.
SCRIPT = [("Home", 1, 1500), ("ArrowRight", 12, 1200), *[("ArrowRight", 4, 700)] * 2]
SCRIPT += [("s", 5, 1800), *[("ArrowRight", 4, 700)] * 2, ("ArrowRight", 4, 2500)]

if __name__ == "__main__":
    pictures, durations = [], []
    with serving() as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{server.url}/?thread=5")
        settled(page).wait_for_timeout(2000)
        for key, count, hold in SCRIPT:
            page.keyboard.press(key)
            for n in range(count):
                page.wait_for_timeout(900 if n == count - 1 else 40)
                pictures.append(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
                durations.append(hold if n == count - 1 else 130)
    first, *rest = pictures
    first.save(sys.argv[1], save_all=True, append_images=rest, duration=durations, loop=0)
