"""What settings make of a built-in kernel's text, and which settings are refused."""

import pytest

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.inlining import inlined_source
from tilescope.kernels.choices.presets import nearest_legal, with_shorter_k
from tilescope.kernels.shape import Shape, cube


@pytest.mark.parametrize("kernel", KERNELS)
def test_specialising_rewords_no_line_but_the_constants(kernel):
    source = inlined_source(kernel).text + inlined_source("edges").text
    written = {line.strip() for line in source.splitlines()}
    shown = choose(kernel, Shape(5, 6, 7)).job().text.splitlines()
    assert [line for line in shown if line.strip() not in written] == ["M, N, K = 5, 6, 7"]


def test_the_swap_moves_the_remainder_and_never_the_block_index():
    text = choose("flat", cube(64), swap=True).job().text
    assert "    row = cuda.blockIdx.y * T + t % T\n    col = cuda.blockIdx.x * T + t // T\n" in text
    assert "if SWAP" not in text


@pytest.mark.parametrize(
    "kernel, settings, lesson",
    [
        ("tiled", {"tile": 80}, "80x80 needs 6,400 threads; a block holds 1,024."),
        ("whole_rows", {}, "fit up to K = 384"),
        ("register", {"TM": 3}, "evenly"),
        ("register", {"TM": 16, "TN": 16}, "256 accumulators"),
        ("vector", {"TM": 16, "TN": 2}, "multiples of 4"),
        ("warp", {"BN": 32}, "A warp covers 32x64"),
        ("pipelined", {"BK": 32}, "66,560 bytes of shared memory"),
    ],
)
def test_an_illegal_choice_is_a_lesson_with_a_way_out(kernel, settings, lesson):
    choice = choose(kernel, cube(4096), **settings)
    assert lesson in choice.why_illegal()
    assert (nearest_legal(choice) or with_shorter_k(choice)).why_illegal() is None
