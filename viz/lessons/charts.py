"""The charts that a slide can name. On the pages, most of them are below the player."""

from tilescope.kernels.model.devices import short_name
from tilescope.kernels.model.roofline import Roofline
from tilescope.kernels.shape import cube
from tilescope.viz.lessons.figures import DRILL, Untimed
from tilescope.viz.pages.coalescing import view as coalescing
from tilescope.viz.pages.roofline import view as roofline
from tilescope.viz.pages.tiling import view as tiling
from tilescope.viz.player.deck import Slide
from tilescope.viz.views import charts, ladder
from tilescope.viz.views.timings import Timings, big_size, provenance
from tilescope.viz.wording import words
from tilescope.viz.workers.pool import in_worker_process, shared_cache


def modelled_key(model: Roofline) -> str:
    """What a roofline chart or table with no measured point shows."""
    assumptions = ["with no cache hits"]
    if model.element == 2:
        assumptions.append("in bf16")
    if model.matrix_cores:
        assumptions.append(f"at {roofline.matrix_peak(model.device)}")
    subject = f"{short_name(model.device)} at {words.compact(model.shape)}"
    return f"Modelled for {subject}, {', '.join(assumptions)}."


def named_chart(name: str, timings: Timings) -> Slide:
    big, key = cube(big_size(timings)), ""
    spec: str | None
    match name:
        case "roofline":
            return chart_slide(roofline.chart(DRILL, None, {}), modelled_key(DRILL))
        case "roofline table":
            return Slide("", table=roofline.standard_table(DRILL), source=modelled_key(DRILL))
        case "measured roofline":
            model = Roofline(timings.device, big)
            rungs = roofline.measured_rungs(model, timings)
            label = provenance(timings, [answer for _, answer in rungs.values()])
            key = f"● Modelled, with no cache hits. ◆ {label}"
            return chart_slide(roofline.chart(model, None, rungs), key)
        case "slowdowns":
            _, spec, answers = coalescing.over_sizes(timings)
        case "passes":
            (spec, answers), key = coalescing.passes_chart(timings), coalescing.PASSES_KEY
        case "depths":
            spec, _, answers = tiling.over_depths(timings)
        case _:
            spec, answers = ladder.bar_chart(timings, big)
    if not spec or any(answer.state in ("pending", "missing") for answer in answers):
        raise Untimed
    return chart_slide(spec, key + provenance(timings, answers))


def chart_slide(spec: str, source: str) -> Slide:
    return Slide("", svg=_drawn(spec), source=source)


@shared_cache(32)
@in_worker_process
def _drawn(spec: str) -> str:
    return charts.as_svg(spec)
