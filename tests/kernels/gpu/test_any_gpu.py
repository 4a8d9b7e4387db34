"""Which packages a machine gets, and what it is told when they do not suit its GPU."""

import os
import shutil
import subprocess
import sys
from unittest.mock import MagicMock

import pytest
from packaging.requirements import Requirement

from tests.support.kernels import ROOT, skip_unless
from tilescope.kernels.gpu import worker
from tilescope.kernels.refusal import Refusal

TARGETS = {12: [50, 52, 60, 61, 70, 75, 80, 86, 89, 90], 13: [75, 80, 86, 89, 90, 100, 120]}


def planned(folder, cuda, capabilities):
    """What `make run` would do beside an nvidia-smi that gives these answers."""
    skip_unless(shutil.which("make") and os.name == "posix", "make and a POSIX shell")
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy2(ROOT / name, folder)
    (smi := folder / "nvidia-smi").write_text(
        f'#!/bin/sh\n[ "$1" ] && printf "{capabilities}" || echo "| CUDA Version: {cuda} |"\n'
    )
    smi.chmod(0o755)
    path = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(["make", "-n", "run"], cwd=folder, env=path, text=True)


@pytest.mark.parametrize(
    "cuda, capabilities, extras",
    [
        ("13.0", "9.0", ["cu13"]),
        ("13.0", "7.5", ["cu13"]),
        ("13.1", "12.0", ["cu13"]),
        ("13.0", r"12.0\n6.1\n", ["cu13"]),
        ("12.8", "12.0", ["cu12"]),
        ("13.0", r"6.1\r\n", ["cu12"]),
        ("13.0", r"8.6\n7.0\n", ["cu12"]),
        ("12.4", "8.9", ["cu12"]),
        ("11.4", "3.7", []),
        ("N/A", "", []),
    ],
)
def test_make_picks_the_extra_by_driver_and_capability(tmp_path, cuda, capabilities, extras):
    plan = planned(tmp_path, cuda, capabilities)
    assert [extra for extra in ("cu12", "cu13") if f".[{extra}]" in plan] == extras


@pytest.mark.parametrize("capability, afresh", [("6.1", True), ("9.0", False)])
def test_make_never_installs_one_cuda_over_the_other(tmp_path, capability, afresh):
    (tmp_path / ".venv").mkdir()
    for stamp in ("base", "extra-cu13"):
        (tmp_path / ".venv" / stamp).touch()
    plan = planned(tmp_path, "13.0", capability)
    assert ("venv --clear" in plan, "pip install" in plan) == (afresh, afresh)


@pytest.mark.parametrize(
    "driver, toolkit, capability, words",
    [
        (13000, 13, "61", "capability 6.1. Install the cu12 extra"),
        (13000, 13, "70", "capability 7.0. Install the cu12 extra"),
        (12040, 12, "37", "too old"),
        (13000, 12, "120", "capability 12.0. It needs a newer CUDA"),
        (12080, 13, "89", "runs CUDA 12.*install the cu12 extra"),
        (11080, 12, "75", r"runs CUDA 11.*Update the driver\."),
    ],
)
def test_a_gpu_that_cannot_be_used_is_refused_as_it_opens(
    monkeypatch, driver, toolkit, capability, words
):
    cupy, bindings = MagicMock(), MagicMock()
    cupy.cuda.runtime.driverGetVersion.return_value = driver
    cupy.cuda.Device().compute_capability = capability
    bindings.nvrtc.nvrtcVersion.return_value = (0, toolkit, 0)
    bindings.nvrtc.nvrtcGetSupportedArchs.return_value = (0, TARGETS[toolkit])
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cuda.bindings", bindings)
    with pytest.raises(Refusal, match=words):
        worker.describe.__wrapped__()


@pytest.mark.parametrize(
    "system, machine, newest",
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_only_intel_macs_are_held_to_numba_0_62(system, machine, newest):
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": "3.13"}
    numbas = [Requirement(line) for line in lines if line.startswith("numba")]
    (numba,) = [each for each in numbas if each.marker.evaluate(platform)]
    assert "0.62.1" in numba.specifier and ("0.63.0" in numba.specifier) == newest
