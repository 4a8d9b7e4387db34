"""Tells a viewer where float32 gives another answer than they get by hand."""

from fractions import Fraction

import numpy as np

from tilescope.viz.pages.tiling.matrices import Numbers

SHOWN_DIGITS = 6  # as the player writes a number
ROUNDS = "float32 keeps about 7 digits, so it rounds"


def rounding_note(A: Numbers, B: Numbers, C: Numbers) -> str:
    """A sentence on the rounding in C, the traced product of A and B. Empty if there is none."""
    exact_A, exact_B = _as_typed(A), _as_typed(B)
    exact_C = exact_A @ exact_B
    for (row, column), exact in np.ndenumerate(exact_C):
        traced, by_hand = _shown(C[row][column]), _shown(float(exact))
        if traced != by_hand:
            return f"{ROUNDS}: C[{row}, {column}] is {traced}, and by hand {by_hand}."
    # A partial sum can show a rounding that no finished cell does.
    if all(_fits_float32(value) for matrix in (exact_A, exact_B, exact_C) for value in matrix.flat):
        return ""
    return f"{ROUNDS}: a sum's last digits may differ from yours."


def _as_typed(numbers: Numbers) -> np.ndarray:
    """Exact fractions, in which 0.1 is one tenth and not the nearest float."""
    return np.array([[Fraction(str(value)) for value in row] for row in numbers])


def _fits_float32(value: Fraction) -> bool:
    return Fraction(float(np.float32(value))) == value


def _shown(value: float) -> str:
    if abs(value) >= 10 ** (SHOWN_DIGITS - 1):
        return f"{value:.1f}".removesuffix(".0")
    return np.format_float_positional(value + 0.0, SHOWN_DIGITS, fractional=False, trim="-")
