"""Choose a kernel and its tiles; see it run, and see where it stands."""

import streamlit as st

from kernels.catalog import KERNELS, SETTINGS, Choice, defaults, parse_choice, spell
from kernels.gpu.script import standalone
from kernels.offered import LADDER_SIZES
from kernels.refusal import Refusal
from kernels.shape import cube, parse_shape
from viz import widgets, words
from viz.link import Link, address
from viz.player import component
from viz.player.deck import Action, Control, Deck
from viz.timings import Timings, big_size, provenance
from viz.views import explore as view
from viz.views import ladder
from viz.views.roofline import tile_of

MAX_TIMED_SIDE = 65_536


def page() -> None:
    link, timings, asked = Link(st.query_params), widgets.page_timings(), component.commands()
    kernel = link.pick("kernel", KERNELS, "pipelined")
    settings = tuple(
        (name, link.read(name, SETTINGS[name].parse, value))
        for name, value in defaults(kernel).items()
    )
    big = cube(big_size(timings))
    shape = link.shape(
        "shape", big._replace(K=256) if kernel == "whole_rows" else big, MAX_TIMED_SIDE
    )
    choice, ragged = Choice(kernel, settings, shape), link.flag("ragged")
    pinned = link.read("pin", _parse_pin, None, _write_pin)
    legal = not choice.problem()
    if "again" in asked and legal:
        widgets.measure_again(timings, [choice.job()])

    actions = (
        [Action("Unpin", {"pin": ""})]
        if pinned
        else [Action("Pin", {"pin": _write_pin(choice)})] * legal
    )
    deck = Deck(
        "explore",
        [view.slide(timings, choice, ragged, pinned)],
        _controls(link, choice),
        [*actions, Action("Roofline", href=_on_the_roofline(choice))],
        followSwap=True,
    )
    component.show(
        deck, link, resets={"kernel": [*SETTINGS, *["shape"] * (kernel == "whole_rows")]}
    )

    if pinned and legal:
        st.subheader("Pinned against current", anchor=False)
        widgets.table(view.comparison(timings, pinned, choice))
        widgets.note(
            f"Sectors and conflicts are counted, with shared loads as written. {timings.label}"
        )
    _ladder(timings, choice)
    heat = _heat_map(timings, choice)
    with st.container(horizontal=True):
        listed = [*[choice] * legal, *ladder.rungs(shape).values(), *heat]
        st.download_button(
            "Download the table (CSV)",
            lambda: ladder.as_csv(timings, listed),
            "tilescope.csv",
            "text/csv",
            on_click="ignore",
        )
        if legal:
            st.download_button(
                "Download the kernel (Python)",
                lambda: standalone(choice.launch()),
                f"{kernel}_matmul.py",
                "text/x-python",
                on_click="ignore",
                help=(
                    "A script that runs by itself. It also shows the text after "
                    "the pass that precedes cuda.jit."
                ),
            )
            component.offer_handout(deck)
    widgets.how_to_measure(timings)


def _on_the_roofline(choice: Choice) -> str:
    sides = vars(tile := tile_of(choice)) | {"tile": tile.BM}
    blocking = tile.accumulators > 1
    kept = {name: sides[name] for name in ("tile", "BN", "BK", *("TM", "TN") * blocking)}
    return address("roofline", **kept, blocking=blocking, kernel=choice.kernel, shape=choice.shape)


def _parse_pin(text: str) -> Choice | None:
    if not text:
        return None
    kernel, _, rest = text.partition(",")
    shape, *pairs = rest.split(",")
    choice = parse_choice(kernel, parse_shape(shape), [pair.partition(":")[::2] for pair in pairs])
    choice.check()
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


def _heat_map(timings: Timings, choice: Choice) -> list[Choice]:
    shape = choice.shape if timings.is_live else cube(big_size(timings))
    cells = ladder.heat_cells(choice.kernel, shape)
    if not cells:
        return []
    st.subheader(f"Time over tile choices: {choice.kernel} at {words.compact(shape)}", anchor=False)
    if timings.is_live and st.button(f"Measure all {len(cells)} here"):
        st.session_state["heat map"] = choice.kernel, shape
    asked = st.session_state.get("heat map") == (choice.kernel, shape)
    spec, answers = ladder.heat_chart(timings, choice.at(shape), run=asked)
    key = f"heat-{choice}"

    def load() -> None:
        for point in st.session_state[key]["selection"].get("cell", []):
            if cell := cells.get((point.get("row"), point.get("column"))):
                st.query_params.update(view.params_of(cell))
                st.toast(f"Loaded {view.title_of(cell)} in the player above.")

    timed = [answer for answer in answers if answer.timing]  # of one kernel, so one speaks for all
    widgets.chart(spec, key=key, on_select=load)
    widgets.note(
        "Click a cell to load it. Bluer is faster; a gap is an illegal "
        f"choice. {provenance(timings, timed[:1])}"
    )
    return list(cells.values())
