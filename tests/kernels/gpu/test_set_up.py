"""A Python, a NumPy or a CUDA that does not suit is named, with what to do about it."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from unittest.mock import MagicMock

import pytest
from packaging.requirements import Requirement

from tests.kernels.gpu.test_any_gpu import planned
from tests.support.kernels import ROOT, skip_unless
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu import compile as compiler
from tilescope.kernels.gpu import worker
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import cube


def make(folder, *arguments):
    skip_unless(shutil.which("make") and os.name == "posix", "make and a POSIX shell")
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, folder)
    only_path = {"PATH": os.environ["PATH"]}  # the make that runs the tests passes nothing on
    return subprocess.run(
        ["make", *arguments], cwd=folder, env=only_path, text=True, capture_output=True
    )


def python_3_9(path):
    """A stand-in that answers -V and -c as Python 3.9.6 would."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"#!{sys.executable}\n"
        "import platform, sys\n"
        "sys.version_info, platform.python_version = (3, 9, 6), lambda: '3.9.6'\n"
        "print('Python 3.9.6') if sys.argv[1] == '-V' else exec(sys.argv[2])\n"
    )
    path.chmod(0o755)
    return path


def test_make_names_too_old_a_python_and_leaves_nothing_behind(tmp_path):
    done = make(tmp_path, "run", f"PYTHON={python_3_9(tmp_path / 'old')}")
    assert done.returncode and not (tmp_path / ".venv").exists()
    assert "needs Python 3.11 or later" in done.stderr and "is 3.9.6" in done.stderr
    assert "make run PYTHON=" in done.stderr


def test_make_replaces_what_a_failed_try_with_another_python_left(tmp_path):
    python_3_9(tmp_path / ".venv" / "bin" / "python")
    assert "venv --clear" in make(tmp_path, "-n", "run", f"PYTHON={sys.executable}").stdout


def test_make_updates_a_finished_venv_with_the_python_that_made_it(tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "base").touch()
    os.utime(tmp_path / ".venv" / "base", (0, 0))
    plan = make(tmp_path, "-n", "run", "PYTHON=unsuitable").stdout
    assert "pip install" in plan and "unsuitable" not in plan


@pytest.mark.parametrize(
    "cuda, capability, advised",
    [("12.8", "12.0", True), ("12.8", "9.0", False), ("13.0", "10.0", False)],
)
def test_make_advises_a_newer_driver_for_blackwell(tmp_path, cuda, capability, advised):
    assert ("need CUDA 13" in planned(tmp_path, cuda, capability)) == advised


def test_numpy_is_capped_wherever_numba_cuda_is_installed_and_nowhere_else():
    def admits_new_numpy(lines):
        numpys = [Requirement(line) for line in lines if line.startswith("numpy")]
        return all("2.5.0" in numpy.specifier for numpy in numpys)

    assert admits_new_numpy((ROOT / "requirements.txt").read_text().splitlines())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for lines in project["optional-dependencies"].values():
        has_numba_cuda = any(line.startswith("numba-cuda") for line in lines)
        assert admits_new_numpy(lines) != has_numba_cuda


def test_a_numpy_too_new_for_numba_cuda_is_named_as_the_gpu_opens(monkeypatch):
    cupy, bindings = MagicMock(), MagicMock()
    cupy.cuda.runtime.driverGetVersion.return_value = 13000
    cupy.cuda.Device().compute_capability = "90"
    bindings.nvrtc.nvrtcVersion.return_value = (0, 13, 0)
    bindings.nvrtc.nvrtcGetSupportedArchs.return_value = (0, [90])
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cuda.bindings", bindings)
    monkeypatch.setattr(compiler, "version", {"numba-cuda": "0.30.4", "numpy": "2.5.0rc1"}.get)
    with pytest.raises(Refusal, match='under NumPy 2.5.0rc1.*pip install "numpy<2.5"'):
        worker.describe.__wrapped__()


@pytest.mark.parametrize("numba_cuda, numpy", [("0.30.4", "2.4.6"), ("0.31.0", "2.5.1")])
def test_other_pairs_of_numba_cuda_and_numpy_are_let_through(monkeypatch, numba_cuda, numpy):
    monkeypatch.setattr(compiler, "version", {"numba-cuda": numba_cuda, "numpy": numpy}.get)
    compiler.check_numpy()


@pytest.mark.parametrize(
    "kernel, capability, toolkit, words",
    [
        ("tiled_split", (12, 0), 12, "atomic adds for a Blackwell GPU.*cu13"),
        ("tiled_split", (12, 0), 13, "ERROR_INVALID_IR"),
        ("tiled_split", (9, 0), 12, "ERROR_INVALID_IR"),
        ("tiled", (12, 0), 12, "ERROR_INVALID_IR"),
    ],
)
def test_cuda_13_is_advised_only_for_the_failure_that_it_cures(
    monkeypatch, kernel, capability, toolkit, words
):
    skip_unless(find_spec("numba_cuda"), "numba-cuda (the ptx, cu12 or cu13 extra)")
    failing = MagicMock(side_effect=RuntimeError("ERROR_INVALID_IR (6)"))
    monkeypatch.setattr("numba.cuda.compile_ptx", failing)
    monkeypatch.setattr(compiler, "cuda_version", lambda: toolkit)
    with pytest.raises(Refusal, match=words):
        compiler.compile_launch(choose(kernel, cube(64)).launch(), capability)
