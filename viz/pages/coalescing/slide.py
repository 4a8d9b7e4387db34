"""Shows the Coalescing page as a slide of a lesson."""

from ...player.deck import Slide
from ...views.lesson_slide import (
    CardChoice,
    SlideOptions,
    check_link,
    remove_card_actions,
)
from ...views.link import Link
from ...views.timings import Timings
from . import view
from .link import read


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the animation of both mappings of threads to cells: usual and swapped."""
    settings = read(link, timings)
    check_link(link)  # refuses an invalid value or an unknown setting
    slide = view.slide(timings, settings.kernel, settings.tile, settings.size, settings.shape)
    if options.card is CardChoice.BLOCKS:  # the lesson wants a 1D block's time beside a 2D block's
        usual, swapped = slide.variants
        usual.card = view.blocks_card(timings, settings.size, swap=False)
        swapped.card = view.blocks_card(timings, settings.size, swap=True)
    remove_card_actions(slide)
    return slide
