"""Keeps launches short on a GPU that drives a display, which is reset when one lasts about 2 s.

A launch cannot be called back, and a slice of it predicts little: one block may loop over all of
a deep K, or over the whole of C. So a copy of the kernel goes first, which gives up at a deadline.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from tilescope.kernels.gpu.compile import Binary
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, ceil_div
from tilescope.kernels.tree.binding import Launch

LIMIT_MS = 1500
MAX_WARPS = 1 << 25  # past the deadline every warp must still start, if only to give up
PIECE_PRODUCTS = 1 << 32  # a quarter of a second in float64, on a laptop GPU with 35 GFLOP/s of it
PIECE_DEPTH = 4096

# The first thread to start sets the deadline for all.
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
# A barrier does not wait for threads that have exited.
_GIVE_UP_IF_LATE = """\
    mov.u64 %now, %globaltimer;
    setp.gt.u64 %late, %now, %deadline;
    @%late exit;"""


def too_slow(what: str) -> Refusal:
    return Refusal(
        f"Too slow: {what} would take over {LIMIT_MS / 1000:g} s. This GPU may drive a display, "
        "so the system resets it after about 2 s. Choose a smaller shape."
    )


def with_deadline(ptx: str) -> str:
    """Reads the clock as each function starts, and before each jump back, so in every loop."""
    lines, labels, in_header = [], set(), False
    for line in ptx.splitlines():
        jump = re.search(r"\bbra(?:\.uni)?\s+([$\w]+);", line)
        if (jump and jump[1] in labels) or "brx.idx" in line:
            lines.append(_GIVE_UP_IF_LATE)
        lines.append(line)
        if label := re.match(r"\s*([$\w]+):", line):
            labels.add(label[1])
        elif line.startswith(".address_size"):
            lines.append(".global .align 8 .u64 tilescope_deadline;")
        elif re.search(r"\.(entry|func)\s", line):
            in_header = True
        elif in_header and line == "{":
            in_header = False
            lines += [_READ_DEADLINE.format(nanoseconds=LIMIT_MS * 10**6), _GIVE_UP_IF_LATE]
    return "\n".join(lines) + "\n"


def trial_binary(launch: Launch, binary: Binary, capability: tuple[int, int]) -> Binary:
    """The copy that gives up. Its deadline is set once, so each load of it is good for one run."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    if launch.grid.size * ceil_div(launch.block.size, 32) > MAX_WARPS:
        raise too_slow(f"starting {launch.grid.size:,} blocks")
    ptx = with_deadline(binary.ptx)
    # With more registers than the kernel has, its block might not fit an SM. Any block fits in 64.
    options = LinkerOptions(
        arch="sm_{}{}".format(*capability), max_register_count=max(64, binary.registers)
    )
    cubin = Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code
    return replace(binary, ptx=ptx, cubin=bytes(cubin))


def pieces(shape: Shape) -> Iterator[tuple[slice, slice]]:
    """Rows of A, and a stretch of K: short products that add up to the whole one."""
    M, N, K = shape
    depth = min(K, PIECE_DEPTH, PIECE_PRODUCTS // N)
    rows = PIECE_PRODUCTS // (N * depth)
    for k in range(0, K, depth):
        for row in range(0, M, rows):
            yield slice(row, row + rows), slice(k, k + depth)
