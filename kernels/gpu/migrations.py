"""Makes the rows of a recording from an earlier release usable by this one.

A recording is a file of GPU times. Each row has a choice (a built-in kernel, its settings and a
shape), its timing, and a hash of the code that was timed. The recording that comes with Tilescope
needs none of these migrations, but users' stored recordings may.
"""

import json
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..choices.catalog import KERNELS
from ..choices.choice import Choice, choose
from .hashes import called_intrinsics, code_hash, compiler_input, digest
from .timing import Timing


def with_default_settings(choice: Choice) -> Choice:
    """Return a recorded `choice`, with a default for each setting that its row does not name.

    A row lacks the settings that its kernel gained after the row was recorded. Filling them in is
    safe: if a default changes the compiled code, the row's hash shows the row to be stale.
    """
    if choice.kernel not in KERNELS:
        return choice
    return choose(choice.kernel, choice.shape, **choice.settings)


def with_corrected_shared_bytes(timing: Timing, choice: Choice) -> Timing:
    """Return `timing` with the shared memory that the kernel declares, in place of the stored
    figure.

    In Tilescope 1.0's recordings, the stored figure includes the 1 KB that the driver reserves for
    each block. If this release cannot build `choice`, the stored figure is kept.
    """
    if choice.why_illegal():
        return timing
    return replace(timing, shared_bytes=choice.shared_bytes)


def is_current(recorded_hash: str, choice: Choice) -> bool:
    """Return whether a row with `recorded_hash` was timed with the code that `choice` has today.

    Tilescope 1.0 computed its hashes in another way, so both forms are accepted.
    """
    return recorded_hash == code_hash(choice) or recorded_hash == _first_release_hash(choice)


@lru_cache(maxsize=2048)
def _first_release_hash(choice: Choice) -> str | None:
    """Return the hash that Tilescope 1.0 would give the code that `choice` has today.

    Return None if 1.0 could not have made that code. That is so if the code launches several
    kernels, or calls an intrinsic (a function that Tilescope defines for kernels) that 1.0 lacked
    or defined differently.
    """
    launch = choice.launch()
    intrinsics = _first_release_intrinsics()
    # On the items of two dicts, `<=` tests for a subset.
    intrinsics_are_unchanged = called_intrinsics(launch).items() <= intrinsics["digests"].items()
    launches_several_kernels = bool(launch.earlier)
    if launches_several_kernels or not intrinsics_are_unchanged:
        return None
    return digest([*compiler_input(launch), intrinsics["words"].split()])


@cache
def _first_release_intrinsics() -> dict[str, Any]:
    """Return what is stored about the intrinsics of Tilescope 1.0.

    "digests" maps each intrinsic's name to a hash of its definition. "words" is the source of all
    the intrinsics, which 1.0 split at white space and included in every hash.
    """
    return json.loads((Path(__file__).parent / "data" / "first_intrinsics.json").read_bytes())
