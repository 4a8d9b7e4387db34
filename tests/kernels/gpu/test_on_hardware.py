"""Needs a CUDA GPU."""

import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import tilescope
from tests.support import nvcc
from tests.support.kernels import NAIVE, edited, job, random_choices
from tests.support.mistakes import mistake
from tests.viz.notebook.test_notebook import make
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.batch import build_all
from tilescope.kernels.gpu.live import open_gpu
from tilescope.kernels.gpu.script import standalone_c, standalone_numba
from tilescope.kernels.gpu.timing import WrongResult
from tilescope.kernels.model.devices import why_unsupported
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.system.child import ChildLost, python_command


@pytest.fixture(scope="module")
def gpu():
    try:
        opened = open_gpu()
    except Refusal as refusal:
        pytest.skip(f"needs a GPU: {refusal}")
    yield opened
    opened.child.stop()


def runnable(gpu, choices):
    return [
        choice for choice in choices if not why_unsupported(gpu.device.capability, choice.inputs)
    ]


@pytest.fixture(scope="module")
def built(gpu):
    choices = list(
        random_choices(1, 5, sides=(1, 7, 130, 132, 257, 300), depths=(1, 5, 33, 44, 100))
    )
    for layout, stages in [("plain", 2), ("padded", 3), ("swizzled", 4)]:  # rows that it can copy
        choices.append(choose("tensor", Shape(150, 136, 328), layout=layout, stages=stages))
    choices.append(choose("stream_k", Shape(300, 260, 100), sms=3))  # runs that cross tiles
    return list(build_all(gpu, runnable(gpu, choices)))


def test_every_kernel_agrees_with_float64_on_ragged_shapes(gpu, built):
    for choice, binary in built:
        assert not isinstance(binary, Refusal), f"{choice}: {binary}"
        timing = gpu.run(choice.job(), binary)
        assert 0 < timing.ms_min <= timing.ms <= timing.ms_max


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(built, tool, tmp_path):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    work = tmp_path / "launches.pickle"
    work.write_bytes(pickle.dumps([(choice.job(), binary) for choice, binary in built]))
    command = [
        "compute-sanitizer",
        f"--tool={tool}",
        "--error-exitcode=9",
        "--kernel-name=kns=dynamic",
    ]
    done = subprocess.run(
        [*command, *python_command("tilescope.kernels.gpu.counters"), work],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert " 0 errors" in done.stdout or " 0 hazards" in done.stdout


def test_the_sanitizer_does_see_our_kernels(gpu, tmp_path):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    racy = job(
        mistake("one_barrier.py").replace("T = 4", "T = 16"),
        (16, 16, 64),
        (16, 16),
    )
    binary = gpu.child.call(gpu.worker.build, racy, gpu.device.capability, seconds=60)
    work = tmp_path / "launches.pickle"
    work.write_bytes(pickle.dumps([(racy, binary)]))
    command = ["compute-sanitizer", "--tool=racecheck", "--kernel-name=kns=dynamic"]
    done = subprocess.run(
        [*command, *python_command("tilescope.kernels.gpu.counters"), work],
        capture_output=True,
        text=True,
    )
    assert "Race reported" in done.stdout


@pytest.mark.parametrize("stored", ["total + 1", "total + float32(0) / (total - total)"])
def test_a_wrong_or_nan_result_gets_no_time(gpu, stored):
    with pytest.raises(WrongResult, match="wrong"):
        gpu.run(job(NAIVE.replace("= total\n", f"= {stored}\n"), (64, 64, 64)))


def test_too_large_and_too_slow_are_refused(gpu):
    with pytest.raises(Refusal, match="too large"):
        gpu.run(choose("flat", cube(200_000)).job())
    with pytest.raises(Refusal, match="Too slow|too large"):
        gpu.run(choose("flat", Shape(16384, 16384, 8192), swap=True).job())


def test_the_run_after_a_crash_or_a_hang_works(gpu, monkeypatch):
    good = job(NAIVE, (64, 64, 64))
    with pytest.raises(ChildLost, match="crashed"):
        gpu.run(replace(good, text=NAIVE.replace("C[i, j] =", "C[i + (1 << 40), j] =")))
    assert gpu.run(good).ms > 0
    # Long enough to pass the limit, but it does end.
    slow = NAIVE + (
        "        for n in range(400_000_000):\n            cuda.atomic.add(C, (0, 0), float32(0))\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(gpu, "seconds", 4)
        with pytest.raises(ChildLost, match="stopped at its limit"):
            gpu.run(job(slow, (1, 1, 1), (1, 1)))
    assert gpu.run(good).ms > 0


@pytest.mark.parametrize("kernel", ["pipelined", "stream_k", "tensor"])
def test_the_downloaded_script_runs_by_itself(gpu, tmp_path, kernel):
    if lack := why_unsupported(gpu.device.capability, choose(kernel, cube(64)).inputs):
        pytest.skip(f"needs a GPU: {lack}")
    script = tmp_path / "matmul.py"
    script.write_text(standalone_numba(choose(kernel, Shape(2048, 2048, 2048)).launch()))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("Correct."), done.stderr[-2000:]
    print(done.stdout)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_downloaded_c_is_right_on_ragged_shapes_and_its_check_can_fail(gpu, tmp_path):
    choices = random_choices(2, 2, sides=(7, 130, 132, 257), depths=(5, 33, 44))
    texts = [standalone_c(choice.launch()) for choice in runnable(gpu, choices)]
    texts.append(edited(texts[0], "k < K;", "k < K - (row + col == 0);"))
    with ThreadPoolExecutor() as pool:
        programs = pool.map(nvcc.built, texts, (tmp_path / str(n) for n in range(len(texts))))
        *right, wrong = pool.map(partial(subprocess.run, capture_output=True, text=True), programs)
    assert all(done.stdout.startswith("Correct.") for done in right), right
    assert (wrong.returncode, wrong.stdout) == (1, "") and "Wrong result in row 0" in wrong.stderr


def test_a_function_that_has_run_on_the_gpu_is_traced_and_timed(gpu):
    kernel = make(4)
    A, B, C = np.ones((4, 4), np.float32), np.ones((4, 4), np.float32), np.zeros((4, 4), np.float32)
    kernel[1, (4, 4)](A, B, C)
    assert C[0, 0] == 4 and tilescope.trace(kernel, (5, 7, 9), (4, 4)).correct
    for timed in (kernel, "tiled"):
        rows = tilescope.explain(timed, (256, 256, 256))
        assert rows.ms > 0 and rows.source == "live" and "Measured here" in rows._repr_html_()
