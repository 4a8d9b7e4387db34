"""Gathers all that the time model says about one launch: its schedule, its time and the reason.

This is the model's entry point for the pages and commands. Its input is a `Work`: the counts of one
block's instructions and memory traffic.
"""

from dataclasses import dataclass

from ..model.devices import DEVICES, Device, short_name
from .model import Estimate, estimate, fitted
from .reason import Reason, reason_for
from .waves import Schedule, schedule
from .work_record import Work

# The model has not been compared with measurements where A, B and C together are larger than this.
LARGEST_CHECKED_BYTES = 1e9  # 8192³ takes 0.8 GB


@dataclass(frozen=True)
class Explanation:
    """The model's account of one launch on one device."""

    work: Work  # of one block
    device: Device
    schedule: Schedule  # how the blocks fill the SMs
    time: Estimate  # the modelled time, and each resource's part in it
    reason: Reason  # the main cause of that time

    @property
    def trust(self) -> str:
        """A sentence that says how far the model can be believed for this launch."""
        fit = fitted()  # where the model's constants were fitted, and how well they predict
        if self.device.name != fit.device:
            return (
                f"The model was fitted on an H100, and is unchecked on {short_name(self.device)}."
            )
        # Built-in kernels with atomic adds first launch a kernel that scales C. So atomic adds with
        # no earlier launch come from a user's kernel, of a kind that the model was not fitted on.
        if self.work.atomic_sectors and not self.work.earlier_launches:
            return "The model knows atomic adds only as the built-in kernels make them."
        if self.work.matrix_multiplies:
            return "On matrix cores the model is rougher, and checked on few shapes."
        if self.work.in_float64:
            return "The model counts float64 arithmetic as float32, so the true time may be longer."
        if self.work.data_bytes > LARGEST_CHECKED_BYTES:
            size = f"{self.work.data_bytes / 1e9:,.1f} GB"
            return f"A, B and C take {size}, and the model is unchecked on so large a product."
        return f"On the built-in kernels, the model's median error is {fit.median_error:.0%}."


def device_to_model(device: Device) -> Device:
    """Returns the given device, or an H100 if its SM count or compute capability is unknown."""
    return device if device.sms and device.capability else DEVICES["h100"]


def explain(work: Work, device: Device, registers: int = 0) -> Explanation:
    """Returns the model's account of a launch whose blocks each do `work`.

    `registers` is the compiler's count for one thread, or 0 if it is unknown. It only makes the
    reported schedule exact. The time always comes from an estimated count, so that it is the same
    with or without a compiler.
    """
    device = device_to_model(device)
    plan = schedule(work, device, registers)
    plan_for_time = schedule(work, device) if registers else plan
    time = estimate(work, device, plan=plan_for_time)
    return Explanation(work, device, plan, time, reason_for(work, device, plan, time))
