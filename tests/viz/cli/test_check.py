import csv
import json

import pytest

from tests.support.kernels import DATA, NAIVE
from tilescope.viz.cli.main import main

TILED = (DATA / "mistakes" / "correct.py").read_text()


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
    assert tiled["loads_saved"] == 4 and tiled["modelled_ms"] > 10  # a tile of 4, at 4096³
    assert "not valid Python" in prose["cause"] and "Cannot read" in gone["cause"]
    with open("o.csv", newline="", encoding="utf-8-sig") as file:
        assert [row["file"] for row in csv.DictReader(file)][:2] == [
            "'=1+1.py",
            "class/<i>tiled.py",
        ]
    page = (tmp_path / "o.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;tiled" in page and "<i>tiled" not in page and "</script><b>" not in page


def test_the_flags_of_trace_hold_for_every_file(tmp_path, capsys):
    (path := tmp_path / "k.py").write_text(TILED)
    assert main(["check", str(path)]) == 0
    assert main(["check", str(path), "--block", "2x2"]) == 1
    assert "does not match the shared tiles" in capsys.readouterr().out


@pytest.mark.parametrize("flags", [[], ["k.py", "--csv", "k.py"], ["k.py", "--html", "no/r.html"]])
def test_what_cannot_work_is_refused_before_any_work(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert main(["check", ".", *flags]) == 2
