"""A mistake or a slow pattern that a run showed."""

from dataclasses import dataclass

ERRORS = (
    "out-of-bounds",
    "divergent-barrier",
    "race",
    "unwritten-read",
    "unwritten-output",
    "wrong-result",
)
KINDS = (*ERRORS, "uncoalesced", "bank-conflict", "float64")  # causes before their effects


@dataclass(frozen=True)
class Finding:
    kind: str
    line: int
    message: str
    moment: int = 0  # an index into the events
    thread: int = 0  # counted through the whole launch
    element: tuple[str, int] | None = None  # the array and address to point at

    @property
    def is_error(self) -> bool:
        return self.kind in ERRORS
