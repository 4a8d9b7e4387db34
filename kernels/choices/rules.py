"""Which settings a GPU can run. Each broken rule is worded as the lesson that it is."""

from collections.abc import Callable, Mapping
from typing import Any

from tilescope.kernels.choices.sizes import Sizes
from tilescope.kernels.shape import ceil_div
from tilescope.kernels.tree.binding import MAX_DYNAMIC_BYTES, MAX_SHARED_BYTES

MAX_BLOCK_TILE, MAX_STEP = 256, 32
MAX_ACCUMULATORS = 128
MAX_STAGES, MAX_COPIES = 8, 16  # copies of one tile, by a thread
MAX_LOADS = 64  # floats of one tile that a thread loads in a K step

Constants = Mapping[str, Any]  # all that the kernel's file names
Rule = Callable[[Constants, Sizes], str | None]


def too_much_shared(what: str, sizes: Sizes) -> str | None:
    most = MAX_DYNAMIC_BYTES if sizes.dynamic_bytes else MAX_SHARED_BYTES
    if sizes.shared_bytes <= most:
        return None
    room = "an H100's block can have" if sizes.dynamic_bytes else "a block's static arrays hold"
    return f"{what} need {sizes.shared_bytes:,} bytes of shared memory; {room} {most:,}."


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


def is_one_wave(c: Constants, sizes: Sizes) -> str | None:
    if c["PER_SM"] > c["RESIDENT"]:
        return (
            f"An SM has registers for {c['RESIDENT']} of these blocks, so {c['PER_SM']} on each "
            "would not be one wave."
        )
    return None


def counts_steps_in_an_int(c: Constants, sizes: Sizes) -> str | None:
    if c.get("ALL_STEPS", 0) + c["STEPS"] * sizes.grid.z >= 1 << 30:
        return "There are too many K steps to number in 32 bits; choose larger tiles."
    return None


def fits_the_instruction(c: Constants, sizes: Sizes) -> str | None:
    BM, BN, BK, TM, TN, WM, WN = (c[name] for name in ("BM", "BN", "BK", "TM", "TN", "WM", "WN"))
    if TM % 2 or TN % 4:
        return (
            "A warp loads 16x16 pieces for its matrix instruction, so TM must be a multiple of 2 "
            "and TN of 4."
        )
    if BK not in (32, 64):
        return "A warp picks 16 values of k while it multiplies 16 others, so BK is 32 or 64."
    if BM % WM or BN % WN:
        return f"A warp covers {WM}x{WN}, which does not fill a {BM}x{BN} block tile evenly."
    if c["LAYOUT"] == "swizzled" and BN % 64 and 64 % BN:
        return "The swizzle needs BN to be 16, 32 or a multiple of 64."
    if any(8 * sizes.block.size % side for side in (BK, BN)):
        return (
            f"{sizes.block.size:,} threads copy eight values each, which must make whole rows of "
            f"BK = {BK} and of BN = {BN}."
        )
    if not 2 <= c["STAGES"] <= MAX_STAGES:
        return f"One stage is read while others are filled, so stages runs from 2 to {MAX_STAGES}."
    if max(BM, BN) > MAX_BLOCK_TILE or TM * TN > MAX_ACCUMULATORS:
        return (
            f"This kernel is unrolled, so it stops at {MAX_BLOCK_TILE} for BM and BN, "
            f"and {MAX_ACCUMULATORS} cells a thread."
        )
    if (copies := ceil_div(BK * max(BM, BN), 8 * sizes.block.size)) > MAX_COPIES:
        return (
            f"With {sizes.block.size:,} threads, each would start {copies:,} copies of a tile per "
            f"step; this kernel stops at {MAX_COPIES}."
        )
    return None
