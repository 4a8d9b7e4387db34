"""Lists the ways in which a program's integers can stand for M, N and K.

Sizes are a matter of naming: one author's `n` is another's `K`. A *size reading* gives an axis to
each of the program's size definitions. The host's allocations rule most readings out, and names
only decide which of the rest is tried first.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..host.steps import HostRun
from ..host.values import Definition, Scalar
from ..shape import Shape
from ..tree.problem import Operand
from .history import Call
from .kernel import Kernel
from .operands import Operands

MAX_READINGS = 24  # that are kept, the likeliest first
MAX_ENUMERATED = 3000  # assignments that are looked at
_TILE_NAME = re.compile(
    r"(?i)tile|block|thread|tpb|warp|chunk|unroll|phase|step|iter|split|^b[mnk]$"
)
_USUAL_NAMES = {  # the axis that a name usually stands for
    "M": re.compile(r"(?i)^_?m_?$|rows?|height"),
    "N": re.compile(r"(?i)^_?n_?$|col|width"),
    "K": re.compile(r"(?i)^_?k_?$|inner|depth|common|shared"),
}
_NOT_A_SIZE = ""  # in place of an axis, for a definition that keeps its own value


@dataclass(frozen=True)
class SizeReading:
    """For the key of each size definition, its axes: "K", or "MNK" for the `n` of a square."""

    axes: Mapping[str, str] = field(default_factory=dict)
    unit: int = 1  # the definitions count tiles of this side, as `steps` in `n = steps * 16`

    @property
    def ties(self) -> list[str]:
        """The groups of axes that must be equal, because one definition stands for each."""
        return sorted({axes for axes in self.axes.values() if len(axes) > 1})

    def fitted(self, shape: Shape) -> Shape:
        """Returns the shape, enlarged so that tied sides are equal."""
        for axes in self.ties * 2:  # twice, since one tie may change a side of another
            longest = max(getattr(shape, axis) for axis in axes)
            shape = shape._replace(**dict.fromkeys(axes, longest))
        return shape

    def values_at(self, shape: Shape) -> dict[str, int]:
        return {key: getattr(shape, axes[0]) // self.unit for key, axes in self.axes.items()}


@dataclass
class SizeCandidates:
    """The definitions in a program that may be sizes, as seen from one launch."""

    primary: list[Definition]  # those that size the matrices, or failing that the kernel's own
    # Others that the kernel sees. Each follows an axis that has its value, or else keeps its value.
    secondary: list[Definition]
    tiles: set[str]  # the keys of the definitions that size a block or a tile
    units: list[int]

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(definition.key for definition in self.primary)


def definitions_in(values: Iterable[object]) -> set[Definition]:
    """Returns every definition that the known numbers among `values` were computed from."""
    return {
        definition
        for value in values
        if isinstance(value, Scalar)
        for definition in value.definitions
    }


def _allocated_sizes(call: Call, name: str) -> list[Scalar]:
    """Returns the byte counts of the buffers and copies that lead to one array parameter."""
    contents = call.contents[name]
    counts = [buffer.bytes for buffer in contents.chain] + [copy.bytes for copy in contents.copies]
    return [count for count in counts if count and count.definitions]


def _sides(call: Call, name: str) -> tuple[Scalar, ...]:
    """Returns the two sides of the array that a parameter is given, or () if it has none."""
    pointer, contents = call.pointers[name], call.contents[name]
    if len(pointer.sides) == 2:
        return pointer.sides
    sides = contents.origin.sides  # it was made 2D and then flattened
    if len(sides) != 2:
        return ()
    return sides[::-1] if contents.is_reordered else sides


def _roots(definitions: set[Definition], tiles: set[str]) -> list[Definition]:
    """Returns the definitions that are not tiles and are computed from nothing but tiles."""
    roots = {
        definition.key: definition
        for definition in sorted(definitions, key=lambda d: (d.line, d.key, d.value))
        if definition.key not in tiles and all(parent.key in tiles for parent in definition.parents)
    }
    return list(roots.values())


def size_candidates(kernel: Kernel, call: Call, run: HostRun, given: set[str]) -> SizeCandidates:
    """Finds the definitions that may be sizes. The user has set the names in `given`."""
    launch = call.launch
    arguments = [value for name, value in launch.arguments.items() if name not in given]
    constants = {name: value for name, value in launch.constants.items() if name not in given}
    sides = [side for name in kernel.ranks for side in _sides(call, name)]
    by_array = [
        definitions_in([*_allocated_sizes(call, name), *_sides(call, name)])
        for name in kernel.ranks
    ]
    allocated = set().union(*by_array)
    seen = definitions_in([*arguments, *constants.values(), *sides, *launch.grid])
    tiles = _tile_keys(kernel, call, allocated, seen)
    tiles |= {definition.key for definition in allocated | seen if definition.name in given}

    primary = []
    for root in _roots(allocated, tiles):
        # A size appears in two of the matrices. A byte count that the kernel never sees, such as
        # `bytes = 4096`, appears in one or in all three.
        if root in seen or sum(root in definitions for definitions in by_array) == 2:
            primary.append(root)
    used_as_sizes = [value for name, value in constants.items() if name in kernel.extents]
    others = _roots(definitions_in([*arguments, *used_as_sizes, *constants.values()]), tiles)
    others = [definition for definition in others if definition not in primary]
    if not primary:
        surely_sizes = definitions_in(arguments)
        primary = [d for d in others if d in surely_sizes or _is_a_size_letter(d.name)]
        if len(primary) < 3 and not kernel.reads_array_shapes:
            extents = definitions_in(used_as_sizes)
            primary += [d for d in others if d in extents and d not in primary]
    if 1 < len(primary) < 3 or (primary and not allocated):
        # A size that the program defines and then forgets must not pass for a square matrix.
        lines = {definition.line for definition in primary}
        for definition in _roots(set(run.definitions), tiles):
            is_beside = any(abs(definition.line - line) <= 2 for line in lines)
            is_new = all(definition.name != other.name for other in primary)
            if is_beside and is_new and _is_a_size_letter(definition.name) and len(primary) < 3:
                primary.append(definition)
    in_grid = _roots(definitions_in(launch.grid), tiles)
    secondary = [d for d in dict.fromkeys([*others, *in_grid]) if d not in primary]
    units = {definition.value for definition in allocated if definition.key in tiles}
    return SizeCandidates(primary, secondary, tiles, [1, *sorted(units - {0, 1})])


def _is_a_size_letter(name: str) -> bool:
    return name.strip("_").upper() in ("M", "N", "K")


def _tile_keys(
    kernel: Kernel, call: Call, allocated: set[Definition], seen: set[Definition]
) -> set[str]:
    """Returns the keys of the definitions that size a block, a tile or a thread's work."""
    launch = call.launch
    tile_names = {*kernel.array_sides, *kernel.outline.template_parameters}
    in_tiles = [value for name, value in launch.constants.items() if name in tile_names]
    suspects = definitions_in([*launch.block, launch.shared_bytes, *in_tiles])
    suspects |= {d for d in allocated | seen if is_named_like_a_tile(d.name) and not d.parents}
    return {
        suspect.key
        for suspect in suspects
        if not _is_size_after_all(suspect, kernel, call, allocated, seen)
    }


