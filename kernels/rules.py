"""Which settings a GPU can run. Each broken rule is worded as the lesson that it is."""

from collections.abc import Mapping
from typing import Any

from kernels.shape import Shape, ceil_div
from kernels.source.launch import MAX_GRID_Y, MAX_SHARED_BYTES, MAX_THREADS

MAX_BLOCK_TILE, MAX_STEP = 256, 32
MAX_ACCUMULATORS = 128
MAX_LOADS = 64  # floats of one tile that a thread loads in a K step


def threads(s: Mapping[str, Any]) -> int:
    return s["tile"] ** 2 if "tile" in s else (s["BM"] // s["TM"]) * (s["BN"] // s["TN"])


def shared_bytes(kernel: str, s: Mapping[str, Any], K: int) -> int:
    """For the rules and the budgets; a test holds it to what the traced text allocates."""
    if "tile" in s:
        T = s["tile"]
        tiles = 2 * T * T + T * (s.get("layout") == "padded")
        return 4 * {"whole_rows": 2 * T * K, "tiled": tiles}.get(kernel, 0)
    floats = s["BK"] * (s["BM"] + s["BN"] + 4 * (kernel != "register"))
    return 4 * floats * (2 if kernel == "pipelined" else 1)


def broken_rule(kernel: str, s: Mapping[str, Any], shape: Shape) -> str | None:
    rows, cols = (s["tile"], s["tile"]) if "tile" in s else (s["BM"], s["BN"])
    if "BM" in s and (rows % s["TM"] or cols % s["TN"]):
        return f"Thread tiles of {s['TM']}x{s['TN']} do not fill a {rows}x{cols} block tile evenly."
    if threads(s) > MAX_THREADS:
        return f"{rows}x{cols} needs {threads(s):,} threads; a block holds {MAX_THREADS:,}."
    if (needed := shared_bytes(kernel, s, shape.K)) > MAX_SHARED_BYTES:
        fits = f" At tile {rows} they fit up to K = {MAX_SHARED_BYTES // (8 * rows):,}."
        what = f"Whole rows at K = {shape.K:,}" if kernel == "whole_rows" else "These tiles"
        return (
            f"{what} need {needed:,} bytes of shared memory; a block's static arrays hold "
            f"{MAX_SHARED_BYTES:,}." + fits * (kernel == "whole_rows")
        )
    if (down := ceil_div(shape.M, rows)) > MAX_GRID_Y:
        return f"M = {shape.M:,} needs {down:,} rows of blocks; a grid holds {MAX_GRID_Y:,}."
    return _broken_thread_tile_rule(kernel, s) if "BM" in s else None


def _broken_thread_tile_rule(kernel: str, s: Mapping[str, Any]) -> str | None:
    BM, BN, BK, TM, TN = (s[name] for name in ("BM", "BN", "BK", "TM", "TN"))
    if max(BM, BN) > MAX_BLOCK_TILE or BK > MAX_STEP:
        return (
            f"These kernels are unrolled, so they stop at {MAX_BLOCK_TILE} for "
            f"BM and BN, and {MAX_STEP} for BK."
        )
    if TM * TN > MAX_ACCUMULATORS:
        return (
            f"{TM}x{TN} needs {TM * TN:,} accumulators; a thread has 255 registers for everything, "
            f"so these kernels stop at {MAX_ACCUMULATORS}."
        )
    if (loads := ceil_div(BK * max(BM, BN), threads(s))) > MAX_LOADS:
        return (
            f"With {threads(s):,} threads, each would load {loads:,} values of a tile per step; "
            f"these kernels stop at {MAX_LOADS}."
        )
    if kernel != "register" and (TM % 4 or TN % 4 or BK % 4):
        return "A 16-byte access moves four floats, so TM, TN and BK must be multiples of 4."
    if "LM" in s:
        if 32 % s["LM"]:
            return f"The 32 lanes of a warp cannot stand in {s['LM']} equal rows."
        if kernel == "pipelined" and s["LM"] == 1:
            return "This kernel pairs the rows of lanes, so LM must be 2 or more."
        WM, WN = s["LM"] * TM, 32 // s["LM"] * TN
        if BM % WM or BN % WN:
            return f"A warp covers {WM}x{WN}, which does not fill a {BM}x{BN} block tile evenly."
    return None
