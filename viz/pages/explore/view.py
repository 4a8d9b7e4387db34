"""Makes the slide that Explore shows for a choice: a built-in kernel, its settings and a shape.

Every tab has a card with the choice's time. The tabs "Block" and "Warp and thread" animate a small
product with the same tiles, since the chosen one is usually too large to trace.

A mapping says which cell of C each thread takes. The `swap` setting exchanges a thread's row and
column, and a slide has a `Variant` for each mapping. A `Timed` holds a choice, any measurement of
it (`status`), and the time model's account of it (`why`).
"""

from dataclasses import dataclass
from functools import partial

from ....kernels.choices import presets
from ....kernels.choices.catalog import spell
from ....kernels.choices.choice import Choice
from ....kernels.costs.waves import why_illegal_on
from ....kernels.gpu.timing import Timing
from ....kernels.model.devices import Device
from ....kernels.shape import Shape
from ...player.deck import Action, Card, Slide, Variant
from ...player.scenes import scaled_down, small_shape
from ...views import ladder
from ...views.names import tiles_of
from ...views.timed import Timed, params_of, time_card, timed
from ...views.timings import Timings
from ...views.traced import scene_for
from ...wording import words
from ...workers.failures import Failure, result_or_failure
from ...workers.pool import in_background
from ..coalescing.view import mapping_label
from . import offers, tiles, whole_gpu
from .pin import pin_card

# The tabs' labels, by their names in a URL.
TABS = {
    "gpu": "Whole GPU",
    "block": "Block",
    "thread": "Warp and thread",
    "tiles": "Compare tiles",
    "ladder": "Ladder",
}
ANIMATED_TABS = ("block", "thread")


@dataclass(frozen=True)
class _Context:
    """The arguments of `slide` that are the same for the usual mapping and the swapped one."""

    device: Device
    timings: Timings
    tab: str
    pinned: Choice | None
    cells: tiles.Cells | None
    ragged: bool
    one_block: bool
    with_offers: bool

    def timed(self, choice: Choice) -> Timed:
        return timed(self.timings, choice, device=self.device)


def slide(
    timings: Timings,
    choice: Choice,
    tab: str = "block",
    pinned: Choice | None = None,
    cells: tiles.Cells | None = None,
    ragged: bool = False,
    one_block: bool = False,
    with_offers: bool = False,
    device: Device | None = None,
) -> Slide:
    """Returns one tab's slide for the choice, or a notice if the choice is illegal.

    Args:
        pinned: An earlier choice to compare this one with.
        cells: The times in the heat map, which the Compare tiles tab needs.
        ragged: Animate a shape that the tiles do not divide, whatever the choice's shape is.
        one_block: Animate a single full block, and offer no swap of row and column.
        with_offers: Search for faster tiles now. Otherwise Whole GPU says that they are coming.
        device: The GPU to check legality and model times for. By default, that of `timings`.
    """
    device = device or timings.device
    if why_illegal := why_illegal_on(device, choice):
        return Slide(
            "Explore", notice=Card(why_illegal, actions=_offer_legal_choice(choice, device))
        )

    context = _Context(device, timings, tab, pinned, cells, ragged, one_block, with_offers)
    if "swap" in choice.settings and not one_block:
        mappings = [choice.changed(swap=False), choice.changed(swap=True)]
    else:
        mappings = [choice]
    result = Slide(
        "Explore",
        variants=[_variant(context, mapping) for mapping in mappings],
        swap=bool(choice.settings.get("swap")),
        # The subject leaves out the swap, which the toggle beside it shows.
        subject=f"{choice.kernel} {tiles_of(mappings[0])} at {words.compact(choice.shape)}",
    )
    _add_figure(result, context, choice)
    return result


def _offer_legal_choice(choice: Choice, device: Device) -> list[Action]:
    """Returns a button that loads the nearest legal choice, or no button if there is none."""
    legal = presets.nearest_legal(choice, problem=partial(why_illegal_on, device))
    legal = legal or presets.with_shorter_k(choice)
    if not legal:
        return []
    changes = [
        f"{setting} = {spell(value)}"
        for setting, value in legal.items
        if choice.settings[setting] != value
    ]
    if legal.shape != choice.shape:
        changes.append(legal.shape.pretty)
    return [Action("Load the nearest legal choice: " + ", ".join(changes), params_of(legal))]


