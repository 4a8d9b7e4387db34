"""Starts a command's sandbox, the process that judges a user's file, before the command loads.

Both processes need over half a second for their imports. Started together, they do those on two
cores at once. So this module itself must import nothing that is slow.
"""

import os

# The function that each command runs in its sandbox.
MARK_FUNCTION = "tilescope.viz.marking.marker:mark"
TRACE_FUNCTION = "tilescope.viz.cli.judging:traced"
_SANDBOXED_FUNCTIONS = {"check": MARK_FUNCTION, "trace": TRACE_FUNCTION}


def start_sandbox_for(argv: list[str]) -> None:
    """Starts the sandbox if the command line seems to ask for a file to be judged."""
    if argv and argv[0] in _SANDBOXED_FUNCTIONS and any(map(os.path.exists, argv[1:])):
        from ...kernels.judge.sandbox import start_early

        start_early(_SANDBOXED_FUNCTIONS[argv[0]])
