import textwrap

import pytest

from tests.support.kernels import NAIVE, diagnose, errors, job, launch_of, styles
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.judge import sandbox
from tilescope.kernels.judge.sandbox import in_sandbox
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import cube
from tilescope.kernels.trace import limits


@pytest.mark.parametrize(
    "style", list(styles()), ids=lambda style: style.text.split("def ")[-1][:6]
)
def test_kernels_as_people_write_them(style):
    run = diagnose(style)
    assert run.correct and not run.errors


@pytest.mark.parametrize(
    "text",
    [
        NAIVE.replace("\n", "\r\n"),
        "\ufeff" + NAIVE,
        NAIVE.replace("    ", "\t"),
        NAIVE.replace("    ", "\u00a0" * 4),
        textwrap.indent(NAIVE, "      "),
        NAIVE.partition("\n")[2],
        "!pip install numba\n" + NAIVE + "%timeit product[2, 2](a, b, c)\n",
    ],
    ids=["crlf", "bom", "tabs", "web spaces", "indented", "no imports", "notebook"],
)
def test_files_as_people_save_them(text):
    assert diagnose(job(text)).counts == diagnose(job(NAIVE)).counts
    assert not errors(text)


def test_a_pasted_built_in_follows_the_shape_and_its_own_launch():
    run = diagnose(job(choose("tiled", cube(4096), tile=4).job().text, block=None))
    assert run.correct and (run.block, run.grid) == ((16, 1, 1), (2, 2, 1))


@pytest.mark.parametrize(
    "line, named",
    [
        ("import os", "An import"),
        ("open('x', 'w')", "Calling `open`"),
        ("x = __import__('os')", "Calling `__import__`"),
        ("x = A.__class__", "`.__class__`"),
        ("x = cuda.__file__", "`cuda.__file__`"),
        ("x = cuda", "`cuda`"),
        ("x = numpy.load('f')", "`numpy.load`"),
        ("x = [n for n in range(3)]", "list comprehension"),
        ("x = lambda: 1", "`lambda`"),
        ("x = 'a' * 9", "not a number"),
        ("cuda.threadfence()", "`cuda.threadfence`"),
        ("product(A, B, C)", "Recursion"),
        ("x = 9**9**9", "64 bits"),
        ("x = 1 << 10**9", "64 bits"),
        ("x = (i + 9) ** 99", "64 bits"),
        ("x = cuda.local.array(10**9, float32)", "limit"),
        ("x = cuda.shared.array(0, float32)", "--shared-bytes"),
        ("x = y = z", "`z` is not defined"),
        ("x = (", "not valid Python"),
    ],
)
def test_what_is_unsupported_is_named_with_its_line(line, named):
    with pytest.raises(Refusal) as refused:
        diagnose(job(f"{NAIVE}    {line}\n"))
    assert named in refused.value.reason and refused.value.line == 11


@pytest.mark.parametrize(
    "line, named",
    [
        ("x = A[i / 2, 0]", "must be an integer"),
        ("x = A[0, :] * 2", "A number is needed"),
        ("x, y = 1, 2, 3", "does not hold 2 values"),
        ("x = totl", "Did you mean `total`"),
        ("cuda.syncthread()", "Did you mean `cuda.syncthreads`"),
        ("x = numpy.zeros(4)", "no `numpy.zeros`"),
    ],
)
def test_what_numba_would_refuse_is_an_error(line, named):
    [error] = diagnose(job(f"{NAIVE}    {line}\n")).errors
    assert (error.kind, error.line) == ("compile-error", 11) and named in error.message


@pytest.mark.parametrize(
    "text, named, line",
    [
        (NAIVE.replace("C):", "C, C):"), "`C` is named twice in `product`", 4),
        (
            NAIVE + "    x = add(1, 2)\n@cuda.jit(device=True)\ndef add(a, a):\n    return a\n",
            "`a` is named twice in `add`",
            13,
        ),
    ],
    ids=["kernel", "device function"],
)
def test_a_parameter_that_is_named_twice_is_an_error(text, named, line):
    [error] = diagnose(job(text)).errors
    assert (error.kind, error.line) == ("compile-error", line) and named in error.message


