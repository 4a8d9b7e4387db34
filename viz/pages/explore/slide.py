"""Shows a tab of the Explore page as a slide of a lesson."""

from dataclasses import replace

from ...player.deck import Slide
from ...views.lesson_slide import SlideOptions, check_link, remove_card_actions
from ...views.link import Link
from ...views.timings import Timings, source_able_to_run
from . import tiles, view
from .link import ExploreSettings, read


def lesson_slide(link: Link, timings: Timings, options: SlideOptions) -> Slide:
    """Returns the tab that the link names. An illegal choice of kernel and tiles is refused."""
    settings = read(link, timings)
    check_link(link)  # refuses an invalid value or an unknown setting
    choice = settings.shown
    choice.check()
    timings = source_able_to_run(timings, choice, settings.pinned)
    pinned = None if settings.is_toy else settings.pinned
    heat_map = tiles.cells_for(timings, choice) if settings.tab == "tiles" else None
    one_block = _one_block_is_enough(link, settings)
    slide = view.slide(timings, choice, settings.tab, pinned, heat_map, settings.ragged, one_block)
    if settings.tab == "gpu" and not pinned:
        for variant in slide.variants:
            variant.second = None  # the card that offers faster tiles
    _remove_links(slide)
    return slide


def _one_block_is_enough(link: Link, settings: ExploreSettings) -> bool:
    """Whether to animate a single block, which is easier to see from the back of a room.

    One block will not do if the slide must show a certain thread, or an edge of the matrices.
    """
    choice = settings.shown
    has_partial_tiles = any(
        side % tile_side for side, tile_side in zip(choice.shape, choice.tile, strict=True)
    )
    return not (link.asked("thread") or settings.ragged or settings.is_toy or has_partial_tiles)


def _remove_links(slide: Slide) -> None:
    """Makes the slide unclickable. A bar's `set` holds the settings that a click on it sends."""
    remove_card_actions(slide)
    for rung in slide.rungs:  # the Ladder tab's bars, one for each built-in kernel
        rung.set = None
    if slide.board:  # the Compare tiles tab's heat map
        for row in slide.board.cells:
            for cell in row:
                if cell:
                    cell.set = None
    if slide.gpu:  # on the Whole GPU tab, `inside` is where a click on a tile of C leads
        slide.gpu = replace(slide.gpu, inside=[])
    slide.invitation = ""  # the sentence that says what can be clicked
