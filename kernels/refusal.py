"""Defines `Refusal`, the exception that all of Tilescope raises for input that it cannot use.

The command, the web pages and the notebook catch it and show its message, with no traceback.
"""

from .message import Line, Message

MAX_QUOTED_CHARACTERS = 40


class Refusal(Exception):
    """An error whose `reason` says what is wrong, in a sentence that is written for the user.

    `line` is the line of the user's kernel that is at fault, if there is one. `reason` may be a
    `Message`: a string with placeholders for options and lines, which a terminal and a web page
    word differently.
    """

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line

    @property
    def message(self) -> Message:
        """The reason, after "Line 7: " or the like if a line is at fault."""
        if self.line:
            return Message(Line(self.line, capital=True), ": ", self.reason)
        return Message(self.reason)

    def __str__(self) -> str:
        return str(self.message)


class WontCompile(Refusal):
    """A kernel that Numba or nvcc would refuse too, so the fault is not a limit of Tilescope."""


def quoted(text: object) -> str:
    """Returns a user's input in quotation marks, on one short line, for use in a message."""
    words = str(text)
    if len(words) > MAX_QUOTED_CHARACTERS:
        words = words[:MAX_QUOTED_CHARACTERS] + "…"
    return repr(words)
