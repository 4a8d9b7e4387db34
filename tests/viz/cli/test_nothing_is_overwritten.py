"""No command loses a file, a row or a time, and none gives away more than it shows."""

import base64
import csv
import io
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.kernels import DATA, NAIVE, ROOT
from tilescope.kernels.gpu import live, recording
from tilescope.kernels.gpu.timing import Timing, TimingStatus
from tilescope.kernels.judge.results import Outcome
from tilescope.kernels.refusal import Refusal
from tilescope.viz.cli import check, measure
from tilescope.viz.cli.main import main
from tilescope.viz.marking.mark import Mark

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
SOUND = (DATA / "sound.cu").read_text()
OLD = recording.load(DATA / "recording_v1.json")
TUNE = "tune tiled --shape 64x64x64 --out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hw").mkdir()
    for name in ("a.cpp", "b.cpp"):
        Path("hw", name).write_text(SOUND)
    shutil.copy(DATA / "recording_v1.json", "rec.json")
    Path("mine.toml").write_text('version = 1\ntitle = "Mine"\n[[slide]]\ntitle = "One"\n')


@pytest.fixture
def all_pass(monkeypatch):
    monkeypatch.setattr(check, "in_sandbox_now", lambda *_, **__: Mark(Outcome.PASS))


@pytest.fixture
def gpu(monkeypatch):
    """It is the GPU of rec.json, and times that file's first choice and one new choice."""
    known = next(iter(OLD.rows.values())).choice
    timed = TimingStatus(Timing(7, 7, 7, 1, 1, 32, 0, 0))
    choices = [known, known.changed(tile=3)]

    class Gpu:
        device = OLD.device

    monkeypatch.setattr(live, "open_gpu", lambda: Gpu)
    monkeypatch.setattr(measure, "search", lambda *_: ((c, timed) for c in choices))
    monkeypatch.setattr(measure, "to_record", lambda *_: choices)
    monkeypatch.setattr(measure, "add_counters", lambda *_: None)
    monkeypatch.setattr(
        "tilescope.kernels.gpu.recorder.measure_all", lambda *_: ((c, timed) for c in choices)
    )
    return Gpu


def run(words):
    return main(words.split())


def every_file():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def rows_in(name):
    with open(name, newline="", encoding="utf-8-sig") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize(
    "words",
    [
        "export mine.toml --out rec.json --recording rec.json",
        "export mine.toml --out hw/a.cpp",
        "export mine.toml --out index.html",
        "export tiling --out mine.toml",
        "check --csv hw/a.cpp hw/b.cpp",
        "check hw --html rec.json",
        "check hw --csv grades.csv",
        "check hw --csv soft.csv",
        "check hw --csv hard.csv",
        "check hw --csv new --html ./new",
        f"{TUNE} hw/a.cpp",
        "record --out index.html",
    ],
)
def test_an_input_or_a_file_of_another_kind_is_kept(words, gpu, capsys):
    Path("index.html").write_text("<!doctype html><title>My course</title>")
    Path("grades.csv").write_text("file,verdict,points\n")
    Path("hw/empty.cu").touch()  # only its being an input protects an empty file
    os.symlink("hw/empty.cu", "soft.csv")
    os.link("hw/empty.cu", "hard.csv")
    before = every_file()
    assert run(words) == 2 and every_file() == before
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    "words", ["export mine.toml --out", "check hw --csv", "check hw --html", TUNE, "record --out"]
)
def test_a_result_is_renewed_and_keeps_its_permissions(words, gpu, all_pass):
    assert run(f"{words} hw/result.txt") == 0
    os.chmod("hw/result.txt", 0o640)
    os.utime("hw/result.txt", (0, 0))
    assert run(f"{words} hw/result.txt") == 0
    status = os.stat("hw/result.txt")
    assert stat.S_IMODE(status.st_mode) == 0o640 and status.st_mtime > 0


@pytest.mark.parametrize("words", [TUNE, "record --out"])
def test_times_are_added_to_a_recording_and_keep_their_dates(words, gpu, monkeypatch):
    monkeypatch.setattr(
        measure, "new_recording", lambda _: replace(OLD, date="2030-01-02", rows={})
    )
    assert run(f"{words} rec.json") == 0
    merged = recording.load(Path("rec.json"))
    retimed, *untouched, added = merged.rows.values()
    assert untouched == list(OLD.rows.values())[1:] and retimed.timing.ms == added.timing.ms == 7
    assert merged.status(untouched[0].choice).date == OLD.date
    assert merged.status(added.choice).date == "2030-01-02"


