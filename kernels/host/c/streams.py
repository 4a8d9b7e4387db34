"""Makes and recognises the value of a `cudaStream_t`, and records the host's waits.

A stream is an `UnknownValue` whose `origin_text` names the place where the stream was created. A
value that was not made here is taken for the default stream, which is ordered with all others.
"""

from ..steps import DEFAULT_STREAM, Synchronisation
from .machine import Machine
from .objects import UnknownValue, Value

_PREFIX = "the stream "


def new_stream(machine: Machine, variable_name: str) -> Value:
    """Returns a stream. Those that one line stores in one variable are taken to be the same."""
    return machine.unknown_data(f"{_PREFIX}{variable_name} of line {machine.line}")


def stream_name(machine: Machine, value: Value) -> str:
    """Returns the name that a recorded launch, copy or wait gives to its stream argument.

    Code that may not be reached is taken to use the default stream, whatever its argument is.
    """
    is_stream = isinstance(value, UnknownValue) and value.origin_text.startswith(_PREFIX)
    if isinstance(value, UnknownValue) and is_stream and machine.is_surely_reached:
        return value.origin_text
    return DEFAULT_STREAM


def record_wait(machine: Machine, stream: str = DEFAULT_STREAM) -> None:
    machine.steps.append(Synchronisation(machine.line, stream))
    if stream == DEFAULT_STREAM:
        machine.is_gpu_busy = False
