"""Turns an exception into a value, so that one failed part of a page does not break the rest.

Pages wrap each risky part, such as a picture or a download, in `result_or_failure`.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ...kernels.refusal import Refusal
from ...kernels.system.child import ChildLost

Result = TypeVar("Result")
OUR_FAULT = "Tilescope failed here"  # opens the message when the viewer's input is not to blame
log = logging.getLogger("tilescope")


@dataclass(frozen=True)
class Failure:
    """Stands in for a result that could not be computed, with the message to show the viewer."""

    message: str


def result_or_failure(compute: Callable[[], Result]) -> Result | Failure:
    """Returns the result of `compute`, or a Failure if it raises.

    A Refusal is an error that is worded for the viewer. A worker process that crashed or hung
    (ChildLost), or any other exception, is Tilescope's fault, so it is also logged.
    """
    try:
        return compute()
    except ChildLost as lost:
        log.error("%s", lost)
        return Failure(f"{OUR_FAULT}. {lost}")
    except Refusal as refusal:
        return Failure(str(refusal))
    except Exception as error:
        log.error("%s: %r", OUR_FAULT, error)
        return Failure(f"{OUR_FAULT}, with {type(error).__name__}. Your settings are kept.")
