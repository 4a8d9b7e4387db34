"""Any kernel with any tile at any shape, from the whole GPU down to one thread."""

from functools import partial

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import problem_on
from tilescope.kernels.model.devices import Device
from tilescope.viz.pages.coalescing.view import mapping_label
from tilescope.viz.pages.explore import offers, tiles, whole_gpu
from tilescope.viz.player.deck import Action, Card, Slide, Variant
from tilescope.viz.player.scenes import scaled_down, small_shape
from tilescope.viz.views import ladder
from tilescope.viz.views.names import tiles_of
from tilescope.viz.views.timed import Timed, params_of, pin_card, time_card, timed
from tilescope.viz.views.timings import Timings
from tilescope.viz.views.traced import scene_for
from tilescope.viz.wording import words
from tilescope.viz.workers.failures import Failure, attempted
from tilescope.viz.workers.pool import in_background

TABS = {
    "gpu": "Whole GPU",
    "block": "Block",
    "thread": "Warp and thread",
    "tiles": "Compare tiles",
    "ladder": "Ladder",
}
ANIMATED = ("block", "thread")


def slide(
    timings: Timings,
    choice: Choice,
    tab: str = "block",
    pinned: Choice | None = None,
    cells: tiles.Cells | None = None,
    ragged: bool = False,
    one_block: bool = False,
    with_offers: bool = False,
) -> Slide:
    """`cells` are the heat map's, for Compare tiles.

    With `one_block` it animates one full block, with no swap. Whole GPU says that its offers are
    on their way, until it is asked for them `with_offers`.
    """
    if problem := problem_on(timings.device, choice):
        return Slide("Explore", notice=Card(problem, actions=_way_out(choice, timings.device)))

    def variant(one: Choice) -> Variant:
        small = small_shape(one, ragged)
        small = small_shape(one.at(one.tile._replace(K=one.shape.K))) if one_block else small
        drawn = scaled_down(one, small)
        with in_background(lambda: scene_for(drawn) if tab in ANIMATED else None) as scene:
            now = timed(timings, one)
            card = time_card(timings, now.status, now.why, tab not in ANIMATED)
        made = Variant(scene.result(), card)
        if tab in ANIMATED:
            _beside_a_scene(card, now, tab, drawn)
        second = attempted(lambda: _second_card(timings, now, tab, pinned, cells, with_offers))
        if isinstance(second, Failure):
            made.second = Card("No comparison", why=second.message)
        elif second and tab in ANIMATED:  # there is room for one card
            made.card = second
            if small != one.shape:
                made.card.note += f" The picture is of {words.compact(small)}."
        else:
            made.second = second
        if "swap" in one.settings:
            made.label, made.offsets = mapping_label(one), one.offsets
        return made

    can_swap = "swap" in choice.settings and not one_block
    swaps = [choice.changed(swap=s) for s in (False, True)] if can_swap else []
    made = Slide(
        "Explore", list(map(variant, swaps or [choice])), bool(choice.settings.get("swap"))
    )
    where = f"at {words.compact(choice.shape)}"
    unswapped = swaps[0] if swaps else choice  # the toggle beside it says the rest
    made.subject = f"{choice.kernel} {tiles_of(unswapped)} {where}"
    if tab == "gpu":
        made.gpu = whole_gpu.picture(timed(timings, choice))
    elif tab == "thread":
        made.picture = "thread"
    elif tab == "tiles" and cells:
        inputs = f", in {choice.inputs.name}" if choice.inputs.is_low_precision else ""
        made.board = tiles.board(cells, choice)
        made.source = (
            f"The time of {choice.kernel} {where}{inputs}. Large tiles reuse "
            "more, and small ones make more blocks. A stronger blue is faster; click a cell."
        )
    elif tab == "ladder":
        made.rungs = ladder.rung_bars(timings, choice)
        made.source = (
            f"Each kernel {where}, with the tiles that suit a large square. "
            "A longer bar is faster; click a name."
        )
    return made


def _second_card(
    timings: Timings,
    now: Timed,
    tab: str,
    pinned: Choice | None,
    cells: tiles.Cells | None,
    with_offers: bool,
) -> Card | None:
    if pinned:
        return pin_card(timings, timed(timings, pinned), now)
    if tab == "tiles" and cells:
        return tiles.best_card(timings, cells, now.choice)
    if tab != "gpu" or now.status.is_wrong:
        return None
    if with_offers:
        return offers.card_of(timings, offers.offers_for(timings, now))
    return Card(offers.TITLE, note="Comparing tiles…", busy=True)


def _way_out(choice: Choice, device: Device) -> list[Action]:
    """Labelled with what it changes."""
    legal = presets.nearest_legal(choice, problem=partial(problem_on, device))
    legal = legal or presets.with_shorter_k(choice)
    if not legal:
        return []
    changes = [f"{name} = {spell(v)}" for name, v in legal.items if choice.settings[name] != v]
    changes += [legal.shape.pretty] * (legal.shape != choice.shape)
    return [Action("Load the nearest legal choice: " + ", ".join(changes), params_of(legal))]


def _beside_a_scene(card: Card, now: Timed, tab: str, drawn: Choice) -> None:
    work, timing = now.why.work, now.status.timing
    card.actions.insert(0, Action("See the breakdown", {"view": "gpu"}))
    if tab == "block":
        conflicts = work.conflict_passes / (work.shared_passes or 1)
        counted = [f"{work.used_share:.0%} of fetched bytes used"]
        counted += [f"{conflicts:.0%} of passes from bank conflicts"] * bool(work.shared_bytes)
        card.why = ""
        card.facts.append(
            "Counted: " + " · ".join([*counted, f"{now.choice.shared_bytes:,} B shared"])
        )
        if timing:
            rate = words.three_digits(words.gflops(now.choice.shape, timing))
            card.note = (
                f"{words.spread(timing)} · {rate} GFLOP/s · {timing.registers} registers"
                + f" · {timing.spill_bytes} B spilled" * bool(timing.spill_bytes)
                + f". {card.note}"
            )
    where = words.compact(now.choice.shape)
    if drawn.shape != now.choice.shape:
        where += f"; the picture is of a smaller product, {words.compact(drawn.shape)}"
    if drawn.items != now.choice.items:
        where += f", drawn with {words.plural(drawn.sizes.grid.size, 'block')}"
    card.note = f"At {where}. {card.note}"
