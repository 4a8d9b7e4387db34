"""Each way in which a file cannot be used has its own short refusal."""

import json
import os
from pathlib import Path

import pytest

from tests.support.kernels import rows
from tilescope.kernels.gpu.recording import load
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.system.files import check_writable, write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes and symbolic links")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("old")
    Path("folder").mkdir()
    os.mkfifo("pipe")
    for link, target in {"link": "file", "loop": "loop", "dangling": "absent/file"}.items():
        os.symlink(target, link)
    return tmp_path


@posix
@pytest.mark.parametrize("attempt", [check_writable, lambda path: write_atomically(path, "new")])
@pytest.mark.parametrize(
    "name, words",
    [
        ("", "without a name"),
        ("folder", "it is a folder"),
        ("absent/file", "its folder does not exist"),
        ("file/file", "is a file, not a folder"),
        pytest.param("n" * 5000, "name is too long", id="long"),
        ("pipe", "a device or a pipe"),
        ("loop", "in a loop"),
        ("dangling", r"a link to .*absent/file\): its folder does not exist"),
    ],
)
def test_an_unusable_path_is_refused_and_nothing_changes(folder, attempt, name, words):
    before = sorted(folder.rglob("*"))
    with pytest.raises(Refusal, match=words) as refused:
        attempt(Path(name))
    assert len(str(refused.value)) < 250
    assert sorted(folder.rglob("*")) == before and Path("pipe").is_fifo()


@posix
def test_what_is_read_only_is_refused(folder, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    # Stand-ins for the permissions, which do not bind root.
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(Path, "touch", denied)
    with pytest.raises(Refusal, match="the file is read-only"):
        check_writable(Path("file"))
    with pytest.raises(Refusal, match="may not write in its folder"):
        check_writable(Path("folder/new"))


@posix
def test_a_link_is_written_through_and_the_longest_name_works(folder):
    for path in (Path("link"), Path("n" * 255)):
        check_writable(path)
        assert path.exists() == (path.name == "link")
        write_atomically(path, "new")
    assert Path("link").is_symlink()
    assert Path("file").read_text() == Path("n" * 255).read_text() == "new"


@pytest.mark.parametrize(
    "count, words",
    [
        (10_001, "has 10,001 rows, and a recording holds at most 10,000."),
        (30_000, "is larger than the limit of 5,000,000 bytes."),
    ],
)
def test_an_over_long_recording_says_which_limit_it_passes(tmp_path, count, words):
    data = rows("recording_v1.json")
    (path := tmp_path / "long.json").write_text(
        json.dumps(data | {"rows": data["rows"][:1] * count})
    )
    with pytest.raises(Refusal) as refused:
        load(path)
    assert str(refused.value) == f"{path} {words}"
