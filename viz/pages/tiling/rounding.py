"""Words the Tiling page's note on where float32 gives another answer than arithmetic by hand."""

from fractions import Fraction

import numpy as np

from .matrices import Numbers

SHOWN_DIGITS = 6  # the significant digits of a number in the animation
ROUNDING_PREFACE = "float32 keeps about 7 digits, so it rounds"


def rounding_note(A: Numbers, B: Numbers, C: Numbers) -> str:
    """Returns a sentence on the rounding in C, the traced product of A and B, or "" if exact."""
    exact_A = _as_fractions(A)
    exact_B = _as_fractions(B)
    exact_C = exact_A @ exact_B
    for (row, column), exact in np.ndenumerate(exact_C):
        traced = _format_as_in_animation(C[row][column])
        by_hand = _format_as_in_animation(float(exact))
        if traced != by_hand:
            return f"{ROUNDING_PREFACE}: C[{row}, {column}] is {traced}, and by hand {by_hand}."
    # C looks right. But unless float32 holds every number exactly, a partial sum may look rounded.
    if all(_fits_float32(value) for matrix in (exact_A, exact_B, exact_C) for value in matrix.flat):
        return ""
    return f"{ROUNDING_PREFACE}: a sum's last digits may differ from yours."


def _as_fractions(numbers: Numbers) -> np.ndarray:
    """Returns a matrix of exact fractions, in which 0.1 is one tenth and not the nearest float."""
    return np.array([[Fraction(str(value)) for value in row] for row in numbers])


def _fits_float32(value: Fraction) -> bool:
    return Fraction(float(np.float32(value))) == value


def _format_as_in_animation(value: float) -> str:
    """Writes a number as the animation does, so that the note agrees with the picture."""
    if abs(value) >= 10 ** (SHOWN_DIGITS - 1):  # a large number keeps one decimal place
        return f"{value:.1f}".removesuffix(".0")
    value += 0.0  # turns -0.0 into 0.0
    return np.format_float_positional(value, SHOWN_DIGITS, fractional=False, trim="-")
