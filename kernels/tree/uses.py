"""Infers what a kernel's arrays and size parameters mean, from how its indices use them.

It reads the summaries that `flow.py` makes, in which an integer varies with *sources*: positions of
threads and blocks, and loops. A loop that both inputs' indices vary with, and the output's do not,
runs along K. Each input's other index is its *outer* index, which runs along M or N.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .binding import Launch
from .flow import (
    LOOP_PREFIX,
    QUOTIENT,
    REMAINDER,
    SQUARED,
    AbstractInteger,
    AbstractView,
    FlowAnalysis,
    Limit,
    Names,
    Occurrences,
)

# A thread may load one place and compute another, so threadIdx is weak evidence of which input an
# integer indexes. A block's position or a loop is strong evidence, and outweighs all three axes.
_WEAK_EVIDENCE = 1
_STRONG_EVIDENCE = 4


@dataclass
class Uses(Occurrences):
    """What was inferred about a kernel.

    A *name* is a parameter, a constant or a size such as "A.shape[0]".
    An *extent* is "K", or an input's name, which stands for the length of that input's outer index.
    """

    # For each input, the axis that runs along K: 0 or 1, as if a flat array were [major, minor].
    k_axis: dict[str, int] = field(default_factory=dict)
    leads_output: str = ""  # the input whose outer index is the output's first index
    # For each name of a size, the extents that it is used as.
    counts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # For each name that counts the steps along K, the name that gives the depth of one step.
    steps_of: dict[str, str] = field(default_factory=dict)
    chunks: set[str] = field(default_factory=set)  # names for the share of K of each blockIdx.z
    lines: dict[str, int] = field(default_factory=dict)  # the first line that shows a name's use
    # Every use of a name as an extent: the name, the extent and the line.
    bounds: list[tuple[str, str, int]] = field(default_factory=list)


class _MatrixAccess(NamedTuple):
    """An access to a matrix, as `array[major, minor]` or `array[major * stride + minor]`."""

    array: str
    major: AbstractInteger
    minor: AbstractInteger
    stride: Names  # the one name of the stride, or empty if the array is 2D or none was found
    line: int

    @property
    def sources(self) -> Names:
        return self.major.sources | self.minor.sources


def uses_of(launch: Launch) -> Uses:
    """Analyses a kernel. Extents are inferred only if it reads two matrices and writes one."""
    flow = FlowAnalysis(launch)
    uses = Uses(**vars(flow.occurrences))
    for limit in flow.limits:
        if len(limit.bound.names) == 1:  # in `i * TILE < n`, TILE sizes a tile
            uses.tiles |= limit.value.multipliers
    parameters = {number.name for number in launch.binding.numbers}
    accesses = [_matrix_access(view, line, uses.tiles, parameters) for view, line in flow.accesses]
    arrays = dict.fromkeys(access.array for access in accesses)
    inputs = [array for array in arrays if array not in uses.stored]
    if len(inputs) == 2 and len(uses.stored) == 1:
        inference = _ExtentInference(uses, accesses, inputs)
        inference.read_input_axes()
        inference.read_strides()
        for limit in flow.limits:
            if limit.value.terms and not limit.bound.terms:
                inference.read_limit(limit)
    return uses


class _ExtentInference:
    """Fills in `uses` for a kernel that has two inputs and one output."""

    def __init__(self, uses: Uses, accesses: list[_MatrixAccess], inputs: list[str]) -> None:
        self.uses = uses
        self.accesses = accesses
        self.inputs = inputs
        self.k_loops = _loops_along_k(accesses, inputs, output=uses.stored[0])
        # The sources that each input's outer index varies with.
        self.outer_sources: dict[str, set[str]] = {array: set() for array in inputs}

    def read_input_axes(self) -> None:
        """Finds which index of each input runs along K, and what the outer index varies with."""
        for access in self.accesses:
            major_is_k = bool(access.major.sources & self.k_loops)
            minor_is_k = bool(access.minor.sources & self.k_loops)
            if access.array not in self.inputs or major_is_k == minor_is_k:
                continue
            k_index = access.major if major_is_k else access.minor
            outer_index = access.minor if major_is_k else access.major
            self.uses.k_axis.setdefault(access.array, 0 if major_is_k else 1)
            self.outer_sources[access.array] |= outer_index.sources
            for term in k_index.terms:
                if term.source == "blockIdx.z" and len(term.multipliers) == 1:
                    self.uses.chunks |= term.multipliers

    def read_strides(self) -> None:
        """Takes each stride as the extent of its minor index, and finds `leads_output`."""
        for access in self.accesses:
            self._record_extent(access.stride, access.minor, access.line)
            if access.array in self.uses.stored and not self.uses.leads_output:
                extent = self._extent_of(access.major)
                if extent in self.inputs:
                    self.uses.leads_output = extent

    def read_limit(self, limit: Limit) -> None:
        """Infers the meaning of a bound that does not vary, from the integer that it limits."""
        value, bound, line, is_trip_count = limit
        match list(bound.names):
            case [name] if "gridDim" in name and self._extent_of(value) == "K":
                self.uses.bounds.append((name, "K", line))
        names = frozenset(filter(_may_be_size, bound.names))
        if len(names) > 1:
            names -= self.uses.tiles
        if len(names) != 1:
            return
        [name] = names
        if SQUARED in bound.names and self._is_cell_number(value):
            self.uses.counts[name].update(self.inputs)  # `cell < n * n` makes n both M and N
        depths = self._step_depths(value)
        if is_trip_count and len(depths) == 1:
            self.uses.steps_of[name] = depths.pop()
            self.uses.lines.setdefault(name, line)
        else:
            self._record_extent(names, value, line)

    def _is_cell_number(self, value: AbstractInteger) -> bool:
        """Returns whether an integer numbers C's cells: its remainder is an input's outer index."""
        remainders = {source + REMAINDER for source in value.sources}
        return any(remainders & sources for sources in self.outer_sources.values())

    def _step_depths(self, counter: AbstractInteger) -> set[str]:
        """Returns the names, other than strides, that multiply a K loop's counter in any index."""
        loops = counter.sources & self.k_loops
        depths: set[str] = set()
        for access in self.accesses:
            for term in access.major.terms | access.minor.terms:
                if term.source in loops:
                    depths |= term.multipliers - access.stride
        return depths

    def _record_extent(self, names: Names, index: AbstractInteger, line: int) -> None:
        """Records that a single name is the extent of an index, if that extent can be told."""
        extent = self._extent_of(index)
        if len(names) == 1 and extent:
            [name] = names
            self.uses.counts[name].add(extent)
            self.uses.bounds.append((name, extent, line))
            self.uses.lines.setdefault(name, line)

    def _extent_of(self, index: AbstractInteger) -> str:
        """Returns the extent that an index runs along, or "" if the evidence is unclear."""
        if index.sources & self.k_loops:
            return "K"
        first, second = (
            _evidence(index.sources & self.outer_sources[array]) for array in self.inputs
        )
        if first == second or max(first, second) < _STRONG_EVIDENCE:
            return ""
        return self.inputs[0] if first > second else self.inputs[1]


