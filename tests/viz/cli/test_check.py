import csv
import json

import pytest

from tests.support.kernels import DATA, NAIVE, edited
from tilescope.viz.cli import check
from tilescope.viz.cli.main import main

TILED = (DATA / "mistakes" / "correct.py").read_text()
UNGUARDED = edited(NAIVE, "i < C.shape[0] and j < C.shape[1]", "i < C.shape[0]")
HEADER = """\
template <int SIDE>
__global__ void product(const float *A, const float *B, float *C, int M, int N, int K) {
    int row = blockIdx.y * SIDE + threadIdx.x / SIDE;
    int col = blockIdx.x * SIDE + threadIdx.x % SIDE;
    if (row >= M || col >= N) return;
    float sum = 0;
    for (int k = 0; k < K; ++k) sum += A[row * K + k] * B[k * N + col];
    C[row * N + col] = sum;
}
"""
RUNNER = """\
#include "kernels.cuh"
void run(const float *A, const float *B, float *C, int M, int N, int K) {
    product<4><<<dim3((N + 3) / 4, (M + 3) / 4), 16>>>(A, B, C, M, N, K);
}
"""


@pytest.fixture
def checked(tmp_path, capsys):
    """Checks a folder that holds the given files. Returns the exit status and what was printed."""

    def run(files, *flags):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        status = main(["check", str(tmp_path), *flags])
        out = capsys.readouterr().out
        return status, json.loads(out) if "--json" in flags else out

    return run


