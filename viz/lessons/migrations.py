"""Rewrites the links of an older lesson file, so that its slides show what they always did.

Versions 1 and 2 of the format differ only in what a link to Explore means when it leaves settings
out. The tables here describe version 1, so they must not follow later changes to that page.
"""

from urllib.parse import urlencode

from .urls import split_link

# In version 1, a link with any of these query parameters, and no `view` to name a tab, opens
# Explore's Block tab, which is the animation.
V1_ANIMATION_NAMES = {"frame", "thread", "zoom", "panel", "ragged"}

# In version 1, a link with no query parameters besides these shows the kernel and shape below.
V1_NAMES_UNRELATED_TO_KERNEL = {"view", "toy", "pin", "finding", "language", "code"}
V1_DEFAULT_KERNEL_AND_SHAPE = {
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
    if settings.keys() <= V1_NAMES_UNRELATED_TO_KERNEL:
        return f"/explore?{urlencode(settings | V1_DEFAULT_KERNEL_AND_SHAPE)}"
    if "view" not in settings and settings.keys() & V1_ANIMATION_NAMES:
        return f"/explore?{urlencode(settings | {'view': 'block'})}"
    return link
