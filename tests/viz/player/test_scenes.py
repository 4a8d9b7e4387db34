"""Frames and scenes, against the 4x4 example worked by hand."""

import base64
import json
import zlib

import numpy as np
import pytest

from tests.support.kernels import NAIVE, launch_of
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree.problem import Inputs
from tilescope.viz.pages.tiling.view import EXAMPLE_A, EXAMPLE_B
from tilescope.viz.player.frames import frames_of
from tilescope.viz.player.scene import scene_of
from tilescope.viz.player.scenes import animate

A, B = np.array(EXAMPLE_A), np.array(EXAMPLE_B)


def example(kernel):
    """Traces a kernel on the Tiling page's 4x4 matrices, with tiles of 2x2."""
    return trace(choose(kernel, cube(4), tile=2).launch(), Inputs(A, B, np.zeros((4, 4))), log=True)


def unpacked(scene):
    """Unpacks a scene into its JSON, and a function that looks up one of its arrays."""
    text, _, vectors = zlib.decompress(base64.b64decode(scene.packed)).partition(b"\0")
    data, floats = json.loads(text), np.frombuffer(vectors, "<f4")

    def vector(ref):
        start, rows, columns, constant = data["table"][ref]
        return floats[start : start + rows * columns].reshape(rows, columns) + constant

    return data, vector


@pytest.mark.parametrize(
    "kernel, ks_with_own_frame, phases, ks",
    [
        ("flat", 9, "index compute compute compute compute store", [[0], [1], [2], [3]]),
        ("whole_rows", 0, "index load barrier compute store", [[0, 1, 2, 3]]),
        ("tiled", 0, "index" + " load barrier compute barrier" * 2 + " store", [[0, 1], [2, 3]]),
        ("whole_rows", 2, "index load barrier compute compute compute store", [[0], [1], [2, 3]]),
    ],
)
def test_frames_follow_the_kernels_phases(kernel, ks_with_own_frame, phases, ks):
    run = example(kernel)
    frames = frames_of(run, ks_with_own_frame)
    assert [frame.phase for frame in frames] == phases.split()
    assert [frame.ks for frame in frames if frame.multiplies] == ks
    assert sorted(map(id, run.events)) == sorted(id(e) for frame in frames for e in frame.events)
    assert all(run.events[frame.end - 1] in frame.events for frame in frames[1:])
    assert frames[-1].end == len(run.events)


def test_two_barriers_are_two_frames():
    text = NAIVE.replace("    if i <", "    cuda.syncthreads()\n" * 2 + "    if i <")
    phases = [frame.phase for frame in frames_of(trace(launch_of(text), log=True), 0)]
    assert phases[:3] == ["index", "barrier", "barrier"]


def test_a_scene_has_the_partial_sums_the_owners_and_the_addresses():
    data, vector = unpacked(scene_of(example("tiled"), ks_with_own_frame=0))
    sums = [vector(f["sums"]).reshape(4, 4) for f in data["frames"] if f["sums"] is not None]
    np.testing.assert_array_equal(sums, [A[:, :2] @ B[:2], A @ B])
    assert vector(data["owners"]).reshape(4, 4)[1].tolist() == [2, 3, 6, 7]
    load = data["frames"][5]["accesses"][0]  # the second K step
    assert (data["arrays"][load["array"]]["role"], load["kind"]) == ("A", "load")
    assert vector(load["address"])[2].tolist() == [10, 11, 14, 15]


def test_two_buffers_split_a_load_into_its_halves():
    data, _ = unpacked(
        animate(choose("pipelined", Shape(32, 32, 8), BM=32, BN=32, BK=4, TM=4, TN=4))
    )
    parts = [frame["part"] for frame in data["frames"] if frame["phase"] == "load"]
    assert parts == ["", "fetch", "stash"]
    assert data["listing"]["settings"][:2] == ["M, N, K = 32, 32, 8", "BM, BN, BK = 32, 32, 4"]


def test_an_atomic_add_is_not_drawn_as_a_store():
    text = NAIVE.replace("C[i, j] = total", "cuda.atomic.add(C, (i, j), total)")
    data, _ = unpacked(scene_of(trace(launch_of(text), log=True)))
    assert [access["kind"] for access in data["frames"][-2]["accesses"]] == ["atomic_add"]
    assert data["frames"][-1]["phase"] == "result"


@pytest.mark.parametrize("kernel, K", [("pipelined", 24), ("tensor", 192)])
def test_the_frames_of_a_kernel_that_reads_ahead_name_every_k(kernel, K):
    choice = choose(
        kernel, Shape(16, 32, K), BM=16, BN=32, TM=4 if kernel == "pipelined" else 2, TN=4
    )
    frames = frames_of(trace(choice.launch(), log=True), 8)
    assert [k for frame in frames for k in frame.ks] == list(range(K))
