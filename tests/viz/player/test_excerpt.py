"""What a listing of a user's kernel shows beside the code."""

from tests.support.kernels import NAIVE, edited, launch_of
from tilescope.viz.player.excerpt import excerpt


def test_the_constants_have_the_values_that_were_traced():
    text = "INNER = 8\nUNUSED = 3\n" + edited(NAIVE, "range(A.shape[1])", "range(INNER)")
    launch = launch_of(text, shape=(5, 7, 9))
    assert excerpt(launch, launch.kernel.line, launch.kernel.last_line)["settings"] == ["INNER = 9"]
