"""The settings of Your kernel."""

from dataclasses import replace
from typing import NamedTuple

from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.shape import MAX_TIMED_SIDE, Shape, cube, parse_setting, parse_sides
from tilescope.kernels.source.job import Job
from tilescope.kernels.trace.limits import MAX_MATRIX_ELEMENTS, MAX_THREADS
from tilescope.kernels.tree.binding import MAX_SHARED_BYTES, Dim
from tilescope.kernels.tree.binding import MAX_THREADS as MAX_BLOCK_THREADS
from tilescope.viz.pages.your_kernel import gallery
from tilescope.viz.pages.your_kernel.editor_text import read_text, translated
from tilescope.viz.views.link import LANGUAGES, Link
from tilescope.viz.views.timings import Timings, big_size


class Settings(NamedTuple):
    job: Job
    is_example: bool
    timed: Shape
    breakdown: bool


def read(link: Link, timings: Timings, text: str | None = None) -> Settings:
    """`text` stands in for the example's."""
    name = link.pick("example", gallery.TITLES, "correct")
    examples = {language: gallery.example(name, language) for language in LANGUAGES}
    start = examples[link.pick("language", LANGUAGES, "numba")]
    job = translated(
        link, _job(link, replace(start, text=start.text if text is None else text)), examples
    )
    return Settings(
        job,
        any(job.text == example.text for example in examples.values()),
        link.shape("timed", cube(big_size(timings)), MAX_TIMED_SIDE),
        link.flag("why"),
    )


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
