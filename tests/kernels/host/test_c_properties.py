"""The C++ host interpreter computes as g++ does, and survives any text."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tilescope.kernels.host.c.host import CHost
from tilescope.kernels.host.steps import Ending, HostRun

PROGRAMS = sorted((Path(__file__).parents[2] / "data/programs/bases").glob("*.cu"))
LEAVES = [
    "0",
    "1",
    "7",
    "16",
    "1000",
    "46341",
    "2147483647",
    "0xffffffff",
    "3u",
    "5L",
    "4294967296",
    "9ul",
    "true",
    "'a'",
]
TYPES = ["int", "unsigned", "long long", "unsigned long", "short", "unsigned char", "bool"]
OPERATORS = ["+", "-", "*", "&", "|", "^", "<", ">=", "==", "&&", "||"]


def random_expression(rng, depth):
    """Returns an expression whose value is defined, given that signed integers wrap round."""
    if depth == 0:
        return rng.choice(LEAVES)
    a, b = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(
        [
            f"({a} {rng.choice(OPERATORS)} {b})",
            f"({a} {rng.choice(OPERATORS)} {b} {rng.choice(OPERATORS)} {rng.choice(LEAVES)})",
            f"({a} {rng.choice('/%')} {rng.choice(['3', '-7', '16u', '5L'])})",
            f"({a} {rng.choice(['<<', '>>'])} {rng.randrange(31)})",
            f"({rng.choice('-~!')}{a})",
            f"(({rng.choice(TYPES)}){a})",
            f"((int)ceil((short){a} / {rng.choice(['16.0', '3.f', '16'])}))",
        ]
    )


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_integer_arithmetic_agrees_with_gcc(tmp_path):
    rng = random.Random(1)
    expressions = [random_expression(rng, 4) for _ in range(400)]
    prints = "".join(f'printf("%lld\\n", (long long){e});\n' for e in expressions)
    source, binary = tmp_path / "a.cpp", tmp_path / "a"
    source.write_text(f"#include <math.h>\n#include <stdio.h>\nint main() {{ {prints} }}")
    subprocess.run(["g++", "-w", "-fwrapv", "-std=c++20", source, "-o", binary], check=True)
    printed = subprocess.run([binary], check=True, capture_output=True, text=True).stdout

    launches = "".join(f"k<<<1, 1>>>({e});\n" for e in expressions)
    run = CHost(f"__global__ void k(long long n);\nint main() {{ {launches} }}").run("main", {})
    computed = [str(launch.arguments["n"].value) for launch in run.launches]
    assert list(zip(expressions, computed, strict=True)) == list(
        zip(expressions, printed.split(), strict=True)
    )


def mutilated(rng, text):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 4)):
        place = rng.randrange(len(pieces))
        pieces[place] = rng.choice(["", rng.choice(pieces), pieces[place] + rng.choice(pieces)])
    return "".join(pieces)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_a_right_program_finishes_and_no_damage_to_it_raises(path, monkeypatch):
    monkeypatch.setattr("tilescope.kernels.host.c.machine.MAX_WORK", 10_000)
    text = path.read_text(encoding="utf-8")
    whole = CHost(text).run("main", {})
    assert whole.ending is Ending.FINISHED and whole.launches
    rng = random.Random(path.name)
    for _ in range(25):
        assert isinstance(CHost(mutilated(rng, text)).run("main", {}), HostRun)


DOUBLING_MACROS = "".join(f"#define M{n + 1} (M{n} + M{n})\n" for n in range(35))


@pytest.mark.parametrize(
    "text",
    [
        f"#define M0 1\n{DOUBLING_MACROS}int main() {{ int n = M35; }}",
        "#define F(x) x x\nint main() { " + "F(" * 60 + "1" + ")" * 60 + "; }",
        "int main() { int n = " + "(" * 2000 + "1" + ")" * 2000 + "; }",
        "int main() { int n = " + "1 + " * 5000 + "1; }",
        "int main() { int n = " + "a<" * 60 + "1" + "> " * 60 + "(1); }",
        "int main() { int n = " + "(int[" * 40 + "1" + "] + 1)" * 40 + "; }",
        "int main() { " + "{" * 2000 + "}" * 2000 + " }",
        "int main() { float h[1]; " + "for (int i = 0; i < 9; i++) " * 25 + "h[0] = 1; }",
        "struct S { S a, b; }; int main() { S s; }",
        "typedef A B; typedef B A; const int x = y, y = x; int main() { A a[x]; }",
        "int f(int n) { return f(n) + f(n); } int main() { f(1); }",
        "int main() { long n = 3; for (;;) { n *= n; malloc(n); } }",
    ],
    ids=range(12),
)
def test_a_text_that_explodes_is_stopped(text, monkeypatch):
    monkeypatch.setattr("tilescope.kernels.host.c.machine.MAX_WORK", 10_000)
    run = CHost("#include <stdio.h>\n" + text).run("main", {})
    assert run.ending in (Ending.FINISHED, Ending.OVER_WORK_LIMIT)
