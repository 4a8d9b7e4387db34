"""Rewrites the links of an older lesson file, so that its slides show what they always did.

Versions 1 and 2 of the format differ only in what a link to Explore means when it leaves settings
out. The tables here describe version 1, so they must not follow later changes to that page.
"""

from urllib.parse import urlencode

from .urls import split_link

# A link with any of these query parameters, and no `view` to name a tab, opened the Block tab.
V1_ANIMATION_NAMES = {"frame", "thread", "zoom", "panel", "ragged"}

# A link with only these query parameters showed the kernel and shape of V1_OPENING_CHOICE.
V1_NAMES_THAT_CHOOSE_NOTHING = {"view", "toy", "pin", "finding", "language", "code"}
V1_OPENING_CHOICE = {
    "kernel": "register",
    "BM": "64",
    "BN": "64",
    "BK": "8",
    "TM": "4",
    "TN": "4",
    "shape": "512x512x512",
}


def upgrade_link(link: str, version: int) -> str:
    """Returns a link that means today what `link` meant in a lesson file of `version`."""
    if version > 1:
        return link
    page, settings = split_link(link)
    if page != "explore":
        return link
    if settings.keys() <= V1_NAMES_THAT_CHOOSE_NOTHING:
        return f"/explore?{urlencode(settings | V1_OPENING_CHOICE)}"
    if "view" not in settings and settings.keys() & V1_ANIMATION_NAMES:
        return f"/explore?{urlencode(settings | {'view': 'block'})}"
    return link
