"""The page Your kernel: paste a kernel, watch it run, and learn why it is wrong or slow."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from ....kernels.costs.pasted import Checked
from ....kernels.pasted.plan import UnequalSides
from ....kernels.pasted.sandbox import SandboxBusy
from ....kernels.refusal import Refusal
from ....kernels.source.job import Job
from ....kernels.source.language import NUMBA, language_of
from ....kernels.system.child import ChildLost
from ...player.deck import Action, Card, Control, Deck, Editor, Slide
from ...streamlit_parts import component, widgets
from ...streamlit_parts.time_model import how_it_is_worked_out
from ...views import ladder
from ...views.link import Link
from ...views.timings import OPTIONS, Live, Timings
from ...wording import words
from ...wording.surfaces import on_the_page
from ...workers.pool import is_cached
from . import gallery, view
from .editor_text import MAX_LINES
from .link import read
from .view import Examined, examine, sweep_and_check

# Picking another example resets these settings.
FIELDS = ("text", "shape", "block", "grid", "function", "shared", "set")


def page() -> None:
    """Draws the page. Streamlit runs this again for each request, and on `st.rerun`."""
    link = component.open_link(resets={"example": FIELDS})
    timings = widgets.page_timings()
    job, is_example, timed_shape, breakdown = read(link, timings)
    try:
        job, examined = _examine_or_take_back(link, job)
    except ChildLost as lost:  # the server could not trace it, which is shown like any refusal
        examined = lost

    # The sweep, which traces the kernel at many awkward shapes, is slow. So the animation is sent
    # first, and the verdict follows in a rerun. `checked` holds the work for the modelled time.
    is_sweep_due = False
    swept, checked = None, None
    if view.has_no_error(examined):
        is_sweep_due = not is_cached(sweep_and_check, job, timed_shape)
        if not is_sweep_due:
            swept, checked = sweep_and_check(job, timed_shape)

    slide = view.verdict_slide(job, examined, swept)
    measured_job = None
    if checked:
        variant = slide.variants[0]
        if isinstance(checked, Checked) and checked.work and variant.card:
            measured_job = _offer_timing(timings, checked.job, variant.card, link)
        view.add_modelled_time(
            variant,
            timings,
            checked,
            timed_shape,
            breakdown=breakdown,
            is_measured=bool(measured_job),
        )
    _show_player(link, job, slide, examined, is_example)
    if isinstance(timings, Live) and measured_job:
        _beside_the_ladder(timings, measured_job)
    _help()
    how_it_is_worked_out()
    if is_sweep_due:
        with suppress(SandboxBusy):
            sweep_and_check(job, timed_shape)
        st.rerun()


def _show_player(link: Link, job: Job, slide: Slide, examined: Examined, is_example: bool) -> None:
    kernel_name = ""
    if not isinstance(examined, Refusal):
        report, _ = examined
        kernel_name = report.kernel
        # The line above the picture says what each parameter was taken for, and why.
        slide.say = words.describe_binding(report.origins)
    elif slide.notice:
        slide.notice.actions = [Action("▶ Run again", set={})]
    controls = [_example_menu(link, is_example), *_launch_fields(link, kernel_name)]
    editor = Editor(job.text, picker="example", max_lines=MAX_LINES)
    run = Action("▶ Run", set={})  # changes no setting, but any request takes the editor's text
    component.show(Deck("your-kernel", [slide], controls, [run], below="Help", editor=editor), link)


def _example_menu(link: Link, is_example: bool) -> Control:
    menu = link.control(
        "select",
        name="example",
        label="Start from",
        options=gallery.TITLES,
        hint="Undo brings your own text back",
    )
    menu.options.insert(0, ("", "Your own text"))
    if not is_example:
        menu.value = ""
    return menu


def _launch_fields(link: Link, kernel_name: str) -> list[Control]:
    def field(name: str, label: str, placeholder: str, hint: str = "") -> Control:
        is_under_more = name not in ("shape", "block", "grid")
        return link.control("text", name, label, [placeholder], hint, folded=is_under_more)

    hint = "x first. Empty: as the text launches it, or else worked out from the kernel."
    return [
        field("shape", "M×N×K", placeholder="256x256x24"),
        field("block", "Block", placeholder="auto", hint=f"Threads, {hint}"),
        field("grid", "Grid", placeholder="auto", hint=f"Blocks, {hint}"),
        field(
            "set",
            "Set values",
            placeholder="n=K, w=B.T, TILE=16",
            hint="Binds a size, an array or a constant",
        ),
        field("function", "Function", placeholder=kernel_name or "the only product"),
        field("shared", "Dynamic shared bytes", placeholder="0"),
        field("timed", "Timed M×N×K", placeholder="2048x11008x4096"),
    ]


def _examine_or_take_back(link: Link, job: Job) -> tuple[Job, Examined]:
    """Traces the job. If a new shape, block or grid is refused, goes back to the earlier one.

    Only a trace can tell that such a value is too large, so the link has already accepted it.
    """
    examined = examine(job)
    if isinstance(examined, UnequalSides) and examined.shape:
        # The kernel has one size for several sides, and the refusal suggests a shape that fits.
        link.notices.append(f"{examined.reason} It is shown at that shape.")
        fitted_job = replace(job, shape=examined.shape)
        return fitted_job, examine(fitted_job)
    if isinstance(examined, Refusal):
        changed = [name for name in ("shape", "block", "grid") if name in link.replaced]
        each_alone = [[name] for name in changed]
        for names in [*each_alone, changed]:
            earlier_job = replace(job, **{name: link.replaced[name].value for name in names})
            earlier_trace = examine(earlier_job)
            if not isinstance(earlier_trace, Refusal):
                for name in names:
                    link.take_back(name, on_the_page(examined.message))
                return earlier_job, earlier_trace
    return job, examined


def _offer_timing(timings: Timings, job: Job, card: Card, link: Link) -> Job | None:
    """Puts a button or a measurement on the card. Returns the job if it is being measured.

    The buttons send the commands "time" and "again". The session keeps the job that was timed.
    """
    if not OPTIONS.allow_custom_kernels:
        card.note = "Measuring needs a GPU and --allow-custom-kernels."
    elif not isinstance(timings, Live):
        card.note = f"Timing is off. {timings.why}"
    elif component.asked_once(link, "time") or st.session_state.get("timed") == job:
        st.session_state["timed"] = job
        if component.asked_once(link, "again"):
            widgets.measure_again(timings, [job])
        _add_measurement(timings, job, card)
        return job
    else:
        card.actions.append(Action(f"Time it at {words.short_shape(job.shape)}", {"time": "true"}))
    return None


def _add_measurement(timings: Live, job: Job, card: Card) -> None:
    status = timings.status_of_job(job)
    outcome = status.note or words.measurement(status, job.shape)
    if status.timing:
        outcome += f" · {status.timing.share:.0%} of cuBLAS"
    card.facts.append(f"At {words.short_shape(job.shape)}: {outcome}")
    card.note = timings.label
    if language_of(job) is not NUMBA:
        card.note += f" {words.TIMED_AS_NUMBA_NOTE}"
    card.busy = status.state == "pending"
    if not card.busy:
        card.actions.append(Action("Measure again", {"again": "true"}))


def _beside_the_ladder(timings: Live, job: Job) -> None:
    """Charts the job's time among those of the ladder, the built-in kernels from slow to fast."""
    spec, _ = ladder.bar_chart(timings, job.shape, yours=timings.status_of_job(job))
    if spec:
        st.subheader(f"Beside the ladder at {words.short_shape(job.shape)}", anchor=False)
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
