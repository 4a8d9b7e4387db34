"""Why tile size matters: the model, its walls, and the measurement beside it."""

import html

import streamlit as st

from kernels.catalog import KERNELS
from kernels.model.devices import DEVICES, KB, Device, short_name
from kernels.model.roofline import MATRIX_CORE_GAIN, Roofline, Tile
from kernels.shape import cube
from viz import widgets
from viz.link import Link, address
from viz.pages.measured import against_the_model
from viz.pages.practice import practise
from viz.player import component
from viz.player.deck import Action, Control, Deck, Slide
from viz.timings import Timings, provenance
from viz.views import roofline as view
from viz.views.explore import params_of

SIDES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512)
MAX_TILE = 4096


def page() -> None:
    link, timings = component.open_link({"tile": ["BN"]}), widgets.page_timings()
    device, device_controls = _device(link, timings)
    shape = link.shape("shape", cube(4096), most=1 << 20)
    model = Roofline(device, shape, 2 if link.flag("bf16") else 4, link.flag("cores"))
    tile, tile_controls = _tile(link)
    kernel = link.pick("kernel", KERNELS, "register")
    controls = [
        *device_controls,
        link.control("text", "shape", "M×N×K", ["4096x4096x4096"]),
        link.control("switch", "bf16", "bf16", hint="Modelled: 2 bytes an element"),
        link.control(
            "switch", "cores", "Matrix cores", hint=f"Modelled: {MATRIX_CORE_GAIN} times the peak"
        ),
        *tile_controls,
    ]
    to_explore = Action(
        "Open in Explore", href=address("explore", **params_of(view.choice_of(tile, shape, kernel)))
    )
    component.show(
        Deck("roofline", [Slide("Roofline")], controls, [to_explore]),
        link,
    )

    source = view.source_for(device, timings)
    rungs = view.measured_rungs(model, source)
    left, right = st.columns(2, gap="medium")
    with left:
        widgets.chart(view.chart(model, tile, rungs))
        marked = next((n for n, one in enumerate(view.STANDARD.values()) if one == tile), None)
        widgets.table(view.standard_table(model), marked)
    with right:
        headline, wall = view.verdict(model, tile)
        budgets, resident = view.budgets(model, tile)
        kinds = (
            "● modelled with no cache hits"
            + ", in bf16" * (model.element == 2)
            + f", at {MATRIX_CORE_GAIN}× the peak" * model.matrix_cores
            + "."
        )
        if source and rungs:
            kinds += f" ◆ {provenance(source, [answer for _, answer in rungs.values()])}"
        st.html(
            f"<div class=verdict role=status><b>{headline}</b>{wall}</div>"
            f"{widgets.table_html(view.formulas(model, tile))}{widgets.table_html(budgets)}"
            f"<p class=note>{resident} BK moves shared memory, not "
            f"intensity.<br>{html.escape(kinds)}</p>"
        )
    against_the_model(timings, device)
    practise(model)


def _device(link: Link, timings: Timings) -> tuple[Device, list[Control]]:
    devices = dict(DEVICES)
    labels = {key: short_name(device) for key, device in devices.items()}
    if timings.is_live or timings.device.name not in {device.name for device in devices.values()}:
        key = "detected" if timings.is_live else "recorded"
        devices[key], labels[key] = timings.device, f"{short_name(timings.device)} ({key})"
    chosen = link.pick("device", [*devices, "custom"], "g")
    controls = [link.control("select", "device", "Device", {**labels, "custom": "Custom"})]
    if chosen != "custom":
        return devices[chosen], controls
    device = Device(
        "Custom",
        link.number("tflops", 0.01, 100_000, 60) * 1e12,
        link.number("bandwidth", 1, 1_000_000, 3000) * 1e9,
        link.whole("shared", 1, 65_536, 64) * KB,
        link.whole("threads", 32, 65_536, 1024),
    )
    fields = {
        "tflops": "TFLOP/s",
        "bandwidth": "GB/s",
        "shared": "KB shared",
        "threads": "Threads a block",
    }
    return device, controls + [link.control("text", name, label) for name, label in fields.items()]


def _tile(link: Link) -> tuple[Tile, list[Control]]:
    side, blocking = link.whole("tile", 1, MAX_TILE, 32), link.flag("blocking")
    link.follow("BK", 8 if blocking else side)
    width, depth = (
        link.whole("BN", 1, MAX_TILE, side),
        link.whole("BK", 1, MAX_TILE, 8 if blocking else side),
    )
    TM, TN = (link.whole(name, 1, 64, 8) for name in ("TM", "TN"))
    ways = {False: "One thread per output", True: "Register blocking"}
    controls = [
        link.control("buttons", "blocking", "", ways, "How a block's tile is shared out"),
        link.control("range", "tile", "Tile", SIDES),
        link.control("select", "BK", "BK", (4, 8, 16, 32, 64), "Depth of one K step"),
        link.control("select", "BN", "Tile width, BN", SIDES, folded=True),
        *(
            link.control("select", name, name, (1, 2, 4, 8, 16), folded=True)
            for name in ("TM", "TN")
            if blocking
        ),
    ]
    return Tile(side, width, depth, *((TM, TN) if blocking else (1, 1))), controls
