"""Paste a kernel, watch it run, and learn why it is wrong or slow."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from tilescope.kernels.costs.pasted import Checked
from tilescope.kernels.pasted.plan import UnequalSides
from tilescope.kernels.pasted.sandbox import Busy
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.language import NUMBA, language_of
from tilescope.kernels.system.child import Lost
from tilescope.kernels.trace.report import Report
from tilescope.viz.pages.your_kernel import gallery
from tilescope.viz.pages.your_kernel import view as pasted
from tilescope.viz.pages.your_kernel.editor_text import MAX_LINES
from tilescope.viz.pages.your_kernel.link import read
from tilescope.viz.pages.your_kernel.view import Examined, closer_look, examine
from tilescope.viz.player.deck import Action, Card, Control, Deck, Editor
from tilescope.viz.streamlit_parts import component, widgets
from tilescope.viz.streamlit_parts.time_model import how_it_is_worked_out
from tilescope.viz.views import ladder
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import OPTIONS, Live, Timings
from tilescope.viz.wording import words
from tilescope.viz.wording.surfaces import on_the_page
from tilescope.viz.workers.pool import is_cached

FIELDS = ("text", "shape", "block", "grid", "function", "shared", "set")


def page() -> None:
    link, timings = component.open_link({"example": FIELDS}), widgets.page_timings()
    job, is_example, large, breakdown = read(link, timings)
    try:
        job, examined = _last_good(link, job)
    except Lost as lost:
        examined = lost
    is_sound, timed = pasted.has_no_error(examined), None
    due = is_sound and not is_cached(closer_look, job, large)
    swept, model = closer_look(job, large) if is_sound and not due else (None, None)
    slide = pasted.slide(job, examined, swept)
    if isinstance(model, Checked) and model.work and (card := slide.variants[0].card):
        timed = _offer_timing(timings, model.job, card, link)
    if model:
        pasted.add_model(slide.variants[0], timings, model, large, breakdown, bool(timed))
    report = None if isinstance(examined, Refusal) else examined[0]
    if slide.notice and not report:
        slide.notice.actions = [Action("▶ Run again", {})]
    slide.say = words.binding(report.origins) if report else ""

    controls = _controls(link, report)
    controls[0].options.insert(0, ("", "Your own text"))
    controls[0].value *= is_example
    editor = Editor(job.text, "example", MAX_LINES)
    run = Action("▶ Run", {})
    component.show(Deck("your-kernel", [slide], controls, [run], below="Help", editor=editor), link)
    if isinstance(timings, Live) and timed:
        _beside_the_ladder(timings, timed)
    _help()
    how_it_is_worked_out()
    if due:  # the animation goes out first, and the verdict follows it
        with suppress(Busy):
            closer_look(job, large)
        st.rerun()


def _controls(link: Link, report: Report | None) -> list[Control]:
    def field(name: str, label: str, example: object, hint: str = "") -> Control:
        return link.control(
            "text", name, label, [example], hint, name not in ("shape", "block", "grid")
        )

    empty = "x first. Empty: as the text launches it, or else worked out from the kernel."
    return [
        link.control(
            "select", "example", "Start from", gallery.TITLES, "Undo brings your own text back"
        ),
        field("shape", "M×N×K", "256x256x24"),
        field("block", "Block", "auto", f"Threads, {empty}"),
        field("grid", "Grid", "auto", f"Blocks, {empty}"),
        field("set", "Set values", "n=K, w=B.T, TILE=16", "Binds a size, an array or a constant"),
        field(
            "function",
            "Function",
            report.kernel if report and report.kernel else "the only product",
        ),
        field("shared", "Dynamic shared bytes", "0"),
        field("timed", "Timed M×N×K", "2048x11008x4096"),
    ]


def _last_good(link: Link, job: Job) -> tuple[Job, Examined]:
    """Only a trace can tell that a size is too much, so a new one is taken back afterwards."""
    examined = examine(job)
    if isinstance(examined, UnequalSides) and examined.shape:
        link.notices.append(f"{examined.reason} It is shown at that shape.")
        return (square := replace(job, shape=examined.shape)), examine(square)
    if isinstance(examined, Refusal):
        changed = [name for name in ("shape", "block", "grid") if name in link.earlier]
        for names in [*([name] for name in changed), changed]:
            before = replace(job, **{name: link.earlier[name][0] for name in names})
            if not isinstance(traced := examine(before), Refusal):
                for name in names:
                    link.take_back(name, on_the_page(examined.message))
                return before, traced
    return job, examined


def _offer_timing(timings: Timings, timed: Job, card: Card, link: Link) -> Job | None:
    """The job to time, once the viewer has asked for it and it is allowed."""
    if not OPTIONS.allow_custom_kernels:
        card.note = "Measuring needs a GPU and --allow-custom-kernels."
    elif not isinstance(timings, Live):
        card.note = f"Timing is off. {timings.why}"
    elif component.asked_once(link, "time") or st.session_state.get("timed") == timed:
        st.session_state["timed"] = timed
        if component.asked_once(link, "again"):
            widgets.measure_again(timings, [timed])
        status = timings.status_of_job(timed)
        share = f" · {status.timing.share:.0%} of cuBLAS" if status.timing else ""
        card.facts.append(
            f"At {words.compact(timed.shape)}: "
            f"{status.note or words.outcome(status, timed.shape)}{share}"
        )
        card.note = timings.label
        if language_of(timed) is not NUMBA:
            card.note += f" {words.AS_NUMBA}"
        card.busy = status.state == "pending"
        card.actions += [Action("Measure again", {"again": "true"})] * (not card.busy)
        return timed
    else:
        card.actions.append(Action(f"Time it at {words.compact(timed.shape)}", {"time": "true"}))
    return None


def _beside_the_ladder(timings: Live, timed: Job) -> None:
    spec, _ = ladder.bar_chart(timings, timed.shape, yours=timings.status_of_job(timed))
    if spec:
        st.subheader(f"Beside the ladder at {words.compact(timed.shape)}", anchor=False)
        widgets.chart(spec)
        widgets.note(timings.label)


def _help() -> None:
    st.subheader("What you can paste", anchor=False)
    st.markdown(
        "A matrix product in Numba or CUDA C, as you wrote it: a kernel alone, or a whole file "
        "or notebook. Host code is read for the launch and the sizes, and never run. The line "
        "under the toolbar says what each parameter was taken for, and why. To change that, use "
        "**Block**, **Grid** or **More › Set values** (such as `n=K`, `out=C` or `w=B.T`).\n\n"
        "The switch over the editor prints a Numba kernel as CUDA C, and back restores it. "
        "**Run** (Ctrl+Enter) also tries awkward shapes. Click a finding to jump to that moment. "
        "Tab indents; Esc, then Tab, leaves the editor.\n\n"
        "The text is interpreted on the CPU, so no GPU is needed. It is timed only if the server "
        "has a GPU and was started with `tilescope --allow-custom-kernels`."
    )
