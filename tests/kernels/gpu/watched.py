"""The real GPU worker, made to believe that its GPU drives a display."""

from unittest.mock import patch

from tilescope.kernels.gpu import worker

describe, build = worker.describe, worker.build


def run(job, binary=None):
    with patch("tilescope.kernels.gpu.measure.has_watchdog", return_value=True):
        return worker.run(job, binary)