@pytest.mark.parametrize("other", [{"name": "Tesla T4"}, {"sms": 16}])
def test_another_gpus_recording_is_kept(gpu, capsys, other):
    gpu.device, before = replace(OLD.device, **other), every_file()
    assert run(f"{TUNE} rec.json") == run("record --out rec.json") == 2
    assert every_file() == before and "was recorded on" in capsys.readouterr().err


def test_a_recording_never_grows_past_what_can_be_opened(gpu, monkeypatch, capsys):
    monkeypatch.setattr(recording, "MAX_ROWS", len(OLD.rows))
    before = every_file()
    assert run(f"{TUNE} rec.json") == 2 and every_file() == before
    assert "tile=3" in capsys.readouterr().out


def test_a_tune_that_fails_keeps_what_it_has(gpu, monkeypatch):
    def failing(*_, search=measure.search):
        yield from search()
        raise Refusal("The GPU is gone.")

    monkeypatch.setattr(measure, "search", failing)
    assert run(f"{TUNE} new.json") == 2 and len(recording.load(Path("new.json")).rows) == 2


def test_every_submission_gets_a_row(all_pass, monkeypatch):
    def listdir(path, real=os.listdir):  # a stand-in for permissions, which do not bind root
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    for name in ("elsewhere", "hw/locked", "hw/nothing"):
        Path(name).mkdir()
    for name in ("hw/c.c", "hw/d.h", "hw/e.HIP", "hw/f.txt", "hw/g.zip", "elsewhere/h.cu"):
        Path(name).write_text(SOUND)
    Path("hw/note.txt").write_text("Dear teacher,")
    for link, target in {"linked": "../elsewhere", "loop": ".", "dangling": "absent"}.items():
        os.symlink(target, f"hw/{link}")
    monkeypatch.setattr(os, "listdir", listdir)
    assert run("check hw --csv marks.csv") == 1
    verdicts = {name[3:]: row["verdict"] for name, row in rows_in("marks.csv").items()}
    passed = ["a.cpp", "b.cpp", "c.c", "d.h", "e.HIP", "f.txt", "linked/h.cu"]
    unread = ["g.zip", "note.txt", "dangling", "locked/", "nothing/"]
    assert verdicts == dict.fromkeys(passed, "pass") | dict.fromkeys(unread, "unreadable")


@pytest.mark.parametrize("paths", ["term", "term/A", "term/A/ann term/A/bob term/A/cy term/A/dee"])
def test_a_student_gets_a_row_however_deep_the_folder_lies(paths, all_pass):
    for folder in ("ann/build", "bob/plots", "cy", "dee"):
        Path("term/A", folder).mkdir(parents=True)
    Path("term/A/ann/lab.cu (1)").write_text("__global__ void product() {}")
    Path("term/A/ann/Makefile").write_text("all:")
    Path("term/A/bob/plots/kernel.png").write_bytes(b"\x89PNG")
    Path("term/A/cy/kernel.md").write_text(f"Mine:\n```python\n{NAIVE}```\n")
    assert run(f"check {paths} --csv marks.csv") == 1
    verdicts = {}
    for name, row in rows_in("marks.csv").items():
        verdicts.setdefault(Path(name).parts[2], row["verdict"])
    assert verdicts == {"ann": "pass", "bob": "unreadable", "cy": "pass", "dee": "unreadable"}


def test_a_table_whose_rows_would_be_lost_is_copied_first(all_pass):
    assert run("check hw --csv marks.csv") == run("check hw --csv marks.csv") == 0
    assert not list(Path().glob("marks.earlier*"))
    edited = Path("marks.csv").read_bytes().replace(b"pass", b"late", 1)
    Path("marks.csv").write_bytes(edited)
    run("check hw --csv marks.csv")
    whole_class = Path("marks.csv").read_bytes()
    run("check hw/a.cpp --csv marks.csv")
    assert Path("marks.earlier-1.csv").read_bytes() == edited
    assert Path("marks.earlier-2.csv").read_bytes() == whole_class != edited


