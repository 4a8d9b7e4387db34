"""The only advice that Explore and `explain` give: other choices that were found to be faster."""

import threading
from functools import partial
from typing import NamedTuple

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.costs.explain import modelled
from tilescope.kernels.costs.search import sharing
from tilescope.kernels.costs.waves import problem_on, schedule
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.model.devices import Device
from tilescope.viz.player.deck import Action, Card
from tilescope.viz.views import names
from tilescope.viz.views.timed import Timed, sourced_bar, timed_each
from tilescope.viz.views.timings import Timings
from tilescope.viz.views.traced import work_for
from tilescope.viz.wording import words
from tilescope.viz.workers.failures import attempted
from tilescope.viz.workers.pool import in_worker_process, is_cached, shared_cache

TITLE = "Faster for this shape"
MOST_OFFERS = 3
# The least share of the time that an offer must save. On an H100, smaller modelled savings
# were often losses, and the model is rougher on matrix cores.
MEASURED_SAVING, MODELLED_SAVING, MODELLED_SAVING_ON_CORES = 0.04, 0.1, 0.2
EVEN_ENOUGH = 0.9  # a launch that fills the SMs this evenly gains nothing from sharing tiles
_quiet_turn = threading.Lock()


class Offer(NamedTuple):
    rival: Timed
    changes: str
    saving: float  # a share of the present time, with both times as they are shown


def with_shared_tiles(choice: Choice, device: Device) -> list[Choice]:
    """Other ways to share the tiles out, where they are shared or too few to fill the SMs."""
    plan = schedule(work_of_choice(choice), modelled(device))
    if choice.inputs.is_low_precision or (plan.evenness > EVEN_ENOUGH and not choice.entry.sharing):
        return []
    unshared = choose("pipelined", choice.shape)
    ways = sharing(choice, device) or sharing(unshared, device)
    if choice.entry.sharing:
        ways.append(unshared)
    return ways


@shared_cache(256)
@in_worker_process
def rivals_of(choice: Choice, device: Device) -> list[Choice]:
    """The heat map's cells, the other K steps and layouts, and the ways to share tiles."""
    rivals = [*presets.heat_map(choice).values(), *with_shared_tiles(choice, device)]
    for name in ("BK", "layout"):
        if name in choice.settings:
            values = choice.entry.setting(name).offered
            rivals += [choice.changed(**{name: value}) for value in values]
    return [one for one in dict.fromkeys(rivals) if one != choice and not problem_on(device, one)]


def are_ready(choice: Choice, device: Device) -> bool:
    """Whether the offers can be made without tracing anything."""
    if not is_cached(rivals_of, choice, device):
        return False
    return all(is_cached(work_for, rival) for rival in rivals_of(choice, device))


def prepare_quietly(choice: Choice, device: Device) -> None:
    """Nobody is waiting for these, so a crowd's offers take one turn between them."""
    with _quiet_turn:
        for rival in rivals_of(choice, device):
            attempted(partial(work_for, rival))


def offers_for(timings: Timings, current: Timed) -> list[Offer]:
    """The fastest first."""
    rivals = timed_each(timings, rivals_of(current.choice, timings.device), run=False)
    faster = [one for one in rivals if isinstance(one, Timed) and _is_clearly_faster(one, current)]
    return [
        Offer(
            rival,
            names.changes(current.choice, rival.choice, timings.device),
            1 - rival.shown_ms / current.shown_ms,
        )
        for rival in sorted(faster, key=lambda one: one.ms)[:MOST_OFFERS]
    ]


def _is_clearly_faster(rival: Timed, current: Timed) -> bool:
    if rival.status.state == "failed":  # this GPU could not run it
        return False
    shown_saving = 1 - rival.shown_ms / current.shown_ms
    if rival.status.timing and current.status.timing:
        return shown_saving > MEASURED_SAVING
    # The model must also see it between its own two times, or its error would pass for a gain.
    modelled_saving = 1 - rival.why.time.ms / current.why.time.ms
    least = MODELLED_SAVING_ON_CORES if current.why.work.matrix_multiplies else MODELLED_SAVING
    return shown_saving > MEASURED_SAVING and modelled_saving > least


def card_of(timings: Timings, offers: list[Offer]) -> Card:
    if not offers:
        why = "None of the other tiles that were compared is clearly faster."
        return Card(TITLE, why=why, actions=[Action("See the other kernels", {"view": "ladder"})])
    card = Card(TITLE)
    for rival, changes, saving in offers:
        note = f"saves {words.percent(saving)}"
        card.choices.append(sourced_bar(timings, rival, changes, note))
    return card
