"""What the matrix instructions do. Each involves a whole warp, whose lanes exchange values."""

from collections.abc import Callable

import numpy as np

from tilescope.kernels.model.access import LANES, Ints
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.trace.events import Fragments
from tilescope.kernels.trace.lineage import Dealt
from tilescope.kernels.trace.machine import Machine
from tilescope.kernels.trace.memory import View
from tilescope.kernels.trace.values import Data, Mask, Value, making_of, origin_of, plain
from tilescope.kernels.tree.operations import ADD, MULTIPLY, Operation
from tilescope.kernels.tree.types import FLOAT32, Type

INSTRUCTION_DEPTH = 16  # values of k
PRODUCTS_A_LANE = 16 * 8 * INSTRUCTION_DEPTH // LANES
Apply = Callable[[Operation, list[Value], Type, Mask], Value]

# Lanes stand in 8 rows of 4, and each holds pairs of neighbours. These give the row and the
# column of a lane's nth value, with a row for each lane and a column for each n.
_LANE, _N = np.arange(LANES)[:, None], np.arange(8)
_ROW, _PAIR = _LANE // 4, _LANE % 4 * 2 + _N % 2
OF_A = _ROW + _N // 2 % 2 * 8, _PAIR + _N // 4 * 8
OF_B = (_PAIR + _N // 2 * 8)[:, :4], np.repeat(_ROW, 4, axis=1)
OF_C = OF_A[0][:, :4], OF_A[1][:, :4]

# ldmatrix: lanes 8m to 8m + 7 name the rows of an 8 x 8 piece, and pair m of each lane is from it.
DEALS = {
    "load_fragments": (_N // 2 * 8 + _ROW) * 8 + _PAIR,
    "load_transposed": (_N // 2 * 8 + _PAIR) * 8 + _ROW,
}


def _holders(places: tuple[Ints, Ints]) -> Ints:
    """For each row and column, where it is among the warp's values, lane after lane."""
    found = np.zeros([axis.max() + 1 for axis in places], np.int64)
    found[places] = np.arange(found.size).reshape(LANES, -1)
    return found


_IN_A, _IN_B = _holders(OF_A), _holders(OF_B)


def check(machine: Machine, operation: Operation, fragments: list[View], mask: Mask) -> None:
    for view, (_, size) in zip(fragments, operation.fragments, strict=True):
        if type(view.offset) is not int or view.offset % size or view.strides[-1] != 1:
            raise Refusal(f"{operation.name} needs the same {size} aligned registers in each lane.")
        if np.prod(view.shape) != size:
            raise Refusal(f"{operation.name} needs a fragment of {size} values here.")
    lanes = machine.threads.lanes(0, mask) == 0
    if (lanes.any(axis=1) != lanes.all(axis=1)).any():
        raise Refusal(f"All 32 lanes of a warp must reach {operation.name} together.")


def dealt(machine: Machine, values: list[Value], deal: Ints) -> list[Value]:
    """Each lane gets those of the warp's values that its row of `deal` names."""
    threads = machine.threads

    def exchanged(each: list[Value]) -> np.ndarray:
        pooled = np.stack(list(map(threads.spread, each)), -1).reshape(-1, LANES * len(each))
        return np.moveaxis(pooled[:, deal.T], 1, 0).reshape(-1, *threads.shape)

    numbers = exchanged(list(map(plain, values)))
    origins = exchanged(list(map(origin_of, values))) if machine.follows_origins else None
    parts = list(map(making_of, values))
    return [
        Data(
            number,
            None if origins is None else origins[n],
            made=machine.lineage and Dealt(parts, deal[:, n]),
        )
        for n, number in enumerate(numbers)
    ]


def multiply(machine: Machine, apply: Apply, fragments: list[View], mask: Mask) -> None:
    """As if each lane fetched the two rows of A and two columns of B that its four sums need."""
    sums, a, b = (machine.load(view, mask, int(np.prod(view.shape))) for view in fragments)
    if machine.follows_origins:
        held = [list(map(origin_of, fragment)) for fragment in (a, b)]
        machine.tell(Fragments(machine.line, machine.shown_line, mask, *held))
    rows = [dealt(machine, a, _IN_A[OF_C[0][:, n]]) for n in (0, 2)]
    columns = [dealt(machine, b, _IN_B.T[OF_C[1][:, n]]) for n in (0, 1)]
    for k in range(INSTRUCTION_DEPTH):
        for n in range(4):
            product = apply(MULTIPLY, [rows[n // 2][k], columns[n % 2][k]], FLOAT32, mask)
            sums[n] = apply(ADD, [sums[n], product], FLOAT32, mask)
    machine.store(fragments[0], sums, mask)
