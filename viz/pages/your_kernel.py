"""Paste a kernel, watch it run, and learn why it is wrong or slow."""

from functools import lru_cache

import streamlit as st

from kernels.refusal import Refusal, quoted
from kernels.shape import Shape, cube, parse_dims, parse_shape
from kernels.source.launch import Dim, Job
from kernels.trace.report import Report
from kernels.trace.sandbox import SWEEP_HARD_SECONDS, in_sandbox
from viz import gallery, widgets, words
from viz.cli.arguments import name_and_value
from viz.link import Link
from viz.pages.pasted_text import editor_state
from viz.player import component
from viz.player.deck import Action, Card, Deck, Params, Slide, Variant
from viz.player.scene import Scene
from viz.timings import OPTIONS, Live, Timings, big_size
from viz.views import ladder

FIELDS = ("shape", "block", "grid", "function", "shared", "set")


def page() -> None:
    # Coming back from another page, the address is empty but the work is still here.
    link = Link(st.query_params or st.session_state.get("your kernel", {}))
    timings, asked = widgets.page_timings(), component.commands()
    name = link.pick("example", gallery.TITLES, "correct")
    start = gallery.example(name)
    editor = editor_state(link, start.text, asked)
    given = {
        "shape": start.shape,
        "block": start.block and Dim(*start.block),
        "grid": start.grid and Dim(*start.grid),
    }
    # Read as plain text, so that a slip stays in its field to be mended.
    fields = {
        field: link.read(field, lambda typed: typed[:200], str(given.get(field) or ""))
        for field in FIELDS
    }
    slide, timed = Slide("Your kernel"), None
    try:
        job = _job(editor["text"], fields)
        report, scene, timed = _examine(job, cube(big_size(timings)))
        card = _card(report, job)
        if "sweep" in asked:
            _sweep(job, card)
        timed = _offer_timing(timings, report, timed, card, asked)
        slide.variants = [Variant(scene, card)]
    except Refusal as refusal:
        slide.notice = Card(
            _in_page_words(refusal.reason),
            f"line {refusal.line}" if refusal.line else "",
            note="Your text is kept. Mend it and press Run.",
        )

    controls = [
        link.control("select", "example", "Start from", gallery.TITLES),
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
    st.session_state["your kernel"] = link.values
    deck = Deck("your-kernel", [slide], controls, [Action("▶ Run", {})], editor=editor)
    component.show(deck, link, resets={"example": [*FIELDS, "code"]})
    if isinstance(timings, Live) and timed and slide.variants:
        _beside_the_ladder(timings, timed)
    _help()
    if slide.variants:
        component.offer_handout(deck)


def _job(text: str, fields: Params) -> Job:
    block, grid = (
        parse_dims(fields[name], name) if fields[name].strip() else None
        for name in ("block", "grid")
    )
    shared = fields["shared"].strip() or "0"
    if not shared.isdecimal():
        raise Refusal(f"Dynamic shared bytes must be a whole number, not {quoted(shared)}.")
    values = tuple(name_and_value(pair) for pair in fields["set"].split(",") if pair.strip())
    return Job(
        text,
        parse_shape(fields["shape"]),
        fields["function"].strip() or None,
        block,
        grid,
        int(shared),
        values,
    )


@lru_cache(maxsize=24)
def _examine(job: Job, timed: Shape) -> tuple[Report, Scene, Job]:
    return in_sandbox("viz.player.scenes:examine", job, timed)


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
        f"{errors} error{'s' * (errors > 1)} at {job.shape}"
        if errors
        else f"Correct at {job.shape}" + ", but could be faster" * bool(slow)
    )
    counts = report.counts
    aside = (
        "counted: "
        f"{counts.global_load_sectors / max(counts.global_load_requests, 1):.2g} "
        "sectors a request"
    )
    return Card(headline, aside, actions=[Action("Try awkward shapes", {"sweep": "true"})])


def _sweep(job: Job, card: Card) -> None:
    result = in_sandbox("kernels.trace.diagnose:sweep", job, seconds=SWEEP_HARD_SECONDS)
    card.facts.append(
        str(result) + (f" It gives: {result.errors[0].kind}." if result.errors else "")
    )
    if result.shape:
        changes = {"shape": str(result.shape), "grid": str(result.grid) if job.grid else ""}
        card.actions = [Action(f"Show me {result.shape}", changes)]


def _offer_timing(
    timings: Timings, report: Report, timed: Job, card: Card, asked: Params
) -> Job | None:
    """The job to time, once the viewer has asked for it and it is allowed."""
    if not OPTIONS.allow_custom_kernels:
        card.note = "Timing is off: it needs a GPU and --allow-custom-kernels."
    elif not isinstance(timings, Live):
        card.note = f"Timing is off. {timings.why}"
    elif any(finding.is_error for finding in report.findings):
        card.note = "A kernel with errors gets no time."
    elif "time" in asked or st.session_state.get("timed") == timed:
        st.session_state["timed"] = timed
        if "again" in asked:
            widgets.measure_again(timings, [timed])
        answer = timings.answer_job(timed)
        share = f" · {answer.timing.share:.0%} of cuBLAS" if answer.timing else ""
        card.facts.append(
            f"At {words.compact(timed.shape)}: "
            f"{answer.note or words.outcome(answer, timed.shape)}{share}"
        )
        card.note, card.busy = timings.label, answer.state == "pending"
        card.actions += [Action("Measure again", {"again": "true"})] * (not card.busy)
        return timed
    else:
        card.actions.append(Action(f"Time it at {words.compact(timed.shape)}", {"time": "true"}))
    return None


def _beside_the_ladder(timings: Live, timed: Job) -> None:
    spec, _ = ladder.bar_chart(timings, timed.shape, yours=timings.answer_job(timed))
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
        "click a finding to jump to that moment.\n\n"
        "The text is interpreted on the CPU, so no GPU is needed. It is timed only if the server "
        "has a GPU and was started with `tilescope --allow-custom-kernels`."
    )
