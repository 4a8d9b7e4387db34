"""Generated kernels must store the same numbers in the tracer as in Numba's simulator."""

import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

from tests.support.traces import launch_of
from tilescope.kernels.trace.run import trace
from tilescope.kernels.tree.problem import Inputs

SEEDS = range(60)
VARIABLES = ["p", "q", "r"]
SIMULATE = """
import pickle, sys
texts, A, B = pickle.load(sys.stdin.buffer)
results = []
for text in texts:
    names = {}
    exec(text, names)
    results.append(C := A[:, :1] * B[:1] * 0)
    names["generated"][(2, 2), (4, 3)](A, B, C)
pickle.dump(results, sys.stdout.buffer)
"""


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def number(self, depth=2):
        if not depth:
            return self.rng.choice([*VARIABLES, "i", "j", "t", str(self.rng.randint(-4, 9))])
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.rng.choice(
            [
                f"({a} {self.rng.choice('+-*&|^')} {b})",
                f"({a} {self.rng.choice(['//', '%'])} {self.rng.choice([3, -4, 7])})",
                f"{self.rng.choice(['min', 'max'])}({a}, {b})",
                f"({a} if {self.test(depth - 1)} else {b})",
                f"int(A[{a} % 5][{b} % 9])",
                f"int(B[-1 - {a} % 9, {b} % 7])",
                f"int(math.ceil({a} / 4))",
                f"helper({a}, b={b})",
                f"own[{a} % 3]",
                f"abs(-{a})",
            ]
        )

    def test(self, depth=1):
        a, b, c = (self.number(depth) for _ in range(3))
        return self.rng.choice(
            [
                f"{a} < {b}",
                f"{a} <= {b} < {c}",
                f"({a} == {b} or not {c} > 2)",
                f"({a} % 2 and {b} != {c})",
            ]
        )

    def block(self, depth, in_loop=False):
        return [
            line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)
        ]

    def statement(self, depth, in_loop):
        one, other = self.rng.sample(VARIABLES, 2)
        kind = self.rng.choice(
            ["set", "swap", "own"] + ["if", "for", "while"] * 2 * bool(depth) + ["jump"] * in_loop
        )

        def inside(looping):
            return ["    " + line for line in self.block(depth - 1, looping)]

        match kind:
            case "set":
                return [f"{one} = {self.number()} % 50"]
            case "swap":
                return [f"{one}, {other} = {other} + 1, {one}"]
            case "own":
                return [f"own[{self.number(1)} % 3] += {self.number(1)} % 9"]
            case "jump":
                return [f"if {self.test()}:", f"    {self.rng.choice(['break', 'continue'])}"]
            case "if":
                return [f"if {self.test()}:", *inside(in_loop), "else:", *inside(in_loop)]
            case "for":
                bounds = (
                    f"{self.number(1)} % 5, {self.number(1)} % 6, {self.rng.choice([1, 2, -1])}"
                )
                return [
                    f"for k{depth} in range({bounds}):",
                    f"    {one} += k{depth}",
                    *inside(True),
                ]
        return [f"w{depth} = t % 4", f"while w{depth} > 0:", f"    w{depth} -= 1", *inside(True)]

    def kernel(self):
        body = [
            "tile = cuda.shared.array(12, int64)",
            "own = cuda.local.array(3, int64)",
            "j, i = cuda.grid(2)",
            "t = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x",
            "p, q, r = i, j, t",
            "own[0] = own[1] = own[2] = 1",
            *self.block(3),
            "tile[t] = p",
            "cuda.syncthreads()",
            f"q += tile[{self.number(1)} % 12]",
            *self.block(2),
            f"if i >= 5 or j >= 7 or (t > 8 and {self.test()}):",
            "    return",
            "C[i, j] = p + 3 * q + 7 * r + own[0] + own[1] * own[2] + 0 * A[0, 0] * B[0, 0]",
        ]
        return (
            "import math\nfrom numba import cuda, int64\n"
            "@cuda.jit(device=True)\ndef helper(a, b):\n"
            "    for n in range(3):\n        if a + n > b:\n            "
            "return a - n\n    return b\n"
            "@cuda.jit\ndef generated(A, B, C):\n    " + "\n    ".join(body)
        )


A, B = (np.random.default_rng(0).integers(-9, 9, s).astype(np.float32) for s in [(5, 9), (9, 7)])


@pytest.fixture(scope="module")
def simulated():
    # The simulator's device functions take no keywords.
    texts = [Writer(seed).kernel().replace(", b=", ", ") for seed in SEEDS]
    done = subprocess.run(
        [sys.executable, "-c", SIMULATE],
        input=pickle.dumps((texts, A, B)),
        capture_output=True,
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"},
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return pickle.loads(done.stdout)


@pytest.mark.parametrize("seed", SEEDS)
def test_same_numbers(seed, simulated):
    run = trace(
        launch_of(Writer(seed).kernel(), block=(4, 3)), Inputs(A, B, np.zeros((5, 7))), check=True
    )
    np.testing.assert_array_equal(run.C, simulated[seed])
    assert not {"race", "out-of-bounds", "divergent-barrier"} & {f.kind for f in run.findings}
