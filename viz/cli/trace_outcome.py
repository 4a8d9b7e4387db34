"""The outcome of `tilescope trace`, which the sandbox sends back to the command."""

from dataclasses import replace
from typing import NamedTuple

from ...kernels.judge.results import Verdict
from ...kernels.message import Message
from ...kernels.shape import Shape
from ...kernels.trace.findings import Finding, Stated
from ...kernels.trace.report import Report


class TraceOutcome(NamedTuple):
    """What is known about a kernel at one shape and, if it was judged, on all shapes."""

    report: Report
    verdict: Verdict | None = None


def prefixed_with_shape(shape: Shape, error: Finding) -> Finding:
    """Rewords an error to say that it shows at `shape`, and not at the shape that was asked for."""
    # `Stated` is a finding's facts as a ready-made sentence. `cell`, the wrong cell of C, is
    # dropped because it belongs to the other shape's C.
    return replace(error, cell=None, facts=Stated(Message(f"At {shape}: ", error.facts.message)))
