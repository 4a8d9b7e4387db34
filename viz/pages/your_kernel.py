"""Paste a kernel, watch it run, and learn why it is wrong or slow."""

from dataclasses import replace

import streamlit as st

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.costs.explain import explain
from tilescope.kernels.costs.work import Work
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.kernels.model.devices import short_name
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import MAX_TIMED_SIDE, Shape, cube, parse_setting, parse_sides
from tilescope.kernels.source.find import MAX_CHARACTERS
from tilescope.kernels.source.launch import MAX_SHARED_BYTES, Dim, Job
from tilescope.kernels.system.child import Lost
from tilescope.kernels.trace.diagnose import Sweep
from tilescope.kernels.trace.limits import MAX_MATRIX_ELEMENTS, MAX_THREADS
from tilescope.kernels.trace.report import Report
from tilescope.kernels.trace.sandbox import in_sandbox
from tilescope.kernels.tree.binding import MAX_THREADS as MAX_BLOCK_THREADS
from tilescope.viz import component, gallery, widgets, words
from tilescope.viz.link import Link
from tilescope.viz.pages.pasted_text import MAX_LINES, read_text
from tilescope.viz.pages.the_model import how_it_is_worked_out
from tilescope.viz.player.deck import Action, Card, Deck, Editor, Slide, Variant
from tilescope.viz.player.scene import Scene
from tilescope.viz.timings import OPTIONS, Live, Timings, big_size
from tilescope.viz.views import ladder
from tilescope.viz.views.timed import time_card
from tilescope.viz.work import is_ready, once

FIELDS = ("text", "shape", "block", "grid", "function", "shared", "set")
Examined = tuple[Report, Scene, Job] | Refusal


def page() -> None:
    link, timings = component.open_link({"example": FIELDS}), widgets.page_timings()
    start = gallery.example(link.pick("example", gallery.TITLES, "correct"))
    job, slide, timed, due = _job(link, start), Slide("Your kernel"), None, None
    large, breakdown = (
        link.shape("timed", cube(big_size(timings)), MAX_TIMED_SIDE),
        link.flag("why"),
    )
    try:
        job, examined = _last_good(link, job, large)
    except Lost as lost:
        examined = lost
    if isinstance(examined, Refusal):
        slide.line = examined.line
        slide.notice = Card(
            _in_page_words(examined.reason),
            f"line {examined.line}" if examined.line else "",
            actions=[Action("▶ Run again", {})],
        )
    else:
        report, scene, at_large = examined
        card = _card(report, job)
        if link.asked("sweep"):
            _offer_breaking_shape(job, card)
        timed = _offer_timing(timings, report, at_large, card, link)
        slide.variants = [variant := Variant(scene, card)]
        if not any(finding.is_error for finding in report.findings):
            if is_ready(_modelled, at_large):
                variant.second = _offer_model(timings, at_large, card, breakdown, bool(timed))
            else:
                due = at_large
                card.facts.append(f"Modelling it at {words.compact(large)}…")

    controls = [
        link.control(
            "select", "example", "Start from", gallery.TITLES, "Undo brings your own text back"
        ),
        link.control("text", "shape", "M×N×K", ["256x256x24"]),
        link.control(
            "text", "block", "Block", ["BLOCK"], "Threads, x first. Empty: the text's own BLOCK."
        ),
        link.control(
            "text",
            "grid",
            "Grid",
            ["auto"],
            "Blocks, x first. Empty: one thread per output, x along the columns.",
        ),
        link.control("text", "timed", "Timed M×N×K", ["2048x11008x4096"], folded=True),
        link.control("text", "function", "Function", ["the only kernel"], folded=True),
        link.control("text", "shared", "Dynamic shared bytes", ["0"], folded=True),
        link.control(
            "text",
            "set",
            "Set values",
            ["n=N, TILE=16"],
            "Other parameters and constants",
            folded=True,
        ),
    ]
    controls[0].options.insert(0, ("", "Your own text"))
    controls[0].value *= job.text == start.text
    editor = Editor(job.text, "example", MAX_CHARACTERS, MAX_LINES)
    run = Action("▶ Run", {})
    component.show(Deck("your-kernel", [slide], controls, [run], below="Help", editor=editor), link)
    if isinstance(timings, Live) and timed:
        _beside_the_ladder(timings, timed)
    _help()
    how_it_is_worked_out()
    if due:  # the verdict goes out first, and the time follows it
        _modelled(due)
        st.rerun()


def _job(link: Link, start: Job) -> Job:
    def sides(name: str, default: tuple[int, ...] | None) -> tuple[int, ...] | None:
        return link.read(
            name,
            lambda text: _sides(text, "16x16 (x first)", range(1, 4)) if text.strip() else None,
            default,
            lambda given: str(Dim(*given)) if given else "",
        )

    return Job(
        read_text(link, start.text),
        shape=link.read(
            "shape",
            lambda text: Shape(*_sides(text, f"{start.shape} (MxNxK)", range(3, 4))),
            start.shape,
        ),
        block=sides("block", start.block),
        grid=sides("grid", start.grid),
        function=link.read("function", lambda text: text.strip()[:200], "") or None,
        shared_bytes=link.whole("shared", 0, MAX_SHARED_BYTES, 0, "B|bytes"),
        values=link.read(
            "set",
            lambda text: tuple(parse_setting(pair) for pair in text.split(",") if pair.strip()),
            (),
            lambda pairs: ", ".join(map("=".join, pairs)),
        ),
    )


