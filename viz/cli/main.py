"""Runs one `tilescope` command. Bad input gives one line on standard error and exit status 2."""

import contextlib
import pkgutil
import sys

from ...kernels.refusal import Refusal
from .grammar import build_parser
from .output import (
    EXIT_BROKEN_PIPE,
    EXIT_INTERRUPTED,
    EXIT_REFUSED,
    discard_further_output,
    escape_what_cannot_be_encoded,
    say,
)

# Each command's function is imported on demand, so that `trace` does not wait for Streamlit.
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
    """Run the command in `argv`, or else in `sys.argv`, and return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
    escape_what_cannot_be_encoded()
    try:
        args = build_parser().parse_args(_with_default_command(argv))
        exit_status: int = pkgutil.resolve_name(COMMANDS[args.command])(args)
        print(end="", flush=True)  # a closed pipe must show here, and not as Python exits
        return exit_status
    except Refusal as refusal:
        on_one_line = " ".join(str(refusal).split())
        say(f"tilescope: {on_one_line}", error=True)
        return EXIT_REFUSED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        discard_further_output(sys.stdout)
        return EXIT_BROKEN_PIPE
    except OSError as error:  # such as a full disk under standard output
        say(f"tilescope: {error}.", error=True)
        with contextlib.suppress(OSError):
            discard_further_output(sys.stdout)
        return EXIT_REFUSED


def _with_default_command(argv: list[str]) -> list[str]:
    """Put "serve" first if `argv` names no command and does not ask for the general help."""
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help")):
        return ["serve", *argv]
    return argv
