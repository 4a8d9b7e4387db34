import pytest

from tests.support.harness import serving
from tilescope.kernels.gpu.recording import DATA


@pytest.fixture(scope="session")
def app():
    """The real server, on the shipped recording even where there is a GPU."""
    with serving("--recording", str(DATA / "h100.json")) as server:
        yield server
