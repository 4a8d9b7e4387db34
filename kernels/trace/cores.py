"""Interprets the matrix instructions `ldmatrix` and `mma.m16n8k16`.

Each involves a whole warp. A small matrix is spread over the warp's lanes, and one lane's share of
it is a *fragment*. `mma` adds the product of a 16 x 16 A and a 16 x 8 B to a 16 x 8 C.

A value's provenance is its *origin*, the element of A or B that it is a copy of, and its
*derivation*, the record of how it was computed. The machine may track either (see machine.py).
"""

from collections.abc import Callable

import numpy as np

from ..model.access import LANES, Ints
from ..refusal import Refusal
from ..tree.operations import ADD, MULTIPLY, Operation
from ..tree.types import FLOAT32, Type
from .events import Fragments
from .lineage import Shuffled
from .machine import Machine
from .memory import View
from .values import Data, Mask, Value, derivation_of, origin_of, plain

INSTRUCTION_DEPTH = 16  # the values of k that one `mma` covers
PRODUCTS_PER_LANE = 16 * 8 * INSTRUCTION_DEPTH // LANES  # one lane's share of an `mma`'s multiplies
# The interpreter's function that applies an operation to operands, given the result's type.
Apply = Callable[[Operation, list[Value], Type, Mask], Value]

# In the tables below, entry [lane, n] describes the nth value of that lane's fragment.
_LANE = np.arange(LANES)[:, None]
_NTH = np.arange(8)
# In an 8 x 8 piece of a matrix, four lanes share each row, and each holds a pair of neighbours.
_PIECE = _NTH // 2  # which piece the nth value lies in
_ROW_IN_PIECE = _LANE // 4
_COLUMN_IN_PIECE = _LANE % 4 * 2 + _NTH % 2
# The layouts of the fragments, each as a table of rows and a table of columns. B's pieces are
# transposed, and a fragment of B or C has only four values.
A_LAYOUT = _ROW_IN_PIECE + _PIECE % 2 * 8, _COLUMN_IN_PIECE + _PIECE // 2 * 8
B_LAYOUT = (_COLUMN_IN_PIECE + _PIECE * 8)[:, :4], np.repeat(_ROW_IN_PIECE, 4, axis=1)
C_LAYOUT = A_LAYOUT[0][:, :4], A_LAYOUT[1][:, :4]

# The shuffle that each form of `ldmatrix` applies, after lane 8p + r has loaded row r of piece p.
# Each is a table of `sources` for `shuffle`.
LDMATRIX_SHUFFLES = {
    "load_fragments": (_PIECE * 8 + _ROW_IN_PIECE) * 8 + _COLUMN_IN_PIECE,
    "load_transposed": (_PIECE * 8 + _COLUMN_IN_PIECE) * 8 + _ROW_IN_PIECE,
}


def _inverse(layout: tuple[Ints, Ints]) -> Ints:
    """Inverts a layout: entry [row, column] is that element's number among the warp's values."""
    numbers = np.zeros([axis.max() + 1 for axis in layout], np.int64)
    numbers[layout] = np.arange(numbers.size).reshape(LANES, -1)
    return numbers


_SOURCES_IN_A = _inverse(A_LAYOUT)
_SOURCES_IN_B = _inverse(B_LAYOUT)


def check(machine: Machine, operation: Operation, fragments: list[View], mask: Mask) -> None:
    """Refuses a matrix instruction whose fragments are malformed, or that some lanes skip."""
    for view, (_, size) in zip(fragments, operation.fragments, strict=True):
        if type(view.offset) is not int or view.offset % size or view.strides[-1] != 1:
            raise Refusal(f"{operation.name} needs the same {size} aligned registers in each lane.")
        if np.prod(view.shape) != size:
            raise Refusal(f"{operation.name} needs a fragment of {size} values here.")
    # `lanes` gives a row for each warp, with the address in each active lane and -1 in the others.
    is_active = machine.threads.lanes(address=0, mask=mask) == 0
    if (is_active.any(axis=1) != is_active.all(axis=1)).any():
        raise Refusal(f"All 32 lanes of a warp must reach {operation.name} together.")


def shuffle(machine: Machine, values: list[Value], sources: Ints) -> list[Value]:
    """Shuffles values between the lanes of each warp, together with their provenance.

    Every lane offers `values`, and the warp's values are numbered lane after lane. A lane's nth
    result is the value whose number is `sources[lane, n]`.
    """
    threads = machine.threads

    def shuffled(offered: list[Value]) -> np.ndarray:
        by_thread = np.stack([threads.spread(value) for value in offered], axis=-1)
        by_warp = by_thread.reshape(-1, LANES * len(offered))
        return np.moveaxis(by_warp[:, sources.T], 1, 0).reshape(-1, *threads.shape)

    results = [Data(number) for number in shuffled([plain(value) for value in values])]
    if machine.follows_origins:
        origins = shuffled([origin_of(value) for value in values])
        for result, origin in zip(results, origins, strict=True):
            result.origin = origin
    if machine.lineage:
        derivations = [derivation_of(value) for value in values]
        for i, result in enumerate(results):
            result.derivation = Shuffled(derivations, sources[:, i])
    return results


def multiply(machine: Machine, apply: Apply, fragments: list[View], mask: Mask) -> None:
    """Interprets `mma` on the fragments of C, A and B, as ordinary multiplies and adds.

    Each lane fetches the two rows of A and the two columns of B that its 2 x 2 sums need.
    """
    sums, of_a, of_b = (machine.load(view, mask, int(np.prod(view.shape))) for view in fragments)
    if machine.follows_origins:
        origins_of_a = [origin_of(value) for value in of_a]
        origins_of_b = [origin_of(value) for value in of_b]
        machine.emit(Fragments(machine.line, machine.shown_line, mask, origins_of_a, origins_of_b))
    rows_of_c, columns_of_c = C_LAYOUT
    # A lane's sums 0 and 2 lie in its two rows, and its sums 0 and 1 in its two columns.
    rows = [shuffle(machine, of_a, _SOURCES_IN_A[rows_of_c[:, i]]) for i in (0, 2)]
    columns = [shuffle(machine, of_b, _SOURCES_IN_B.T[columns_of_c[:, i]]) for i in (0, 1)]
    for k in range(INSTRUCTION_DEPTH):
        for i in range(4):
            product = apply(MULTIPLY, [rows[i // 2][k], columns[i % 2][k]], FLOAT32, mask)
            sums[i] = apply(ADD, [sums[i], product], FLOAT32, mask)
    machine.store(fragments[0], sums, mask)
