import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.kernels import DATA, NAIVE, ROOT, as_we_count, edited, has_split_sectors, rows
from tests.support.mistakes import saved_mistake
from tests.support.standin import open_standin
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.costs.search import shortlist
from tilescope.kernels.gpu import live, recording, tune
from tilescope.kernels.model.devices import DEVICES
from tilescope.kernels.refusal import Refusal
from tilescope.viz.cli import measure
from tilescope.viz.cli.main import main

MISTAKES = DATA / "mistakes"


@pytest.fixture
def run(capsys, monkeypatch):
    def no_gpu():
        raise Refusal("No CUDA GPU was found here.")

    def call(words, *more):
        status = main([*words.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and out else out, err

    monkeypatch.setattr(live, "open_gpu", no_gpu)
    return call


def test_trace_json(run):
    status, result, _ = run("trace flat --shape 50x70x33 --set tile=32 --set swap=true --json")
    assert (status, result["correct"]) == (0, True)
    assert result["counts"]["global_load_sectors"] == 123_620
    assert result["counts"]["shared_load_wavefronts"] == 0
    assert {finding["kind"] for finding in result["findings"]} == {"uncoalesced"}


@pytest.mark.parametrize(
    "row",
    [row for row in rows("ladder_counters.json")[::8] if not has_split_sectors(row)],
    ids=lambda row: row["kernel"],
)
def test_counts_called_exact_are_the_hardwares(run, row):
    settings = " ".join(f"--set {name}={value}" for name, value in row["settings"].items())
    _, result, _ = run(f"trace {row['kernel']} --shape {row['shape']} {settings} --json")
    measured = as_we_count(row)
    assert len(measured) >= 4 and result["exact"] == (measured.items() <= result["counts"].items())


def test_a_large_launch_is_counted_but_not_called_correct(run):
    _, result, _ = run("trace flat --shape 4096x4096x4096 --json")
    assert result["correct"] is None
    assert result["counts"]["global_load_sectors"] == 10_739_515_392


def test_trace_a_file_exits_1_on_an_error_only(run, tmp_path):
    status, out, _ = run(
        "trace --shape 4x4x8 --block 4x4", f"{saved_mistake('one_barrier.py', tmp_path)}:product"
    )
    assert (
        status == 1 and "error: race" in out and "shows on line 17" in out and "left[0, 1]" in out
    )
    assert run("trace --shape 32x32x16 --block 32x8 --grid 1x4", MISTAKES / "x_on_rows.py")[0] == 0


def test_sweep(run, tmp_path):
    status, result, _ = run(
        "trace --shape 8x8x8 --block 4x4 --sweep --json",
        saved_mistake("unguarded_loads.py", tmp_path),
    )
    assert (status, result["sweep"]["shape"], result["findings"][0]["kind"]) == (
        1,
        "1x1x1",
        "out-of-bounds",
    )


def test_trace_blames_the_line_of_the_fix(run, tmp_path):
    (path := tmp_path / "k.py").write_text(edited(NAIVE, "B[k, j]", "B[j, k]"))
    status, result, _ = run("trace --shape 5x7x3 --json", path)
    assert (status, result["verdict"], result["findings"][0]["line"]) == (1, "fail", 9)
    assert result["fix"] == [{"line": 9, "text": "            total += A[i, k] * B[k, j]"}]
    assert "sweep" not in result
    _, out, _ = run("trace --shape 5x7x3", path)
    assert "  + total += A[i, k] * B[k, j]" in out and "grid was ours" in out


def test_trace_gives_a_right_shape_a_verdict_only_with_sweep(run, tmp_path):
    (path := tmp_path / "k.py").write_text(NAIVE)
    status, result, _ = run("trace --shape 5x7x3 --json", path)
    assert (status, result["verdict"], result["fix"]) == (0, None, [])
    status, result, _ = run("trace --shape 5x7x3 --sweep --json", path)
    assert (status, result["verdict"], result["sweep"]["shape"]) == (0, "pass", None)
    assert result["sweep"].keys() == {"shape", "tried", "note"}


def test_a_race_is_found_even_at_a_shape_with_one_k_step(run, tmp_path):
    path = saved_mistake("one_barrier.py", tmp_path)
    status, result, _ = run("trace --shape 4x4x4 --block 4x4 --json", path)
    first = result["findings"][0]
    assert (status, first["kind"]) == (1, "race") and "At 4x4x12" in first["message"]
    assert "cuda.syncthreads()" in result["fix"][0]["text"]


def test_a_built_in_kernel_can_be_swept(run):
    status, result, _ = run("trace tiled --shape 8x8x8 --set tile=4 --sweep --json")
    assert (status, result["verdict"]) == (0, "pass") and result["sweep"]["tried"] > 20


def test_bench_times_a_file_only_where_it_is_right(run, monkeypatch, tmp_path):
    monkeypatch.setattr(live, "open_gpu", open_standin)
    (path := tmp_path / "k.py").write_text(edited(NAIVE, " and j < C.shape[1]", ""))
    status, [row], _ = run("bench --shape 512x512x512 --block 16x16 --json", path)
    assert (status, row["ms"]) == (0, 1)
    status, [row], _ = run("bench --shape 500x500x500 --block 16x16 --json", path)
    assert (status, row["ms"]) == (1, None) and "out-of-bounds" in row["note"]
    path.write_text(edited(NAIVE, "+=", "="))
    status, [row], _ = run("bench --shape 512x512x512 --json", path)
    assert (status, row["ms"]) == (1, None) and "wrong-result" in row["note"]


def test_bench_without_a_gpu_gives_a_recorded_row_for_each_kernel(run):
    status, rows, err = run("bench --shape 4096x4096x4096 --json")
    assert status == 0 and "No CUDA GPU" in err
    assert [row["kernel"] for row in rows] == list(KERNELS)
    assert all(row["source"] == "recorded" and "H100" in row["device"] for row in rows)
    assert [row["kernel"] for row in rows if row["inputs"] != "float32"] == ["tensor"]
    assert (
        "tensor (bf16)" in (table := run("bench --shape 4096x4096x4096")[1])
        and "less exact" in table
    )
    assert [row["kernel"] for row in rows if not (row["ms"] and row["cublas_ms"])] == ["whole_rows"]


def test_bench_says_not_recorded_and_names_the_nearest(run):
    status, out, _ = run("bench flat --shape 4000x4000x4000")
    assert status == 1 and "not recorded" in out and "4096x4096x4096" in out


@pytest.mark.parametrize(
    "words, named",
    [
        ("trace flat", "--shape"),
        ("trace flat --shape 4x4", "MxNxK"),
        ("trace flat --shape 0x4x4", "from 1"),
        ("trace flatt --shape 4x4x4", "no kernel called"),
        ("trace flat --shape 4x4x4 --set tile", "NAME=VALUE"),
        ("trace flat --shape 4x4x4 --set tile=80", "6,400 threads"),
        ("trace flat --shape 4x4x4 --set swap=maybe", "true or false"),
        ("trace flat --shape 4x4x4 --set BM=4", "no setting"),
        ("trace absent.py --shape 4x4x4 --block 4x4", "Cannot read"),
        ("bench --shape 4x4x4 --set tile=4", "Name the kernel"),
        ("tune --shape 4x4x4", "needs a CUDA GPU"),
        ("tune every --shape 4x4x4", "tensor, or all"),
        ("trace tensor --shape 64x64x64 --set layout=transposed", "plain, padded, swizzled"),
        ("trace tensor --shape 64x64x64 --set BK=16", "BK is 32 or 64"),
        ("trace stream_k --shape 64x64x64 --set per_sm=3", "not be one wave"),
        ("record --out /absent/file.json", "Cannot write"),
        ("export physics --out x.html", "no lesson"),
        ("--port 99999", "65535"),
        ("--recording absent.json", "Cannot read"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_arguments_exit_2_with_one_line(run, words, named):
    status, out, err = run(words)
    assert (status, out, err.count("\n")) == (2, "", 1) and named in err


def test_an_interrupted_tune_keeps_what_it_has(run, monkeypatch, tmp_path):
    def interrupted(*args):
        found = tune.search(*args)
        yield from (next(found) for _ in range(3))
        found.close()
        raise KeyboardInterrupt

    monkeypatch.setattr(live, "open_gpu", open_standin)
    monkeypatch.setattr(measure, "search", interrupted)
    status, rows, _ = run("tune tiled --shape 64x64x64 --json --out", tmp_path / "tuned.json")
    assert status == 130 and [row["ms"] for row in rows] == [1, 2, 3]
    assert len(recording.load(tmp_path / "tuned.json").rows) == 3


def test_record_goes_on_without_a_profiler_and_its_file_can_be_used(run, monkeypatch, tmp_path):
    monkeypatch.setattr(live, "open_gpu", open_standin)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    status, _, err = run("record --quick --out", mine := tmp_path / "mine.json")
    assert status == 0 and "without measured bytes" in err
    _, [row], _ = run("bench flat --shape 4096x4096x4096 --json --recording", mine)
    assert (row["device"], row["source"], row["stale"]) == ("Stand-in", "recorded", False)
    for lesson in ("coalescing", "tiling", "roofline", "ladder"):
        _, out, _ = run(f"export {lesson} --recording", mine, "--out", tmp_path / "lesson.html")
        assert "Stand-in" in out and (tmp_path / "lesson.html").stat().st_size < 10e6


def test_the_wheel_holds_every_file_and_claims_only_its_own_name(tmp_path):
    source = shutil.copytree(
        ROOT,
        tmp_path / "source",
        ignore=shutil.ignore_patterns(
            ".venv", ".git", "node_modules", "build", "*.egg-info", "__pycache__"
        ),
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = {name for name in wheel.namelist() if ".dist-info" not in name}
    ours = [
        p
        for folder in ("kernels", "viz", ".streamlit")
        for p in (source / folder).rglob("*")
        if p.is_file()
    ]
    assert names == {
        f"tilescope/{p.relative_to(source).as_posix()}" for p in [*ours, *source.glob("*.py")]
    }
    # Another project's `kernels` stands first on the path, for the child process too.
    (tmp_path / "site/kernels.py").write_text("WHOSE = 'theirs'")
    start = (
        "import sys, kernels; before = sys.path[:]; import tilescope.kernels.shape as shape;"
        "from tilescope.launcher import main; main();"
        "print(kernels.WHOSE, sys.path == before, shape.__file__)"
    )
    words = ["trace", MISTAKES / "correct.py", "--shape", "5x7x9", "--block", "4x4"]
    done = subprocess.run(
        [sys.executable, "-c", start, *words],
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "matches NumPy" in done.stdout
    assert f"theirs True {tmp_path / 'site/tilescope/kernels/shape.py'}" in done.stdout


def test_explain_adds_to_benchs_row_and_keeps_the_model_out_of_ms(run):
    [bench], [row] = (
        run(f"{c} pipelined --shape 1000x1000x1000 --json")[1] for c in ("bench", "explain")
    )
    assert bench.items() <= row.items()
    assert (row["blocks"], row["waves"], row["idle_sms"]) == (64, 1, 68)
    assert row["limit"] == max(row["limits"], key=row["limits"].get) and "68" in row["reason"]
    status, [other], _ = run("explain pipelined --shape 1000x1000x1001 --json")
    assert (status, other["ms"], other["gflops"]) == (0, None, None) and other["modelled_ms"] > 0


def test_explain_lists_the_best_with_the_recorded_among_them(run):
    _, found, _ = run("explain --shape 1000x1000x1000 --json")
    times = [row["ms"] or row["modelled_ms"] for row in found]
    assert times[1:] == pytest.approx(sorted(times[1:]), rel=0.01) and times[1] < 0.065
    assert found[0]["ms"] == 0.0584 and None in [row["ms"] for row in found]
    assert {row["inputs"] for row in found} == {"float32"}  # though bf16 is recorded here too


def test_explain_leads_with_the_recorded_winner_of_a_deep_shape(run):
    _, [first, *_], _ = run("explain --shape 256x256x16384 --json")
    assert first["kernel"] == "split_k" and first["source"] == "recorded"
    assert first["ms"] < first["cublas_ms"]


def test_tune_all_times_several_kernels_and_plain_tune_only_one(run, monkeypatch):
    monkeypatch.setattr(live, "open_gpu", open_standin)
    monkeypatch.setattr(tune, "shortlist", lambda *given: shortlist(*given)[:8])
    status, found, _ = run("tune all --shape 1024x1024x1024 --json")
    assert status == 0 and {"split_k", "stream_k", "pipelined"} <= {row["kernel"] for row in found}
    assert {row["inputs"] for row in found} == {"float32"}
    _, found, _ = run("tune --shape 64x4096x4096 --budget 0.01 --json")
    assert {row["kernel"] for row in found} == {"pipelined"}


def test_a_gpu_without_matrix_instructions_says_so_and_shows_the_recording(run, monkeypatch):
    def older():
        (gpu := open_standin()).device = DEVICES["t4"]
        return gpu

    monkeypatch.setattr(live, "open_gpu", older)
    _, [row], _ = run("explain tensor --shape 4096x4096x4096 --json")
    assert row["source"] == "recorded" and "H100" in row["device"] and "has 7.5" in row["note"]
    assert row["modelled_ms"] == pytest.approx(row["ms"], rel=0.25)
    status, _, err = run("tune tensor --shape 64x64x64")
    assert status == 2 and "has 7.5" in err


def test_explain_takes_a_file_at_a_large_shape(run, tmp_path):
    (path := tmp_path / "mine.py").write_text(NAIVE)
    status, out, _ = run("explain --shape 8192x8192x8192 --block 16x16", path)
    assert status == 0 and "modelled for NVIDIA H100" in out
    path.write_text(NAIVE.replace("A.shape[1])", "A.shape[1] - 1)"))
    status, [row], _ = run("explain --shape 8192x8192x8192 --block 16x16 --json", path)
    assert (status, row["modelled_ms"]) == (1, None) and "wrong-result" in row["note"]
