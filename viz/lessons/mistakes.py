"""The refusal that says on which slide of a lesson file a mistake is."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...kernels.refusal import Refusal, quoted


class SlideMistake(Refusal):
    """A mistake on one slide of a lesson file. Slides are numbered from 1."""

    def __init__(self, message: str, slide_number: int) -> None:
        super().__init__(message)
        self.slide_number = slide_number


@contextmanager
def blaming_slide(file_name: str, slide_number: int, title: object) -> Iterator[None]:
    """Puts the file's name and the slide before the message of any Refusal raised in the block.

    `title` comes unchecked from the file, so it may be missing or may not be a string.
    """
    try:
        yield
    except Refusal as refusal:
        where = f"{file_name}, slide {slide_number}"
        if title and isinstance(title, str):
            where += f" ({quoted(title)})"
        raise SlideMistake(f"{where}, {refusal}", slide_number) from None
