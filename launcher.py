"""The `tilescope` command."""

import sys
from pathlib import Path


def main() -> int:
    # `kernels` is also a package on PyPI, so ours is not installed under that name.
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    from viz.cli.main import main as run

    return run()


if __name__ == "__main__":
    sys.exit(main())