def _is_size_after_all(
    suspect: Definition,
    kernel: Kernel,
    call: Call,
    allocated: set[Definition],
    seen: set[Definition],
) -> bool:
    """Returns whether a definition that sizes a block or an array is a side of a matrix too."""
    if is_named_like_a_tile(suspect.name):
        return False
    if suspect in allocated:
        # With `N = 4 * T`, the size is N. With `dim3 block(N, N)` and `cells = N * N`, it is N too.
        aliases = (suspect.value, suspect.value**2)
        return not any(
            suspect in other.parents and other.value not in aliases for other in allocated & seen
        )
    if allocated:
        return False
    if suspect in definitions_in(call.launch.arguments.values()):
        return True
    letters = [name for name in call.launch.constants if _is_a_size_letter(name)]
    is_extent = suspect.name in kernel.extents and suspect.name not in kernel.array_sides
    return suspect.name in letters and (is_extent or len(letters) == 3)


def is_named_like_a_tile(name: str) -> bool:
    return bool(_TILE_NAME.search(name))


def is_named_like_a_size(name: str) -> bool:
    return any(pattern.search(name) for pattern in _USUAL_NAMES.values())


def size_readings(
    kernel: Kernel, call: Call, operands: Operands, candidates: SizeCandidates
) -> tuple[int, list[SizeReading]]:
    """Returns the readings that fit the allocations best, and how many allocations they miss."""
    evidence = _evidence(call, operands, candidates)
    # A kernel that asks its arrays for their sides needs no definition for each axis.
    axes_are_free = kernel.reads_array_shapes and not evidence
    pins = _pins(call, operands, candidates, has_evidence=bool(evidence))
    assignments = _assignments(candidates.primary, pins, axes_are_free)
    scored = [
        (_misfits(axes, evidence), axes) for axes in itertools.islice(assignments, MAX_ENUMERATED)
    ]
    fewest = min((misfits for misfits, _ in scored), default=1)
    if (fewest or not scored) and _may_be_square(candidates.primary):
        fewest, scored = 0, [(0, dict.fromkeys(candidates.keys, "MNK"))]
    best = [axes for misfits, axes in scored if misfits == fewest] or [{}]
    best.sort(key=lambda axes: -_likelihood(candidates.primary, axes))
    readings = []
    for axes in best:
        for secondary in _secondary_axes(candidates, axes):
            unit = _unit(call, candidates, axes)
            readings.append(SizeReading({**axes, **secondary}, unit))
    return fewest, readings[:MAX_READINGS]


