"""Needs numba-cuda, but no GPU."""

import ast
from importlib.util import find_spec

import pytest

from tests.support.kernels import NAIVE, c_styles, launch_of, skip_unless, styles
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.compile import compile_launch, compiled_text, compiling_for
from tilescope.kernels.gpu.script import standalone_numba
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.launch import prepare

TESTED_APART = ("split_k", "tensor")


@pytest.fixture
def compiler():
    skip_unless(find_spec("numba_cuda"), "numba-cuda (the ptx, cu12 or cu13 extra)")
    return compile_launch


@pytest.mark.parametrize("kernel", [name for name in KERNELS if name not in TESTED_APART])
@pytest.mark.parametrize(
    "shape, capability", [(Shape(4096, 4096, 256), (9, 0)), (Shape(131, 67, 33), (7, 5))]
)
def test_every_kernel_compiles_to_float32_ptx(compiler, kernel, shape, capability):
    choice = choose(kernel, shape)
    if shape.M != 4096 and choice.catalog_entry.thread_tile:  # small tiles compile far faster
        choice = choice.changed(BM=32, BN=32, BK=4, TM=4, TN=4)
    elif kernel in ("buffered", "stream_k"):  # their tiles are those of `warp` and `pipelined`
        choice = choice.changed(BM=64, BN=64, BK=4, TM=4, TN=4)
    elif choice.catalog_entry.thread_tile:  # the defaults' thread tile, unrolled less far
        choice = choice.changed(BK=4)
    binary = compiler(choice.launch(), capability)
    assert "fma.rn.f32" in binary.ptx and ".f64" not in binary.ptx and "mma" not in binary.ptx
    assert 0 < binary.registers <= 255 and len(binary.earlier) == bool(
        choice.catalog_entry.tile_sharing
    )
    assert binary.shared_bytes == choice.shared_bytes
    if shape.M == 4096:
        assert ("ld.global.v4" in binary.ptx) == (kernel == "vector" or "LM" in choice.settings)
        assert ".local" not in binary.ptx  # every local array lives in registers


@pytest.mark.parametrize("capability, adds_four", [((9, 0), True), ((8, 0), False)])
def test_four_sums_are_added_at_once_only_where_the_gpu_can(compiler, capability, adds_four):
    choice = choose("split_k", cube(64), BM=32, BN=32, BK=4, TM=4, TN=4)
    ptx = compiler(choice.launch(), capability).ptx
    assert "red.global.add" in ptx and ("add.v4.f32" in ptx) == adds_four


def test_tensor_uses_the_matrix_cores_and_an_older_gpu_is_told_why_it_cannot(compiler):
    choice = choose("tensor", Shape(200, 72, 96), BM=32, BN=32, BK=32, TM=2, TN=4)
    binary = compiler(choice.launch(), (8, 0))
    assert all(word in binary.ptx for word in ("cp.async.cg", "ldmatrix", "mma.sync"))
    assert binary.shared_bytes == 3 * 2 * (2 * 32 * 32) and ".local" not in binary.ptx
    with pytest.raises(Refusal, match="need compute capability 8.0, and it has 7.5"):
        compiler(choice.launch(), (7, 5))


@pytest.mark.parametrize(
    "style", list(styles()), ids=lambda style: style.text.split("def ")[-1][:6]
)
def test_pasted_kernels_compile(compiler, style):
    assert (
        "st.global" in (ptx := compiler(prepare(style), (9, 0)).ptx)
        or "atom" in ptx
        or "red." in ptx
    )


def test_a_value_that_is_used_twice_is_worked_out_once(compiler):
    text = NAIVE.replace("A[i, k] * B[k, j]", "0 < A[i, k] < B[pair(k, j)] <= B[0, 0]")
    launch = launch_of("@cuda.jit(device=True)\ndef pair(a, b):\n    return a, b\n" + text)
    assert "total += 0 < A[i, k] < B[pair(k, j)] <= B[0, 0]" in compiled_text(launch)
    assert "setp" in compiler(launch, (9, 0)).ptx


def test_numba_agrees_with_the_float64_finding(compiler):
    assert ".f64" in compiler(launch_of(NAIVE.replace("float32(0)", "0")), (9, 0)).ptx
    assert ".f64" not in compiler(launch_of(NAIVE), (9, 0)).ptx


@pytest.mark.parametrize(
    "kernel, settings", [(name, {}) for name in KERNELS] + [("tiled", {"layout": "padded"})]
)
def test_the_text_on_screen_compiles_in_plain_numba(compiler, kernel, settings):
    from numba import cuda, float32, uint16

    names, choice = {"__name__": "copied"}, choose(kernel, Shape(128, 128, 32), **settings)
    choice = (
        choice.changed(BM=32, BN=32, TM=4, TN=4) if choice.catalog_entry.thread_tile else choice
    )
    inputs, factors = (
        uint16 if choice.inputs.is_low_precision else float32,
        1 if choice.catalog_entry.tile_sharing else 2,
    )
    with compiling_for((9, 0)):
        exec(choice.job().text, names)
        signature = (*[inputs[:, ::1]] * 2, float32[:, ::1], *[float32] * factors)
        ptx, _ = cuda.compile_ptx(names[kernel].py_func, signature, cc=(9, 0))
    assert ("mma.sync" if choice.inputs.is_low_precision else "fma.rn.f32") in ptx


def test_only_the_kernel_and_its_helpers_reach_the_compiler():
    tree = ast.parse(
        compiled_text(launch_of("import os\nos.remove('x')\ndef unused(): pass\n" + NAIVE))
    )
    assert [(type(node), node.name) for node in tree.body] == [(ast.FunctionDef, "product")]


@pytest.mark.parametrize("kernel", ["pipelined", "stream_k", "tensor"])
def test_the_downloaded_script_needs_nothing_of_ours(kernel):
    tree = ast.parse(standalone_numba(choose(kernel, cube(512)).launch()))
    modules = {
        getattr(n, "module", None) or n.names[0].name
        for n in ast.walk(tree)
        if isinstance(n, ast.Import | ast.ImportFrom)
    }
    assert {module.split(".")[0] for module in modules} - {"cuda"} == {
        "math",
        "typing",
        "numpy",
        "numba",
        "llvmlite",
    }


def test_the_downloaded_script_is_not_blamed_for_its_intrinsics():
    with pytest.raises(Refusal, match="@intrinsic, is not supported") as refused:
        launch_of(standalone_numba(choose("flat", cube(64)).launch()))
    assert type(refused.value) is Refusal


@pytest.mark.parametrize("name", c_styles())
def test_a_c_kernel_compiles_from_its_checked_tree(compiler, name):
    launch = launch_of(c_styles()[name], shape=(5, 20, 9), block=None)
    assert ".global" in compiler(launch, (9, 0)).ptx
