"""`tilescope explain`."""

import json
from argparse import Namespace
from typing import Any, NamedTuple

from tilescope.kernels.choices.catalog import spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.presets import ladder
from tilescope.kernels.costs.explain import Explanation, explain
from tilescope.kernels.costs.search import search, unlike
from tilescope.kernels.costs.work import work_of_choice
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.recording import Recording, shipped
from tilescope.kernels.gpu.timing import WRONG, TimingStatus
from tilescope.kernels.model.devices import lacks
from tilescope.kernels.pasted.sandbox import in_sandbox
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.language import NUMBA, language_of
from tilescope.kernels.tree.types import FLOAT32
from tilescope.viz.cli.arguments import subject
from tilescope.viz.cli.output import plain, print_table, progress, say
from tilescope.viz.cli.rows import Row, open_source, row_of, status_of, timed_rows
from tilescope.viz.pages.explore.offers import TITLE, Offer, offers_for
from tilescope.viz.views.timed import Timed
from tilescope.viz.views.timings import Recorded, able_to_run
from tilescope.viz.wording import reasons, words

BEST = 10
CLEAR_GAIN = 0.8  # of the time: more than the model is usually out by
ADDED = ("modelled_ms", "limits", "limit", "reason", "blocks", "waves", "idle_sms")


class Explained(NamedTuple):
    row: Row
    why: Explanation | None  # none for a wrong kernel
    choice: Choice | None = None
    faster: list[Offer] | None = None  # only for one built-in kernel that was named


def command(args: Namespace) -> int:
    what = subject(args)
    found = explained(what, args.shape, open_source(args.recording, quietly=True))
    if args.json:
        print(json.dumps(as_json(found), indent=2))
    elif what:
        _print_one(found[0].row, found[0].why)
        if found[0].faster is not None:
            _print_offers(found[0].faster)
    else:
        _print_list(found[:BEST])
    return int(not found[0].why)


def explained(what: Choice | Job | None, shape: Shape, source: Gpu | Recorded) -> list[Explained]:
    if isinstance(what, Job):
        return [_of_file(what, source)]
    if not what:
        return _of_choices(_best(shape, source), source)
    [one] = _of_choices([what], source)
    return [one._replace(faster=_offers(one, source))]


def as_json(found: list[Explained]) -> list[Row]:
    return [one.row | _added(one.why) | {"faster": _offers_as_json(one.faster)} for one in found]


def _offers(one: Explained, source: Gpu | Recorded) -> list[Offer] | None:
    if not one.why or not one.choice:
        return None
    if isinstance(source, Gpu):  # timing dozens of rivals would take a minute, so they are modelled
        source = Recorded(Recording(source.device, one.row["date"]))
    current = Timed(one.choice, status_of(one.row), one.why)
    return offers_for(able_to_run(source, one.choice), current)


def _offers_as_json(faster: list[Offer] | None) -> list[Row] | None:
    if faster is None:
        return None
    return [
        {
            "kernel": rival.choice.kernel,
            "settings": rival.choice.settings,
            "ms": rival.status.timing.ms if rival.status.timing else None,
            "modelled_ms": float(f"{rival.why.time.ms:.3g}"),
            "changes": changes,
            "saving": round(saving, 3),
        }
        for rival, changes, saving in faster
    ]


def _best(shape: Shape, source: Gpu | Recorded) -> list[Choice]:
    """In float32: the model's best, the fastest recorded at this shape, and the recorded ladder."""
    recorded = []
    if isinstance(source, Recorded):
        here = (c for c in source.choices if c.shape == shape and not c.inputs.is_low_precision)
        kept = {choice: source.status(choice).timing for choice in here}
        ms = {choice: timing.ms for choice, timing in kept.items() if timing}
        recorded = sorted(ms, key=ms.__getitem__)[:BEST] + [
            c for c in ladder(shape).values() if c in ms
        ]
    with progress() as bar:
        bar.add_task("Modelling", total=None)
        times = search(shape, source.device, recorded)
    if not times:
        raise Refusal(f"No built-in kernel can be launched at {shape}.")
    return list(dict.fromkeys([*unlike(times)[:BEST], *recorded]))


def _of_choices(choices: list[Choice], source: Gpu | Recorded) -> list[Explained]:
    whys = []
    for choice, row in zip(choices, timed_rows(source, choices), strict=True):
        is_able = not lacks(source.device.capability, choice.inputs)
        device = source.device if is_able else shipped().device
        why = explain(work_of_choice(choice), device, row["registers"] or 0)
        whys.append((row["ms"] or why.time.ms, Explained(row, why, choice)))
    found = [one for _, one in sorted(whys, key=lambda pair: pair[0])]
    right = [one for one in found if not one.row["note"].startswith(WRONG)]
    return _led_by_a_real_time(right) if right else [Explained(found[0].row, None)]


