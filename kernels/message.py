"""Sentences with typed parts, which the command, the page and the notebook each word their own way.

A user sets the size of a thread block with `--block` in a terminal, in a field on the web page, and
with `block=` in a notebook. A message therefore holds a `BlockOption`, and the place that shows it
supplies the words. Each part's docstring quotes the command line's wording.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """A line of the user's text: "line 7", or in a notebook file "cell 3, line 2"."""

    number: int
    capital: bool = False  # for the start of a sentence


@dataclass(frozen=True)
class BlockOption:
    """The option that sets the block, with a value: "--block 16x16"."""

    block: str  # its size in threads, such as "16x16"


@dataclass(frozen=True)
class SharedBytesOption:
    """The option that sets the size of dynamic shared memory: "--shared-bytes"."""


@dataclass(frozen=True)
class HowToSetValues:
    """How to give values to parameters or constants: "with --set n=VALUE"."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class HowToSetOperand:
    """How to say which matrix an array parameter is: "with --set w=B.T"."""

    name: str  # the parameter's, such as "w"
    operand: str  # the matrix, such as "B", or "B.T" for its transpose


@dataclass(frozen=True)
class HowToNameKernel:
    """How to pick one kernel out of a text that has several: "as in FILE.py:matmul"."""

    kernel: str


Part = Line | BlockOption | SharedBytesOption | HowToSetValues | HowToSetOperand | HowToNameKernel


def command_phrase(part: Part) -> str:
    """Words one part for the command line."""
    match part:
        case Line(number, capital):
            return f"Line {number}" if capital else f"line {number}"
        case BlockOption(block):
            return f"--block {block}"
        case SharedBytesOption():
            return "--shared-bytes"
        case HowToSetValues(names):
            return "with " + " ".join(f"--set {name}=VALUE" for name in names)
        case HowToSetOperand(name, operand):
            return f"with --set {name}={operand}"
        case HowToNameKernel(kernel):
            return f"as in FILE.py:{kernel}"


class Message(str):
    """Literal text and typed parts. As a string, a message is the command line's wording.

    An f-string or `+` gives a plain string, which has lost the parts. To keep them, build on a
    message with `Message(...)` or `sentences(...)`.
    """

    pieces: tuple[str | Part, ...]

    def __new__(cls, *pieces: str | Part) -> "Message":
        flattened: list[str | Part] = []
        for piece in pieces:
            if isinstance(piece, Message):
                flattened.extend(piece.pieces)
            else:
                flattened.append(piece)
        message = super().__new__(cls, _joined(tuple(flattened), command_phrase))
        message.pieces = tuple(flattened)
        return message


def sentences(*texts: str) -> Message:
    """Joins texts with spaces, keeping their typed parts and skipping the empty ones."""
    pieces: list[str] = []
    for text in filter(None, texts):
        if pieces:
            pieces.append(" ")
        pieces.append(text)
    return Message(*pieces)


def worded(text: str, phrase: Callable[[Part], str]) -> str:
    """Words a message with `phrase` for each typed part. A plain string has none to word."""
    return _joined(text.pieces, phrase) if isinstance(text, Message) else text


def _joined(pieces: tuple[str | Part, ...], phrase: Callable[[Part], str]) -> str:
    return "".join(piece if isinstance(piece, str) else phrase(piece) for piece in pieces)
