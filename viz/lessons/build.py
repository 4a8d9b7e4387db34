"""Turns a lesson's file into a deck. docs/architecture.md lists a slide's keys."""

import string
import tomllib
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from tilescope.kernels.choices.choice import choose
from tilescope.kernels.model.roofline import Roofline, Tile
from tilescope.kernels.shape import cube, parse_shape
from tilescope.viz import charts
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.figures import DRILL, Untimed, figures
from tilescope.viz.player.deck import Deck, Slide
from tilescope.viz.timings import Timings, big_size, every_source, provenance
from tilescope.viz.views import coalescing, explore, ladder, roofline, tiles, tiling
from tilescope.viz.work import elsewhere, once, together

MODELLED = "Modelled for Device G at 4096³, with no cache hits."


@cache
def read(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


def titles() -> dict[str, str]:
    return {name: read(name)["title"] for name in LESSONS}


def glossary() -> list[list[str]]:
    return [["Term", "Meaning", "AMD says"], *read("glossary")["terms"]]


def lesson_deck(name: str, timings: Timings) -> tuple[Deck, Timings]:
    """With these timings if they cover the lesson, else with the shipped ones; never a mix."""
    for source in every_source(timings)[read(name).get("shipped_times", False) :]:
        slides = _slides if source.is_live else _recorded_slides
        try:
            return Deck(f"lesson-{name}", slides(name, source), title=titles()[name]), source
        except Untimed:
            continue
    raise AssertionError("the shipped recording covers every lesson")


@once(16)
def _recorded_slides(name: str, timings: Timings) -> list[Slide]:
    """These never change, so a class shares one copy."""
    return _slides(name, timings)


def _slides(name: str, timings: Timings) -> list[Slide]:
    specs, known = read(name)["slide"], figures(timings)
    # First, so that a GPU is asked for them all. It keeps their order, so it is asked in turn.
    # Otherwise the late slides, which are the slow ones, start first.
    view = partial(_view, timings=timings)
    slides = list(map(view, specs)) if timings.is_live else together(view, specs[::-1])[::-1]
    for slide, spec in zip(slides, specs, strict=True):
        for part in ("title", "say", "ask", "answer"):
            text = " ".join(spec.get(part, "").split())
            quoted = [field for _, field, _, _ in string.Formatter().parse(text) if field]
            setattr(slide, part, text.format(**{field: known[field]() for field in quoted}))
        if any(variant.card and variant.card.busy for variant in slide.variants):
            raise Untimed
    return slides


def _view(spec: dict[str, Any], timings: Timings) -> Slide:
    settings, side = dict(spec.get("set", {})), big_size(timings)
    key = ""
    match spec["view"]:
        case "coalescing":
            slide = coalescing.slide(timings, size=side, **settings)
            for swap, variant in enumerate(slide.variants if spec.get("card") == "blocks" else ()):
                variant.card = coalescing.blocks_card(timings, side, bool(swap))
            return _playing(slide, spec)
        case "tiling":
            shape = parse_shape(settings.pop("shape", "4x4x4"))
            return _playing(tiling.slide(timings, shape=shape, timed=False, **settings), spec)
        case "explore":
            return _explored(spec, settings, timings)
        case "roofline":
            model = replace(
                DRILL, element=settings.get("element", 4), matrix_cores=settings.get("cores", False)
            )
            tile = Tile(*settings["tile"]) if "tile" in settings else None
            return _chart(roofline.chart(model, tile, {}), MODELLED)
        case "roofline table":
            return Slide("", table=roofline.standard_table(DRILL), source=MODELLED)
        case "measured roofline":
            model = Roofline(timings.device, cube(side))
            rungs = roofline.measured_rungs(model, timings)
            label = provenance(timings, [answer for _, answer in rungs.values()])
            return _chart(
                roofline.chart(model, None, rungs), f"● Modelled, with no cache hits. ◆ {label}"
            )
        case "slowdowns":
            _, spec_json, answers = coalescing.over_sizes(timings)
        case "passes":
            spec_json, answers = coalescing.passes_chart(timings)
            key = coalescing.PASSES_KEY
        case "depths":
            spec_json, _, answers = tiling.over_depths(timings)
        case "ladder":
            bars, answers = ladder.bar_chart(timings, cube(side))
            spec_json = bars or ""
        case _:
            return Slide("", table=spec["table"])
    if not spec_json or any(answer.state in ("pending", "missing") for answer in answers):
        raise Untimed
    return _chart(spec_json, key + provenance(timings, answers))


def _explored(spec: dict[str, Any], settings: dict[str, Any], timings: Timings) -> Slide:
    kernel, tab = settings.pop("kernel"), spec.get("tab", "block")
    shape = parse_shape(settings.pop("shape")) if "shape" in settings else cube(big_size(timings))
    choice = (ladder.rungs(shape).get(kernel) or choose(kernel, shape)).changed(**settings)
    cells = tiles.cells_for(timings, choice) if tab == "tiles" else None
    slide = explore.slide(timings, choice, tab, cells=cells, in_lesson=True)
    for variant in slide.variants:
        variant.second = None
    return _playing(_without_links(slide), spec)


def _without_links(slide: Slide) -> Slide:
    """They would change settings that only Explore has."""
    if slide.gpu:
        slide.gpu = replace(slide.gpu, inside=[])
    for cell in (
        cell for row in (slide.board.cells if slide.board else ()) for cell in row if cell
    ):
        cell.set = None
    slide.source = slide.source.removesuffix("; click a cell.") + "." * bool(slide.source)
    return slide


def _chart(spec_json: str, source: str) -> Slide:
    return Slide("", svg=_drawn(spec_json), source=source)


@once(32)
@elsewhere
def _drawn(spec_json: str) -> str:
    return charts.as_svg(spec_json)


def _playing(slide: Slide, spec: dict[str, Any]) -> Slide:
    """`frames` are labels on the timeline; "load 2" is the second frame called "load"."""
    scene, waves = slide.variants[0].scene, slide.gpu.waves if slide.gpu else []
    labels = scene.labels if scene else tuple(wave.label.split(" of")[0] for wave in waves)
    numbered = [f"{label} {labels[: n + 1].count(label)}" for n, label in enumerate(labels)]
    wanted = (name if name in numbered else f"{name} 1" for name in spec.get("frames", ()))
    slide.frames = list(map(numbered.index, wanted)) or None
    slide.swap = spec.get("swap", False)
    slide.zoom, slide.panel = spec.get("zoom", slide.zoom), spec.get("panel", slide.panel)
    for variant in slide.variants:
        variant.card = (
            replace(variant.card, actions=[]) if variant.card and spec.get("card") else None
        )
    return slide
