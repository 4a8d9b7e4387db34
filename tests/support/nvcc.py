"""Builds a downloaded .cu file with nvcc."""

import subprocess
from pathlib import Path


def built(text: str, program: Path) -> Path:
    (source := program.with_suffix(".cu")).write_text(text)
    subprocess.run(["nvcc", "-O3", "-arch=native", source, "-o", program], check=True)
    return program
