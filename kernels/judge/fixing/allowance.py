"""Meters the search for a fix in the tracer's steps, never in time.

So the same text gets the same fix on any machine. Work that is not tracing is charged as the number
of steps that would take about as long.
"""

from dataclasses import dataclass

SEARCH_STEPS = 200_000  # the allowance of one search, which is about 4 s of an idle core
USUAL_TREE_NODES = 300  # in the tree of a tiled kernel, for which the next three figures hold
TRACE_SETUP_STEPS = 100
PYTHON_LOWERING_STEPS = 400  # to parse and lower an edited kernel
C_LOWERING_STEPS = 1500
HOST_RUN_STEPS = 700  # to interpret edited host code
JUDGEMENT_STEPS = 15_000  # to judge an edited text on every shape


@dataclass
class StepAllowance:
    """What is left of one search's allowance."""

    is_python: bool
    relative_tree_size: float = 1.0  # the nodes of the kernel's tree, over USUAL_TREE_NODES
    steps_left: float = float(SEARCH_STEPS)

    def charge(self, steps: float) -> None:
        self.steps_left -= steps

    def charge_for_lowering(self) -> None:
        self.charge(
            self.relative_tree_size
            * (PYTHON_LOWERING_STEPS if self.is_python else C_LOWERING_STEPS)
        )

    def charge_for_trace(self, steps: float) -> None:
        self.charge(self.relative_tree_size * TRACE_SETUP_STEPS + steps)