def _evidence(
    call: Call, operands: Operands, candidates: SizeCandidates
) -> list[tuple[set[str], set[str]]]:
    """Pairs the keys that each allocation or side is computed from with the axes that it needs."""
    evidence = []
    for name, operand in operands.by_parameter.items():
        sized = [(size, operand.axes) for size in _allocated_sizes(call, name)]
        sized += zip(_sides(call, name), operand.axes, strict=False)
        for size, axes in sized:
            keys = {definition.key for definition in size.definitions} & candidates.keys
            if keys:
                evidence.append((keys, set(axes)))
    return evidence


def _misfits(axes: Mapping[str, str], evidence: list[tuple[set[str], set[str]]]) -> int:
    """Counts the allocations that are not computed from exactly the axes that they need."""
    count = 0
    for keys, needed in evidence:
        covered = {axis for key in keys for axis in axes[key]}
        has_stray = any(not needed & set(axes[key]) for key in keys)
        if has_stray or not needed <= covered:
            count += 1
    return count


def _pins(
    call: Call, operands: Operands, candidates: SizeCandidates, has_evidence: bool
) -> dict[str, str]:
    """Returns the axes that need no search: the sides of a caller's array, and `numARows`."""
    pins: dict[str, str] = {}
    for name, operand in operands.by_parameter.items():
        if call.contents[name].origin.is_callers:
            for side, axis in zip(_sides(call, name), operand.axes, strict=False):
                roots = _roots(set(side.definitions), candidates.tiles)
                if len(roots) == 1 and roots[0].is_open:
                    pins.setdefault(roots[0].key, axis)
    if not has_evidence:
        for definition in candidates.primary:
            if axis := _axis_in_name(definition.name, operands.by_parameter):
                pins[definition.key] = axis
    return pins


