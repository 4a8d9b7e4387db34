"""The devices in Roofline's menu, each of which has a key in the page's links."""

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

    It is "detected" for this machine's own GPU, and "recorded" for a recording's unknown one.
    """
    if timings.is_live:
        return "detected"
    for key, device in DEVICES.items():
        if device.name == timings.device.name:
            return key
    return "recorded"
