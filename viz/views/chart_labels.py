"""Finds room for a chart's labels, so that none covers another, a point or a line."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

Spot = tuple[float, float]  # as fractions of the plot, from its top left
Size = tuple[int, int]  # of the plot, in pixels
Box = tuple[float, float, float, float]  # centre and half sizes, in pixels

HALF_HEIGHT = 9
# Sides of its point at which a label can stand.
RIGHT, LEFT, ABOVE, BELOW = (1, 0), (-1, 0), (0, -1), (0, 1)
ABOVE_LEFT, ABOVE_RIGHT, BELOW_LEFT, BELOW_RIGHT = (-1, -1), (1, -1), (-1, 1), (1, 1)
_SIDES = (RIGHT, LEFT, ABOVE_LEFT, BELOW_RIGHT, ABOVE, BELOW, ABOVE_RIGHT, BELOW_LEFT)
_BETWEEN = tuple(itertools.product((0.2, -0.2, 0.5, -0.5), (1, -1)))


@dataclass(frozen=True)
class Label:
    text: str
    spot: Spot
    side: tuple[int, int]  # where it would like to stand
    gap: int = 9
    bold: bool = False  # and essential: it may cross a line or a point, if it must

    @property
    def half_width(self) -> float:
        """Generous for a sans-serif at 16 px, since the browser chooses the font."""
        narrow = sum(letter in "iljtfr .,:/" for letter in self.text)
        return (5.5 * narrow + 10.2 * (len(self.text) - narrow)) * (0.54 if self.bold else 0.5)


def place(
    labels: Sequence[Label], marks: Sequence[tuple[Spot, int]], sizes: Sequence[Size]
) -> Iterator[tuple[Label, float, float]]:
    """Each label's centre, in pixels from its spot, that suits every one of `sizes`.

    Earlier labels choose first, and one with no room is left out. `marks` have a radius.
    """
    drawn = {(w, h): [(x * w, y * h, r, r) for (x, y), r in marks] for w, h in sizes}
    written: dict[Size, list[Box]] = {size: [] for size in sizes}
    for label in labels:
        sides = (label.side, *_SIDES, *_BETWEEN)
        ways = itertools.product((True, False)[: 1 + label.bold], (0, 8, 20, 32), sides)
        for careful, further, (across, down) in ways:
            gap = (label.gap + further) * (0.75 if across and down else 1)
            dx, dy = across * (label.half_width + gap), down * (HALF_HEIGHT + gap)
            x, y = label.spot
            boxes = {
                (w, h): (x * w + dx, y * h + dy, label.half_width, HALF_HEIGHT) for w, h in sizes
            }
            if all(
                _is_free(box, size, written[size] + drawn[size] * careful)
                for size, box in boxes.items()
            ):
                for size, box in boxes.items():
                    written[size].append(box)
                yield label, round(dx), round(dy)
                break


def line(start: Spot, end: Spot, steps: int = 30) -> list[tuple[Spot, int]]:
    """As a row of small marks."""
    (x, y), (dx, dy) = start, (end[0] - start[0], end[1] - start[1])
    return [((x + dx * n / steps, y + dy * n / steps), 2) for n in range(steps + 1)]


def _is_free(box: Box, size: Size, taken: Sequence[Box]) -> bool:
    x, y, across, down = box
    inside = across <= x <= size[0] - across and down <= y <= size[1] - down
    return inside and not any(
        abs(x - x2) < across + across2 and abs(y - y2) < down + down2
        for x2, y2, across2, down2 in taken
    )
