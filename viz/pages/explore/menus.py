"""Explore's menus. Each offers only what is legal, once the menus after it have given way."""

import itertools
from dataclasses import replace

from tilescope.kernels.choices.catalog import KERNELS, SETTINGS, spell
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.presets import has_legal
from tilescope.viz.player.deck import Control
from tilescope.viz.workers.pool import in_worker_process, shared_cache

# A label, its settings, and those that may change to suit them.
MENUS = [
    ("Tile", ("tile",), ()),
    ("Layout", ("layout",), ()),
    ("Block tile", ("BM", "BN"), ("TM", "TN", "BK", "LM", "per_sm")),
    ("Thread tile", ("TM", "TN"), ("LM", "per_sm")),
    ("Splits", ("splits",), ()),
    ("K step", ("BK",), ()),
]
IN_VIEW = 3  # a fourth would wrap the toolbar
LABELS = {name: label for label, names, _ in MENUS for name in names}


def kernel_labels(chosen: str) -> dict[str, str]:
    """The ladder, in order. A kernel that is only for a lesson shows while a link has chosen it."""
    return {
        name: f"{name}: {kernel.gist}"
        for name, kernel in KERNELS.items()
        if kernel.rungs or name == chosen
    }


@shared_cache(256)
@in_worker_process
def menus_for(choice: Choice) -> list[Control]:
    """A setting that has no place among MENUS goes under More."""
    others = [name for name in choice.settings if name not in LABELS and name != "swap"]
    menus = [
        _menu(choice, label, names, giving_way)
        for label, names, giving_way in MENUS + [(SETTINGS[n].meaning, (n,), ()) for n in others]
        if names[0] in choice.settings
    ]
    return menus[:IN_VIEW] + [replace(menu, folded=True) for menu in menus[IN_VIEW:]]


def _menu(
    choice: Choice, label: str, names: tuple[str, ...], giving_way: tuple[str, ...]
) -> Control:
    now, is_illegal = tuple(choice.settings[name] for name in names), choice.problem()
    offered = [
        values
        for values in itertools.product(*(choice.entry.setting(name).offered for name in names))
        if is_illegal
        or has_legal(choice.changed(**dict(zip(names, values, strict=True))), giving_way)
    ]
    spelled = [list(map(spell, values)) for values in dict.fromkeys([*offered, now])]
    return Control(
        "select",
        ",".join(names),
        label,
        ",".join(map(spell, now)),
        [(",".join(values), " × ".join(values)) for values in spelled],
        "; ".join(f"{name}: {SETTINGS[name].meaning}" for name in names),
        folded=names[0] not in LABELS,
    )
