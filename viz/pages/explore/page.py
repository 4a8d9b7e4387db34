"""Choose a kernel, a shape and its tiles; see the time, and see why."""

import streamlit as st

from tilescope.kernels.choices.catalog import SETTINGS
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.costs.waves import problem_on
from tilescope.kernels.gpu.script import standalone, standalone_c
from tilescope.kernels.model.devices import short_name
from tilescope.viz.pages.explore import offers, table, tiles, view
from tilescope.viz.pages.explore.link import ExploreMemory, Settings, read
from tilescope.viz.pages.explore.menus import kernel_labels, menus_for
from tilescope.viz.pages.roofline.view import device_names, roofline_link, timed_device
from tilescope.viz.player.deck import Action, Control, Deck, Slide
from tilescope.viz.streamlit_parts import component, widgets
from tilescope.viz.streamlit_parts.time_model import how_it_is_worked_out
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings, able_to_run
from tilescope.viz.wording import words
from tilescope.viz.workers.failures import Failure, attempted


def page() -> None:
    link, timings = component.open_link({"kernel": SETTINGS}), widgets.page_timings()
    settings = read(link, timings)
    choice, pinned = settings.shown, None if settings.is_toy else settings.pinned
    timings = able_to_run(timings, choice, pinned)
    if choice.kernel != settings.own.kernel:
        link.notices.append(
            f"{settings.own.kernel} cannot be this small, so {choice.kernel} stands in."
        )
    _note_rooflines_device(link, timings)
    legal = not problem_on(timings.device, choice)
    if component.asked_once(link, "again") and legal:
        widgets.measure_again(timings, [choice.job()])
    if component.asked_once(link, "measure") and legal:
        st.session_state["measured"] = set(tiles.heat_map(choice, timings.device).values())
    # The picture goes out first, and the offers follow it in a second run.
    wants_offers = legal and settings.tab == "gpu" and not pinned
    was_prepared = st.session_state.get("offers prepared") == choice
    with_offers = wants_offers and (was_prepared or offers.are_ready(choice, timings.device))

    def slide() -> Slide:
        cells = None
        if legal and settings.tab == "tiles":
            timings.status(choice)  # so that a GPU takes it first
            cells = tiles.cells_for(timings, choice, choice in st.session_state.get("measured", ()))
        return view.slide(
            timings, choice, settings.tab, pinned, cells, settings.ragged, with_offers=with_offers
        )

    deck = Deck(
        "explore" if settings.tab in view.ANIMATED else f"explore-{settings.tab}",
        [component.slide_or_failure("Explore", slide)],
        _controls(link, settings.own, settings.is_toy),
        _actions(link, timings, settings),
        link.control("buttons", "view", "View", view.TABS),
        below="The model",
        followSwap=True,
    )
    component.show(deck, link, _downloads(timings, choice, pinned))
    how_it_is_worked_out()
    widgets.how_to_measure(timings)
    if wants_offers and not with_offers:
        attempted(lambda: offers.prepare_quietly(choice, timings.device))
        st.session_state["offers prepared"] = choice
        st.rerun()


def _note_rooflines_device(link: Link, timings: Timings) -> None:
    """Explore has one GPU's times. It says so, and keeps Roofline's device for the way back."""
    device, names = link.asked("device"), device_names(timings)
    if device in names:
        link.memory(ExploreMemory).roofline_device = device
        if device != timed_device(timings):
            link.notices.append(
                f"These times are for the {short_name(timings.device)}, not for {names[device]}."
            )


def _actions(link: Link, timings: Timings, settings: Settings) -> list[Action]:
    own = settings.own
    if settings.is_toy:
        return [Action(f"Toy size. Back to {words.compact(own.shape)}", {"toy": "false"})]
    actions = [Action("Toy size", {"toy": "true", "view": "block"})]
    if settings.pinned:
        actions.append(Action("Unpin", {"pin": ""}))
    elif not problem_on(timings.device, own):
        actions.append(Action("Pin", {"pin": "this"}))
    # A device that the viewer chose on Roofline stays. Device G is also its default, so that one
    # stays only for a viewer who came here from it.
    chosen = [key for key in device_names(timings) if key not in ("g", timed_device(timings))]
    if link.memory(ExploreMemory).roofline_device == "g":
        chosen.append("g")
    href = roofline_link(own, timings)
    return [*actions, Action("Roofline", href=href, unless={"device": chosen})]


def _downloads(timings: Timings, choice: Choice, pinned: Choice | None) -> component.Downloads:
    downloads: component.Downloads = {
        "Download the table (CSV)": (
            "tilescope.csv",
            lambda: table.as_csv(timings, table.choices_on_screen(timings, choice, pinned)),
        )
    }
    if not choice.problem():
        name = f"{choice.kernel}_matmul"
        downloads |= {
            "Download the kernel (Python)": (f"{name}.py", lambda: standalone(choice.launch())),
            "Download the kernel (CUDA C)": (f"{name}.cu", lambda: standalone_c(choice.launch())),
        }
    return downloads


def _controls(link: Link, choice: Choice, is_toy: bool) -> list[Control]:
    kernel = link.control("select", "kernel", "Kernel", kernel_labels(choice.kernel))
    if is_toy:
        return [kernel]
    hint = "A is M×K, B is K×N, and C is M×N"
    shape = link.control("text", "shape", "M×N×K", ["2048x11008x4096"], hint)
    menus = attempted(lambda: menus_for(choice))
    if isinstance(menus, Failure):
        link.notices.append(menus.message)
        return [kernel, shape]
    return [kernel, shape, *menus]
