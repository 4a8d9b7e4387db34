"""Which file beside a CUDA C kernel is taken to launch it."""

import os
import time

import pytest

from tilescope.kernels.source import launchers
from tilescope.kernels.source.launchers import kernel_uses, launcher_of, why_nothing_to_judge

KERNEL = "__global__ void __launch_bounds__((8 * 8), 1)\nmm(float *A, float *B, float *C) {}\n"
DECLARATION = "__global__ void mm(float *, float *, float *);\n"
LAUNCH = "void run(float *A) { mm<8, 4>\n    <<<1, 64>>>(A, A, A); }\n"
INCLUDE = '#include "mm.cuh"\n'


def launcher_among(folder, files, kernel=KERNEL):
    """Returns the name of the file that launches src/mm.cuh."""
    (folder / "src").mkdir()
    for name, text in {"src/mm.cuh": kernel, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    launcher = launcher_of(folder / "src/mm.cuh", kernel)
    return launcher and launcher.name


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"src/main.cu": INCLUDE + LAUNCH}, "main.cu"),
        (
            {"main.cu": '#include "all.h"\n' + LAUNCH, "all.h": '#include "src/mm.cuh"'},
            "../main.cu",
        ),
        ({"src/main.cu": DECLARATION + LAUNCH}, "main.cu"),
        ({"src/main.cu": '#include "api.h"\n' + LAUNCH, "src/api.h": DECLARATION}, "main.cu"),
        ({"src/b.cu": INCLUDE + LAUNCH, "src/a.cu": INCLUDE + LAUNCH}, "a.cu"),
        ({"src/z.cu": INCLUDE + LAUNCH, "a.cu": '#include "src/mm.cuh"\n' + LAUNCH}, "z.cu"),
        ({"src/a.cu": DECLARATION + LAUNCH, "src/b.cu": INCLUDE + LAUNCH}, "b.cu"),
        ({"src/bob.cu": KERNEL + LAUNCH, "src/main.cu": DECLARATION + LAUNCH}, "main.cu"),
    ],
)
def test_a_launch_is_found_beside_the_kernel(tmp_path, files, expected):
    assert launcher_among(tmp_path, files) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"src/bob.cu": DECLARATION + LAUNCH + KERNEL},
        {"src/bob.cu": '#include "bob.h"\n' + DECLARATION + LAUNCH, "src/bob.h": KERNEL},
        {"src/bob_main.cu": DECLARATION + LAUNCH, "src/bob_kernel.cu": KERNEL},
        {"main.cu": INCLUDE + LAUNCH, "mm.cuh": KERNEL},
        {"src/main.cu": LAUNCH},
        {"src/main.cu": f"{INCLUDE}/* {LAUNCH} */"},
        {"other/main.cu": DECLARATION + LAUNCH},
        {"src/main.cu": INCLUDE + LAUNCH + " " * 100_000},
    ],
)
def test_a_launch_that_may_be_another_programs_is_not_used(tmp_path, files):
    assert launcher_among(tmp_path, files) is None


def test_a_files_own_launch_wins(tmp_path):
    assert launcher_among(tmp_path, {"src/main.cu": INCLUDE + LAUNCH}, KERNEL + LAUNCH) is None


def test_the_search_is_limited_to_the_first_files(tmp_path, monkeypatch):
    monkeypatch.setattr(launchers, "MAX_FILES_PER_FOLDER", 2)
    files = {"src/a.cu": "", "src/b.cu": "", "src/c.cu": INCLUDE + LAUNCH}
    assert launcher_among(tmp_path, files) is None


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_and_a_binary_file_are_passed_over(tmp_path):
    os.mkfifo(tmp_path / "a.cu")
    (tmp_path / "b.cu").write_bytes(b"\0\1\2")
    files = {"c.cu": DECLARATION + LAUNCH}
    assert launcher_among(tmp_path, files) == "../c.cu"


@pytest.mark.parametrize("piece", ["__global__ a( ", "a<", "a ", '"\\', "__launch_bounds__(("])
def test_no_text_makes_the_search_slow(piece):
    started = time.process_time()
    assert not kernel_uses(piece * (100_000 // len(piece))).defined
    assert time.process_time() - started < 3


def test_a_file_with_no_kernel_is_described():
    assert "launches `mm`, but defines no kernel" in why_nothing_to_judge(DECLARATION + LAUNCH)
    assert "only includes" in why_nothing_to_judge(f"#pragma once\n// All kernels\n{INCLUDE}")
    assert why_nothing_to_judge(KERNEL + LAUNCH) == ""
    assert why_nothing_to_judge("#define KERNEL __global__ void\nKERNEL mm() {}\n" + LAUNCH) == ""
