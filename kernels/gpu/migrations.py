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
    """Return a recorded `choice` with the default of each setting that was added since.

    That is safe: if the default changes the compiled code, the row's hash shows it to be stale.
    """
    if choice.kernel not in KERNELS:
        return choice
    return choose(choice.kernel, choice.shape, **choice.settings)


def with_corrected_shared_bytes(timing: Timing, choice: Choice) -> Timing:
    """Return `timing` with the shared bytes that the kernel declares, if `choice` is still legal.

    The first recordings also counted the 1 KB of shared memory that the linker reserves.
    """
    if choice.why_illegal():
        return timing
    return replace(timing, shared_bytes=choice.shared_bytes)


def is_current(recorded_hash: str, choice: Choice) -> bool:
    """Return whether a row with `recorded_hash` was timed with the code that `choice` has now."""
    return recorded_hash == code_hash(choice) or recorded_hash == _first_release_hash(choice)


@lru_cache(maxsize=2048)
def _first_release_hash(choice: Choice) -> str | None:
    """Return the hash that Tilescope 1.0 would give the code that `choice` has now.

    Return None if 1.0 could not have made that code, because the code launches several kernels or
    calls an intrinsic that is new or has changed.
    """
    launch = choice.launch()
    intrinsics = _first_release_intrinsics()
    intrinsics_are_unchanged = called_intrinsics(launch).items() <= intrinsics["digests"].items()
    if launch.earlier or not intrinsics_are_unchanged:
        return None
    return digest([*compiler_input(launch), intrinsics["words"].split()])


@cache
def _first_release_intrinsics() -> dict[str, Any]:
    """Return the data on 1.0's intrinsics, the functions that it defined for kernels to call.

    "digests" maps each one's name to a hash of its definition. "words" is one string, with the
    words of their source that went into each of 1.0's hashes.
    """
    return json.loads((Path(__file__).parent / "data" / "first_intrinsics.json").read_bytes())
