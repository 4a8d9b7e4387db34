"""The Numba front end, held against Numba: what it reads, and what it calls a compile error."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

from tilescope.kernels.gpu.compile import compiling_for
from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.language import NUMBA
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.source.scope import NotConstant
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree.binding import FlawKind
from tilescope.kernels.tree.nodes import Invalid

ABOVE = """\
import math
import numpy as np
from numba import cuda, float32
TILE = 4
def plain(v):
    return v
@cuda.jit(device=True)
def add(a, b):
    return a + b
@cuda.jit(device=True)
def nothing():
    pass
"""


def kernel(body):
    lines = ["t = cuda.threadIdx.x", "x = A[0, 0] * B[0, 0]", "C[0, t] = 0", *body.split("\n")]
    return ABOVE + "@cuda.jit\ndef k(A, B, C):\n" + "".join(f"    {line}\n" for line in lines)


def launched(text):
    return prepare(Job(text, Shape(1, 4, 3), block=(4,), grid=(1,)))


def outcome(text):
    """Returns "read", "unreadable" or "compile-error"."""
    try:
        launch = launched(text)
    except WontCompile:
        return "compile-error"
    except NotConstant as refusal:
        return "unreadable" if refusal.is_defined else "compile-error"
    except Refusal:
        return "unreadable"
    invalid = [node for node in launch.nodes() if isinstance(node, Invalid)]
    has_flaw = any(flaw.kind is FlawKind.COMPILE_ERROR for flaw in launch.flaws)
    if has_flaw or any(node.wont_compile for node in invalid):
        return "compile-error"
    return "unreadable" if invalid else "read"


@pytest.fixture
def numba_accepts(tmp_path):
    cuda = pytest.importorskip("numba.cuda")
    from numba import float32, void

    def accepts(text):
        (tmp_path / "k.py").write_text(text)
        function = runpy.run_path(str(tmp_path / "k.py"))["k"].py_func
        with compiling_for((8, 0)):
            try:
                cuda.compile_ptx(function, void(*[float32[:, ::1]] * 3), cc=(8, 0))
            except Exception:
                return False
        return True

    return accepts


READ = [
    "for a, b in zip(A[0], B[:, t]):\n    C[0, t] += a * b",
    "for k, a in enumerate(A[0, :]):\n    C[0, t] += a * B[k, t]",
    "for k, (a, row) in enumerate(zip(A[0], B), 5):\n    C[0, t] += k * a * row[t]",
    "for i, j in zip(range(t, 9, 2), range(7, 0, -3)):\n    C[0, t] += i * j",
    "for i, j in zip(range(t), range(2, 9)):\n    t = t + 0\n    C[0, t] += i + j",
    "for pair in enumerate(range(3, t)):\n    C[0, t] += pair[1]",
    "for v in (1, 2, 5):\n    if v == 2:\n        continue\n    C[0, t] += v",
    "row = A[0]\nfor a in row:\n    row = B[0]\n    C[0, t] += a",
    "where = (0, t)\nC[where] = 7",
    "C[0, t] = math.exp(x) + math.log(t + 1) + math.tanh(x) + math.pow(2, t)",
    "C[0, t] = min(math.inf, math.pi) + math.trunc(t / 2) + math.fmod(t, 1.5)",
]


@pytest.mark.parametrize("body", READ)
def test_a_kernel_computes_what_python_does(body, numba_accepts):
    assert numba_accepts(kernel(body))
    run = trace(launched(kernel(body)))
    A, B = run.inputs.A, run.inputs.B
    expected = np.zeros((1, 4))
    for t in range(4):
        variables = {"A": A, "B": B, "C": expected, "t": t, "x": A[0, 0] * B[0, 0]}
        exec(f"import math\n{body}", variables)
    np.testing.assert_allclose(run.C, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "for k in reversed(range(3)):\n    C[0, t] += k",
        "C[0, t / 2] = 1",
        "C[0, math.ceil(x)] = 1",
        "C[0, t > 1] = 1",
        "C[cuda.grid(2), 0] = 1",
        "C[0, t] = A[0] * 2",
        "C[0, t] = A[0]",
        "C[0, t] = t[0]",
        "C[0, t] = x & 1",
        "C[0, t] = 1.5 << 2",
        "C[0, t] = missing",
        "C[0, t] = A.shape[2]",
        "C[0, t] = A.size()",
        "C[0, t] = x.shape[0]",
        "C[0, t] = x.dtype.type(0)",
        "C[0, t] = cuda.threadIdx * 4",
        "C[0, t] = cuda.grid(4)",
        "C[0, t] = cuda.grid(2).x",
        "C[0, t] = plain(x)",
        "C[0, t] = add(x)",
        "C[0, t] = math.sqrt(x, x)",
        "C[0, t] = math.log(x, 2)",
        "y = nothing()\nC[0, t] = y",
        "i, j = cuda.grid(1)",
        "cuda.syncthread()",
        "cuda.syncthreads(1)",
        "cuda.syncwarps()",
        "cuda.atomic.add(C, x)",
        "cuda.atomic.add(C, t, x)",
        "s = np.zeros(4)\ns[0] = 1",
        "s = cuda.shared.array(4)",
        "s = cuda.shared.array(4, float)",
        "s = cuda.shared.array(TILE + 1, float32)",
        "s = cuda.shared.array(4, float32)\ns[0, 0] = 1",
        "return x",
    ],
)
def test_a_mistake_that_numba_refuses_is_a_compile_error(body, numba_accepts):
    assert not numba_accepts(kernel(body))
    assert outcome(kernel(body)) == "compile-error"


@pytest.mark.parametrize(
    "body, expected",
    [
        ("cuda.syncwarp(0xFFFFFFFF)", "read"),
        ("cuda.syncwarp(cuda.activemask())", "read"),
        ("C[cuda.grid(2)] = x", "read"),
        ("C[0, t] = round(x, 2)", "unreadable"),
        ("C[0, t] = min((x, x))", "unreadable"),
        ("C[0, t] = pow(x, 2)", "unreadable"),
        ("C[0, t] = add(*(x, x))", "unreadable"),
        ("C[0, t] = 1 << -1", "unreadable"),
        ("C[0, t] = cuda.syncthreads_and(t)", "unreadable"),
        ("C[0, t] = cuda.shfl_sync(-1, x, 0)", "unreadable"),
        ("n = 1\nC[0, t] = cuda.grid(n)", "unreadable"),
        ("i = 0\nC[0, t] = (x, t)[i]", "unreadable"),
        ("a, b, c = A[0]", "unreadable"),
        ("y = nothing()", "unreadable"),
        ("return nothing()", "unreadable"),
    ],
)
def test_what_numba_compiles_is_no_compile_error(body, expected, numba_accepts):
    assert numba_accepts(kernel(body))
    assert outcome(kernel(body)) == expected


def test_no_name_of_numbas_is_taken_for_a_misspelling():
    cuda = pytest.importorskip("numba.cuda")
    names = [*dir(cuda), *(f"atomic.{name}" for name in dir(cuda.atomic))]
    for name in names:
        try:
            launched(kernel(f"y = cuda.{name}"))
        except Refusal as refusal:
            assert not isinstance(refusal, WontCompile), name


def test_a_global_that_a_function_sets_is_defined():
    text = kernel("C[0, t] = side") + "def main():\n    global side\n    side = 4\n"
    assert outcome(text) == "unreadable"


@pytest.mark.parametrize(
    "parameters, body",
    [
        ("A, B, C", "pass"),
        ("A, B, C, M, N, K", "pass"),
        ("A, B, C", "C[0, 0] = A[0, len(B)] * A[B.shape[0], 0]"),
    ],
)
def test_a_matrix_that_is_never_indexed_is_still_a_matrix(parameters, body):
    launch = launched(f"from numba import cuda\n@cuda.jit\ndef k({parameters}):\n    {body}\n")
    assert [matrix.name for matrix in launch.binding.matrices.values()] == ["A", "B", "C"]


def test_a_kernel_declares_its_limit_on_threads():
    text = kernel("pass").replace("@cuda.jit\n", "@cuda.jit(launch_bounds=(64, 2))\n")
    launch = launched(text)
    assert (launch.declared_max_threads, launch.launch_bounds) == (64, (4, 2))
    assert NUMBA.front_end.describe(Job(text, Shape(1, 1, 1))).lines == range(13, 19)


def test_only_static_shared_memory_is_limited_to_48_kb():
    dynamic = launched(kernel("s = cuda.shared.array(0, float32)\ns[20000 + t] = 1\nC[0, t] = 2"))
    opted_in = replace(dynamic, binding=replace(dynamic.binding, dynamic_shared_bytes=100_000))
    assert trace(opted_in).C[0].tolist() == [2] * 4
    with pytest.raises(WontCompile, match="49,152"):
        trace(launched(kernel("s = cuda.shared.array(12289, float32)")))


def test_triton_is_named():
    with pytest.raises(Refusal, match="This is Triton, which Tilescope does not read"):
        launched("import triton\n@triton.jit\ndef k(a, b, c):\n    pass\n")
