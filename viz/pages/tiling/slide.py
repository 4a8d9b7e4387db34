"""Shows the Tiling page as a slide of a lesson."""

from tilescope.viz.pages.tiling import view
from tilescope.viz.pages.tiling.link import read
from tilescope.viz.player.deck import Slide
from tilescope.viz.views.lesson_slide import SlideOptions, check_link
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the animation and its counts. Times would give away the lesson's next answer."""
    kernel, tile, shape, numbers, race = read(link)
    check_link(link)
    return view.slide(timings, kernel, tile, shape, numbers, race, timed=False, with_links=False)
