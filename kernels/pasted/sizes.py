"""Decides which of M, N and K each size in a pasted kernel stands for.

What the host passes counts first. After that come the size's name and the kernel's use of it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ..message import (
    Line,
    Message,
)
from ..source.terms import Term
from ..tree.binding import Launch
from ..tree.problem import Operand
from ..tree.uses import Uses
from .passed import UNLIKE, Passed, as_written

_TILE_LIKE = r"(?i)tile|block|thread|tpb|warp|chunk|unroll"


@dataclass
class Sizes:
    """The value chosen for each of a kernel's sizes, and the reason to show for it."""

    # By name: the value, such as "M" or a host's formula, and the words for where it came from.
    values: dict[str, tuple[str | Term, str]] = field(default_factory=dict)
    # The names that each serve for several sides, as `n` does in a kernel for square matrices.
    ties: dict[str, set[str]] = field(default_factory=dict)
    bound_by_name: set[str] = field(default_factory=set)

    def bind_by_name(self, name: str, axis: str) -> None:
        self.values[name] = axis, "by name"
        self.bound_by_name.add(name)


def bind_sizes(
    draft: Launch,
    uses: Uses,
    passed: Passed,
    operands: dict[str, Operand],
    given: dict[str, str],
    follows: Callable[[str, Sizes], bool],
) -> Sizes:
    """Chooses a value for each size parameter and constant that the user has not set in `given`.

    `follows` says whether a constant is worked out from the sizes bound so far. Such a constant
    needs no value of its own.
    """
    axis_of = {"K": "K"} | {
        name: "M" if operand.role == "A" else "N" for name, operand in operands.items()
    }
    used = {n: {axis_of[c] for c in counted} for n, counted in uses.counts.items() if "." not in n}
    parameters = [n.name for n in draft.binding.numbers if not n.is_factor]
    held = {**passed.launch.names, **{name: passed.arguments.get(name) for name in parameters}}
    constants = [
        name
        for name in dict.fromkeys([*"MNK", *used])
        if name not in parameters
        and name in uses.mentioned
        and (name in "MNK" or name not in uses.tiles)
        and name in used
        and (
            len(used[name]) > 1 or passed.axes_of(held.get(name)) or not re.search(_TILE_LIKE, name)
        )
    ]
    open_names = [name for name in (*parameters, *constants) if name not in given]
    sizes, line = Sizes(), passed.launch.line
    for name in open_names:
        value = held.get(name)
        if len(axes := passed.axes_of(value)) == 1:
            sizes.values[name] = (
                min(axes),
                Message("as the host passes it to ", Line(line)) if line else "as the host has it",
            )
        elif name in constants and name not in "MNK" and follows(name, sizes):
            continue
        elif isinstance(value, Term) and passed.follows_shape(value) and passed.at(UNLIKE, value):
            sizes.values[name] = value, Message("as ", Line(line), " passes it")
        elif described := _axis_by_name(name, operands):
            sizes.bind_by_name(name, described)
        elif name in used:
            sizes.values[name] = "", Message("by use on ", Line(uses.lines[name]))
        elif name.upper() in "MNK" and name not in uses.tiles:
            sizes.bind_by_name(name, name.upper())
    if set("MNK") <= uses.mentioned and len(set("MNK") & uses.tiles) < 2:
        for axis in sorted(set("MNK") - {*parameters, *sizes.values, *given}):
            sizes.bind_by_name(axis, axis)  # even if, as with whole rows, it sizes an array
    is_flat = len(draft.binding.matrices["A"].shape) == 1
    _settle_by_use(sizes, used, passed, is_flat, _spare_axes(passed, uses))
    for name, (value, _) in sizes.values.items():
        if isinstance(value, str):
            passed.adopt(held.get(name), sizes.ties.get(name, {value}))
    for axis in set("MNK") - uses.tiles - set().union(*passed.axes.values()):
        passed.adopt(passed.launch.names.get(axis), {axis})
    for name, value in passed.launch.names.items():  # such as n, where the kernel has n // 16
        if (axes := passed.axes_of(value)) and name not in {*sizes.values, *given, *parameters}:
            sizes.values[name] = min(axes), ""  # K, if it may be
    for name, depth in uses.steps_of.items():
        step = int(depth) if depth.isdigit() else as_written(held.get(depth))
        is_size = name in parameters or held.get(name) in passed.multiples
        if type(step) is int and is_size and name not in {*sizes.values, *given}:
            sizes.values[name] = (
                f"(K + {step - 1}) // {step}",
                Message("by use on ", Line(uses.lines[name])),
            )
    for name in (n for n in "MNK" if n in uses.tiles and n not in {*used, *sizes.values, *given}):
        if number := as_written(held.get(name)):  # a tile's side, whatever it is called
            sizes.values[name] = str(number), ""
    return sizes


