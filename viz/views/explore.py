"""Any rung with any tile: its animation and its figures."""

from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.timing import TimingStatus
from tilescope.viz import words
from tilescope.viz.player.deck import Action, Bar, Card, Params, Slide, Variant
from tilescope.viz.player.scenes import small_shape
from tilescope.viz.timings import Recorded, Timings, with_provenance
from tilescope.viz.views.coalescing import mapping_label
from tilescope.viz.views.traced import counts_of, scene_for


def params_of(choice: Choice) -> Params:
    settings = {name: spell(value) for name, value in choice.items}
    return {"kernel": choice.kernel, **settings, "shape": str(choice.shape)}


def title_of(choice: Choice) -> str:
    title = f"{choice.kernel} {words.sides(*choice.block_tile)}"
    if choice.entry.thread_tile:
        return f"{title}×{choice.k_step}, {words.sides(*choice.thread_tile)}"
    layout = str(choice.settings.get("layout", "plain"))
    extras = ["swapped"] * bool(choice.settings["swap"]) + [layout] * (layout != "plain")
    return ", ".join([title, *extras])


def slide(
    timings: Timings,
    choice: Choice,
    ragged: bool = False,
    pinned: Choice | None = None,
    one_block: bool = False,
) -> Slide:
    def variant(one: Choice) -> Variant:
        small = small_shape(one, ragged)
        if one_block:
            small = one.tile._replace(K=small.K)
        made = Variant(scene_for(one.at(small)), _card(timings, one, pinned))
        if "swap" in one.settings:
            made.label, made.offsets = mapping_label(one), one.offsets
        return made

    if problem := choice.problem():
        notice = Card(problem)
        if legal := presets.nearest_legal(choice):
            notice.actions.append(_go_to(choice, legal, "Load the nearest legal choice: "))
        return Slide("Explore", notice=notice)
    if "swap" not in choice.settings:
        return Slide("Explore", [variant(choice)])
    variants = [variant(choice.changed(swap=swap)) for swap in (False, True)]
    return Slide("Explore", variants, swap=bool(choice.settings["swap"]))


def _go_to(old: Choice, new: Choice, opening: str = "") -> Action:
    """Labelled with what it changes."""
    changes = [f"{name} = {spell(v)}" for name, v in new.items if old.settings[name] != v]
    changes += [new.shape.pretty] * (new.shape != old.shape)
    return Action(opening + ", ".join(changes), params_of(new))


def _counted(choice: Choice) -> dict[str, str]:
    counts = counts_of(choice)
    passes = counts.shared_load_wavefronts + counts.shared_store_wavefronts
    return {
        "sectors a request": f"{counts.global_load_sectors / counts.global_load_requests:.3g}",
        "of passes from bank conflicts": f"{counts.shared_conflict_wavefronts / (passes or 1):.0%}",
        "shared": f"{choice.shared_bytes:,} B",
    }


def _measured(choice: Choice, status: TimingStatus) -> dict[str, str]:
    timing = status.timing
    if not timing:
        return {}
    return {
        "spread": words.spread(timing),
        "GFLOP/s": words.three_digits(words.gflops(choice.shape, timing)),
        "registers": str(timing.registers),
        "spilled": f"{timing.spill_bytes} B",
        "for cuBLAS": words.duration(timing.cublas_ms),
    }


def _listed(figures: dict[str, str]) -> str:
    return " · ".join(f"{value} {name}" for name, value in figures.items())


def _headline(status: TimingStatus) -> str:
    if status.timing:
        return f"{words.duration(status.timing.ms)}: {status.timing.share:.0%} of cuBLAS"
    return {"missing": "Not recorded", "failed": "No time"}.get(status.state, status.note)


def _card(timings: Timings, choice: Choice, pinned: Choice | None) -> Card:
    statuses = [status := timings.status(choice)]
    card = Card(_headline(status), f"timed at {words.compact(choice.shape)}")
    if status.timing:
        card.facts.append(_listed(_measured(choice, status)))
    card.facts.append(f"Counted: {_listed(_counted(choice))}")
    if pinned and pinned != choice:
        statuses.append(timings.status(pinned))
        alike = pinned.shape == choice.shape  # otherwise bars would compare unlike work
        labels = {"This choice": choice, f"Pinned: {title_of(pinned)}": pinned}
        for (label, which), one in zip(labels.items(), statuses, strict=True):
            ms = one.timing.ms if one.timing else 0
            label += f" at {words.compact(which.shape)}" * (not alike)
            text = words.duration(ms) if ms and alike else words.outcome(one, which.shape)
            card.bars.append(Bar(label, ms * alike, text, one is status))
        card.aside *= alike
    if isinstance(timings, Recorded) and status.state == "missing":
        recorded = (row.choice for row in timings.recording.rows.values())
        similar = (other for other in recorded if other.settings.keys() == choice.settings.keys())
        if near := presets.nearest(choice, similar):
            card.note = f"{timings.why} The nearest recorded choice:"
            card.actions.append(_go_to(choice, near))
            return card
    return with_provenance(card, timings, statuses)


def comparison(timings: Timings, pinned: Choice, current: Choice) -> list[list[str]]:
    columns = []
    for choice in (pinned, current):
        status = timings.status(choice)
        first = {"shape": words.compact(choice.shape), "time": _headline(status)}
        first["threads a block"] = str(choice.threads)
        columns.append(first | _counted(choice) | _measured(choice, status))
    rows = [[name, *(c.get(name, "–") for c in columns)] for name in columns[0] | columns[1]]
    return [["", f"Pinned: {title_of(pinned)}", f"Current: {title_of(current)}"], *rows]
