"""The slides that a notebook shows."""

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.model.devices import Device
from tilescope.kernels.shape import cube
from tilescope.kernels.source.job import Job
from tilescope.kernels.trace.report import Report
from tilescope.viz.cli.explain import Explained
from tilescope.viz.cli.rows import status_of
from tilescope.viz.pages.explore import offers, whole_gpu
from tilescope.viz.pages.your_kernel import view as pasted
from tilescope.viz.player.deck import Card, Slide, Variant
from tilescope.viz.player.scenes import scaled_down, small_shape
from tilescope.viz.views.names import tiles_of, told_apart
from tilescope.viz.views.timed import Timed, time_card
from tilescope.viz.views.timings import Live, Recorded, able_to_run, big_size
from tilescope.viz.views.traced import scene_for
from tilescope.viz.wording import words

MAX_DRAWN_SIDE, OFFERED = 64, 3


class _JustMeasured(Live):
    """It only labels times that are in hand, so it needs no queue."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    @property
    def device(self) -> Device:
        return self.gpu.device


def of_trace(title: str, what: Choice | Job, report: Report, timings: Recorded) -> Slide:
    if isinstance(what, Job):
        slide = pasted.finished_slide(timings, what, cube(big_size(timings)))
        slide.title = title
        for card in filter(None, (variant.card for variant in slide.variants)):
            card.note = words.binding(report.origins)
        return slide
    is_small = max(what.shape) <= MAX_DRAWN_SIDE and not what.entry.sharing
    drawn = scaled_down(what, what.shape if is_small else small_shape(what))
    counts = report.counts
    card = Card("Matches NumPy" if report.correct else "Counted, but not run whole")
    card.facts.append(
        f"Counted: {counts.global_load_sectors:,} sectors loaded in "
        f"{counts.global_load_requests:,} requests."
    )
    if drawn.shape != what.shape:
        card.note = f"The picture is of a smaller product, {drawn.shape.pretty}."
    if drawn.items != what.items:
        card.note += f" It is drawn with {words.plural(drawn.sizes.grid.size, 'block')}."
    return Slide(title, [Variant(scene_for(drawn), card)])


def of_times(found: list[Explained], source: Gpu | Recorded) -> Slide:
    """The first row: for a built-in kernel with its waves, and with the runners-up."""
    row, why, first, faster = found[0]
    timings = able_to_run(_JustMeasured(source) if isinstance(source, Gpu) else source, first)
    title = f"{row['kernel']} at {row['shape']}"
    if not why:
        return Slide(title, notice=Card("No time", note=row["note"]))
    card = time_card(timings, status_of(row), why)
    each = [
        Timed(one.choice, status_of(one.row), one.why) for one in found if one.choice and one.why
    ]
    if not each:
        card.facts += [row["note"]] * bool(row["note"])
        return Slide(title, notice=card)
    if faster is None:
        best = each[:OFFERED]
        names = told_apart([one.choice for one in best])
        bars = [one.bar(name, one.ms) for one, name in zip(best, names, strict=True)]
        second = Card("The best found", choices=bars)
    else:
        second = offers.card_of(timings, faster)
    title = f"{row['kernel']} {tiles_of(each[0].choice)} at {row['shape']}"
    return Slide(title, [Variant(None, card, second=second)], gpu=whole_gpu.picture(each[0]))
