"""Choose a kernel, a shape and its tiles; see the time, and see why."""

from dataclasses import replace

import streamlit as st

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.script import standalone, standalone_c
from tilescope.viz import component, widgets, words
from tilescope.viz.link import Link
from tilescope.viz.links.explore import read
from tilescope.viz.pages.the_model import how_it_is_worked_out
from tilescope.viz.player.deck import Action, Control, Deck
from tilescope.viz.timings import Timings, able_to_run
from tilescope.viz.views import explore as view
from tilescope.viz.views import ladder, tiles
from tilescope.viz.views.menus import menus_for
from tilescope.viz.views.roofline import roofline_link


def page() -> None:
    link, timings = component.open_link({"kernel": SETTINGS}), widgets.page_timings()
    tab, own, is_toy, ragged, pinned = settings = read(link, timings)
    choice = settings.shown
    timings = able_to_run(timings, choice, pinned)
    if choice.kernel != own.kernel and link.asked("toy"):
        link.notices.append(f"{own.kernel} cannot be this small, so {choice.kernel} stands in.")
    legal = not choice.problem()
    if component.asked_once(link, "again") and legal:
        widgets.measure_again(timings, [choice.job()])
    if component.asked_once(link, "measure") and legal:
        st.session_state["measured"] = set(tiles.heat_map(choice).values())
    # The picture goes out first, and the faster tiles follow it.
    offers = legal and tab == "gpu" and not pinned
    cells = None
    if (legal and tab == "tiles") or (offers and tiles.are_ready(choice, timings.device)):
        timings.status(choice)  # so that a GPU takes it first
        cells = tiles.cells_for(timings, choice, choice in st.session_state.get("measured", ()))

    deck = Deck(
        "explore" if tab in view.ANIMATED else f"explore-{tab}",
        [view.slide(timings, choice, tab, None if is_toy else pinned, cells, ragged)],
        _controls(link, choice, is_toy),
        _actions(timings, own, is_toy, pinned),
        link.control("buttons", "view", "View", view.TABS),
        below="The model",
        followSwap=True,
    )
    component.show(deck, link, _downloads(timings, choice, pinned))
    how_it_is_worked_out()
    widgets.how_to_measure(timings)
    if offers and not cells:
        tiles.prepare_quietly(choice, timings.device)
        st.rerun()


def _actions(timings: Timings, own: Choice, is_toy: bool, pinned: Choice | None) -> list[Action]:
    if is_toy:
        return [Action(f"Toy size. Back to {words.compact(own.shape)}", {"toy": "false"})]
    pin = [Action("Pin", {"pin": "this"})] * (not own.problem())
    return [
        Action("Toy size", {"toy": "true", "view": "block"}),
        *([Action("Unpin", {"pin": ""})] if pinned else pin),
        Action("Roofline", href=roofline_link(own, timings), unless={"device": "custom"}),
    ]


def _downloads(timings: Timings, choice: Choice, pinned: Choice | None) -> component.Downloads:
    def table() -> str:
        others = [
            *ladder.every_rung(choice.shape, timings.device).values(),
            *tiles.heat_map(choice).values(),
        ]
        return ladder.as_csv(timings, [choice, *filter(None, [pinned]), *others])

    downloads: component.Downloads = {"Download the table (CSV)": ("tilescope.csv", table)}
    if not choice.problem():
        name = f"{choice.kernel}_matmul"
        downloads |= {
            "Download the kernel (Python)": (f"{name}.py", lambda: standalone(choice.launch())),
            "Download the kernel (CUDA C)": (f"{name}.cu", lambda: standalone_c(choice.launch())),
        }
    return downloads


def _controls(link: Link, choice: Choice, is_toy: bool) -> list[Control]:
    kernel = link.control("select", "kernel", "Kernel", list(KERNELS))
    if is_toy:
        return [replace(kernel, value=choice.kernel)]
    hint = "A is M×K, B is K×N, and C is M×N"
    shape = link.control("text", "shape", "M×N×K", ["2048x11008x4096"], hint)
    return [kernel, shape, *menus_for(choice)]
