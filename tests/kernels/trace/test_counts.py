import random
from dataclasses import asdict

import numpy as np
import pytest

from tests.support.kernels import as_we_count, has_split_sectors, random_choices, rows
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.shape import Shape, cube, parse_shape
from tilescope.kernels.trace.events import Counts
from tilescope.kernels.trace.run import count_accesses, trace
from tilescope.kernels.trace.scale import count
from tilescope.kernels.tree.problem import Inputs


def name(thing):
    return (
        f"{thing['kernel']}-{thing['shape']}"
        if isinstance(thing, dict)
        else f"{thing}@{thing.shape}"
    )


@pytest.mark.parametrize(
    "row", rows("kernel_counters.json") + rows("ladder_counters.json"), ids=name
)
def test_counts_equal_nsight_computes(row):
    counted = asdict(count(choose(row["kernel"], parse_shape(row["shape"]), **row["settings"])))
    measured = as_we_count(row)
    if has_split_sectors(row):  # L1 counts a few of these twice
        assert 1 <= measured.pop("global_store_sectors") / counted["global_store_sectors"] < 1.02
    assert {key: counted[key] for key in measured} == measured


@pytest.mark.parametrize(
    "choice", list(random_choices(2, 2, (1, 7, 64, 130, 132), (1, 9, 20, 33))), ids=name
)
def test_a_whole_trace_gives_numpys_result_and_no_error(choice):
    (M, N, K), rng = choice.shape, np.random.default_rng(0)
    A, B, C = (rng.standard_normal(s, np.float32) for s in [(M, K), (K, N), (M, N)])
    if choice.inputs.is_low_precision:  # numbers that it holds exactly
        A, B = np.round(8 * A) / 8, np.round(8 * B) / 8
    run = trace(choice.launch(), Inputs(A, B, C, 0.75, -2.0), check=True)
    np.testing.assert_allclose(run.C, 0.75 * A @ B - 2 * C, atol=1e-4)
    assert run.correct and not run.errors
    assert "float64" not in {finding.kind for finding in run.findings}
    assert run.counts == count(choice)
    assert sum(array.bytes for array in run.shared) == choice.shared_bytes
    assert (run.launch.block, run.launch.grid) == choice.sizes[:2]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("seed", range(2))
def test_counting_from_regularity_equals_running_every_thread(kernel, seed):
    rng = random.Random(f"{kernel}{seed}")
    settings = {"tile": rng.choice([2, 3, 4, 6]), "swap": rng.random() < 0.5}
    if KERNELS[kernel].thread_tile:
        settings = {"BM": 16, "BN": 32, "BK": rng.choice([4, 8]), "TM": 4, "TN": 4}
        settings |= {"group": 3} if kernel == "pipelined" else {}
    if kernel == "tensor":
        settings |= {"BM": 32, "BK": 32, "layout": ("swizzled", "padded")[seed]}
    if KERNELS[kernel].tile_sharing:
        settings = {k: v for k, v in settings.items() if k != "swap"}
        settings |= {"sms": 7} if kernel == "stream_k" else {"splits": 3}
    choice = choose(
        kernel,
        Shape(rng.randrange(90, 130), rng.randrange(120, 170), rng.randrange(130, 150)),
        **settings,
    )
    if choice.inputs.is_low_precision and seed:  # so that it copies asynchronously
        choice = choice.at(Shape(choice.shape.M, 136, 328))
    launches = [*choice.launch().earlier, choice.launch()]
    assert count(choice) == sum(map(count_accesses, launches), Counts())


def test_shared_loads_are_counted_as_written():
    plain = choose("tiled", cube(64), tile=32)
    assert count(plain).shared_load_wavefronts == 16_384
    conflicts = [
        count(plain.changed(layout=way)).shared_conflict_wavefronts
        for way in ("plain", "padded", "transposed")
    ]
    assert conflicts == [0, 0, 31 * (8192 + 256)]  # every read and write of Bs takes 32 passes
