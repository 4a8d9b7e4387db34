import json
import statistics
from pathlib import Path

import pytest

from tests.support.kernels import DATA
from tilescope.kernels.choices import presets
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu import counters, hashes, migrations
from tilescope.kernels.gpu.recording import SHIPPED, load, shipped
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import cube

VERSION_1 = DATA / "recording_v1.json"  # as released; never regenerate it
FLAT = choose("flat", cube(4096), tile=32, swap=False)


def changed(tmp_path, edit):
    data = json.loads(VERSION_1.read_text())
    edit(data)
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(data))
    return path


def test_the_shipped_recording_covers_every_offered_choice_and_is_not_stale():
    offered = presets.recorded_choices(shipped().device)
    assert [choice for choice in offered if not shipped().status(choice).timing] == []
    # An edit makes most of a kernel's rows stale, and each check parses the kernel.
    by_kernel = [[choice for choice in offered if choice.kernel == name] for name in KERNELS]
    sample = [
        *presets.profiled_choices(shipped().device),
        *(c for own in by_kernel for c in own[::8]),
    ]
    assert all(by_kernel)
    assert [choice for choice in sample if shipped().status(choice).stale] == []
    assert load(SHIPPED).rows == shipped().rows  # which skips the schema
    assert all(
        shipped().status(c).counters.keys() == counters.RECORDED_METRICS.keys()
        for c in presets.profiled_choices(shipped().device)
    )


def test_the_recorded_winners_keep_up_with_cublas():
    rows = [row for row in shipped().rows.values() if not row.choice.inputs.is_low_precision]
    shares = [
        max(r.timing.share for r in rows if r.choice.shape == s) for s in presets.SEARCHED_SHAPES
    ]
    assert statistics.median(shares) >= 0.95 and min(shares) >= 0.75
    assert shipped().status(choose("tensor", cube(4096))).timing.share >= 0.55


@pytest.fixture
def edit_intrinsic(tmp_path, monkeypatch):
    def forget():
        for cached in (hashes.code_hash, hashes._intrinsic_digests, migrations._first_release_hash):
            cached.cache_clear()

    def edit(old, new):
        texts = {tmp_path / path.name: path.read_text() for path in hashes.INTRINSIC_FILES}
        assert old in "".join(texts.values())
        for path, text in texts.items():
            path.write_text(text.replace(old, new))
        monkeypatch.setattr(hashes, "INTRINSIC_FILES", list(texts))
        forget()

    yield edit
    forget()


@pytest.mark.parametrize(
    "old, new, changes",
    [
        ('"<"', '">"', [True, True]),
        ("align=16", "align=4", [False, True]),
        ('flags=["nsw"]', "flags=[]", [False, True]),
        ("Promises that", "Says that", [False, False]),
        ("@intrinsic\ndef assume", "def unused(): ...\n@intrinsic\ndef assume", [False, False]),
    ],
)
def test_a_hash_follows_the_meaning_of_the_intrinsics_in_use(edit_intrinsic, old, new, changes):
    choices = [FLAT, choose("vector", cube(4096))]
    before = list(map(hashes.code_hash, choices))
    edit_intrinsic(old, new)
    assert [hashes.code_hash(c) != h for c, h in zip(choices, before, strict=True)] == changes
    assert load(VERSION_1).status(FLAT).stale == changes[0]


def test_a_row_that_lacks_a_newer_setting_gets_its_default(tmp_path):
    path = changed(tmp_path, lambda data: data["rows"][0]["settings"].pop("swap"))
    assert load(path).status(FLAT).timing == load(VERSION_1).status(FLAT).timing is not None


def test_an_old_rows_shared_bytes_leave_out_the_linkers_reserve(tmp_path):
    tiled = choose("tiled", cube(4096))
    tile_bytes = 2 * 32 * 32 * 4
    old_row = {"kernel": "tiled", "settings": tiled.settings, "shared_bytes": tile_bytes + 1024}
    path = changed(tmp_path, lambda data: data.update(rows=[data["rows"][0] | old_row]))
    assert load(path).status(tiled).timing.shared_bytes == tile_bytes


def test_the_shipped_recording_needs_no_migration():
    stored_rows = json.loads(SHIPPED.read_bytes())["rows"]
    rows = list(shipped().rows.values())
    for stored, row in zip(stored_rows, rows, strict=True):
        assert stored["settings"] == row.choice.settings
        assert stored["shared_bytes"] == row.choice.shared_bytes
    sample = rows[::8]  # each hash parses and lowers a kernel
    assert [row.choice for row in sample if row.code_hash != hashes.code_hash(row.choice)] == []


def test_a_hash_from_the_first_release_is_still_recognised():
    recording = load(VERSION_1)
    [row] = [row for row in recording.rows.values() if row.choice == FLAT]
    assert row.code_hash != hashes.code_hash(FLAT) and not recording.status(FLAT).stale


def test_nothing_is_interpolated():
    assert shipped().status(FLAT.at(cube(3000))).timing is None


def test_version_1_opens_whole_and_saves_the_same(tmp_path):
    load(VERSION_1).save(tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_text()) == json.loads(VERSION_1.read_text())


def test_a_stale_row_still_opens_and_says_so(tmp_path):
    status = load(
        changed(tmp_path, lambda data: data["rows"][0].update(code_hash="earlier"))
    ).status(FLAT)
    assert status.stale and status.timing.ms > 0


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
        counters.parse_counters(output, counters.RECORDED_METRICS, 1)


def test_a_hash_follows_the_kernels_text():
    assert hashes.code_hash(FLAT) != hashes.code_hash(FLAT.changed(swap=True))
