"""The `tilescope` command. It also makes a checkout importable without installing it."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

# This folder is the package `tilescope`, whatever the clone is called.
if "tilescope" not in sys.modules:
    spec = spec_from_file_location("tilescope", Path(__file__).resolve().with_name("__init__.py"))
    assert spec and spec.loader
    sys.modules["tilescope"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["tilescope"])


def main() -> int:
    from tilescope.viz.cli.main import main as run

    return run()


if __name__ == "__main__":
    sys.exit(main())
