"""The figures that lessons quote, as {name}. Each is traced, modelled or timed."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.choices.presets import (
    DEEP,
    SKINNY,
    THIN_WAVE,
    TUNED,
    likely,
    swap_pair,
    tiling_trio,
)
from tilescope.kernels.gpu.timing import Timing
from tilescope.kernels.model.devices import DEVICES, short_name
from tilescope.kernels.model.drill import figure
from tilescope.kernels.model.roofline import NAIVE, Roofline, Tile, square
from tilescope.kernels.shape import cube
from tilescope.kernels.trace.run import Inputs, trace
from tilescope.viz.pages.coalescing import view as coalescing
from tilescope.viz.pages.tiling import view as tiling
from tilescope.viz.views import ladder
from tilescope.viz.views.timings import Timings, big_size
from tilescope.viz.views.traced import passes_for
from tilescope.viz.wording import words

DRILL = Roofline(DEVICES["g"], cube(4096))
_QUOTED_TIMES = """large smaller even thin one_buffer two_buffers stream square square_stream
    tensor tensor_padded"""
_QUOTED_SHARES = "large even skinny fitting deep split tensor"


class Untimed(Exception):
    """These timings lack something that the lesson quotes."""


def figures(timings: Timings) -> dict[str, Callable[[], str]]:
    """Functions, so that a lesson asks only for the times that it uses."""
    side = big_size(timings)
    big = cube(side)
    good, swapped = swap_pair("flat", 32, side)
    rungs = ladder.rungs(big)
    depth = tiling_trio(side, tiling.COMPARED_DEPTH)
    small = {k: tiling.costs(choose(k, tiling.EXAMPLE, tile=2)) for k in tiling.names(2)}
    registers = Tile(128, 128, 8, 8, 8)

    passes = {"good": swap_pair("flat", 32, 4096)[0]}
    passes |= {str(size): swap_pair("flat", 32, size)[1] for size in (4096, 4097)}
    chosen = {
        "large": choose("pipelined", cube(1000)),
        "smaller": choose("pipelined", cube(1000), **TUNED[1000]),
        "even": choose("pipelined", cube(2048)),
        "thin": choose("pipelined", THIN_WAVE),
        "skinny": choose("pipelined", SKINNY),
        "fitting": likely("pipelined", SKINNY)[0],
        "one_buffer": choose("warp", big, BK=8),
        "two_buffers": choose("buffered", big),
        "deep": choose("pipelined", DEEP),
        "split": choose("split_k", DEEP, splits=64),
        "stream": choose("stream_k", THIN_WAVE),
        "square": rungs["pipelined"],
        "square_stream": choose("stream_k", big),
        "tensor": choose("tensor", big),
        "tensor_plain": choose("tensor", big, layout="plain"),
        "tensor_padded": choose("tensor", big, layout="padded"),
    }

    def timed(choice: Choice) -> Timing:
        timing = timings.status(choice).timing
        if not timing:
            raise Untimed
        return timing

    def ms(choice: Choice) -> float:
        return timed(choice).ms

    def time(choice: Choice) -> Callable[[], str]:
        return lambda: words.duration(ms(choice))

    def ratio(slow: Choice, fast: Choice) -> Callable[[], str]:
        return lambda: words.times(ms(slow) / ms(fast))

    def share(choice: Choice) -> Callable[[], str]:
        return lambda: f"{timed(choice).share:.0%}"

    def fixed(value: object) -> Callable[[], str]:
        return lambda: figure(value) if isinstance(value, int | float) else str(value)

    sectors = coalescing.sectors_per_k
    flat_roof = Roofline(timings.device, big).roof(DRILL.intensity(NAIVE))
    return {
        "gpu": fixed(short_name(timings.device)),
        "size": fixed(words.compact(big)),
        "good_time": time(good),
        "swapped_time": time(swapped),
        "slowdown": ratio(swapped, good),
        "slowdown_4097": ratio(*reversed(swap_pair("flat", 32, 4097))),
        "slowdown_4096": ratio(*reversed(swap_pair("flat", 32, 4096))),
        "block2d_time": time(choose("block2d", big, tile=32)),
        "good_sectors": lambda: words.three_digits(sectors(good)),
        "swapped_sectors": lambda: words.three_digits(sectors(swapped)),
        "sector_ratio": lambda: words.times(sectors(swapped) / sectors(good)),
        "first_sum": lambda: figure(_first_cell(2)),
        "final_sum": lambda: figure(_first_cell(4)),
        "plain_loads": fixed(small["flat"][0]),
        "tile_loads": fixed(small["tiled"][0]),
        "rows_bytes": fixed(small["whole_rows"][1]),
        "tile_bytes": fixed(small["tiled"][1]),
        "depth": fixed(tiling.COMPARED_DEPTH),
        "rows_time": time(depth[1]),
        "tiles_time": time(depth[2]),
        "work": fixed(DRILL.shape.flop / 1e9),
        "peak": fixed(DRILL.peak / 1e12),
        "bandwidth": fixed(DRILL.device.bandwidth / 1e12),
        "ridge": fixed(DRILL.ridge),
        "naive_intensity": fixed(DRILL.intensity(NAIVE)),
        "naive_gap": fixed(DRILL.under_ridge(NAIVE)),
        "naive_traffic": fixed(words.size(DRILL.traffic(NAIVE))),
        "data": fixed(words.size(DRILL.data_bytes)),
        "naive_time": fixed(words.duration(DRILL.least_ms(NAIVE))),
        "time_32": fixed(words.duration(DRILL.least_ms(square(32)))),
        "best_time": fixed(words.duration(DRILL.compute_ms)),
        "intensity_32": fixed(DRILL.intensity(square(32))),
        "traffic_cut": fixed(DRILL.traffic(NAIVE) / DRILL.traffic(square(32))),
        "ridge_tile": fixed(DRILL.ridge_tile),
        "ridge_threads": fixed(square(DRILL.ridge_tile).threads),
        "register_intensity": fixed(DRILL.intensity(registers)),
        "register_threads": fixed(registers.threads),
        "core_ridge": fixed(Roofline(DRILL.device, big, 2, True).ridge),
        "core_tile": fixed(Roofline(DRILL.device, big, 2, True).ridge_tile),
        "tiling_gain": ratio(rungs["flat"], rungs["tiled"]),
        "above_roof": lambda: words.times(big.flop / ms(good) * 1e3 / flat_roof),
        "conflict_cost": ratio(choose("tiled", big, layout="transposed"), rungs["tiled"]),
        "padded_time": time(choose("tiled", big, layout="padded")),
        **{
            f"passes_{name}": partial(lambda choice: str(len(passes_for(choice))), choice)
            for name, choice in passes.items()
        },
        **{f"{name}_time": time(chosen[name]) for name in _QUOTED_TIMES.split()},
        **{f"{name}_share": share(chosen[name]) for name in _QUOTED_SHARES.split()},
        "split_gain": ratio(chosen["deep"], chosen["split"]),
        "plain_cost": ratio(chosen["tensor_plain"], chosen["tensor"]),
        "tensor_gain": ratio(chosen["square"], chosen["tensor"]),
        "smaller_gain": ratio(chosen["large"], chosen["smaller"]),
        "thin_cost": ratio(chosen["thin"], chosen["even"]),
        "climb": ratio(rungs["flat"], rungs["pipelined"]),
        "warp_time": time(rungs["warp"]),
        **{f"{name.replace(', ', '_')}_share": share(choice) for name, choice in rungs.items()},
    }


@cache
def _first_cell(depth: int) -> float:
    """C[0, 0] of the example, traced over the first `depth` of K."""
    A, B = np.array(tiling.EXAMPLE_A)[:, :depth], np.array(tiling.EXAMPLE_B)[:depth]
    launch = choose("tiled", tiling.EXAMPLE._replace(K=depth), tile=2).launch()
    return trace(launch, Inputs(A, B, np.zeros((4, 4)))).C[0, 0].item()
