"""The player as one script, for the component and for a handout."""

import html
import json
from functools import cache
from pathlib import Path

from tilescope.viz.player.deck import Deck, Params

FOLDER = Path(__file__).parent


@cache
def script() -> str:
    """Defines `player`, a promise of the module js/mount.js."""
    sources = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("js/*.js")}
    loader = sources.pop("loader.js")
    return f'{loader}\nconst player = importFrom({_inline(sources)}, "mount.js");'


def _inline(data: object) -> str:
    """JSON that cannot end the script element that it stands in."""
    return json.dumps(data, sort_keys=True).replace("<", "\\u003c")


@cache
def styles() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("css/*.css")))


def handout(deck: Deck, title: str, start: Params | None = None) -> str:
    data = Deck(
        deck.key, deck.slides, title=deck.title, chapters=deck.chapters, start=start or {}
    ).as_data()
    return offline_page(title, "mountHandout", data)


def is_handout(data: bytes) -> bool:
    return is_offline_page(data, "mountHandout")


def is_offline_page(data: bytes, mount: str) -> bool:
    """Whether a file is one that `offline_page` made with this `mount`."""
    return data.startswith(b"<!doctype html>") and f"(await player).{mount}(".encode() in data


def offline_page(title: str, mount: str, data: object, body: str = "") -> str:
    """One file that plays from disk. Its own policy forbids it the network."""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline';
  img-src data:">
<title>{html.escape(title)} · Tilescope</title>
<style>body {{ margin: 0 }}
{styles()}</style>
<main>{body}</main>
<script type="application/json" id="deck">{_inline(data)}</script>
<script type="module">{script()}
(await player).{mount}(JSON.parse(document.getElementById("deck").textContent));</script>
</html>
"""
