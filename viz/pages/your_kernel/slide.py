"""Shows the Your kernel page as a slide of a lesson."""

from dataclasses import replace

from ...player.deck import Slide
from ...views.lesson_slide import (
    KernelFile,
    KeyMistake,
    SlideOptions,
    at_key,
    check_link,
    remove_card_actions,
)
from ...views.link import Link
from ...views.timings import Timings
from . import view
from .link import read


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the animation and verdict of the slide's kernel file, or else of the link's text.

    In a lesson file, a slide's key `link` gives the page's settings, and `kernel` may name a file.
    """
    if options.kernel:
        slide = _slide_of_file(link, timings, options.kernel)
    else:
        settings = read(link, timings)
        check_link(link)  # refuses an invalid or unknown setting
        slide = view.finished_slide(timings, settings.job, settings.timed, settings.breakdown)
    remove_card_actions(slide)
    return slide


def _slide_of_file(link: Link, timings: Timings, kernel: KernelFile) -> Slide:
    """Traces a kernel file with the link's settings. A file that cannot be traced is refused."""
    with at_key("kernel"):  # a refusal is blamed on that key of the lesson file
        settings = read(link, timings, kernel.text)
    check_link(link)
    job = replace(settings.job, headers=kernel.headers)
    slide = view.finished_slide(timings, job, settings.timed, settings.breakdown)
    if slide.notice:  # the slide has a message in place of an animation
        where = f"{kernel.name}, line {slide.line}" if slide.line else kernel.name
        raise KeyMistake(
            "kernel",
            f"{where} cannot be traced. {slide.notice.headline} Its settings go in `link`: set "
            "them on Your kernel, and paste that page's link.",
        )
    return slide
