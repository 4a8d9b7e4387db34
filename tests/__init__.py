import os
import sys
from pathlib import Path

import launcher  # noqa: F401  (tests this checkout, whichever copy is installed)

_TESTS = Path(__file__).parent
_HIDDEN_MODULES = str(_TESTS / "support" / "hidden")

sys.path.insert(0, _HIDDEN_MODULES)
# Child processes hide the same modules, and call stand-ins that live among the tests.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [_HIDDEN_MODULES, str(_TESTS.parent), os.environ.get("PYTHONPATH")])
)