def test_methods_of_one_name_are_told_apart():
    method = textwrap.indent(NAIVE.partition("\n\n")[2], "    ")
    text = f"class Good:\n{method}class Bad:\n{method.replace('+=', '=')}"
    assert not errors(text, function="Good.product") and errors(text, function="Bad.product")
    with pytest.raises(Refusal, match="several kernels: Good.product, Bad.product"):
        launch_of(text, function="product")


def test_a_branch_that_no_thread_takes_is_still_checked():
    with pytest.raises(Refusal, match="Line 12"):
        launch_of(NAIVE + "    if i > 999:\n        eval('1')\n")


def test_host_code_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    touch = f"open({str(mark)!r}, 'w')"
    text = f"{touch}\n" + NAIVE.replace("@cuda.jit", f"@cuda.jit(link={touch})").replace(
        "C):", f"C: {touch}):"
    )
    assert not errors(text) and not mark.exists()


@pytest.mark.parametrize(
    "text, launch, named",
    [
        ("T = int(input())\n" + NAIVE + "    x = T\n", {}, "--set T=VALUE"),
        ("T = 1\nif x:\n    T = 2\n" + NAIVE + "    x = T\n", {}, "--set T=VALUE"),
        (NAIVE.replace("C):", "C, p):") + "    x = p", {}, "--set p=VALUE"),
        (NAIVE, {"values": (("typo", "1"),)}, "no parameter or constant"),
        (NAIVE + NAIVE.replace("product", "other"), {}, "several kernels: product, other"),
        (NAIVE, {"function": "absent"}, "no function called"),
        ("x = 1", {}, "no kernel"),
        ("t = read()\nS = (t, t)\n" + NAIVE + "    x = S\n", {}, "--set t=VALUE"),
        (NAIVE, {"block": (80, 80)}, "80x80 needs 6,400 threads; a block holds 1,024"),
        (NAIVE, {"block": (1, 1, 128)}, "deeper than 64"),
        (NAIVE, {"shape": (4096, 4096, 4096)}, "too large to trace"),
        (NAIVE + "#" * 100_000, {}, "limit of 100,000"),
        (NAIVE + "    x = " + "-" * 3000 + "1", {}, "nested"),
        (NAIVE + "\0", {}, "not valid Python"),
    ],
    ids=lambda part: part[:20] if isinstance(part, str) else "",
)
def test_nothing_is_guessed(text, launch, named):
    with pytest.raises(Refusal) as refused:
        diagnose(job(text, **launch))
    assert named in str(refused.value)


def test_an_endless_loop_is_stopped_at_its_line(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", 1000)
    with pytest.raises(Refusal, match="Line 1[12]: The trace was still running"):
        diagnose(job(NAIVE + "    while True:\n        pass\n"))


def test_the_sandbox_stops_what_the_tracer_cannot_and_then_works(monkeypatch):
    monkeypatch.setattr(sandbox, "WORK_SECONDS", 1.5)
    doubling = "".join(f"def f{n}(x):\n    return f{n + 1}(x) + f{n + 1}(x)\n" for n in range(40))
    text = f"{doubling}def f40(x):\n    return 0\nT = f0(1)\n{NAIVE}    x = T\n"
    with pytest.raises(Refusal, match="stopped at its limit"):
        in_sandbox("tilescope.viz.cli.judging:verdict_without_fix", job(text))
    assert in_sandbox("tilescope.viz.cli.judging:verdict_without_fix", job(NAIVE)).outcome == "pass"


def test_a_kernel_may_import_the_wide_loads():
    text = "from tilescope.kernels.ladder.wide import load4\n" + NAIVE.replace(
        "A[i, k]", "load4(A, (i, k // 4 * 4))[k % 4]"
    )
    assert not errors(text, shape=(5, 7, 8))
