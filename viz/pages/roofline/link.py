"""The settings of Roofline, and the controls that change them."""

from typing import NamedTuple

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice, choose, parse_choice
from tilescope.kernels.model.devices import DEVICES, KB, Device
from tilescope.kernels.model.roofline import Roofline, Tile
from tilescope.kernels.shape import Shape, cube
from tilescope.viz.pages.roofline import view
from tilescope.viz.player.deck import Control
from tilescope.viz.views.link import Link
from tilescope.viz.views.timings import Timings

SIDES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512)
MAX_TILE = 4096


class Settings(NamedTuple):
    model: Roofline
    tile: Tile
    origin: Choice  # to return to in Explore
    is_from_explore: bool
    controls: list[Control]


def read(link: Link, timings: Timings) -> Settings:
    device, device_controls = _device(link, timings)
    shape = link.shape("shape", cube(4096), most=1 << 20)
    model = Roofline(device, shape, 2 if link.flag("bf16") else 4, link.flag("cores"))
    tile, tile_controls = _tile(link)
    link.flag("tables")
    controls = [
        *device_controls,
        link.control("text", "shape", "M×N×K", ["4096x4096x4096"]),
        link.control("switch", "bf16", "bf16", hint="2 bytes an element"),
        link.control("switch", "cores", "Matrix cores", hint=f"At {view.matrix_peak(device)}"),
        *tile_controls,
        link.control("switch", "tables", "Tables", hint="The formulas, other tiles, and budgets"),
    ]
    return Settings(model, tile, *_origin(link, shape), controls)


def _origin(link: Link, shape: Shape) -> tuple[Choice, bool]:
    """The kernel to return to in Explore, and whether the link gave its settings."""
    kernel = link.pick("kernel", KERNELS, "register")

    def parse(text: str) -> Choice | None:
        pairs = [pair.partition(":")[::2] for pair in text.split(",")]
        return parse_choice(kernel, shape, pairs) if text else None

    given = link.read("settings", parse, None, view.settings_text)
    return given or choose(kernel, shape), bool(given)


def _device(link: Link, timings: Timings) -> tuple[Device, list[Control]]:
    names = view.device_names(timings)
    chosen = link.pick("device", names, "g")
    controls = [link.control("select", "device", "Device", names)]
    if chosen != "custom":
        return DEVICES.get(chosen, timings.device), controls
    device = Device(
        "Custom",
        link.number("tflops", 0.01, 100_000, 60, "TFLOP(/?s)?") * 1e12,
        link.number("bandwidth", 1, 1_000_000, 3000, "GB/s") * 1e9,
        link.whole("shared", 1, 65_536, 64, "Ki?B") * KB,
        link.whole("threads", 32, 65_536, 1024, "threads"),
        threads_per_sm=link.whole("sm_threads", 0, 1 << 20, 0, "threads") or None,
        blocks_per_sm=link.whole("sm_blocks", 0, 1 << 20, 0, "blocks") or None,
        registers_per_sm=link.whole("sm_registers", 0, 1 << 24, 0, "registers") or None,
    )
    fields = {
        "tflops": "TFLOP/s",
        "bandwidth": "GB/s",
        "shared": "KB shared",
        "threads": "Threads a block",
    }
    controls += [link.control("text", name, label) for name, label in fields.items()]
    return device, controls + [
        link.control("text", f"sm_{name}", f"{name.title()} an SM (0: not specified)", folded=True)
        for name in ("threads", "blocks", "registers")
    ]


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
