"""Which settings a GPU can run. Each broken rule is worded as the lesson that it is."""

from collections.abc import Callable, Mapping
from typing import Any

from tilescope.kernels.choices.sizes import Sizes
from tilescope.kernels.shape import ceil_div
from tilescope.kernels.tree.binding import MAX_SHARED_BYTES

MAX_BLOCK_TILE, MAX_STEP = 256, 32
MAX_ACCUMULATORS = 128
MAX_LOADS = 64  # floats of one tile that a thread loads in a K step

Constants = Mapping[str, Any]  # the settings and the shape, as the kernel's file names them
Rule = Callable[[Constants, Sizes], str | None]


def too_much_shared(what: str, sizes: Sizes) -> str | None:
    if sizes.shared_bytes <= MAX_SHARED_BYTES:
        return None
    return (
        f"{what} need {sizes.shared_bytes:,} bytes of shared memory; a block's static arrays hold "
        f"{MAX_SHARED_BYTES:,}."
    )


def can_be_unrolled(c: Constants, sizes: Sizes) -> str | None:
    longest, threads = max(c["BM"], c["BN"]), sizes.block.size
    if longest > MAX_BLOCK_TILE or c["BK"] > MAX_STEP:
        return (
            f"These kernels are unrolled, so they stop at {MAX_BLOCK_TILE} for "
            f"BM and BN, and {MAX_STEP} for BK."
        )
    if (sums := c["TM"] * c["TN"]) > MAX_ACCUMULATORS:
        return (
            f"{c['TM']}x{c['TN']} needs {sums:,} accumulators; a thread has 255 registers for "
            f"everything, so these kernels stop at {MAX_ACCUMULATORS}."
        )
    if (loads := ceil_div(c["BK"] * longest, threads)) > MAX_LOADS:
        return (
            f"With {threads:,} threads, each would load {loads:,} values of a tile per step; "
            f"these kernels stop at {MAX_LOADS}."
        )
    return None


def moves_fours(c: Constants, sizes: Sizes) -> str | None:
    if c["TM"] % 4 or c["TN"] % 4 or c["BK"] % 4:
        return "A 16-byte access moves four floats, so TM, TN and BK must be multiples of 4."
    return None


def pairs_lanes(c: Constants, sizes: Sizes) -> str | None:
    return "This kernel pairs the rows of lanes, so LM must be 2 or more." if c["LM"] < 2 else None


def warps_fill_the_tile(c: Constants, sizes: Sizes) -> str | None:
    if 32 % c["LM"]:
        return f"The 32 lanes of a warp cannot stand in {c['LM']} equal rows."
    BM, BN, WM, WN = c["BM"], c["BN"], c["LM"] * c["TM"], 32 // c["LM"] * c["TN"]
    if BM % WM or BN % WN:
        return f"A warp covers {WM}x{WN}, which does not fill a {BM}x{BN} block tile evenly."
    return None
