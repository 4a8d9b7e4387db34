import json
from pathlib import Path

import pytest

from kernels import offered
from kernels.catalog import KERNELS, choose
from kernels.gpu import counters
from kernels.gpu.recording import code_hash, load, shipped
from kernels.refusal import Refusal
from kernels.shape import cube
from tests.support import DATA

VERSION_1 = DATA / "recording_v1.json"  # as released; never regenerate it
FLAT = choose("flat", cube(4096), tile=32, swap=False)


def changed(tmp_path, edit):
    data = json.loads(VERSION_1.read_text())
    edit(data)
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(data))
    return path


def test_the_shipped_recording_covers_every_offered_choice_and_is_not_stale():
    kept = {row.choice: row.code_hash for row in shipped().rows.values()}
    assert [str(c) for c in offered.recorded(shipped().device) if kept.get(c) != code_hash(c)] == []
    assert sum(len(offered.heat_map(kernel, cube(4096))) for kernel in KERNELS) >= 60
    assert all(
        shipped().answer(c).counters.keys() == counters.RECORDED.keys()
        for c in offered.profiled(shipped().device)
    )


def test_nothing_is_interpolated():
    assert shipped().answer(FLAT.at(cube(3000))).timing is None


def test_version_1_opens_whole_and_saves_the_same(tmp_path):
    load(VERSION_1).save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(VERSION_1.read_text())


def test_a_stale_row_still_opens_and_says_so(tmp_path):
    answer = load(
        changed(tmp_path, lambda data: data["rows"][0].update(code_hash="earlier"))
    ).answer(FLAT)
    assert answer.stale and answer.timing.ms > 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_saved_on_windows(tmp_path, encoding):
    (tmp_path / "w.json").write_text(VERSION_1.read_text(), encoding, newline="\r\n")
    assert load(tmp_path / "w.json").rows == load(VERSION_1).rows


@pytest.mark.parametrize(
    "edit, named",
    [
        (lambda data: data.update(version=2), "version 2"),
        (lambda data: data.update(version="1"), "$.version"),
        (lambda data: data.pop("format"), "not a Tilescope recording"),
        (lambda data: data["rows"][1].update(ms=0), "rows[1].ms"),
        (lambda data: data["rows"][1].update(ms=float("nan")), "rows[1].ms"),
        (lambda data: data["rows"][0].update(shape="big"), "rows[0].shape"),
        (lambda data: data["device"].pop("name"), "'name' is a required"),
    ],
)
def test_a_damaged_recording_is_refused_with_the_place(tmp_path, edit, named):
    with pytest.raises(Refusal) as refused:
        load(changed(tmp_path, edit))
    assert named in str(refused.value)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "mine.json").write_text("old")
    monkeypatch.setattr(Path, "replace", disk_full)
    with pytest.raises(Refusal, match="No space left"):
        load(VERSION_1).save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_profiler_that_is_not_permitted_says_so():
    output = "==PROF== Connected\n==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n"
    with pytest.raises(Refusal, match="ERR_NVGPUCTRPERM"):
        counters.parse_counters(output, counters.RECORDED, 1)
