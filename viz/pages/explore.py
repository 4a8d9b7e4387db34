"""Choose a kernel and its tiles; see it run, and see where it stands."""

import streamlit as st

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, defaults, spell
from tilescope.kernels.choices.choice import Choice, parse_choice
from tilescope.kernels.choices.presets import LADDER_SIZES
from tilescope.kernels.gpu.script import standalone
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube, parse_shape
from tilescope.viz import widgets, words
from tilescope.viz.link import Link
from tilescope.viz.player import component
from tilescope.viz.player.deck import Action, Control, Deck
from tilescope.viz.timings import Timings, big_size, provenance
from tilescope.viz.views import explore as view
from tilescope.viz.views import ladder
from tilescope.viz.views.roofline import roofline_link

MAX_TIMED_SIDE = 65_536


def page() -> None:
    link, timings = component.open_link({"kernel": SETTINGS}), widgets.page_timings()
    choice, ragged = _choice(link, timings), link.flag("ragged")

    def read_pin(text: str) -> Choice | None:
        # The button says "this", since a change may still be on its way when it is pressed.
        pinned = _choice(link.as_of("pin"), timings) if text == "this" else _parse_pin(text)
        if pinned:
            pinned.check()
        return pinned

    pinned, legal = link.read("pin", read_pin, None, _write_pin), not choice.problem()
    if component.asked_once(link, "again") and legal:
        widgets.measure_again(timings, [choice.job()])

    actions = [Action("Unpin", {"pin": ""})] if pinned else [Action("Pin", {"pin": "this"})] * legal
    roofline = Action("Roofline", href=roofline_link(choice, timings), unless={"device": "custom"})
    deck = Deck(
        "explore",
        [view.slide(timings, choice, ragged, pinned)],
        _controls(link, choice),
        [*actions, roofline],
        below="Compare",
        followSwap=True,
    )
    component.show(deck, link, _downloads(timings, choice, pinned))

    if pinned and legal:
        st.subheader("Pinned against current", anchor=False)
        widgets.table(view.comparison(timings, pinned, choice))
        widgets.note(
            f"Sectors and conflicts are counted, with shared loads as written. {timings.label}"
        )
    _ladder(timings, choice)
    _heat_map(timings, choice)
    widgets.how_to_measure(timings)


def _choice(link: Link, timings: Timings) -> Choice:
    kernel = link.pick("kernel", KERNELS, "pipelined")
    settings = tuple(
        (name, link.read(name, SETTINGS[name].parse, value))
        for name, value in defaults(kernel).items()
    )
    big = cube(big_size(timings))
    usual = big._replace(K=256) if KERNELS[kernel].holds_all_of_k else big
    link.follow("shape", usual)
    return Choice(kernel, settings, link.shape("shape", usual, MAX_TIMED_SIDE))


def _downloads(timings: Timings, choice: Choice, pinned: Choice | None) -> component.Downloads:
    def table() -> str:
        heat = ladder.heat_cells(choice.kernel, _heat_shape(timings, choice))
        others = [*ladder.rungs(choice.shape).values(), *heat.values()]
        return ladder.as_csv(timings, [choice, *filter(None, [pinned]), *others])

    downloads: component.Downloads = {"Download the table (CSV)": ("tilescope.csv", table)}
    if not choice.problem():
        script = f"{choice.kernel}_matmul.py", lambda: standalone(choice.launch())
        downloads["Download the kernel (Python)"] = script
    return downloads


def _parse_pin(text: str) -> Choice | None:
    if not text:
        return None
    kernel, _, rest = text.partition(",")
    shape, *pairs = rest.split(",")
    choice = parse_choice(kernel, parse_shape(shape), [pair.partition(":")[::2] for pair in pairs])
    if max(choice.shape) > MAX_TIMED_SIDE:
        raise Refusal(f"Each side can be at most {MAX_TIMED_SIDE:,} here.")
    return choice


def _write_pin(choice: Choice | None) -> str:
    """For example tiled,4096x4096x4096,tile:32,swap:false,layout:plain."""
    if not choice:
        return ""
    pairs = [f"{name}:{spell(value)}" for name, value in choice.items]
    return ",".join([choice.kernel, str(choice.shape), *pairs])


def _controls(link: Link, choice: Choice) -> list[Control]:
    sizes = {cube(size): f"{size}³" for size in LADDER_SIZES} | {
        choice.shape: words.compact(choice.shape)
    }
    return [
        link.control("select", "kernel", "Kernel", list(KERNELS)),
        *(
            link.control(
                "select",
                name,
                name,
                SETTINGS[name].offered,
                SETTINGS[name].meaning,
                folded=name in ("LM", "group"),
            )
            for name in choice.settings
            if name != "swap"
        ),
        link.control("select", "shape", "Timed", sizes),
        link.control("text", "shape", "Any timed M×N×K", ["4096x4096x4096"], folded=True),
        link.control("switch", "ragged", "Animate a ragged shape", folded=True),
    ]


def _ladder(timings: Timings, choice: Choice) -> None:
    shape = choice.shape
    spec, answers = ladder.bar_chart(timings, shape)
    if not spec and not timings.is_live:
        shape = cube(big_size(timings))
        spec, answers = ladder.bar_chart(timings, shape)
    st.subheader(f"The ladder at {words.compact(shape)}", anchor=False)
    if spec:
        widgets.chart(spec)
    waiting = sum(answer.state == "pending" for answer in answers)
    widgets.note(
        f"Each kernel at its defaults. {provenance(timings, answers)}"
        + f" {waiting} runs to go." * bool(waiting)
    )


def _heat_shape(timings: Timings, choice: Choice) -> Shape:
    return choice.shape if timings.is_live else cube(big_size(timings))


def _heat_map(timings: Timings, choice: Choice) -> None:
    shape = _heat_shape(timings, choice)
    cells = ladder.heat_cells(choice.kernel, shape)
    if not cells:
        return
    st.subheader(f"Time over tile choices: {choice.kernel} at {words.compact(shape)}", anchor=False)
    if timings.is_live and st.button(f"Measure all {len(cells)} here"):
        st.session_state["heat map"] = choice.kernel, shape
    asked = st.session_state.get("heat map") == (choice.kernel, shape)
    spec, answers = ladder.heat_chart(timings, choice.at(shape), run=asked)
    key = f"heat-{choice}"

    def load() -> None:
        for point in st.session_state[key]["selection"].get("cell", []):
            if cell := cells.get((point.get("row"), point.get("column"))):
                component.propose(view.params_of(cell))
                st.toast(f"Loaded {view.title_of(cell)} in the player above.")

    timed = [answer for answer in answers if answer.timing]  # of one kernel, so one speaks for all
    widgets.chart(spec, key=key, on_select=load)
    widgets.note(
        "Click a cell to load it. Bluer is faster; a gap is an illegal "
        f"choice. {provenance(timings, timed[:1])}"
    )
