"""Shows the Tiling page as a slide of a lesson."""

from ...player.deck import Slide
from ...views.lesson_slide import SlideOptions, check_link
from ...views.link import Link
from ...views.timings import Timings
from . import view
from .link import read


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the animation and its counts, but no times: the Tiling lesson asks about those."""
    kernel, tile, shape, numbers, race = read(link)
    check_link(link)  # refuses an invalid value or an unknown setting
    return view.slide(timings, kernel, tile, shape, numbers, race, timed=False, with_links=False)
