"""What `tilescope explain FILE` advises."""

import json

import pytest

from tests.support import slow_kernels
from tilescope.viz.cli.main import main


@pytest.fixture
def arguments(tmp_path):
    path = tmp_path / "matmul.cu"
    path.write_text(slow_kernels.X_ON_ROWS_C)
    return ["explain", str(path), "--shape", "4096x4096x4096"]


def test_it_prints_each_edit_as_a_diff_and_links_to_the_next_rung(arguments, capsys):
    assert main(arguments) == 0
    printed = capsys.readouterr().out
    assert "- int row = blockIdx.x * blockDim.x + threadIdx.x;" in printed
    assert "+ int row = blockIdx.y * blockDim.y + threadIdx.y;" in printed
    assert "as fast, from 270 ms" in printed and "cuBLAS, which is recorded at" in printed
    assert "/explore?kernel=flat&" in printed


def test_the_json_has_the_edits_and_the_place_on_the_ladder(arguments, capsys):
    assert main([*arguments, "--json"]) == 0
    [row] = json.loads(capsys.readouterr().out)
    [speedup] = row["speedups"]
    assert speedup["kind"] == "exchange-xy" and speedup["saving"] > 0.9
    assert [edit["line"] for edit in speedup["edits"]] == [2, 3, 13]
    assert {"kind": "uncoalesced", "line": 6} in speedup["removes"]
    assert row["ladder"]["rung"] is None and row["ladder"]["next_rung"]["kernel"] == "flat"
    assert row["ladder"]["share_of_cublas"] == pytest.approx(0.01, rel=0.1)
