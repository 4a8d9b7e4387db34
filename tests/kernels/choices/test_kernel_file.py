"""The model of a kernel's file, against Python's own reading of the text that it specialises."""

import ast
import math

import pytest

from tests.support.kernels import random_choices
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.kernel_file import kernel_file, setting_lines
from tilescope.kernels.shape import MAX_SIDE, Shape, cube
from tilescope.kernels.source.syntax import syntax_tree

CHOICES = list(random_choices(5, 2, (64, 300, 1001), (24, 77, 256)))


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_the_constants_are_those_that_python_computes(choice):
    statements = syntax_tree(choice.job().text).body
    assignments = [ast.unparse(node) for node in statements if isinstance(node, ast.Assign)]
    expected = {}
    exec("\n".join(assignments), {"ceil": math.ceil, "bf16": None}, expected)
    constants = dict(choice.constants)
    if "INPUTS" in expected:
        assert constants.pop("INPUTS").name == choice.inputs.name
        del expected["INPUTS"]
    assert constants == expected


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_the_sizes_are_those_that_the_front_end_finds(choice):
    launch = choice.launch()
    assert (choice.sizes.block, choice.sizes.grid) == (launch.block, launch.grid)
    assert kernel_file(choice.kernel).launch_bounds(choice.constants) == launch.launch_bounds


def test_a_shared_array_counts_only_in_the_branch_that_is_taken():
    assert choose("tiled", cube(64), tile=8).shared_bytes == 4 * (8 * 8 + 8 * 8)
    assert choose("tiled", cube(64), tile=8, layout="padded").shared_bytes == 4 * (8 * 8 + 8 * 9)


def test_a_constant_too_large_for_64_bits_makes_a_choice_illegal():
    assert choose("stream_k", cube(MAX_SIDE), BM=4, BN=4, BK=4, TM=4, TN=4).why_illegal()


def test_the_setting_lines_are_those_that_set_integers():
    text = choose("tiled", Shape(5, 6, 7), tile=4).job().text
    assert setting_lines(text) == ["M, N, K = 5, 6, 7", "T = 4"]
