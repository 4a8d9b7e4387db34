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
    """Returns the animation of both mappings of threads to cells, the good and the swapped."""
    settings = read(link, timings)
    check_link(link)
    slide = view.slide(timings, settings.kernel, settings.tile, settings.size, settings.shape)
    if options.card is CardChoice.BLOCKS:
        good, swapped = slide.variants
        good.card = view.blocks_card(timings, settings.size, swap=False)
        swapped.card = view.blocks_card(timings, settings.size, swap=True)
    remove_card_actions(slide)
    return slide
