"""Messages for the user that mention an option or a line, worded to suit where they are shown.

A user sets the size of a thread block with `--block` in a terminal, in a field on the web page, and
with `block=` in a notebook. So a `Message` holds a placeholder for the option, called a part, and
the interface that shows the message supplies the words. For example, in a terminal,
`Message("Try ", BlockOption("16x16"), ".")` reads "Try --block 16x16." Each part's docstring quotes
its wording in a terminal.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """A line of the user's text: "line 7".

    A `.ipynb` file is read as one text, with its code cells joined. For such a file the command
    line names the same line by its place in its cell, as in "cell 3, line 2".
    """

    number: int  # counted from 1, through the whole text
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

    name: str  # the parameter's name, such as "w"
    operand: str  # the matrix, such as "B", or "B.T" for its transpose


@dataclass(frozen=True)
class HowToNameKernel:
    """How to pick one kernel out of a text that has several: "as in FILE.py:matmul"."""

    kernel: str


Part = Line | BlockOption | SharedBytesOption | HowToSetValues | HowToSetOperand | HowToNameKernel


def command_phrase(part: Part) -> str:
    """Returns the command line's wording of `part`."""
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
    """A sequence of literal text and parts, whose string value is the command line's wording.

    An f-string or `+` gives an ordinary `str`, which has lost the parts. To keep the parts, extend
    a message with `Message(...)` or `sentences(...)`.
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
    """Joins the non-empty `texts` with spaces. Any text that is a `Message` keeps its parts."""
    pieces: list[str] = []
    for text in filter(None, texts):
        if pieces:
            pieces.append(" ")
        pieces.append(text)
    return Message(*pieces)


def worded(text: str, phrase: Callable[[Part], str]) -> str:
    """Returns `text` with each of its parts replaced by `phrase(part)`.

    An ordinary `str` has no parts, and is returned as it is.
    """
    if isinstance(text, Message):
        return _joined(text.pieces, phrase)
    return text


def _joined(pieces: tuple[str | Part, ...], phrase: Callable[[Part], str]) -> str:
    return "".join(piece if isinstance(piece, str) else phrase(piece) for piece in pieces)
