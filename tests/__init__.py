import os
from pathlib import Path

import launcher  # noqa: F401  (tests this checkout, whichever copy is installed)

# Child processes call stand-ins that live among the tests.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH")])
)