def _evidence(sources: Names) -> int:
    """Weighs the sources that an integer shares with an input's outer index."""
    return sum(
        _WEAK_EVIDENCE if source.startswith("threadIdx") else _STRONG_EVIDENCE for source in sources
    )


def _loops_along_k(accesses: list[_MatrixAccess], inputs: list[str], output: str) -> set[str]:
    """Returns the loops that index both inputs and do not index the output."""
    sources_by_array: dict[str, set[str]] = defaultdict(set)
    for access in accesses:
        for source in access.sources:
            sources_by_array[access.array].add(source.rstrip(QUOTIENT + REMAINDER))
    in_both_inputs = sources_by_array[inputs[0]] & sources_by_array[inputs[1]]
    candidates = in_both_inputs - sources_by_array[output]
    loops = {source for source in candidates if source.startswith(LOOP_PREFIX)}
    # A loop whose counter is only ever divided is probably one that loads a tile.
    undivided = loops & {source for access in accesses for source in access.sources}
    return undivided or loops


def _may_be_size(name: str) -> bool:
    """Returns whether a name could be M, N or K, as a literal or `blockDim.x` cannot."""
    return not name.isdigit() and "Dim" not in name


def _matrix_access(
    view: AbstractView, line: int, tiles: set[str], parameters: set[str]
) -> _MatrixAccess:
    """Splits an access into two indices, guessing the stride if the matrix is flat."""
    if len(view.indices) == 2:
        major, minor = view.indices
        return _MatrixAccess(view.array, major, minor, stride=frozenset(), line=line)
    terms = view.indices[0].terms
    frequency = Counter(name for term in terms for name in term.multipliers if _may_be_size(name))

    # The likeliest stride is no tile's size, is a parameter, and multiplies the most terms.
    def plausibility(name: str) -> tuple[bool, bool, int]:
        return name not in tiles, name in parameters, frequency[name]

    stride: Names = frozenset()
    if frequency:
        stride = frozenset({max(sorted(frequency), key=plausibility)})
    major_terms = frozenset(term for term in terms if stride & term.multipliers)
    major = AbstractInteger(major_terms)
    minor = AbstractInteger(terms - major_terms)
    return _MatrixAccess(view.array, major, minor, stride, line)
