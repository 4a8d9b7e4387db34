"""Runs one command. Bad input exits with 2 and one line."""

import contextlib
import pkgutil
import sys

from tilescope.kernels.refusal import Refusal
from tilescope.viz.cli.arguments import parser
from tilescope.viz.cli.output import discard, escape_what_cannot_be_encoded, say

# Imported on demand: `trace` should not wait for Streamlit.
COMMANDS = {
    "serve": "tilescope.viz.cli.serve:serve",
    "trace": "tilescope.viz.cli.trace:trace",
    "check": "tilescope.viz.cli.check:check",
    "bench": "tilescope.viz.cli.measure:bench",
    "explain": "tilescope.viz.cli.explain:command",
    "tune": "tilescope.viz.cli.measure:tune",
    "record": "tilescope.viz.cli.measure:record",
    "export": "tilescope.viz.cli.export:export",
}


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["serve", *words]
    escape_what_cannot_be_encoded()
    try:
        args = parser().parse_args(words)
        status: int = pkgutil.resolve_name(COMMANDS[args.command])(args)
        print(end="", flush=True)  # a closed pipe must show here, and not as Python exits
        return status
    except Refusal as refusal:
        say(f"tilescope: {' '.join(str(refusal).split())}", error=True)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        discard(sys.stdout)
        return 141
    except OSError as error:  # such as a full disk under standard output
        say(f"tilescope: {error}.", error=True)
        with contextlib.suppress(OSError):
            discard(sys.stdout)
        return 2
