"""The exceptions that carry the interpreted program's jumps out of the statements around them."""

from .objects import Value


class Jump(Exception):
    """Leaves a block before its end."""


class Return(Jump):
    def __init__(self, value: Value) -> None:
        self.value = value


class Break(Jump):
    pass


class Continue(Jump):
    pass


class ReachedLaunch(Exception):
    """Abandons a top-level statement that is about to launch a kernel.

    It is raised when a run starts at a function, and the top level is run beforehand only to define
    the functions and constants.
    """
