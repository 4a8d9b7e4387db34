"""Coalescing's card says so where its sectors are not those of the warp in the picture."""

import pytest

from tilescope.kernels.gpu import recording
from tilescope.viz.pages.coalescing import view as coalescing
from tilescope.viz.views.timings import Recorded


@pytest.mark.parametrize("size, sectors, is_average", [(4096, "5", False), (4097, "5.84", True)])
def test_an_average_is_called_one(size, sectors, is_average):
    card = coalescing.slide(Recorded(recording.shipped()), size=size).variants[0].card
    assert card.bars[0].label.endswith(f" {sectors} sectors")
    assert ("average over all warps" in card.facts[0]) == is_average
