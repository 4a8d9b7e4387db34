"""Turns a lesson into a deck."""

import base64
import difflib
import re
import tomllib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from tilescope.kernels.refusal import Refusal
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.charts import named_chart
from tilescope.viz.lessons.figures import Untimed, figures
from tilescope.viz.lessons.file import Lesson, SlideSpec, at_key, at_slide, load
from tilescope.viz.lessons.linked import linked_slide, parts_of
from tilescope.viz.player.deck import Deck, Params, Slide
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings, every_source
from tilescope.viz.workers.pool import map_in_parallel, shared_cache

FOLDER = Path(__file__).parent
Figures = Mapping[str, Callable[[], str]]


@cache
def built_in(name: str) -> Lesson:
    return load(FOLDER / f"{name}.toml")


def glossary() -> list[list[str]]:
    terms = tomllib.loads((FOLDER / "glossary.toml").read_text(encoding="utf-8"))["terms"]
    return [["Term", "Meaning", "AMD says"], *terms]


def lesson_deck(lesson: Lesson, timings: Timings) -> tuple[Deck, Timings]:
    """With these timings if they cover the lesson, else with the shipped ones; never a mix."""
    for source in every_source(timings)[lesson.shipped_times :]:
        slides = _slides if source.is_live else _recorded_slides
        try:
            key = f"lesson-{Path(lesson.name).stem}"
            return Deck(key, slides(lesson, source), title=lesson.title), source
        except Untimed:
            continue
    raise AssertionError("the shipped recording covers every chart and figure")


@shared_cache(24)
def _recorded_slides(lesson: Lesson, timings: Timings) -> list[Slide]:
    """These never change, so a class shares one copy."""
    return _slides(lesson, timings)


def _slides(lesson: Lesson, timings: Timings) -> list[Slide]:
    def picture(number: int) -> Slide | Refusal:
        spec = lesson.slides[number]
        try:
            with at_slide(lesson.name, number + 1, spec.title):
                return _picture(spec, timings)
        except Refusal as refusal:
            return refusal  # so that the first mistake is named, whichever is met first

    # First, so that a GPU is asked for them all. It keeps their order, so it is asked in turn.
    # Otherwise the late slides, which are the slow ones, start first.
    numbers = range(len(lesson.slides))
    made = (
        list(map(picture, numbers))
        if timings.is_live
        else map_in_parallel(picture, numbers[::-1])[::-1]
    )
    slides, known = [], figures(timings)
    for number, (slide, spec) in enumerate(zip(made, lesson.slides, strict=True), 1):
        if isinstance(slide, Refusal):
            raise slide
        for part in ("title", "say", "ask", "answer"):
            with at_slide(lesson.name, number, spec.title), at_key(part):
                setattr(slide, part, _filled_in(getattr(spec, part), known))
        if spec.table:
            with at_slide(lesson.name, number, spec.title), at_key("table"):
                slide.table = [[_filled_in(cell, known) for cell in row] for row in spec.table]
        cards = (card for variant in slide.variants for card in (variant.card, variant.second))
        if any(card and card.busy for card in cards):
            raise Untimed
        slides.append(slide)
    return slides


def _picture(spec: SlideSpec, timings: Timings) -> Slide:
    playhead: Params = {}
    with at_key("link"):
        if spec.link and not spec.kernel and (parts := parts_of(spec.link))[0] == "lessons":
            spec, playhead = _borrowed(spec, Link([parts[1]]))
    if spec.link or spec.kernel:
        return linked_slide(spec, timings, playhead)
    return (
        named_chart(spec.chart, timings)
        if spec.chart
        else Slide("", table=[*map(list, spec.table)])
    )


def _borrowed(spec: SlideSpec, link: Link) -> tuple[SlideSpec, Params]:
    """The built-in lesson's slide that `link` names, and the playhead that was copied with it."""
    slides = built_in(link.pick("lesson", LESSONS, LESSONS[0])).slides
    theirs = slides[link.whole("slide", 1, len(slides), 1) - 1]
    playhead = link.playhead()
    link.raise_on_notice()
    frames = spec.frames
    if frames is None and "frame" not in playhead:
        frames = theirs.frames
    return replace(theirs, frames=frames, card=spec.card and theirs.card), playhead


def _filled_in(text: str, known: Figures) -> str:
    """Braces are common in text about C, so only a figure's name, or nearly one, is a field."""

    def filled(found: re.Match[str]) -> str:
        escaped, name = found.groups()
        if escaped:
            return f"{{{escaped}}}" if escaped in known else found[0]
        if name in known:
            return known[name]()
        if len(name) > 4 and (near := difflib.get_close_matches(name, known, 3, 0.8)):
            raise Refusal(f"There is no figure {{{name}}}. The nearest: {', '.join(near)}.")
        return found[0]

    return re.sub(r"\{\{(\w+)\}\}|\{(\w+)\}", filled, text)


def starter(name: str, timings: Timings) -> str:
    """A built-in lesson's file, with a word on the format and on the figures that it quotes."""
    text = _with_kernels_in_links((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    known = figures(timings)
    quoted = dict.fromkeys(re.findall(r"\{(\w+)\}", text))
    head = [
        "`tilescope serve --lesson FILE` shows this. Tilescope's docs/lessons.md has the keys.",
        "A name in braces is a figure, which follows the GPU or the recording. Those in this file:",
        *(f"  {{{field}}} = {known[field]()}" for field in quoted),
    ]
    return "".join(f"# {line}\n" for line in head) + f"\n{text}"


def _with_kernels_in_links(text: str) -> str:
    """Moves each `kernel` file into the link below it, so that a copy of the lesson is one file."""

    def packed_link(found: re.Match[str]) -> str:
        kernel = (FOLDER / found["file"]).read_text(encoding="utf-8")
        code = base64.urlsafe_b64encode(zlib.compress(kernel.encode())).decode()
        return f'link = "{found["link"]}&code={code}"'

    return re.sub(r'kernel = "(?P<file>.+)"\nlink = "(?P<link>.+)"', packed_link, text)
