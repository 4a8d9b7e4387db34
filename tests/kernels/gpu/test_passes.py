"""The passes and the printer, held against the tracer, which is held against Numba's simulator."""

from dataclasses import replace

import numpy as np
import pytest

from tests.kernels.trace.test_against_simulator import A, B, Writer
from tests.support.kernels import job
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.compile import compiled_text
from tilescope.kernels.gpu.passes import lower_for_gpu, unroll
from tilescope.kernels.printers.python import IMPORTS
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.problem import Inputs

SEEDS = range(25)


class LoopWriter(Writer):
    """Also writes the constant outer loops that get unrolled."""

    def statement(self, depth, in_loop):
        if depth < 2 or self.rng.random() < 0.5:
            return super().statement(depth, in_loop)
        bounds = self.rng.choice(["3", "1, 6, 2", "4, 0, -3"])
        inner = [f"p = helper(3 * p + u{depth}, q) % 50", *self.block(depth - 1)]
        return [f"for u{depth} in range({bounds}):", *("    " + line for line in inner)]


def generated(seed):
    return job(LoopWriter(seed).kernel(), block=(4, 3))


def result_of(launch):
    return trace(launch, Inputs(A, B, np.zeros((5, 7)))).C


@pytest.mark.parametrize("seed", SEEDS)
def test_the_passes_and_the_printer_change_no_result(seed):
    original = prepare(generated(seed))
    lines = compiled_text(original).replace(", unused_alpha, unused_beta", "").splitlines()
    text = "\n".join(line for line in lines if "assume(" not in line and "with_shape(" not in line)
    assert "for " not in text
    printed = prepare(replace(generated(seed), text=IMPORTS + text, function="generated"))
    np.testing.assert_array_equal(result_of(lower_for_gpu(original)), result_of(original))
    np.testing.assert_array_equal(result_of(printed), result_of(original))


def test_those_kernels_have_loops_that_get_unrolled():
    everything = (node for seed in SEEDS for node in prepare(generated(seed)).nodes())
    assert sum(len(unroll(n)) > 1 for n in everything if isinstance(n, nodes.For)) >= 20


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_passes_change_no_access_of_a_built_in_kernel(kernel):
    launch = choose(kernel, Shape(37, 44, 18)).launch()
    after = trace(lower_for_gpu(launch))
    assert after.correct and after.counts == trace(launch).counts


@pytest.mark.parametrize(
    "loop, expected",
    [
        ("for u in range(j, 9, j + 1):\n        total += u", [36, 16, 15]),
        ("for u in range(9, j, -j - 1):\n        total += u", [45, 24, 18]),
        (
            "for u in range(4):\n        if u == j:\n            break\n"
            "        for v in range(2):\n            total += 1",
            [0, 2, 4],
        ),
    ],
)
def test_a_step_or_an_exit_that_differs_between_threads_survives_the_passes(loop, expected):
    text = f"""from numba import cuda
@cuda.jit
def loops(A, B, C):
    j, i = cuda.grid(2)
    total = 0 * A[0, 0] * B[0, 0]
    {loop}
    C[0, j] = total
"""
    launch = lower_for_gpu(prepare(job(text, block=(3, 1), grid=(1, 1))))
    assert result_of(launch)[0, :3].tolist() == expected


def test_the_loop_round_the_outer_product_is_written_out():
    assert compiled_text(choose("register", Shape(64, 128, 16)).launch()).count("b[j] =") == 16