def _sides(text: str, example: str, counts: range) -> tuple[int, ...]:
    try:
        return parse_sides(text, "size", example, counts, MAX_MATRIX_ELEMENTS)
    except Refusal:
        raise Refusal(
            f"It must be whole numbers from 1, as in {example}, not {quoted(text)}. This page "
            f"traces up to {MAX_MATRIX_ELEMENTS:,} elements a matrix and {MAX_THREADS:,} threads, "
            f"{MAX_BLOCK_THREADS:,} to a block."
        ) from None


def _last_good(link: Link, job: Job, timed: Shape) -> tuple[Job, Examined]:
    """Only a trace can tell that a size is too much, so a new one is taken back afterwards."""
    examined = _examine(job, timed)
    if isinstance(examined, Refusal):
        changed = [name for name in ("shape", "block", "grid") if name in link.earlier]
        for names in [*([name] for name in changed), changed]:
            before = replace(job, **{name: link.earlier[name][0] for name in names})
            if not isinstance(traced := _examine(before, timed), Refusal):
                for name in names:
                    link.take_back(name, _in_page_words(str(examined)))
                return before, traced
    return job, examined


@once(24)
def _examine(job: Job, timed: Shape) -> Examined:
    """A refusal is kept too, unless the fault was the server's."""
    try:
        return in_sandbox("tilescope.viz.player.scenes:examine", job, timed)
    except Lost:
        raise
    except Refusal as refusal:
        return refusal.with_traceback(None)


@once(24)
def _sweep(job: Job) -> Sweep:
    return in_sandbox("tilescope.kernels.trace.diagnose:sweep", job, sweep=True)


@once(24)
def _modelled(job: Job) -> tuple[Work | None, str]:
    """The grid at a large shape is only our guess, so others are tried if it fails."""
    for attempt in dict.fromkeys([job, replace(job, grid=None)]):
        try:
            _, work, note = in_sandbox(
                "tilescope.kernels.costs.pasted:checked", attempt, sweep=True
            )
        except Lost:
            raise  # the server's fault, which must not be kept
        except Refusal as refusal:
            work, note = None, str(refusal)
        if work:
            break
    return work, note


def _offer_model(
    timings: Timings, job: Job, card: Card, breakdown: bool, is_timed: bool
) -> Card | None:
    """A line on the verdict's card, or on request the whole card of Explore."""
    (work, note), where = _modelled(job), words.compact(job.shape)
    if not work:
        card.facts.append(f"No modelled time at {where}. {_in_page_words(note)}")
        return None
    status = TimingStatus(state="missing")
    if is_timed and isinstance(timings, Live):
        status = timings.status_of_job(job)
    if status.is_wrong:
        return None
    why = explain(work, timings.device, status.timing.registers if status.timing else 0)
    card.actions.insert(
        0, Action("Hide why" if breakdown else "Why?", {"why": spell(not breakdown)})
    )
    if breakdown:
        whole = time_card(timings, status, why)
        return replace(whole, headline=f"{whole.headline} at {where}")
    card.facts.append(
        f"Modelled for {short_name(why.device)} at {where}: {words.roughly(why.time.ms)}. "
        f"{why.reason.headline}."
    )
    return None


def _in_page_words(reason: str) -> str:
    """The tracer's messages name the command line's flags."""
    for flag, place in (
        ("--set ", "More › Set values: "),
        ("--shared-bytes", "More › Dynamic shared bytes"),
        ("--block", "Block:"),
        ("as in FILE.py:", "under More › Function, such as "),
    ):
        reason = reason.replace(flag, place)
    return reason


def _card(report: Report, job: Job) -> Card:
    errors = sum(finding.is_error for finding in report.findings)
    slow = len(report.findings) - errors
    headline = (
        f"{words.plural(errors, 'error')} at {job.shape}"
        if errors
        else f"Correct at {job.shape}" + ", but could be faster" * bool(slow)
    )
    return Card(headline, actions=[Action("Try awkward shapes", {"sweep": "true"})])


def _offer_breaking_shape(job: Job, card: Card) -> None:
    try:
        result = _sweep(job)
    except Refusal as refusal:
        card.facts.append(f"The awkward shapes were not tried. {_in_page_words(refusal.reason)}")
        return
    card.facts.append(
        str(result) + (f" It gives: {result.errors[0].kind}." if result.errors else "")
    )
    if result.shape:
        changes = {"shape": str(result.shape), "grid": str(result.grid) if job.grid else ""}
        card.actions = [Action(f"Show me {result.shape}", changes)]


def _offer_timing(
    timings: Timings, report: Report, timed: Job, card: Card, link: Link
) -> Job | None:
    """The job to time, once the viewer has asked for it and it is allowed."""
    if not OPTIONS.allow_custom_kernels:
        card.note = "Measuring needs a GPU and --allow-custom-kernels."
    elif not isinstance(timings, Live):
        card.note = f"Timing is off. {timings.why}"
    elif any(finding.is_error for finding in report.findings):
        card.note = "A kernel with errors gets no time."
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
        card.note, card.busy = timings.label, status.state == "pending"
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
        "A Numba CUDA matrix product, with its imports, constants and device functions. Host code "
        "is ignored and never run. The three parameters that the kernel indexes are A, B and C, in "
        "that order, 2D or flat. `M`, `N`, `K`, `alpha` and `beta` are filled in by name, as "
        "parameters or constants; give any others under **More**. Press **Run** or Ctrl+Enter, and "
        "click a finding to jump to that moment. Tab indents; Esc, then Tab, leaves the editor.\n\n"
        "The text is interpreted on the CPU, so no GPU is needed. It is timed only if the server "
        "has a GPU and was started with `tilescope --allow-custom-kernels`."
    )
