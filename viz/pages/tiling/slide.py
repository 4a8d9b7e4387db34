"""Shows the Tiling page as a slide of a lesson."""

from ...player.deck import Slide
from ...views.lesson_slide import SlideOptions, check_link
from ...views.link import Link
from ...views.timings import Timings
from . import view
from .link import read


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the animation and its counts. Times would give away the lesson's next answer."""
    kernel, tile, shape, numbers, race = read(link)
    check_link(link)
    return view.slide(timings, kernel, tile, shape, numbers, race, timed=False, with_links=False)
