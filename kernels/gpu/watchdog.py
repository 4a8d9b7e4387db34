"""Keeps launches short on a GPU that drives a display, which is reset when one lasts about 2 s.

A launch cannot be cancelled, and a few of its blocks predict little: one block may loop over all of
a deep K, or over the whole of C. So a trial goes first: a copy of the kernel whose PTX is edited to
exit at a deadline. The kernel itself runs only if the trial finishes before that deadline.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..refusal import Refusal
from ..shape import Shape, ceil_div
from ..tree.binding import Launch
from .compile import Binary

LIMIT_MS = 1500  # from the trial's start to its deadline
# A launch with more warps is refused, since past the deadline each must still start, only to exit.
MAX_WARPS = 1 << 25

# A kernel's result is checked against a float64 product, which is computed in short pieces so that
# it cannot cause a reset either. These are the limits of one piece.
PIECE_PRODUCTS = 1 << 32  # multiply-adds: a quarter of a second at a laptop's 35 GFLOP/s in float64
PIECE_DEPTH = 4096  # values of k

# The first thread to start sets the deadline for all threads.
_READ_DEADLINE = """\
    .reg .u64 %deadline, %now;
    .reg .pred %unset, %late;
    mov.u64 %now, %globaltimer;
    add.u64 %now, %now, {nanoseconds};
    ld.volatile.global.u64 %deadline, [tilescope_deadline];
    setp.eq.u64 %unset, %deadline, 0;
    @%unset atom.global.cas.b64 %deadline, [tilescope_deadline], 0, %now;
    setp.eq.u64 %unset, %deadline, 0;
    selp.u64 %deadline, %now, %deadline, %unset;"""
# Exiting cannot deadlock a block, since a barrier does not wait for threads that have exited.
_GIVE_UP_IF_LATE = """\
    mov.u64 %now, %globaltimer;
    setp.gt.u64 %late, %now, %deadline;
    @%late exit;"""


def too_slow(activity: str) -> Refusal:
    """Return the refusal for an `activity`, such as "one launch", that would pass LIMIT_MS."""
    return Refusal(
        f"Too slow: {activity} would take over {LIMIT_MS / 1000:g} s. This GPU may drive a "
        "display, so the system resets it after about 2 s. Choose a smaller shape."
    )


def with_deadline(ptx: str) -> str:
    """Return `ptx` with a test of the deadline at each function's start and in every loop."""
    lines = []
    labels_so_far = set()
    in_function_header = False
    for line in ptx.splitlines():
        jump = re.search(r"\bbra(?:\.uni)?\s+([$\w]+);", line)
        jumps_back = jump is not None and jump[1] in labels_so_far
        if jumps_back or "brx.idx" in line:  # an indirect branch may jump back too
            lines.append(_GIVE_UP_IF_LATE)
        lines.append(line)
        if label := re.match(r"\s*([$\w]+):", line):
            labels_so_far.add(label[1])
        elif line.startswith(".address_size"):
            lines.append(".global .align 8 .u64 tilescope_deadline;")
        elif re.search(r"\.(entry|func)\s", line):
            in_function_header = True
        elif in_function_header and line == "{":
            in_function_header = False
            lines += [_READ_DEADLINE.format(nanoseconds=LIMIT_MS * 10**6), _GIVE_UP_IF_LATE]
    return "\n".join(lines) + "\n"


def trial_binary(launch: Launch, binary: Binary, capability: tuple[int, int]) -> Binary:
    """Return the copy of `binary` that exits at a deadline.

    The deadline is set only once, so the copy must be loaded again for each run.
    """
    from cuda.core import Linker, LinkerOptions, ObjectCode

    if launch.grid.size * ceil_div(launch.block.size, 32) > MAX_WARPS:
        raise too_slow(f"starting {launch.grid.size:,} blocks")
    ptx = with_deadline(binary.ptx)
    # With more registers than the kernel uses, a block might not fit an SM. With 64, any fits.
    options = LinkerOptions(
        arch="sm_{}{}".format(*capability), max_register_count=max(64, binary.registers)
    )
    cubin = Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code
    return replace(binary, ptx=ptx, cubin=bytes(cubin))


def reference_pieces(shape: Shape) -> Iterator[tuple[slice, slice]]:
    """Yield ranges of A's rows and of K, whose short products add up to the whole of A @ B."""
    M, N, K = shape
    depth = min(K, PIECE_DEPTH, PIECE_PRODUCTS // N)
    row_count = PIECE_PRODUCTS // (N * depth)
    for k in range(0, K, depth):
        for row in range(0, M, row_count):
            yield slice(row, row + row_count), slice(k, k + depth)
