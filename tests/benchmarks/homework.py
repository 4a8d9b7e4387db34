"""`tilescope check` on a class of 100: the gallery's kernels, with tiles of 8, 16 and 32.

python -m tests.benchmarks.homework
"""

import itertools
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tilescope.kernels.system.child import ROOT
from tilescope.viz.pages.your_kernel.gallery import MISTAKES

if __name__ == "__main__":
    right = [one.job().text for one in MISTAKES.values() if one.finding in ("", "float64")]
    everything = [one.job().text for one in MISTAKES.values()]
    for title, texts in [("Half of them right", everything + right), ("All right", right)]:
        with tempfile.TemporaryDirectory() as folder:
            pairs = zip(range(100), itertools.cycle(texts), itertools.cycle([16, 32, 16, 8, 16]))
            for n, text, tile in pairs:
                Path(folder, f"{n}.py").write_text(re.sub(r"T = \d+", f"T = {tile}", text))
            command = [sys.executable, "-m", "launcher", "check", folder, f"--html={folder}/r.html"]
            started = time.monotonic()
            said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
            [tally] = re.findall(r"\d+ pass, .*", said)
            print(f"{title}: {time.monotonic() - started:.0f} s. {tally}")
