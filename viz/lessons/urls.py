"""Splits the `link` key of a lesson's slide, a URL of this site, into its page and its settings."""

from urllib.parse import parse_qsl, urlsplit

from ...kernels.refusal import Refusal
from ..player.deck import Params

LANDING_PAGE = "coalescing"  # the page that a link with no path opens


def split_link(link: str) -> tuple[str, Params]:
    """Returns the page that a link names, and its settings. The link's host is ignored.

    For example, "http://localhost:8501/tiling?tile=2" gives ("tiling", {"tile": "2"}).
    """
    try:
        url = urlsplit(link)
        settings = dict(parse_qsl(url.query, keep_blank_values=True))
    except ValueError:
        raise Refusal("It must be a link, as Share › Copy link gives it.") from None
    page = url.path.strip("/").split("/")[-1]
    # Without "http://", urlsplit takes "127.0.0.1:8501", or the port of "localhost:8501", as path.
    is_host_or_port = ":" in page or page.isdigit()
    if not page or is_host_or_port:
        return LANDING_PAGE, settings
    return page, settings
