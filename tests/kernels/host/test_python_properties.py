"""The Python host interpreter against real Python and NumPy, and on broken or endless programs."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from tilescope.kernels.host.python.host import PythonHost
from tilescope.kernels.host.steps import Ending
from tilescope.kernels.host.values import Unknown
from tilescope.kernels.refusal import Refusal

KERNEL = "import math\nimport numpy as np\nfrom numba import cuda\n@cuda.jit\ndef k(x): pass\n"
BASES = sorted((Path(__file__).parents[2] / "data/programs/bases").glob("*.py"))
OPERATORS = ["+", "-", "*", "//", "%", "&", "|", "^", "<", "==", "and", "or"]


def argument_of(expression):
    run = PythonHost(f"{KERNEL}k[1, 1]({expression})").run("", {})
    return run.launches[0].arguments["x"]


def random_expression(rng, depth):
    if depth == 0:
        return f"({rng.randint(-40, 300)})"
    a, b = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    forms = [f"({a} {operator} {b})" for operator in OPERATORS]
    forms += [f"int({a} / {b})", f"math.ceil({a} / {b})", f"round({a} / 2)", f"max({a}, {b})"]
    forms += [f"(-{a})", f"({a} << 3)", f"({a} >> 2)", f"({a} ** 2)", f"({a} if {b} else 7)"]
    return rng.choice(forms)


def test_arithmetic_agrees_with_python():
    rng = random.Random(1)
    for _ in range(300):
        expression = random_expression(rng, rng.randint(1, 3))
        try:
            expected = eval(expression, {"math": __import__("math")})
        except ZeroDivisionError:
            continue
        actual = argument_of(expression).value
        assert (actual, type(actual)) == (expected, type(expected)), expression
    assert isinstance(argument_of("1 // 0"), Unknown)


@pytest.mark.parametrize(
    "expression",
    [
        "np.full((3, 4), 2)",
        "np.eye(3, 4, dtype='f')",
        "np.arange(2, 20, 3.0)",
        "np.array([[1, 2, 3], [4, 5, 6.0]])",
        "np.random.randint(0, 9, (3, 4)) / 2",
        "np.random.default_rng(0).standard_normal((3, 4), np.float32) * 2 - 1",
        "np.pad(np.ones((3, 4), np.float32), ((0, 5), (1, 2)))",
        "np.zeros_like(np.ones((3, 4)).T, dtype=np.int32)",
        "np.ones((3, 4), np.float32) @ np.ones((4, 5))",
        "np.ones((3, 1)) + np.ones(4, np.float32)",
    ],
)
def test_new_arrays_agree_with_numpy(expression):
    expected, actual = eval(expression, {"np": np}), argument_of(expression)
    assert tuple(side.value for side in actual.sides) == expected.shape
    assert (actual.dtype_name, actual.buffer.bytes.value) == (expected.dtype.name, expected.nbytes)


def test_views_and_copies_agree_with_numpy():
    operations = [".T", ".copy()", ".astype(np.float32)", "[1:]", "[:, :-1]", "[::2]", "[..., 1:]"]
    last_operations = ["", ".ravel()", ".flatten()", ".reshape(-1, 1)", "[1]", "[:, 1]"]
    rng = random.Random(2)
    for _ in range(200):
        expression = f"np.zeros((18, 20), order='{rng.choice('CF')}')"
        expression += "".join(rng.choices(operations, k=3)) + rng.choice(last_operations)
        expected, actual = eval(expression, {"np": np}), argument_of(expression)
        assert tuple(side.value for side in actual.sides) == expected.shape, expression
        assert actual.dtype_name == expected.dtype.name, expression
        if "reshape" not in expression:  # NumPy can sometimes reshape a strided view in place
            flags = expected.flags
            order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "strided"
            base = expected if expected.base is None else expected.base
            offset = expected.ctypes.data - base.ctypes.data
            assert (actual.order, actual.offset) == (order, offset), expression


def mutilated(rng, text):
    tokens = re.findall(r"\w+|\s+|.", text)
    words = [position for position, token in enumerate(tokens) if re.match(r"\w", token)]
    oddities = ["None", "-1", "0", "1e99", "()", "[]", "{}", "'s'", "(1, 2)", "10**30", "np", "..."]
    for position in rng.sample(words, rng.randint(1, 3)):
        tokens[position] = rng.choice([tokens[rng.choice(words)], rng.choice(oddities)])
    return "".join(tokens)


def test_no_mutilated_program_makes_it_raise():
    rng = random.Random(3)
    runs = 0
    for _ in range(400):
        text = mutilated(rng, rng.choice(BASES).read_text())
        try:
            host = PythonHost(text)
        except Refusal:
            continue
        entries = {
            entry for name in re.findall(r"def (\w+)", text) for entry in host.entry_points(name)
        }
        for entry in {"", *entries}:
            keys = [definition.key for definition in host.run(entry, {}).definitions]
            host.run(entry, {key: rng.choice([0, 1, 19, 4096]) for key in keys[:3]})
            runs += 1
    assert runs > 100


@pytest.mark.parametrize(
    "code",
    [
        "while True:\n    pass",
        "n = 2\nfor i in range(500):\n    n = n ** n << n",
        "x = [1]\nfor i in range(500):\n    x = [x, x] + x + x\nprint(x == x, np.array(x))",
        "s = 'ab' * 10**12\nt = s + s",
        "x = []\nx.append(x)\nprint(x, np.array(x))",
        "def f(n):\n    return f(n + 1) + f(n + 2) + f(n + 3)\nf(0)",
        "i = 0\nwhile True:\n    i += 1\n    k[i, 1](i)",
        "class A:\n    pass\nA.__call__ = A()\nA()()",
    ],
)
def test_an_endless_or_huge_program_is_cut_off(code):
    run = PythonHost(KERNEL + code).run("", {})
    assert run.ending in (Ending.FINISHED, Ending.OVER_WORK_LIMIT)
    assert len(run.steps) < 20_000
