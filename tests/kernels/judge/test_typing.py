"""What is called a compile error, held against Numba's own compiler."""

import random
import warnings
from importlib.util import find_spec

import pytest

from tests.support.kernels import diagnose, job, skip_unless
from tilescope.kernels.gpu.compile import compiling_for

HEAD = """\
import math
from numba import cuda, float32
T, F, PAIR = 4, 4.0, (4, 2)
def plain(x):
    return x
@cuda.jit(device=True)
def jitted(x):
    return x
@cuda.jit
def generated(A, B, C):
    i = cuda.threadIdx.x
    side, wider = T, T + 1
    C[0, 0] = A[0, 0] * B[0, 0]
"""
SIZES = ["T", "4 + 1", "T + 1", "F", "PAIR[0]", "side", "wider", "i + 1", "len(A)", "int(T)"]
NUMBERS = ["i", "T", "F", "i // 2", "i / 2", "i // F", "math.ceil(i / 2)", "int(F)", "A[0, 0]"]
NUMBERS += ["jitted(i)", "plain(i)", "cuda.grid(1)", "cuda.grid(2)", "A.shape[1]", "A.shape[2]"]
FORMS = [
    "x = cuda.shared.array(({size}, T), float32)",
    "x = cuda.local.array({size}, float32)",
    "if i > 99:\n        C[{number}, 0] = 1",
    "x = {number} & 1",
    "x = ({number}) + 1",
    "for n in range(int({number})):\n        C[0, 0] = n",
    "x, y = {number}",
]


def numba_compiles(text):
    from numba import cuda, float32

    exec(text.replace("@cuda.jit\n", ""), names := {})
    try:
        with compiling_for((9, 0)), warnings.catch_warnings(action="ignore"):
            cuda.compile_ptx(names["generated"], (float32[:, ::1],) * 3, cc=(9, 0))
    except Exception:
        return False
    return True


def generated(seed):
    rng = random.Random(seed)
    line = FORMS[seed % len(FORMS)].format(size=rng.choice(SIZES), number=rng.choice(NUMBERS))
    return f"{HEAD}    {line}\n"


@pytest.mark.parametrize("seed", range(42))
def test_numba_refuses_the_same_kernels(seed):
    skip_unless(find_spec("numba_cuda"), "numba-cuda (the ptx, cu12 or cu13 extra)")
    found = diagnose(job(text := generated(seed), (1, 1, 1), (1, 1)))
    assert any(e.kind == "compile-error" for e in found.errors) != numba_compiles(text)
