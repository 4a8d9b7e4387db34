import json
import os
import random
import re
from functools import cache
from pathlib import Path

import pytest

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.choices.presets import legal_choices
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.job import Job

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"

NAIVE = """\
from numba import cuda, float32

@cuda.jit
def product(A, B, C):
    j, i = cuda.grid(2)
    if i < C.shape[0] and j < C.shape[1]:
        total = float32(0)
        for k in range(A.shape[1]):
            total += A[i, k] * B[k, j]
        C[i, j] = total
"""


def rows(name):
    return json.loads((DATA / name).read_text())


def as_we_count(row):
    """A row of counters under the names of Counts, where an atomic add is a store."""
    counts = {key: value for key, value in row.items() if type(value) is int}
    if "ldmatrix_wavefronts" in counts:
        counts["shared_load_wavefronts"] = counts.pop("ldmatrix_wavefronts")
    for key in [key for key in counts if re.search("_(red|atom)_", key)]:
        counts[re.sub("red|atom", "store", key)] += counts.pop(key)
    return counts


def has_split_sectors(row):
    """Whether it adds atomically to rows of C that do not start on a sector."""
    return KERNELS[row["kernel"]].tile_sharing and int(row["shape"].split("x")[1]) % 8 != 0


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def job(text, shape=(5, 7, 9), block=(4, 4), **launch):
    return Job(text, Shape(*shape), block=block, **launch)


def diagnose(what):
    """The report on a job at its own shape."""
    return Case(what).examine().report


def verdict_on(text, with_fix=False, also=None, **launch):
    """The verdict on a text's one kernel. The block is the text's own, unless one is given."""
    return Case(job(text, **{"block": None, **launch})).verdict(also, with_fix)


def launch_of(text, **launch):
    program = Case(job(text, **launch)).program()
    return program.kernel.tree_cache.launch(program.at(program.job.shape).launch_sequences[0])


def kinds(text, **launch):
    return {finding.kind for finding in diagnose(job(text, **launch)).findings}


def errors(text, **launch):
    return {finding.kind for finding in diagnose(job(text, **launch)).errors}


@cache
def legal_settings(kernel):
    """The settings that are legal at a small shape. Listing them takes seconds."""
    return [choice.settings for choice in legal_choices(kernel, cube(64))]


def random_legal_choice(rng, kernel, shape):
    """The shape must be far below the limits on a grid's height and on the number of K steps."""
    if KERNELS[kernel].holds_all_of_k:  # its shared memory grows with K
        return rng.choice(legal_choices(kernel, shape))
    choice = choose(kernel, shape, **rng.choice(legal_settings(kernel)))
    choice.check()
    return choice


def random_choices(seed, each, sides, depths):
    """For every kernel, its defaults and then other legal settings, on seeded ragged shapes."""
    rng = random.Random(seed)
    for kernel in KERNELS:
        for n in range(each):
            shape = Shape(rng.choice(sides), rng.choice(sides), rng.choice(depths))
            choice = random_legal_choice(rng, kernel, shape) if n else choose(kernel, shape)
            if n and "tile" in choice.settings:
                choice = choice.changed(tile=rng.choice([1, 3, 5, 12, 16, 31]))
            yield choice


def skip_unless(present, reason):
    """Skips on a developer's machine, but CI has everything except a GPU."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def styles():
    for part in (DATA / "styles.txt").read_text().split("\n## ")[1:]:
        head, _, text = part.partition("\n")
        launch = json.loads(head)
        launch["values"] = map(tuple, launch.get("values", ()))
        yield job(
            text, **{k: v if isinstance(v, int | str) else tuple(v) for k, v in launch.items()}
        )


def c_styles():
    parts = (DATA / "c_styles.txt").read_text().split("\n## ")[1:]
    return dict(part.split("\n", 1) for part in parts)
