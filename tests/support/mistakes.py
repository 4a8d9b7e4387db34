"""Kernels with the mistakes that learners make. Each is one edit of a correct tiled kernel."""

from pathlib import Path

from tests.support.kernels import DATA, edited

FOLDER = DATA / "mistakes"
TILED = (FOLDER / "correct.py").read_text()

# By file name: the text to replace in TILED, and what replaces it.
_EDITS = {
    "early_return.py": (
        "    total = float32(0)\n",
        "    if i >= rows or j >= cols:\n        return\n    total = float32(0)\n",
    ),
    "one_barrier.py": ("right[p, x]\n        cuda.syncthreads()\n", "right[p, x]\n"),
    "steps_from_grid.py": ("range((depth + T - 1) // T)", "range(cuda.gridDim.x)"),
    "unguarded_loads.py": (
        " if i < rows and base + x < depth else 0\n"
        "        right[y, x] = B[base + y, j] if j < cols and base + y < depth else 0\n",
        "\n        right[y, x] = B[base + y, j]\n",
    ),
    "size_from_block.py": (
        "left = cuda.shared.array((T, T)",
        "left = cuda.shared.array((cuda.blockDim.y, cuda.blockDim.x)",
    ),
    "size_is_an_expression.py": (
        "right = cuda.shared.array((T, T)",
        "right = cuda.shared.array((T, T + 1)",
    ),
}


def mistake(name: str) -> str:
    """Returns the text of the kernel with this file name."""
    if name in _EDITS:
        return edited(TILED, *_EDITS[name])
    return (FOLDER / name).read_text()


def saved_mistake(name: str, folder: Path) -> Path:
    """Writes the kernel into the folder, for a command to read."""
    path = folder / name
    path.write_text(mistake(name))
    return path
