"""The matrix instructions, and the asynchronous copies that feed them."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.kernels import edited
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.presets import toy
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace import cores
from tilescope.kernels.trace.facts import RacingAccesses, UnawaitedCopy
from tilescope.kernels.trace.run import trace
from tilescope.kernels.trace.scale import count
from tilescope.kernels.tree.types import BF16
from tilescope.viz.pages.your_kernel import gallery

SHAPE = Shape(16, 16, 128)
WAIT = "wait_for_copies(STAGES - 2)  # this thread"


def cute(sides, strides):
    """A CuTe layout's offset for each index, whose first side runs fastest."""
    return np.array(strides) @ np.unravel_index(np.arange(np.prod(sides)), sides, order="F")


@pytest.mark.parametrize(
    "places, rows, values, strides",
    [
        (cores.A_LAYOUT, 16, (2, 2, 2), (32, 1, 16, 8, 128)),
        (cores.B_LAYOUT[::-1], 8, (2, 2), (16, 1, 8, 64)),
        (cores.C_LAYOUT, 16, (2, 2), (32, 1, 16, 8)),
    ],
    ids="ABC",
)
def test_the_lanes_hold_what_cutlass_facts_for_m16n8k16(places, rows, values, strides):
    offsets = cute((4, 8, *values), strides).reshape(-1, 32).T
    assert np.array_equal(places[0] + rows * places[1], offsets)


def traced(old="", new="", stages=3):
    job = toy("tensor").changed(stages=stages).at(SHAPE).job()
    return trace(prepare(replace(job, text=edited(job.text, old, new))), check=True, follow=True)


@pytest.mark.parametrize("stages", [2, 3, 4])
def test_any_depth_of_stages_is_free_of_races(stages):
    run = traced(stages=stages)
    assert run.correct and not run.errors


@pytest.mark.parametrize(
    "old, new, facts",
    [
        (WAIT, "# this thread", UnawaitedCopy),
        (WAIT, "wait_for_copies(STAGES - 1)  # this thread", UnawaitedCopy),
        ("    commit_copies()\n", "", UnawaitedCopy),
        ("cuda.syncthreads()  # so have", "# so have", RacingAccesses),
    ],
    ids=["no wait", "one group too few", "no commit", "no barrier"],
)
def test_reading_a_stage_too_early_is_a_race_though_the_numbers_agree(old, new, facts):
    run = traced(old, new)
    assert run.correct and {error.kind for error in run.errors} == {"race"}
    assert isinstance(run.errors[0].facts, facts)


def test_the_gallery_has_that_race():
    toy_job = toy("tensor").at(SHAPE).job()
    example = gallery.example(gallery.NO_WAIT)
    launch = prepare(replace(toy_job, text=example.text, shape=example.shape))
    assert isinstance(trace(launch, check=True).errors[0].facts, UnawaitedCopy)


def test_fragments_that_are_loaded_the_wrong_way_round_give_a_wrong_result():
    assert traced("load_transposed(Bs", "load_fragments(Bs").correct is False


def test_arithmetic_on_bf16_is_refused():
    with pytest.raises(Refusal, match="can only be copied"):
        traced("acc[i, j, n] = 0", "acc[i, j, n] = A[0, 0] * 2")


def test_padding_and_the_swizzle_remove_an_eight_way_conflict():
    plain, padded, swizzled = (
        count(choose("tensor", cube(256), layout=layout)).shared_load_wavefronts
        for layout in ("plain", "padded", "swizzled")
    )
    loads = 4 * 4 * 256 // 16 * (4 + 4)  # blocks, warps, values of k, pieces of A and B
    assert (plain, padded, swizzled) == (32 * loads, 4 * loads, 4 * loads)


def test_bf16_keeps_eight_bits():
    kept = BF16.rounded(np.array([1 + 2**-7, 1 + 2**-9, -3.0, 2.0**100], np.float32))
    assert kept.tolist() == [1 + 2**-7, 1, -3, 2.0**100]
