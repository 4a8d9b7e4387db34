import gc

import pytest

from tests.support.harness import serving
from tilescope.kernels.gpu.recording import DATA

# As in the server and its workers: a trace makes many short-lived objects, and each full collection
# would walk all that the earlier tests have cached.
gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def app():
    """The real server, on the shipped recording even where there is a GPU."""
    with serving("--recording", str(DATA / "h100.json")) as server:
        yield server
