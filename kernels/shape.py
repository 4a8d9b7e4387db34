"""The sizes of a matrix product, and parsers for the sizes and settings that people type.

A "side" is one dimension of a matrix, a block or a grid. On bad input, a parser raises a Refusal,
whose message is for the user.
"""

import re
from typing import NamedTuple, TypeVar

from .refusal import Refusal, quoted

MAX_SIDE = 1 << 24  # the largest side that the parsers accept by default
MAX_TIMED_SIDE = 262_144  # the largest M, N or K for which the web pages show a running time


class Shape(NamedTuple):
    """The sizes of a product C = A @ B, in which A is M x K, B is K x N and C is M x N."""

    M: int
    N: int
    K: int

    def __str__(self) -> str:
        return f"{self.M}x{self.N}x{self.K}"

    def of(self, matrix: str) -> tuple[int, int]:
        """Returns the rows and columns of the matrix named "A", "B" or "C"."""
        return {"A": (self.M, self.K), "B": (self.K, self.N), "C": (self.M, self.N)}[matrix]

    @property
    def pretty(self) -> str:
        return f"{self.M} × {self.N} × {self.K}"

    @property
    def flop(self) -> int:
        """The floating-point operations in the product: a multiply and an add for each term."""
        return 2 * self.M * self.N * self.K

    @property
    def elements(self) -> int:
        """The number of elements in A, B and C together."""
        return self.M * self.K + self.K * self.N + self.M * self.N


def cube(side: int) -> Shape:
    """Returns the shape whose M, N and K all equal `side`."""
    return Shape(side, side, side)


_Number = TypeVar("_Number", int, float)


def ceil_div(total: _Number, part: _Number) -> _Number:
    """Returns `total / part`, rounded up."""
    return -(-total // part)


def parse_sides(
    text: str, what: str, example: str, counts: range, most: int = MAX_SIDE
) -> tuple[int, ...]:
    """Reads '4x4', '4 X 4', '4×4' or '(4, 4)' as (4, 4).

    The number of sides must be in `counts`, and no side may be larger than `most`. `what` and
    `example` go into the error message, as in "A shape is whole numbers written like 50x70x33".
    """
    parts = _split_sides(text)
    are_integers = all(re.fullmatch(r"-?[0-9]{1,30}", part) for part in parts)
    if len(parts) not in counts or not are_integers:
        raise Refusal(f"A {what} is whole numbers written like {example}, not {quoted(text)}.")
    sides = tuple(map(int, parts))
    if not all(1 <= side <= most for side in sides):
        raise Refusal(
            f"Each side of a {what} runs from 1 to {most:,}, as in {example}; got {quoted(text)}."
        )
    return sides


def _split_sides(text: str) -> list[str]:
    """Returns the text of each side, without any commas that group its digits."""
    # Commas separate sides only in brackets, as in "(4, 4)". Elsewhere they group digits: "1,024".
    bracketed = re.fullmatch(r"[(\[](?P<inside>.*?),?\s*[)\]]", text.strip())
    parts = bracketed["inside"].split(",") if bracketed else re.split("[xX×]", text)
    parts = [part.strip() for part in parts]
    if len(parts) == 1:
        # A lone "16,256" could mean one side or two. Its comma stays, so that it is rejected.
        return parts
    thousands_comma = r"(?<=\d),(?=\d{3}(,|$))"
    return [re.sub(thousands_comma, "", part) for part in parts]


def parse_shape(text: str) -> Shape:
    """Reads exactly three sides, in the order M, N, K."""
    return Shape(*parse_sides(text, what="shape", example="50x70x33 (MxNxK)", counts=range(3, 4)))


def parse_dims(text: str, what: str) -> tuple[int, ...]:
    """Reads the one to three sides of a block or a grid, x first. `what` is "block" or "grid"."""
    return parse_sides(text, what, example="16x16 (x first)", counts=range(1, 4))


def parse_setting(text: str) -> tuple[str, str]:
    """Reads 'TILE=16' as ('TILE', '16')."""
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise Refusal(f"A setting is written NAME=VALUE, as in TILE=16, not {quoted(text)}.")
    return name.strip(), value.strip()
