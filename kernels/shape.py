"""The size of a product, and sizes as people type them."""

import re
from typing import NamedTuple

from tilescope.kernels.refusal import Refusal, quoted

MAX_SIDE = 1 << 24
MAX_TIMED_SIDE = 262_144  # on the pages


class Shape(NamedTuple):
    """A is M x K, B is K x N and C is M x N."""

    M: int
    N: int
    K: int

    def __str__(self) -> str:
        return f"{self.M}x{self.N}x{self.K}"

    def of(self, matrix: str) -> tuple[int, int]:
        """The rows and columns of A, B or C."""
        return {"A": (self.M, self.K), "B": (self.K, self.N), "C": (self.M, self.N)}[matrix]

    @property
    def pretty(self) -> str:
        return f"{self.M} × {self.N} × {self.K}"

    @property
    def flop(self) -> int:
        return 2 * self.M * self.N * self.K

    @property
    def elements(self) -> int:
        return self.M * self.K + self.K * self.N + self.M * self.N


def cube(side: int) -> Shape:
    return Shape(side, side, side)


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


def parse_sides(
    text: str, what: str, example: str, counts: range, most: int = MAX_SIDE
) -> tuple[int, ...]:
    """Reads '4x4', '4 X 4', '4×4' or '(4, 4)' as (4, 4)."""
    # Only brackets tell the comma of a tuple from the one in 1,024.
    listed = re.fullmatch(r"[(\[](.*?),?\s*[)\]]", text.strip())
    parts = [p.strip() for p in (listed[1].split(",") if listed else re.split("[xX×]", text))]
    if len(parts) > 1:  # alone, 16,256 could be two sides
        parts = [re.sub(r"(?<=\d),(?=\d{3}(,|$))", "", part) for part in parts]
    if len(parts) not in counts or not all(re.fullmatch(r"-?[0-9]{1,30}", p) for p in parts):
        raise Refusal(f"A {what} is whole numbers written like {example}, not {quoted(text)}.")
    sides = tuple(map(int, parts))
    if not all(1 <= side <= most for side in sides):
        raise Refusal(
            f"Each side of a {what} runs from 1 to {most:,}, as in {example}; got {quoted(text)}."
        )
    return sides


def parse_shape(text: str) -> Shape:
    return Shape(*parse_sides(text, "shape", "50x70x33 (MxNxK)", range(3, 4)))


def parse_dims(text: str, what: str) -> tuple[int, ...]:
    """A block or a grid, x first."""
    return parse_sides(text, what, "16x16 (x first)", range(1, 4))


def parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise Refusal(f"A setting is written NAME=VALUE, as in TILE=16, not {quoted(text)}.")
    return name.strip(), value.strip()
