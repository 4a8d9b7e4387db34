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
    """Abandons a statement of the top level, when that is run only for its definitions."""