def _axis_in_name(name: str, operands: Mapping[str, Operand]) -> str:
    """Returns the axis that a name such as numARows, wB or lda spells out, or ""."""
    plain = re.sub(r"^(num|n(?=rows|cols))|_|of|mat(rix)?", "", name.lower())
    for array, operand in operands.items():
        bare = re.sub("_|elements$|data$", "", array.lower())
        matrix = f"({operand.role.lower()}|{re.escape(bare)})"
        for position, side in enumerate(["(n?rows?|height|h)", "(n?cols?|columns?|width|w)"]):
            if re.fullmatch(f"{matrix}{side}|{side}{matrix}", plain):
                return "" if operand.is_transposed else operand.axes[position]
        if re.fullmatch(f"ld{matrix}|{matrix}stride", plain):
            return operand.axes[1]
    return ""


def _assignments(
    sizes: list[Definition], pins: Mapping[str, str], axes_are_free: bool
) -> Iterator[dict[str, str]]:
    """Yields each way to give the sizes axes, with as few sides tied together as can be."""
    keys = [size.key for size in sizes]
    for choice in itertools.product(*(pins.get(key, "MNK") for key in keys)):
        axes = dict(zip(keys, choice, strict=True))
        missing = [axis for axis in "MNK" if axis not in choice]
        is_pinned = all(key in pins for key in keys)
        if not _values_agree(sizes, axes):
            continue
        if 3 - len(missing) < min(3, len(keys)) and not is_pinned:
            continue  # two sizes share an axis, while another axis has none
        if axes_are_free or not missing or not keys:
            yield axes
        if missing and (not axes_are_free or len(keys) == 1):
            for stand_ins in itertools.product(keys, repeat=len(missing)):
                tied = dict(axes)
                for axis, key in zip(missing, stand_ins, strict=True):
                    tied[key] = "".join(a for a in "MNK" if a in tied[key] + axis)
                if all(tied[key][0] == axes[key] or key in pins for key in keys):  # each tie once
                    yield tied


def _values_agree(sizes: list[Definition], axes: Mapping[str, str]) -> bool:
    """Returns whether the sizes that share an axis have the same value in the text."""
    fixed = {(axes[size.key], size.value) for size in sizes if not size.is_open}
    return len(fixed) == len({axis for axis, _ in fixed})


def _may_be_square(sizes: list[Definition]) -> bool:
    """Returns whether several equal sizes, such as WIDTH and HEIGHT, may all mean one side."""
    named = [size for size in sizes if not size.name.isdigit()]
    return len({size.value for size in sizes}) == 1 and len(named) < 3


def _likelihood(sizes: list[Definition], axes: Mapping[str, str]) -> int:
    """Scores a reading by how many sizes have the axis that their names usually have."""
    score = 0
    for size in sizes:
        for axis in axes.get(size.key, ""):
            if _USUAL_NAMES[axis].search(size.name):
                score += 2
        score -= len(axes.get(size.key, "")) - 1
    return score


def _secondary_axes(
    candidates: SizeCandidates, axes: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """Yields the ways in which the secondary definitions can follow the primary ones."""
    options = []
    for definition in candidates.secondary:
        followed = [
            axes[size.key]
            for size in candidates.primary
            if size.key in axes
            and size.value == definition.value
            and size.is_open == definition.is_open
        ]
        followed = sorted(
            dict.fromkeys(followed),
            key=lambda axis: -_likelihood([definition], {definition.key: axis}),
        )
        options.append([*followed, _NOT_A_SIZE])
    for choice in itertools.islice(itertools.product(*options), MAX_READINGS):
        pairs = zip(candidates.secondary, choice, strict=True)
        yield {definition.key: axis for definition, axis in pairs if axis != _NOT_A_SIZE}


def _unit(call: Call, candidates: SizeCandidates, axes: Mapping[str, str]) -> int:
    """Returns the side of a tile if the sizes count tiles, as in `n = steps * TILE`, or else 1."""
    counts = {size.value for size in candidates.primary}
    sides = {side.value for name in call.pointers for side in _sides(call, name)}
    passed = {value.value for value in call.launch.arguments.values() if isinstance(value, Scalar)}
    for unit in candidates.units:
        if (sides or passed) and {count * unit for count in counts} <= (sides or passed):
            return unit
    return 1
