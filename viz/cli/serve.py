"""`tilescope serve`."""

import importlib
import socket
from argparse import Namespace

from streamlit.web import cli

from tilescope.kernels.gpu import recording
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.system.child import ROOT
from tilescope.viz.lessons.build import lesson_deck
from tilescope.viz.lessons.file import load
from tilescope.viz.streamlit_parts.network import stay_offline
from tilescope.viz.views.timings import OPTIONS, Recorded
from tilescope.viz.workers.pool import in_background, start_workers


def serve(args: Namespace) -> int:
    OPTIONS.recording = args.recording and recording.load(args.recording)
    OPTIONS.allow_custom_kernels = args.allow_custom_kernels
    if args.port is not None and not 1 <= args.port <= 65535:
        raise Refusal(f"A port runs from 1 to 65535; got {args.port}.")
    try:
        family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
        socket.create_server((args.host, args.port or 0), family=family).close()
    except (OSError, TypeError, UnicodeError) as error:
        raise Refusal(f"Cannot listen on {args.host}, port {args.port or 8501}: {error}.") from None
    for path in args.lesson:  # a mistake should show now, and not in front of the class
        lesson_deck(load(path), Recorded(recording.shipped()))
    OPTIONS.lessons = tuple(dict.fromkeys(path.absolute() for path in args.lesson))
    stay_offline()
    _warm_up()
    port = [f"--server.port={args.port}"] if args.port else []
    cli.main(
        ["run", str(ROOT / "app.py"), f"--server.address={args.host}", *port], standalone_mode=False
    )
    return 0


def _warm_up() -> None:
    """Loads what every page needs, before a class is at the door."""
    with in_background(lambda: start_workers("tilescope.viz.lessons.build")):
        for module in ("tilescope.viz.server.site", "pandas"):
            importlib.import_module(module)
        recording.shipped()