def test_a_folder_gets_a_row_for_each_file_whatever_it_holds(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "class" / ".ipynb_checkpoints").mkdir(parents=True)
    files = {
        "=1+1.py": NAIVE.replace("+=", "=").replace("total", "t") + "# </script><b>",
        "class/<i>tiled.py": "# coding: latin-1\n# é\n" + TILED,
        "class/prose.py": "Dear teacher,",
        "class/Makefile": "",
        "class/.ipynb_checkpoints/old.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode("latin-1"))
    status = main(
        ["check", "=1+1.py", "class", "gone.py", "--json", "--csv=o.csv", "--html=o.html"]
    )
    out, err = capsys.readouterr()
    wrong, tiled, prose, gone = rows = json.loads(out)
    assert status == 1 and "Makefile" in err
    assert [row["verdict"] for row in rows] == ["fail", "pass", "unreadable", "unreadable"]
    assert (wrong["shape"], wrong["line"], wrong["modelled_ms"]) == ("1x1x2", 9, None)
    assert wrong["fix"] == [{"line": 9, "text": "            t += A[i, k] * B[k, j]"}]
    assert tiled["fix"] == [] and not wrong["fix_is_partial"]
    assert tiled["loads_saved"] == 4 and tiled["modelled_ms"] > 10  # a tile of 4, at 4096³
    assert "not valid Python" in prose["cause"] and "Cannot read" in gone["cause"]
    with open("o.csv", newline="", encoding="utf-8-sig") as file:
        assert [row["file"] for row in csv.DictReader(file)][:2] == [
            "'=1+1.py",
            "class/<i>tiled.py",
        ]
    page = (tmp_path / "o.html").read_text(encoding="utf-8")
    assert ">- t = A[i, k] * B[k, j]<" in page and ">+ t += A[i, k] * B[k, j]<" in page
    assert "&lt;i&gt;tiled" in page and "<i>tiled" not in page and "</script><b>" not in page


def test_the_flags_of_trace_hold_for_every_file(tmp_path, capsys):
    (path := tmp_path / "k.py").write_text(TILED)
    assert main(["check", str(path)]) == 0
    assert main(["check", str(path), "--block", "2x2"]) == 1
    assert "0 pass, 0 partial, 1 fail" in capsys.readouterr().out


def test_a_missing_guard_is_partial_everywhere_and_gets_no_figures(checked, tmp_path):
    table, report = tmp_path / "marks.csv", tmp_path / "report.html"
    status, out = checked({"k.py": UNGUARDED}, f"--csv={table}", f"--html={report}")
    with open(table, newline="", encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert (status, row["verdict"], row["loads_saved"], row["modelled_ms"]) == (
        1,
        "partial",
        "",
        "",
    )
    assert row["fix"].startswith("line ") and "C.shape[1]" in row["fix"]
    assert "\n  - " in out and "\n  + " in out
    for shown in (out, report.read_text(encoding="utf-8")):
        assert "0 pass, 1 partial, 0 fail, 0 unreadable" in shown and "grid was ours" in shown


def test_the_given_shape_is_really_tested(checked):
    files = {"k.py": edited(NAIVE, "= total", "= total + (A.shape[1] == 23)")}
    status, out = checked(files)
    assert status == 0 and "grid was ours" in out  # a pass shows its caveat too
    status, [row] = checked(files, "--shape=3x5x23", "--json")
    assert (status, row["shape"]) == (1, "3x5x23")


def test_every_product_is_judged_and_other_kernels_are_named(checked):
    right = [edited(NAIVE, "product", f"product{n}") for n in range(8)]
    fill = "@cuda.jit\ndef fill(X):\n    X[cuda.grid(1)] = 0\n"
    text = "".join([*right, fill, edited(NAIVE, "+=", "=")])
    _, [row] = checked({"k.py": text}, "--json")
    assert (row["verdict"], row["kernel"]) == ("fail", "product")
    assert row["note"].count("(pass)") == 8 and "Not judged: fill." in row["note"]


def test_a_statement_that_would_make_it_pass_is_offered(checked):
    files = {"k.cu": edited(HEADER, "B[k * N + col]", "B[col * K + k]")}
    flags = ["--set=SIDE=4", "--block=16", "--json"]
    _, [row] = checked(files, *flags)
    assert row["verdict"] == "fail" and row["question"]["answers"][0]["set"] == ["B=B.T"]
    assert checked(files, *flags, "--set=B=B.T")[0] == 0


def test_a_notebooks_fix_counts_lines_as_its_finding_does(checked):
    cells = [{"cell_type": "code", "source": code} for code in ("x = 1", edited(NAIVE, "+=", "="))]
    files = {"k.ipynb": json.dumps({"cells": cells})}
    _, [row] = checked(files, "--json")
    assert row["fix"][0]["line"] == row["line"] and "cell 2, line 9" in row["cause"]
    assert "The fix, on cell 2, line 9:" in checked(files)[1]


def test_a_project_is_judged_with_the_launch_in_its_other_file(checked):
    project = {"kernels/k.cuh": HEADER, "kernels.cuh": '#include "kernels/k.cuh"', "run.cu": RUNNER}
    _, [includes, launches, kernel] = checked(project, "--json")
    assert "only includes" in includes["cause"] and "launches `product`" in launches["cause"]
    assert kernel["verdict"] == "pass" and "../run.cu" in kernel["note"]
    _, [*_, kernel] = checked({"run.cu": edited(RUNNER, "(N + 3)", "N")}, "--json")
    assert kernel["verdict"] == "partial"


def test_a_kernel_that_is_only_declared_gets_its_launch_too(checked):
    kernel = edited(HEADER, "template <int SIDE>", "#define SIDE 4")
    declaration = "__global__ void product(const float *, const float *, float *, int, int, int);"
    runner = edited(edited(RUNNER, '#include "kernels.cuh"', declaration), "<4>", "")
    _, [row, _] = checked({"k.cu": kernel, "run.cu": runner}, "--json")
    assert row["verdict"] == "pass" and "grid was ours" not in row["note"]
    _, [row, _] = checked({"run.cu": edited(runner, "(A, B, C,", "(B, A, C,")}, "--json")
    assert row["verdict"] == "fail"


def test_a_fault_in_the_other_file_is_traced_to_that_file(tmp_path, capsys):
    (tmp_path / "kernels.cuh").write_text(HEADER)
    (tmp_path / "run.cu").write_text(edited(RUNNER, "16>>>", "1600>>>"))
    assert main(["trace", str(tmp_path / "kernels.cuh"), "--shape=4x4x4", "--json"]) == 1
    [first, *_] = json.loads(capsys.readouterr().out)["findings"]
    assert (first["kind"], first["line"]) == ("bad-launch", 2)
    assert first["message"].startswith("In run.cu: ")


def test_a_file_that_reaches_the_processor_limit_is_unreadable(checked, monkeypatch):
    monkeypatch.setattr(check, "CPU_SECONDS_PER_FILE", 0.01)
    _, [row] = checked(
        {"k.py": "".join(edited(NAIVE, "product", f"p{n}") for n in range(9))}, "--json"
    )
    assert row["verdict"] == "unreadable" and "stopped at its limit" in row["cause"]


@pytest.mark.parametrize("flags", [[], ["k.py", "--csv", "k.py"], ["k.py", "--html", "no/r.html"]])
def test_what_cannot_work_is_refused_before_any_work(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert main(["check", ".", *flags]) == 2