def test_a_table_from_an_earlier_release_is_renewed_and_its_copy_kept(all_pass):
    earlier = (
        b"file,verdict,shape,kind,line,cause,loads_saved,modelled_ms,kernel,note\r\n"
        b"hw/a.cpp,pass,,,,,16.0,18.1,product,\r\n"
    )
    Path("marks.csv").write_bytes(earlier)
    assert run("check hw --csv marks.csv") == 0
    assert Path("marks.earlier-1.csv").read_bytes() == earlier
    assert rows_in("marks.csv")["hw/a.cpp"]["fix"] == ""


def test_ctrl_c_keeps_the_finished_rows_and_the_earlier_marks(all_pass, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    assert run("check hw --csv earlier.csv") == 0
    earlier = Path("earlier.csv").read_bytes()
    monkeypatch.setattr("rich.progress.Progress.advance", interrupted)
    assert run("check hw --csv earlier.csv --html report.html") == 130
    rows = rows_in("earlier.interrupted.csv").values()
    assert {(row["verdict"], row["kind"]) for row in rows} == {
        ("pass", ""),
        ("unreadable", "interrupted"),
    }
    assert Path("earlier.csv").read_bytes() == earlier
    assert "1 pass" in Path("report.html").read_text(encoding="utf-8")


def test_marks_are_saved_when_nobody_reads_the_output():
    Path("hw/Makefile").touch()  # so that standard error is written to before the work
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, ROOT / "launcher.py", "check", "hw", "--csv=m.csv", "--html=r.html"]
    status = subprocess.run(words, stdout=writing, stderr=writing).returncode
    os.close(writing)
    assert status == 141 and len(rows_in("m.csv")) == 2 and Path("r.html").exists()


def test_any_name_reaches_a_narrow_console_and_excel(all_pass, monkeypatch):
    Path("=李.cu").write_text(SOUND)
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert run("check =李.cu --csv marks.csv") == 0
    assert b"=\\u674e.cu" in console.buffer.getvalue()
    assert Path("marks.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert list(rows_in("marks.csv")) == ["'=李.cu"]


@pytest.mark.parametrize(
    "words",
    [
        "bench flat --shape 4096x4096x4096 --recording rec.json",
        "bench flat --shape 4000x4000x4000 --recording rec.json",
        "explain flat --shape 4096x4096x4096 --recording rec.json",
        f"{TUNE} rec.json",
    ],
)
def test_a_recordings_text_cannot_steer_the_terminal(words, gpu, capsys):
    data = json.loads(Path("rec.json").read_text())
    data["device"]["name"] = "GPU\x1b[2J\x9b31m\u202e"
    Path("rec.json").write_text(json.dumps(data))
    run(words)
    said = "".join(capsys.readouterr())
    assert "GPU?[2J" in said and not re.search("[\x1b\x9b\u202e]", said)


def scenes_in(name):
    page = Path(name).read_text(encoding="utf-8")
    packed = re.findall(r'"[0-9a-f]{16}": "([\w+/=]+)"', page)
    unpacked = (zlib.decompress(base64.b64decode(one)).partition(b"\0")[0] for one in packed)
    return page, [json.loads(one) for one in unpacked]


def test_a_handout_and_a_report_carry_the_kernel_and_no_more_of_the_file():
    wrong = NAIVE.replace("+=", "=").replace("float32(0)", "float32(ZERO)")
    Path("k.py").write_text(f"# SECRET name\nZERO = 0  # SECRET\nSECRET = 7\n{wrong}t = 'SECRET'\n")
    Path("k.cu").write_text(f"// SECRET name\n{SOUND.replace('+=', '=')}// SECRET\n")
    with open("mine.toml", "a") as lesson:
        lesson.write('kernel = "k.py"\n')
    assert run("export mine.toml --out handout.html") == 0
    assert run("check k.cu --html report.html") == 1
    for name, source in (("handout.html", "k.py"), ("report.html", "k.cu")):
        page, [scene] = scenes_in(name)
        assert "SECRET" not in page + json.dumps(scene) and "cudaMalloc" not in json.dumps(scene)
        lines, listing = Path(source).read_text().split("\n"), scene["listing"]
        shown = dict(zip(listing["origins"], listing["text"].split("\n"), strict=True))
        assert all(lines[number - 1].startswith(line) for number, line in shown.items())
        assert scene["findings"][0]["line"] in shown
        assert "ZERO = 0" in shown.values() or source == "k.cu"
