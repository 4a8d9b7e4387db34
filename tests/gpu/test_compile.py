"""Needs numba-cuda, but no GPU."""

import ast
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from kernels.catalog import KERNELS, choose
from kernels.gpu.compile import compile_launch
from kernels.gpu.lower import lower
from kernels.gpu.script import standalone
from kernels.rules import shared_bytes
from kernels.shape import Shape, cube
from kernels.source.launch import prepare
from kernels.trace.run import Inputs, trace
from tests.support import NAIVE, job, launch_of, skip_unless, styles
from tests.trace.test_against_simulator import A, B, Writer


@pytest.fixture
def compiler():
    skip_unless(find_spec("numba_cuda"), "numba-cuda (the ptx, cu12 or cu13 extra)")
    return compile_launch


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "shape, capability", [(Shape(4096, 4096, 256), (9, 0)), (Shape(131, 67, 33), (7, 5))]
)
def test_every_kernel_compiles_to_float32_ptx(compiler, kernel, shape, capability):
    binary = compiler(choose(kernel, shape).launch(), capability)
    assert "fma.rn.f32" in binary.ptx and ".f64" not in binary.ptx and "mma" not in binary.ptx
    assert 0 < binary.registers <= 255
    assert binary.shared_bytes == shared_bytes(kernel, choose(kernel, shape).settings, shape.K)
    if shape.M == 4096:
        assert ("ld.global.v4" in binary.ptx) == (kernel in ("vector", "warp", "pipelined"))
        assert ".local" not in binary.ptx  # every local array lives in registers


@pytest.mark.parametrize(
    "style", list(styles()), ids=lambda style: style.text.split("def ")[-1][:6]
)
def test_pasted_kernels_compile(compiler, style):
    assert (
        "st.global" in (ptx := compiler(prepare(style), (9, 0)).ptx)
        or "atom" in ptx
        or "red." in ptx
    )


def test_numba_agrees_with_the_float64_finding(compiler):
    assert ".f64" in compiler(launch_of(NAIVE.replace("float32(0)", "0")), (9, 0)).ptx
    assert ".f64" not in compiler(launch_of(NAIVE), (9, 0)).ptx


@pytest.mark.parametrize("seed", range(25))
def test_the_pass_changes_no_result(seed):
    original = job(Writer(seed).kernel(), block=(4, 3))
    lines = lower(prepare(original)).replace(", unused_alpha, unused_beta", "").splitlines()
    text = "\n".join(line for line in lines if "assume(" not in line and "with_shape(" not in line)
    assert "for " not in text
    results = [
        trace(prepare(one), Inputs(A, B, np.zeros((5, 7)))).C
        for one in (original, replace(original, text=text, function="generated"))
    ]
    np.testing.assert_array_equal(*results)


def test_only_the_kernel_and_its_helpers_reach_the_compiler():
    tree = ast.parse(lower(launch_of("import os\nos.remove('x')\ndef unused(): pass\n" + NAIVE)))
    assert [(type(node), node.name) for node in tree.body] == [(ast.FunctionDef, "product")]


def test_the_downloaded_script_needs_nothing_of_ours():
    tree = ast.parse(standalone(choose("pipelined", cube(512)).launch()))
    modules = {
        getattr(n, "module", None) or n.names[0].name
        for n in ast.walk(tree)
        if isinstance(n, ast.Import | ast.ImportFrom)
    }
    assert {module.split(".")[0] for module in modules} == {
        "math",
        "typing",
        "numpy",
        "numba",
        "llvmlite",
    }
