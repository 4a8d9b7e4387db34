"""Joins the player's files into one script, for the component and for a handout."""

import html
import re
from functools import cache
from pathlib import Path

from viz.player.deck import Deck

FOLDER = Path(__file__).parent


@cache
def script() -> str:
    """Inline modules cannot import, so the files share one scope and their names must differ."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("js/*.js")))
    return re.sub(r"^import [^;]*;$|^export ", "", text, flags=re.MULTILINE)


@cache
def styles() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("css/*.css")))


def handout(deck: Deck, title: str) -> str:
    """One file that plays from disk. Its own policy forbids it the network."""
    data = Deck(deck.key, deck.slides, start=deck.start).to_json().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline';
  img-src data:">
<title>{html.escape(title)} · Tilescope</title>
<style>body {{ margin: 0 }}
{styles()}</style>
<main></main>
<script type="application/json" id="deck">{data}</script>
<script type="module">{script()}
mountHandout(JSON.parse(document.getElementById("deck").textContent));</script>
</html>
"""
