"""A slide that shows a page as its link has it, or a teacher's own kernel."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from tilescope.kernels.refusal import Refusal, quoted
from tilescope.viz.lessons.charts import chart_slide, modelled_key
from tilescope.viz.lessons.file import Mistake, SlideSpec, at_key
from tilescope.viz.pages.coalescing import link as coalescing
from tilescope.viz.pages.coalescing import view as coalescing_view
from tilescope.viz.pages.explore import link as explore
from tilescope.viz.pages.explore import tiles
from tilescope.viz.pages.explore import view as explore_view
from tilescope.viz.pages.roofline import link as roofline
from tilescope.viz.pages.roofline import verdict
from tilescope.viz.pages.roofline import view as roofline_view
from tilescope.viz.pages.tiling import link as tiling
from tilescope.viz.pages.tiling import view as tiling_view
from tilescope.viz.pages.your_kernel import link as your_kernel
from tilescope.viz.pages.your_kernel import view as pasted
from tilescope.viz.player.deck import Params, Slide
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings, able_to_run

_PLAYHEAD = ("frame", "thread", "finding", "zoom", "panel", "swap", "language")


def parts_of(address: str) -> tuple[str, Params]:
    """The page and its settings. The host is of no account, and is never asked."""
    try:
        parts = urlsplit(address)
        settings = dict(parse_qsl(parts.query, keep_blank_values=True))
    except ValueError:
        raise Refusal("It must be a link, as Share › Copy link gives it.") from None
    page = parts.path.strip("/").rpartition("/")[2]
    return page if page and ":" not in page and not page.isdigit() else "coalescing", settings


def linked_slide(spec: SlideSpec, timings: Timings, playhead: Params) -> Slide:
    """`playhead` wins over the playhead in the slide's link, and leaves its scene as it is."""
    with at_key("link"):
        page, settings = parts_of(spec.link or "/your-kernel")
        if page not in _PAGES:
            raise Refusal(
                f"There is no page {quoted(page)}. Paste what Share › Copy link gives on "
                f"{', '.join(_PAGES)} or lessons."
            )
        if spec.kernel and page != "your-kernel":
            raise Refusal("Beside `kernel` it gives settings, as in /your-kernel?shape=8x8x8.")
        if spec.card == "blocks" and page != "coalescing":
            raise Mistake("card", '"blocks" is for Coalescing. Here it is true or false.')
        if spec.kernel:
            settings.pop("code", None)
        link = Link([settings])
        start = link.playhead() | playhead
        slide = _PAGES[page](link, timings, spec)
    with at_key("frames"):
        return _playing(_without_links(slide, spec), start, spec)


def _check(link: Link) -> None:
    allowed = list(dict.fromkeys([*link.values, *_PLAYHEAD]))
    link.raise_on_notice()
    for name in set(link.given_names) - {*allowed, "code"}:
        raise Refusal(f"This page has no setting {quoted(name)}. It has {', '.join(allowed)}.")


def _coalescing(link: Link, timings: Timings, spec: SlideSpec) -> Slide:
    settings = coalescing.read(link, timings)
    _check(link)
    slide = coalescing_view.slide(timings, *settings)
    for swap, variant in enumerate(slide.variants if spec.card == "blocks" else ()):
        variant.card = coalescing_view.blocks_card(timings, settings.size, bool(swap))
    return slide


def _tiling(link: Link, timings: Timings, spec: SlideSpec) -> Slide:
    settings = tiling.read(link)
    _check(link)
    return tiling_view.slide(timings, *settings, timed=False)


def _explore(link: Link, timings: Timings, spec: SlideSpec) -> Slide:
    settings = explore.read(link, timings)
    _check(link)
    (choice := settings.shown).check()
    timings = able_to_run(timings, choice, settings.pinned)
    cells = tiles.cells_for(timings, choice) if settings.tab == "tiles" else None
    # Unless a thread or an edge must be shown, one block is easier to see from the back row.
    has_edges = any(side % each for side, each in zip(choice.shape, choice.tile, strict=True))
    one_block = not (link.asked("thread") or settings.ragged or settings.is_toy or has_edges)
    pinned = None if settings.is_toy else settings.pinned
    slide = explore_view.slide(
        timings, choice, settings.tab, pinned, cells, settings.ragged, one_block
    )
    for variant in slide.variants if settings.tab == "gpu" and not pinned else ():
        variant.second = None  # the offer of faster tiles
    return slide


