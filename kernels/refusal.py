"""The one exception that users see."""

from .message import Line, Message

MAX_QUOTED_CHARACTERS = 40


class Refusal(Exception):
    """Input that cannot be used. The reason names the cause, in words that are fit to show.

    `line` is the line of the user's kernel that is at fault, if there is one. A reason that
    mentions an option or a line is a `Message`: a string with typed parts, which the command, the
    web page and the notebook each word their own way. Any other reason is a plain string.
    """

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line

    @property
    def message(self) -> Message:
        """The reason, led by its line if it has one."""
        if self.line:
            return Message(Line(self.line, capital=True), ": ", self.reason)
        return Message(self.reason)

    def __str__(self) -> str:
        return str(self.message)


class WontCompile(Refusal):
    """A kernel that Numba or nvcc would refuse too, so the fault is not a limit of Tilescope."""


def quoted(text: object) -> str:
    """Quotes a user's words, cut short and on one line, so that a message can repeat them."""
    words = str(text)
    if len(words) > MAX_QUOTED_CHARACTERS:
        words = words[:MAX_QUOTED_CHARACTERS] + "…"
    return repr(words)
