"""Merges what the trips of a summarised loop do to memory into one step for each buffer."""

from dataclasses import dataclass, field, replace

from ..steps import Read, Step, Write
from ..values import Buffer


@dataclass
class LoopSummary:
    reads: dict[Buffer, Read] = field(default_factory=dict)
    writes: dict[Buffer, Write] = field(default_factory=dict)
    # Some trips may leave early or be cut short, so the first and the last do not bound the rest.
    is_irregular: bool = False

    def add_read(self, read: Read) -> None:
        # A read of what the loop itself wrote, as in `c[i] = 0; c[i] += x`, needs nothing earlier.
        if read.source.buffer not in self.writes:
            self.reads.setdefault(read.source.buffer, read)

    def add_write(self, write: Write) -> None:
        if self.is_irregular:
            write = replace(write, bytes=None, is_zero=False)
        buffer = write.target.buffer
        if (
            buffer in write.sources and buffer not in self.reads
        ):  # it only reads back its own stores
            write = replace(write, sources=tuple(b for b in write.sources if b is not buffer))
        earlier = self.writes.get(buffer)
        self.writes[buffer] = _merged(earlier, write) if earlier else write

    def steps(self) -> list[Step]:
        return [*self.reads.values(), *self.writes.values()]


def _merged(first: Write, second: Write) -> Write:
    """Returns a write that runs from the lowest byte of two writes to the highest."""
    target, size = first.target, None
    one, other = first.target.offset, second.target.offset
    if one is not None and other is not None:
        if other < one:
            target = second.target
        if first.bytes is not None and second.bytes is not None:
            size = max(one + first.bytes, other + second.bytes) - min(one, other)
    return Write(
        first.line,
        target,
        size,
        is_zero=first.is_zero and second.is_zero,
        sources=tuple(dict.fromkeys(first.sources + second.sources)),
        by_host_code=first.by_host_code or second.by_host_code,
        is_certain=first.is_certain or second.is_certain,
    )
