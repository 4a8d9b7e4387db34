"""The rules of the checkout's layout that the architecture page states, and no linter checks."""

import re
import tomllib

from tests.support.kernels import ROOT

SOURCE = [path for folder in ("kernels", "viz") for path in (ROOT / folder).rglob("*.py")]


def test_the_source_imports_itself_relatively_so_that_an_editor_can_follow():
    absolute = [path for path in SOURCE if re.search("^from tilescope", path.read_text(), re.M)]
    assert {path.parent.name for path in absolute} <= {"ladder", "lessons"}  # kernels' own texts


def test_each_folder_of_tests_has_a_source_folder_of_the_same_name():
    for folder in ("kernels", "viz"):
        for test in (ROOT / "tests" / folder).rglob("test_*.py"):
            assert (ROOT / test.parent.relative_to(ROOT / "tests") / "__init__.py").exists(), test


def test_no_test_imports_a_benchmark():
    for path in (ROOT / "tests").rglob("*.py"):
        if path.parent.name != "benchmarks":
            assert not re.search(r"^from tests\.benchmarks", path.read_text(), re.M), path


def test_every_package_is_installed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = {path.parent.relative_to(ROOT) for path in SOURCE}
    packages = {".".join(("tilescope", *folder.parts)) for folder in folders}
    assert set(settings["tool"]["setuptools"]["packages"]) == {"tilescope", *packages}