def _add_figure(target: Slide, context: _Context, choice: Choice) -> None:
    """Gives the slide its tab's picture and caption (`source`). Block has only its animation."""
    shape = words.compact(choice.shape)
    if context.tab == "gpu":
        target.gpu = whole_gpu.picture(context.timed(choice))
    elif context.tab == "thread":
        target.picture = "thread"
    elif context.tab == "tiles" and context.cells:
        precision = f", in {choice.inputs.name}" if choice.inputs.is_low_precision else ""
        target.board = tiles.board(context.cells, choice)  # the heat map
        target.source = (
            f"The time of {choice.kernel} at {shape}{precision}. Large tiles reuse "
            "more, and small ones make more blocks. A stronger blue is faster."
        )
        target.invitation = "Click a cell."
    elif context.tab == "ladder":
        # The ladder is the series of built-in kernels, and each gets a bar.
        target.rungs = ladder.rung_bars(context.device, context.timings, choice)
        target.source = (
            f"Each kernel at {shape}, with the tiles that suit a large square. "
            "A longer bar is faster."
        )
        target.invitation = "Click a name."


def _variant(context: _Context, choice: Choice) -> Variant:
    """Returns the cards, and any animation, for one mapping of threads to the cells of C."""
    if context.tab in ANIMATED_TABS:
        variant = _animated_variant(context, choice)
    else:
        variant = _still_variant(context, choice)
    if "swap" in choice.settings:
        variant.label = mapping_label(choice)
        variant.offsets = choice.offsets
    return variant


def _still_variant(context: _Context, choice: Choice) -> Variant:
    current = context.timed(choice)
    card = time_card(context.timings, current.status, current.why)
    comparison = result_or_failure(lambda: _comparison_card(context, current))
    if isinstance(comparison, Failure):
        return Variant(scene=None, card=card, second=_failed_comparison_card(comparison))
    return Variant(scene=None, card=card, second=comparison)


def _animated_variant(context: _Context, choice: Choice) -> Variant:
    animated = scaled_down(choice, _animated_shape(context, choice))
    with in_background(lambda: scene_for(animated)) as tracing:
        current = context.timed(choice)
        card = _card_beside_animation(context, current, animated)
    scene = tracing.result()
    comparison = result_or_failure(lambda: _comparison_card(context, current))
    if isinstance(comparison, Failure):
        return Variant(scene, card, second=_failed_comparison_card(comparison))
    if comparison is None:
        return Variant(scene, card)
    # Beside an animation there is room for one card, so the comparison replaces the time.
    if animated.shape != choice.shape:
        comparison.note += f" The picture is of {words.compact(animated.shape)}."
    return Variant(scene, comparison)


def _animated_shape(context: _Context, choice: Choice) -> Shape:
    if context.one_block:
        return small_shape(choice.at(Shape(*choice.block_tile, choice.shape.K)))
    return small_shape(choice, context.ragged)


def _comparison_card(context: _Context, current: Timed) -> Card | None:
    """Returns the card that compares the choice with others, on the tabs that have one."""
    timings = context.timings
    if context.pinned:
        return pin_card(timings, context.timed(context.pinned), current)
    if context.tab == "tiles" and context.cells:
        return tiles.best_card(timings, context.cells, current.choice)
    if context.tab != "gpu" or current.status.is_wrong:
        return None
    if context.with_offers:
        return offers.card_of(timings, offers.offers_for(timings, current, context.device))
    return Card(offers.TITLE, note="Comparing tiles…", busy=True)


def _failed_comparison_card(failure: Failure) -> Card:
    return Card("No comparison", why=failure.message)


def _card_beside_animation(context: _Context, current: Timed, animated: Choice) -> Card:
    """Returns a short card of the time, which says how the animated launch differs from it."""
    card = time_card(context.timings, current.status, current.why, whole=False)
    card.actions.insert(0, Action("See the breakdown", set={"view": "gpu"}))
    if context.tab == "block":
        card.why = ""  # the counts take the place of the explanation
        card.facts.append(_memory_counts(current))
        if current.status.timing:
            details = _measured_details(current.choice.shape, current.status.timing)
            card.note = f"{details}. {card.note}"
    sizes = words.compact(current.choice.shape)
    if animated.shape != current.choice.shape:
        sizes += f"; the picture is of a smaller product, {words.compact(animated.shape)}"
    if animated.items != current.choice.items:  # scaling down changed the settings too
        sizes += f", drawn with {words.plural(animated.sizes.grid.size, 'block')}"
    card.note = f"At {sizes}. {card.note}"
    return card


def _memory_counts(current: Timed) -> str:
    work = current.why.work
    counts = [f"{work.used_share:.0%} of fetched bytes used"]
    if work.shared_bytes:
        # A pass is one cycle of shared memory, and a bank conflict adds passes.
        conflict_share = work.conflict_passes / (work.shared_passes or 1)
        counts.append(f"{conflict_share:.0%} of passes from bank conflicts")
    counts.append(f"{current.choice.shared_bytes:,} B shared")
    return "Counted: " + " · ".join(counts)


def _measured_details(shape: Shape, timing: Timing) -> str:
    details = [
        words.spread(timing),
        f"{words.three_digits(words.gflops(shape, timing))} GFLOP/s",
        f"{timing.registers} registers",
    ]
    if timing.spill_bytes:
        details.append(f"{timing.spill_bytes} B spilled")
    return " · ".join(details)