def _roofline(link: Link, timings: Timings, spec: SlideSpec) -> Slide:
    model, tile, origin, is_from_explore, _ = roofline.read(link, timings)
    _check(link)
    kernel = origin if is_from_explore else None
    subject, chart, key = roofline_view.plotted(model, tile, kernel, timings)
    source = roofline_view.source_for(model.device, timings)
    if not subject.timing and not roofline_view.measured_rungs(model, source):
        key = modelled_key(model)  # the page's key points to its controls, which a slide lacks
    if spec.card:
        key = f"{verdict.headline(subject)}. {verdict.explanation(subject)} {key}"
    return chart_slide(chart, key)


def _your_kernel(link: Link, timings: Timings, spec: SlideSpec) -> Slide:
    with at_key("kernel" if spec.kernel else "link"):
        job, _, timed, breakdown = your_kernel.read(
            link, timings, spec.kernel.text if spec.kernel else None
        )
    _check(link)
    job = replace(job, headers=spec.kernel.headers if spec.kernel else ())
    slide = pasted.finished_slide(timings, job, timed, breakdown)
    if spec.kernel and slide.notice:
        where = f"{spec.kernel.name}{f', line {slide.line}' * bool(slide.line)}"
        raise Mistake(
            "kernel",
            f"{where} cannot be traced. {slide.notice.headline} Its settings go in `link`: set "
            "them on Your kernel, and paste that page's link.",
        )
    return slide


_PAGES = {
    "coalescing": _coalescing,
    "tiling": _tiling,
    "explore": _explore,
    "roofline": _roofline,
    "your-kernel": _your_kernel,
}


def _without_links(slide: Slide, spec: SlideSpec) -> Slide:
    """They would change settings that only the page has."""
    bars = [*slide.rungs, *(c for row in (slide.board.cells if slide.board else ()) for c in row)]
    for variant in slide.variants:
        if not spec.card:
            variant.card = variant.second = None
        for card in filter(None, [variant.card, variant.second]):
            card.actions, bars = [], bars + card.choices
    for bar in filter(None, bars):
        bar.set = None
    if slide.gpu:
        slide.gpu = replace(slide.gpu, inside=[])
    slide.source = slide.source.replace("; click a cell", "").replace("; click a name", "")
    return slide


def _playing(slide: Slide, start: Params, spec: SlideSpec) -> Slide:
    """`frames` are names on the timeline; "load 2" is the second frame called "load"."""
    if "swap" in start:
        slide.swap = start["swap"] == "true"
    slide.zoom, slide.panel = start.get("zoom", slide.zoom), start.get("panel", slide.panel)
    slide.start = {name: start[name] for name in ("thread", "finding", "language") if name in start}
    scene = slide.variants[-slide.swap].scene if slide.variants else None
    waves = slide.gpu.waves if slide.gpu else []
    labels = scene.labels if scene else tuple(wave.label.split(" of")[0] for wave in waves)
    names = [
        f"{label} {count}" if (count := labels[: n + 1].count(label)) > 1 else label
        for n, label in enumerate(labels)
    ]
    bare = [name.replace(" ", "").lower() for name in names]
    for name in spec.frames or ():
        if (wanted := name.replace(" ", "").lower()) not in bare:
            wanted = wanted.removesuffix("1") if name.endswith(" 1") else wanted
        if wanted not in bare:
            listed = ", ".join(names[:40]) + ", …" * (len(names) > 40)
            raise Refusal(f"There is no frame {quoted(name)}. This slide has {listed or 'none'}.")
        slide.frames = sorted({*(slide.frames or ()), bare.index(wanted)})
    if spec.frames is None and labels and "frame" in start:
        slide.frames = [min(int(start["frame"]), len(labels) - 1)]
    return slide
