"""The GPUs in the Roofline page's Device menu. A GPU's key is its name in a URL, such as "h100".

`timings` is the page's source of measured times: this machine's GPU, or a recording.
"""

from ....kernels.model.devices import DEVICES, short_name
from ...views.timings import Timings

DEFAULT_DEVICE_KEY = "g"  # Device G, the lessons' made-up GPU with round numbers


def device_names(timings: Timings) -> dict[str, str]:
    """Returns the menu's labels by key: the known GPUs, the one behind `timings`, and Custom."""
    names = {key: short_name(device) for key, device in DEVICES.items()}
    timed_key = timed_device_key(timings)
    if timed_key not in names:
        names[timed_key] = f"{short_name(timings.device)} ({timed_key})"
    return names | {"custom": "Custom"}


def timed_device_key(timings: Timings) -> str:
    """Returns the key of the GPU on which `timings` were taken.

    The key is "detected" for this machine's own GPU, and "recorded" for a recorded GPU that is not
    in the table DEVICES.
    """
    if timings.is_live:
        return "detected"
    for key, device in DEVICES.items():
        if device.name == timings.device.name:
            return key
    return "recorded"
