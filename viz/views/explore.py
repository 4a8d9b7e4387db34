"""Any rung with any tile: its animation, its figures, the ladder and the heat map."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache

from kernels import offered
from kernels.catalog import KERNELS, Choice, spell
from kernels.gpu.timing import Answer
from kernels.rules import shared_bytes, threads
from kernels.shape import Shape
from kernels.trace.scale import count
from viz import charts, words
from viz.player.deck import Action, Bar, Card, Params, Slide, Variant
from viz.player.scenes import animate, small_shape
from viz.timings import Recorded, Timings, signed
from viz.views.coalescing import mapping_label, offsets

IDEAS = {
    **{name: kernel.idea for name, kernel in KERNELS.items()},
    "register, 1D": "A column of outputs a thread: B's value is reused",
    "pipelined, tuned": "The same, with tiles chosen for this shape",
    "cuBLAS": "NVIDIA's library, in true float32",
}
ladder = lru_cache(maxsize=32)(offered.ladder)
heat_cells = lru_cache(maxsize=32)(offered.heat_map)


def params_of(choice: Choice) -> Params:
    return {
        "kernel": choice.kernel,
        **{n: spell(v) for n, v in choice.items},
        "shape": str(choice.shape),
    }


def title_of(choice: Choice) -> str:
    s = choice.settings
    if "BM" in s:
        return f"{choice.kernel} {s['BM']}×{s['BN']}×{s['BK']}, {s['TM']}×{s['TN']}"
    layout = str(s.get("layout", "plain"))
    extras = ["swapped"] * bool(s["swap"]) + [layout] * (layout != "plain")
    return ", ".join([f"{choice.kernel} {s['tile']}×{s['tile']}", *extras])


def slide(
    timings: Timings, choice: Choice, ragged: bool = False, pinned: Choice | None = None
) -> Slide:
    if problem := choice.problem():
        legal = offered.nearest_legal(choice)
        actions = (
            [Action(f"Load the nearest legal choice: {_change(choice, legal)}", params_of(legal))]
            if legal
            else []
        )
        return Slide("Explore", notice=Card(problem, actions=actions))
    if "swap" not in choice.settings:
        return Slide("Explore", [_variant(timings, choice, ragged, pinned)])
    pair = [choice.changed(swap=swap) for swap in (False, True)]
    return Slide(
        "Explore",
        [_variant(timings, one, ragged, pinned) for one in pair],
        swap=bool(choice.settings["swap"]),
    )


def _change(old: Choice, new: Choice) -> str:
    changes = [
        f"{name} = {spell(value)}" for name, value in new.items if old.settings[name] != value
    ]
    return ", ".join(changes + [new.shape.pretty] * (new.shape != old.shape))


def _variant(timings: Timings, choice: Choice, ragged: bool, pinned: Choice | None) -> Variant:
    scene = animate(choice.at(small_shape(choice, ragged)))
    card = _card(timings, choice, pinned)
    return (
        Variant(scene, card, mapping_label(choice), offsets(choice))
        if "swap" in choice.settings
        else Variant(scene, card)
    )


def counted(choice: Choice) -> tuple[float, float]:
    """Sectors per load request, and the share of shared-memory passes that conflicts cause."""
    counts = count(choice)
    passes = counts.shared_load_wavefronts + counts.shared_store_wavefronts
    return (
        counts.global_load_sectors / counts.global_load_requests,
        counts.shared_conflict_wavefronts / max(passes, 1),
    )


def _card(timings: Timings, choice: Choice, pinned: Choice | None) -> Card:
    answer = timings.answer(choice)
    timing, answers = answer.timing, [answer]
    sectors, conflicts = counted(choice)
    shared = shared_bytes(choice.kernel, choice.settings, choice.shape.K)
    facts = [
        f"Counted: {sectors:.3g} sectors a request · bank conflicts "
        f"{conflicts:.0%} of passes · {shared:,} B shared"
    ]
    card = Card(
        answer.note
        if answer.state == "pending"
        else "Not recorded"
        if answer.state == "missing"
        else "No time",
        f"timed at {words.compact(choice.shape)}",
        facts=facts,
    )
    if timing:
        card.headline = f"{words.duration(timing.ms)}: {timing.share:.0%} of cuBLAS"
        facts.insert(
            0,
            f"{words.spread(timing)} · {words.three(words.gflops(choice.shape, timing))} GFLOP/s "
            f"· {timing.registers} registers · {timing.spill_bytes} B spilled · cuBLAS "
            f"{words.duration(timing.cublas_ms)}",
        )
    if pinned and pinned != choice:
        answers.append(timings.answer(pinned))
        card.bars = [
            Bar(
                label,
                a.timing.ms if a.timing else 0,
                words.duration(a.timing.ms) if a.timing else a.note,
                c is choice,
            )
            for label, c, a in zip(
                ("This choice", f"Pinned: {title_of(pinned)}"),
                (choice, pinned),
                answers,
                strict=True,
            )
        ]
    if isinstance(timings, Recorded) and answer.state == "missing":
        rows = timings.recording.rows.values()
        if near := offered.nearest(
            choice,
            (row.choice for row in rows if row.choice.settings.keys() == choice.settings.keys()),
        ):
            card.note = f"{timings.why} The nearest recorded choice:"
            card.actions.append(Action(_change(choice, near), params_of(near)))
            return card
    return signed(card, timings, answers)


def ladder_rows(
    timings: Timings, shape: Shape, extra: dict[str, Answer] | None = None
) -> tuple[tuple[tuple[str, float, str, str], ...], list[Answer]]:
    """The rows for charts.ladder_bars, and the answers behind them."""
    answers = {rung: timings.answer(choice) for rung, choice in ladder(shape).items()} | (
        extra or {}
    )
    done = [(rung, answer.timing) for rung, answer in answers.items() if answer.timing]
    rows = [(rung, 100 * timing.share, timing.ms) for rung, timing in done]
    rows += [("cuBLAS", 100, timing.cublas_ms) for _, timing in done[-1:]]
    bars = tuple(
        (rung, share, f"{share:.0f}% · {words.duration(ms)}", IDEAS.get(rung, ""))
        for rung, share, ms in rows
    )
    return bars, list(answers.values())


def heat_chart(
    timings: Timings, choice: Choice, shape: Shape, run: bool
) -> tuple[str, list[Answer]]:
    cells, answers = [], []
    for (row, column), cell in heat_cells(choice.kernel, shape).items():
        answers.append(answer := timings.answer(cell, run))
        ms = answer.timing.ms if answer.timing else None
        cells.append(
            (
                row,
                column,
                ms,
                words.duration(ms) if ms else "…" if answer.state == "pending" else "–",
                cell.items == choice.items,
            )
        )
    titles = (
        ("thread tile, TM×TN", "block tile, BM×BN") if "BM" in choice.settings else ("", "tile")
    )
    columns = sorted(
        {cell[1] for cell in cells}, key=lambda label: [int(n) for n in label.split("×")]
    )
    return charts.heat_map(
        tuple(cells), titles, (tuple(dict.fromkeys(c[0] for c in cells)), tuple(columns))
    ), answers


def comparison(timings: Timings, choices: dict[str, Choice]) -> list[list[str]]:
    rows = [
        [
            "",
            "Shape",
            "Time",
            "Of cuBLAS",
            "Threads",
            "Sectors a request",
            "Bank conflicts",
            "Registers",
            "Spilled",
            "Shared",
        ]
    ]
    for label, choice in choices.items():
        t, (sectors, conflicts) = timings.answer(choice).timing, counted(choice)
        time, share, registers, spilled = (
            (words.duration(t.ms), f"{t.share:.0%}", str(t.registers), f"{t.spill_bytes} B")
            if t
            else "––––"
        )
        shared = shared_bytes(choice.kernel, choice.settings, choice.shape.K)
        rows.append(
            [
                f"{label}: {title_of(choice)}",
                words.compact(choice.shape),
                time,
                share,
                str(threads(choice.settings)),
                f"{sectors:.3g}",
                f"{conflicts:.0%}",
                registers,
                spilled,
                f"{shared:,} B",
            ]
        )
    return rows


def as_csv(timings: Timings, choices: Iterable[Choice]) -> str:
    settings = list(dict.fromkeys(name for kernel in KERNELS.values() for name in kernel.settings))
    figures = ["ms", "ms_min", "ms_max", "cublas_ms", "registers", "spill_bytes", "shared_bytes"]
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["kernel", *settings, "shape", *figures, "device", "source", "date", "stale"])
    # A recording names its own device, and a spreadsheet would run a name such as =CMD().
    device = timings.device.name if timings.device.name[0].isalnum() else f"'{timings.device.name}"
    source = ["recorded", timings.recording.date] if isinstance(timings, Recorded) else ["live", ""]
    for choice in dict.fromkeys(choices):
        if (answer := timings.answer(choice, run=False)).timing:
            values = [spell(choice.settings.get(name, "")) for name in settings]
            measured = [getattr(answer.timing, name) for name in figures]
            writer.writerow(
                [
                    choice.kernel,
                    *values,
                    choice.shape,
                    *measured,
                    device,
                    *source,
                    spell(answer.stale),
                ]
            )
    return out.getvalue()