def _led_by_a_real_time(found: list[Explained]) -> list[Explained]:
    """A modelled time leads only if the model expects it to beat the fastest real one clearly."""
    leader = next((one for one in found if one.row["ms"]), found[0])
    assert leader.why and found[0].why
    if found[0].why.time.ms < CLEAR_GAIN * leader.why.time.ms:
        return found
    return [leader, *(one for one in found if one is not leader)]


def _of_file(job: Job, source: Gpu | Recorded) -> Explained:
    name, work, note, settled = in_sandbox(
        "tilescope.kernels.costs.pasted:checked", job, sweep=True
    )
    status, origin = TimingStatus(state="missing", note=note), Row()
    if isinstance(source, Recorded):
        origin = {"source": "recorded", "date": source.recording.date}
    elif work:
        if language_of(job) is not NUMBA:
            say(words.AS_NUMBA, error=True)
        try:
            status = TimingStatus(source.run(settled))
        except Refusal as refusal:
            status, work = TimingStatus(state="failed", note=str(refusal)), None
    row = row_of(name, dict(job.values), job.shape, status, source.device.name) | origin
    if work and work.inputs.is_low_precision:
        row["inputs"] = work.inputs.name
    return Explained(row, work and explain(work, source.device, row["registers"] or 0))


def _added(why: Explanation | None) -> dict[str, Any]:
    if not why:
        return dict.fromkeys(ADDED)
    limits = {name: float(f"{ms:.3g}") for name, ms in why.time.limits.items()}
    headline, sentence = reasons.worded(why)
    reason = f"{headline}: {words.in_mid_sentence(sentence)}"
    time = float(f"{why.time.ms:.3g}"), limits, why.time.limit, reason
    return dict(
        zip(ADDED, (*time, why.plan.blocks, why.plan.waves, why.plan.idle_sms), strict=True)
    )


def _name(row: Row) -> str:
    return " ".join([row["kernel"], *(f"{k}={spell(v)}" for k, v in row["settings"].items())])


def _measured(row: Row) -> str:
    return "measured" if row["source"] == "live" else "recorded"


def _plain(ms: float, modelled: bool = True) -> str:
    return plain(words.roughly(ms) if modelled else words.duration(ms))


def _reason(why: Explanation) -> str:
    headline, sentence = reasons.worded(why)
    return f"{headline}. {sentence}"


def _print_offers(faster: list[Offer]) -> None:
    if not faster:
        say("\nNone of the other tiles that were compared is clearly faster.")
        return
    table = [[TITLE, "time", "saves"]]
    for rival, _, saving in faster:
        if rival.status.timing:
            time = f"{_plain(rival.ms, False)} recorded"
        else:
            time = f"{_plain(rival.ms)} modelled"
        table.append([str(rival.choice), time, words.percent(saving)])
    say("")
    print_table(table, wraps=0)


def _print_one(row: Row, why: Explanation | None) -> None:
    say(f"{_name(row)} at {row['shape']}")
    if row["ms"]:
        share = f"{row['cublas_ms'] / row['ms']:.0%} of cuBLAS"
        stale = ", from an earlier version of the kernel" * row["stale"]
        origin = f"{_measured(row)} on {row['device']}, {row['date']}{stale}"
        say(f"{_plain(row['ms'], False)}, {share}: {origin}")
    if row["note"] not in ("", "not recorded"):
        say(row["note"])
    if row["inputs"] != FLOAT32.name:
        say(words.about_low_precision(row["inputs"]))
    if not why:
        return
    plan, limits = why.plan, why.time.limits
    say(f"{_plain(why.time.ms)}: modelled for {why.device.name}\n")
    say(f"{_reason(why)}\n")
    table = [[name, _plain(limits[name])] for name in sorted(limits, key=lambda n: -limits[n])]
    print_table([["The busiest SM needs", "modelled"], *table])
    say(
        f"\n{words.plural(plan.blocks, 'block')} in {words.plural(plan.waves, 'wave')}, with room "
        f"for {plan.resident} on each of {plan.sms} SMs; {plan.idle_sms} SMs idle.\n{why.trust}"
    )


def _print_list(found: list[Explained]) -> None:
    row, why, *_ = found[0]
    assert why
    say(f"The best float32 choices found for {row['shape']} on {why.device.name}")
    table = [["kernel", "settings", _measured(row), "modelled"]]
    for one, its, *_ in found:
        assert its
        times = _plain(one["ms"], False) if one["ms"] else "-", _plain(its.time.ms)
        table.append([*_name(one).split(" ", 1), *times])
    print_table(table, numbers_from=2)
    say(f"\nFor the first: {_reason(why)}\n{why.trust}")
