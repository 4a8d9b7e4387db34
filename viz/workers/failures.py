"""Keeps a failure in one cell, view or download from taking the rest of a page with it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.system.child import Lost

T = TypeVar("T")
OUR_FAULT = "Tilescope failed here"
log = logging.getLogger("tilescope")


@dataclass(frozen=True)
class Failure:
    """Stands in for a result that could not be worked out."""

    message: str


def attempted(work_out: Callable[[], T]) -> T | Failure:
    """The result, or why there is none. A fault of ours also gets a line in the server's log."""
    try:
        return work_out()
    except Lost as lost:
        log.error("%s", lost)
        return Failure(f"{OUR_FAULT}. {lost}")
    except Refusal as refusal:
        return Failure(str(refusal))
    except Exception as error:
        log.error("%s: %r", OUR_FAULT, error)
        return Failure(f"{OUR_FAULT}, with {type(error).__name__}. Your settings are kept.")
