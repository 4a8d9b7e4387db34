"""Reads the rows of an older recording as today's."""

import json
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import Choice, choose
from tilescope.kernels.gpu.hashes import code_hash, digest, given_to_compiler, intrinsics_of


def migrated(choice: Choice) -> Choice:
    """A setting that is newer than the row gets its default.

    That is safe: unless the default compiles to the code that was timed, the row is stale.
    """
    if choice.kernel not in KERNELS:
        return choice
    return choose(choice.kernel, choice.shape, **choice.settings)


def is_current(recorded_hash: str, choice: Choice) -> bool:
    return recorded_hash == code_hash(choice) or recorded_hash == _first_hash(choice)


@lru_cache(maxsize=2048)
def _first_hash(choice: Choice) -> str | None:
    """As Tilescope 1.0 made it, from the words of every intrinsic; None if one has changed."""
    launch, then = choice.launch(), _first_intrinsics()
    if launch.earlier or not intrinsics_of(launch).items() <= then["meanings"].items():
        return None
    return digest([*given_to_compiler(launch), then["words"].split()])


@cache
def _first_intrinsics() -> dict[str, Any]:
    return json.loads((Path(__file__).parent / "data" / "first_intrinsics.json").read_bytes())
