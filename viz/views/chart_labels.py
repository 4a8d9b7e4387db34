"""Places the roofline chart's labels so that none covers another label, a point or a line.

The browser decides the plot's size, so each label is given an offset that works at several sizes.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Spot = tuple[float, float]  # x and y as fractions of the plot, from its top left
Size = tuple[int, int]  # the plot's width and height, in pixels
Mark = tuple[Spot, int]  # something drawn that labels avoid: its centre, and its radius in pixels
Offset = tuple[float, float]  # from a spot to its label's centre, in pixels

HALF_HEIGHT = 9  # of a label, in pixels
_LINE_MARK_RADIUS = 2  # in pixels
# The widths of letters in a 16 px sans-serif font, in pixels, and the factor for bold.
_NARROW_LETTER_WIDTH = 5.5
_WIDE_LETTER_WIDTH = 10.2
_BOLD_WIDENING = 1.08
# The directions from a spot to its label, as signs of x and y.
RIGHT, LEFT, ABOVE, BELOW = (1, 0), (-1, 0), (0, -1), (0, 1)
ABOVE_LEFT, ABOVE_RIGHT, BELOW_LEFT, BELOW_RIGHT = (-1, -1), (1, -1), (-1, 1), (1, 1)
_MAIN_DIRECTIONS = (RIGHT, LEFT, ABOVE_LEFT, BELOW_RIGHT, ABOVE, BELOW, ABOVE_RIGHT, BELOW_LEFT)
# Above or below the spot, but off centre. These are tried last.
_OFF_CENTRE_DIRECTIONS = tuple(itertools.product((0.2, -0.2, 0.5, -0.5), (1, -1)))
_EXTRA_GAPS = (0, 8, 20, 32)  # in pixels, for a label that has no room close to its spot


@dataclass(frozen=True)
class Label:
    """A text that names a spot in the plot."""

    text: str
    spot: Spot
    direction: tuple[int, int]  # the preferred one
    gap: int = 9  # the least distance from the spot, in pixels
    bold: bool = False  # a bold label is essential, so it may cover a mark as a last resort

    @property
    def half_width(self) -> float:
        """Half the text's width in pixels. It is a generous estimate, since fonts vary."""
        narrow_letters = sum(letter in "iljtfr .,:/" for letter in self.text)
        wide_letters = len(self.text) - narrow_letters
        width = _NARROW_LETTER_WIDTH * narrow_letters + _WIDE_LETTER_WIDTH * wide_letters
        if self.bold:
            width *= _BOLD_WIDENING
        return width / 2


class _Box(NamedTuple):
    """A rectangle around a centre, in pixels."""

    x: float
    y: float
    half_width: float
    half_height: float

    def overlaps(self, other: "_Box") -> bool:
        return (
            abs(self.x - other.x) < self.half_width + other.half_width
            and abs(self.y - other.y) < self.half_height + other.half_height
        )

    def is_inside(self, size: Size) -> bool:
        width, height = size
        return (
            self.half_width <= self.x <= width - self.half_width
            and self.half_height <= self.y <= height - self.half_height
        )


_Obstacles = dict[Size, list[_Box]]  # what is in the way, at each size of the plot


def place(
    labels: Sequence[Label], marks: Sequence[Mark], sizes: Sequence[Size]
) -> Iterator[tuple[Label, float, float]]:
    """Yields each label with an offset in x and y at which it fits in a plot of any of the sizes.

    Earlier labels choose first. A label for which there is no room is left out.
    """
    labels_only: _Obstacles = {size: [] for size in sizes}
    labels_and_marks: _Obstacles = {
        (width, height): [_Box(x * width, y * height, radius, radius) for (x, y), radius in marks]
        for width, height in sizes
    }
    for label in labels:
        offset = _first_free_offset(label, labels_and_marks)
        if offset is None and label.bold:
            offset = _first_free_offset(label, labels_only)
        if offset is None:
            continue
        for size in sizes:
            box = _box_of(label, offset, size)
            labels_only[size].append(box)
            labels_and_marks[size].append(box)
        dx, dy = offset
        yield label, round(dx), round(dy)


def line(start: Spot, end: Spot, steps: int = 30) -> list[Mark]:
    """Returns a row of small marks that keeps labels off the line from `start` to `end`."""
    x, y = start
    dx, dy = end[0] - x, end[1] - y
    return [((x + dx * i / steps, y + dy * i / steps), _LINE_MARK_RADIUS) for i in range(steps + 1)]


def _first_free_offset(label: Label, obstacles: _Obstacles) -> Offset | None:
    """Tries every direction close to the label's spot, and then further and further away."""
    directions = (label.direction, *_MAIN_DIRECTIONS, *_OFF_CENTRE_DIRECTIONS)
    for extra_gap, (across, down) in itertools.product(_EXTRA_GAPS, directions):
        gap: float = label.gap + extra_gap
        if across and down:  # a diagonal has a gap in both x and y, so each can be smaller
            gap *= 0.75
        offset = across * (label.half_width + gap), down * (HALF_HEIGHT + gap)
        if all(_fits(_box_of(label, offset, size), size, obstacles[size]) for size in obstacles):
            return offset
    return None


def _box_of(label: Label, offset: Offset, size: Size) -> _Box:
    """Returns the rectangle that the label covers at this offset, in a plot of this size."""
    across, down = label.spot
    width, height = size
    dx, dy = offset
    return _Box(across * width + dx, down * height + dy, label.half_width, HALF_HEIGHT)


def _fits(box: _Box, size: Size, obstacles: Sequence[_Box]) -> bool:
    return box.is_inside(size) and not any(box.overlaps(other) for other in obstacles)