def _settle_by_use(
    sizes: Sizes, used: dict[str, set[str]], passed: Passed, is_flat: bool, spare: set[str]
) -> None:
    """Gives an axis to each size that still has none, from the loops and guards that it limits.

    It also fills in `sizes.ties`, for a name that serves for several sides.
    """
    lettered = [name for name in sizes.values if name.upper() in "MNK"]
    by_use = [name for name, (value, _) in sizes.values.items() if value == ""]
    # With M first and N limiting the rows, only the guard says that they are meant that way round.
    is_suspect = (
        not is_flat and len(lettered) > 1 and lettered[0] in "Mm" and used.get(lettered[0]) == {"N"}
    )
    is_mixed = len(lettered) == 3 and any(len(used.get(name, "")) != 1 for name in lettered)
    for name in by_use:
        if name in lettered and (is_suspect or is_mixed):
            sizes.bind_by_name(name, name.upper())
        elif len(used[name]) == 1:
            sizes.values[name] = min(used[name]), sizes.values[name][1]
    for name, (value, why) in sizes.values.items():
        others = {
            other for n, (other, _) in sizes.values.items() if n != name and sizes.values[n][1]
        }
        axes = {
            a
            for a in "MNK"
            if a == value or (a in used.get(name, ()) and a not in {*others, *spare})
        }
        if value == "":
            sizes.values[name] = in_order(axes or used[name])[0], why
        # One name may serve for several sides, unless the host makes those sides differ.
        is_lone = len(lettered) < 3 and name not in sizes.bound_by_name
        if len(axes) > 1 and is_lone and len({passed.own[a] for a in axes if a in passed.own}) < 2:
            sizes.ties[name] = axes


def _spare_axes(passed: Passed, uses: Uses) -> set[str]:
    """Returns the axes for which the host has a constant that the kernel never mentions."""
    names = (
        n for n, held in passed.launch.names.items() if as_written(held) and n not in uses.mentioned
    )
    words = {
        "M": "(?i)(n|num)?_?rows",
        "N": "(?i)(n|num)?_?col(umn)?s",
        "K": "(?i)inner|depth|common",
    }
    return {axis for name in names for axis in words if re.fullmatch(words[axis], name)}


def in_order(axes: set[str]) -> list[str]:
    """Returns the axes in the order M, N, K."""
    return [axis for axis in "MNK" if axis in axes]


def _axis_by_name(name: str, operands: dict[str, Operand]) -> str:
    """Returns the axis that a name such as numARows, wB or lda describes, or an empty string."""
    plain = re.sub(r"^(num|n(?=rows|cols))|_|of|mat(rix)?", "", name.lower())
    for array, operand in operands.items():
        bare = re.sub("_|elements$|data$", "", array.lower())
        own = f"({operand.role.lower()}|{re.escape(bare)})"
        for axis, words in enumerate(["(n?rows?|height|h)", "(n?cols?|columns?|width|w)"]):
            if re.fullmatch(f"{own}{words}|{words}{own}", plain):
                return "" if operand.is_transposed else operand.axes[axis]
        if re.fullmatch(f"ld{own}|{own}stride", plain):
            return operand.axes[1]
    return ""
