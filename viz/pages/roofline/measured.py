"""The lower half of the Roofline page: hardware counters beside the model."""

import math

import streamlit as st

from tilescope.kernels.model.devices import Device, short_name
from tilescope.kernels.model.roofline import Roofline
from tilescope.kernels.shape import cube
from tilescope.viz.pages.roofline import view
from tilescope.viz.streamlit_parts import widgets
from tilescope.viz.views.timings import Timings, big_size, every_source, provenance
from tilescope.viz.wording import words

LIMITS = """
1. **Shared-memory bandwidth and bank conflicts.** Nsight Compute shows them under *Memory
   Workload Analysis*.
2. **Registers, occupancy and spills.** Under *Occupancy* and *Launch Statistics*. Low occupancy is
   fine while each thread has enough independent work.
3. **The FMA pipes.** Under *Compute Throughput*. This is the roof itself.
"""


def against_the_model(timings: Timings, selected: Device) -> None:
    """From the first recording that has counters, under that GPU's own name and roof."""
    for source in (one for one in every_source(timings) if not one.is_live):
        model = Roofline(source.device, cube(big_size(source)))
        rungs = view.measured_rungs(model, source)
        if all(name in rungs and rungs[name][1].counters for name in ("flat", "tiled")):
            break
    (flat, slow), (tiled, fast) = rungs["flat"], rungs["tiled"]
    assert slow.timing and fast.timing
    roof = model.roof(model.intensity(view.tile_of(flat)))
    above = words.gflops(model.shape, slow.timing) * 1e9 / roof
    cut = model.traffic(view.tile_of(flat)) / model.traffic(view.tile_of(tiled))
    origin = provenance(source, [status for _, status in rungs.values()])
    label = f"At {words.compact(model.shape)}, with Nsight Compute. {origin}"

    st.subheader("The model against the measurement", anchor="the-model-against-the-measurement")
    gain = slow.timing.ms / fast.timing.ms
    speed = f"**{words.times(above)} above**" if above >= 1.05 else f"at **{above:.0%}** of"
    outcome = f"**{words.times(gain)}** as fast" if gain >= 1.05 else "**no faster**"
    story = (
        f"On the {widgets.escaped(short_name(source.device))}, the flat kernel runs {speed} its "
        f"no-cache roof. Tiling cuts the modelled traffic **{cut:.0f}×**, and the kernel is "
        f"{'only ' * (1.05 <= gain < cut / 2)}{outcome}."
    )
    if slow.counters.get("l2_bytes", math.inf) < model.traffic(view.tile_of(flat)) / 4:
        story += (
            " The counters show why: a warp shares each value of A, and the L1 cache already gives "
            "the flat kernel much of a tile's reuse, so little of what it asks for reaches L2 or "
            "main memory."
        )
    story += " Shared memory is reuse that you control. The model gives the trend; then measure."
    if source.device.name != selected.name:
        story += " Select that device above to see these kernels under its roof."
    st.markdown(story)
    swapped = flat.changed(swap=True)
    with_swap = {"flat, swapped": (swapped, source.status(swapped)), **rungs}
    widgets.table(view.traffic_table(model, with_swap))
    widgets.note(label)

    st.subheader("Past the ridge: the next three limits", anchor=False)
    st.markdown(LIMITS)
    widgets.table(view.limits_table(model, rungs))
    widgets.note(f"{label} Blocks an SM are modelled from NVIDIA's allocation rules.")
