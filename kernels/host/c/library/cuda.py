"""Models of the CUDA runtime. Every call succeeds, unless its arguments are certainly wrong.

A *model* imitates one library function. It gets the arguments as `call[0]`, `call[1]` and so on,
and returns the result, or None to have the function treated as unknown. `Memory.EITHER` is memory
that both the host and the GPU may use, or whose place is unknown.
"""

from ...steps import Ending, Release, Synchronisation
from ...values import Buffer, Memory
from .. import memory
from ..expressions import dereference
from ..launches import launch
from ..machine import EndRun
from ..objects import (
    INT,
    VOID,
    Address,
    BadPointer,
    FunctionValue,
    Number,
    StructValue,
    Type,
    UnknownValue,
    Value,
    Variable,
    VariableAddress,
)
from ..operators import operate
from ..variables import assign, store
from .call import LibraryCall, Model

_SUCCESS = Number(0)
# The memory that each allocator uses.
_SPACES = {
    "cudaMalloc": Memory.DEVICE,
    "cudaMallocAsync": Memory.DEVICE,
    "cudaMallocManaged": Memory.EITHER,
    # Pinned memory is mapped into the GPU's addresses too, so a kernel may use it.
    "cudaMallocHost": Memory.EITHER,
    "cudaHostAlloc": Memory.EITHER,
    "cudaHostMalloc": Memory.EITHER,
}
_DIRECTIONS = ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice")  # in enum order
# The properties that are the same on every GPU since 2012.
_DEVICE_PROPERTIES = {"maxThreadsPerBlock": 1024, "warpSize": 32, "sharedMemPerBlock": 48 * 1024}


def _require_arguments(call: LibraryCall, count: int) -> None:
    if len(call) < count:
        reason = f"`{call.name}` takes {count} arguments, and is given {len(call)}."
        raise EndRun(Ending.WONT_COMPILE, reason)


def _allocate_into(call: LibraryCall, space: Memory, size: Number | None) -> Value:
    """Allocates a buffer, and stores its address where the first argument points."""
    machine, destination = call.machine, call[0]
    memory.check_declared(destination)
    if isinstance(destination, BadPointer):
        name = destination.name
        reason = (
            f"`{call.name}` needs the address of the pointer, `&{name}`, and is given `{name}`."
        )
        if destination.target.is_number:
            raise EndRun(Ending.WONT_COMPILE, reason)
        machine.crash(reason)
    store(machine, dereference(machine, destination), memory.allocate(machine, space, size, VOID))
    return _SUCCESS


def _malloc(call: LibraryCall) -> Value:
    _require_arguments(call, 2)
    return _allocate_into(call, _SPACES[call.name], memory.byte_count(call[1]))


def _malloc_pitch(call: LibraryCall) -> Value:
    """`cudaMallocPitch(&pointer, &pitch, width, height)`.

    The rows get no padding, as CUDA allows.
    """
    machine = call.machine
    width = memory.byte_count(call[2]) or machine.unknown_data("the pitch")
    pitch = dereference(machine, call[1])
    if isinstance(pitch, Variable):
        machine.update(pitch, width)
    size = memory.byte_count(operate(machine, "*", width, call[3]))
    return _allocate_into(call, Memory.DEVICE, size)


def check_pointer(call: LibraryCall, pointer: Value, size: Number | None) -> None:
    """Ends the run if a pointer that a copy or a fill is given points to no buffer."""
    memory.check_declared(pointer)
    if size and size.value == 0:
        return
    if isinstance(pointer, BadPointer):
        call.machine.crash(f"`{call.name}` is given {memory.bad_pointer_phrase(pointer)}.")
    if isinstance(pointer, VariableAddress) and pointer.variable.type.kind == "pointer":
        name = pointer.variable.name
        if size and size.value > (pointer.variable.type.bytes or 0):
            reason = f"is given `&{name}`, the address of the pointer, in place of `{name}`."
            call.machine.crash(f"`{call.name}` {reason}")


def _direction(kind: Value) -> str:
    """Returns "HostToDevice" for `cudaMemcpyHostToDevice` or for its number, or "" if unknown."""
    if isinstance(kind, Number) and kind.value in range(len(_DIRECTIONS)):
        return _DIRECTIONS[int(kind.value)]
    stated = kind.what.partition("Memcpy")[2] if isinstance(kind, UnknownValue) else ""
    return stated if stated in _DIRECTIONS else ""


def _copy(call: LibraryCall, target: Value, source: Value, count: Value, kind: Value) -> Value:
    size = memory.byte_count(count)
    check_pointer(call, target, size)
    check_pointer(call, source, size)
    memory.copy(call.machine, target, source, size, _direction(kind))
    return _SUCCESS


def _memcpy(call: LibraryCall) -> Value:
    """`cudaMemcpy(target, source, count, kind)`."""
    _require_arguments(call, 4)
    return _copy(call, target=call[0], source=call[1], count=call[2], kind=call[3])


def _memcpy_2d(call: LibraryCall) -> Value:
    """`cudaMemcpy2D`, whose seventh argument is the direction."""
    machine = call.machine
    target, target_pitch, source, source_pitch, width, height = (
        call[position] for position in range(6)
    )
    widths = [memory.byte_count(value) for value in (target_pitch, source_pitch, width)]
    # If neither pitch adds padding, this is one contiguous copy.
    if widths[0] and all(other and other.value == widths[0].value for other in widths):
        return _copy(call, target, source, operate(machine, "*", widths[0], height), kind=call[6])
    sources: tuple[Buffer, ...] = ()
    if isinstance(source, Address):
        memory.record_read(machine, source, by_host_code=False)
        sources = (source.buffer,)
    if isinstance(target, Address):
        memory.fill(
            machine, target, None, UnknownValue(machine.line, "", sources), by_host_code=False
        )
    return _SUCCESS


def _memcpy_symbol(call: LibraryCall) -> Value:
    """`cudaMemcpyToSymbol(target, source, count, offset)` and `cudaMemcpyFromSymbol`.

    The *symbol* is a `__device__` or `__constant__` variable.
    """
    machine, source = call.machine, call[1]
    symbol = call.places[0] if call.places else None
    if isinstance(symbol, Variable) and isinstance(source, VariableAddress):
        assign(machine, symbol, source.variable.value)
    else:
        has_offset = len(call) > 3 and call[3] != Number(0)
        ends = [call[0], source]
        if has_offset:
            ends = [end._replace(offset=None) if isinstance(end, Address) else end for end in ends]
        memory.copy(machine, ends[0], ends[1], memory.byte_count(call[2]))
    return _SUCCESS


def _symbol_address(call: LibraryCall) -> Value:
    """`cudaGetSymbolAddress(&pointer, symbol)`."""
    store(call.machine, dereference(call.machine, call[0]), call[1])
    return _SUCCESS


def _mapped_pointer(call: LibraryCall) -> Value:
    """`cudaHostGetDevicePointer(&pointer, host)`, after which the GPU may use the host's buffer."""
    if isinstance(host := call[1], Address):
        host.buffer.memory = Memory.EITHER
    return _symbol_address(call)


def _memset(call: LibraryCall) -> Value:
    """`cudaMemset(target, value, count)`."""
    _require_arguments(call, 3)
    target, size = call[0], memory.byte_count(call[2])
    check_pointer(call, target, size)
    if isinstance(target, Address):
        memory.fill(call.machine, target, size, call[1], by_host_code=False)
    else:
        memory.let_unknown_code_use(call.machine, target)
    return _SUCCESS


def _free(call: LibraryCall) -> Value:
    pointer, machine = call[0], call.machine
    # For ordinary host memory, `cudaFree` only returns an error.
    is_cuda_allocation = isinstance(pointer, Address) and pointer.buffer.memory is not Memory.HOST
    if isinstance(pointer, Address) and is_cuda_allocation and machine.is_certain:
        machine.steps.append(Release(machine.line, pointer.buffer))
    return _SUCCESS


def _synchronise(call: LibraryCall) -> Value:
    call.machine.steps.append(Synchronisation(call.machine.line))
    return _SUCCESS


def _set_attribute(call: LibraryCall) -> Value:
    kernel, attribute, limit = call[0], call[1], call[2]
    is_limit = isinstance(attribute, UnknownValue) and attribute.what.endswith(
        "DynamicSharedMemorySize"
    )
    if isinstance(kernel, FunctionValue) and is_limit:
        # An unknown limit is probably the GPU's own, which no launch can exceed.
        value = int(limit.value) if isinstance(limit, Number) else 2**31 - 1
        call.machine.shared_limits[kernel.overloads[0].name] = value
    return _SUCCESS


def _device_properties(call: LibraryCall) -> Value:
    place = dereference(call.machine, call[0])
    if isinstance(place, Variable):
        members = {
            name: Variable(name, "", INT, Number(value))
            for name, value in _DEVICE_PROPERTIES.items()
        }
        call.machine.update(place, StructValue(Type("other", "cudaDeviceProp"), members))
    return _SUCCESS


def _device_number(call: LibraryCall) -> Value:
    """Says that there is one GPU, and that it is GPU 0."""
    place = dereference(call.machine, call[0])
    if isinstance(place, Variable):
        call.machine.update(place, Number(1 if call.name.endswith("Count") else 0))
    return _SUCCESS


def _elapsed_time(call: LibraryCall) -> Value:
    """`cudaEventElapsedTime(&time, start, stop)`.

    The time is unknown, and never taken for a size.
    """
    store(call.machine, dereference(call.machine, call[0]), call.machine.unknown_data("a time"))
    return _SUCCESS


def _launch_kernel(call: LibraryCall) -> Value | None:
    """`cudaLaunchKernel(kernel, grid, block, arguments, shared)`.

    `arguments` is an array that holds the address of each argument.
    """
    listed = call[3]
    if not isinstance(listed, Address):
        return None
    # The buffer's *cells* are variables that remember the values of its elements.
    pointers = [cell.value for cell in call.machine.contents[listed.buffer].cells.values()]
    if not pointers or not all(isinstance(pointer, VariableAddress) for pointer in pointers):
        return None
    arguments = [p.variable.value for p in pointers if isinstance(p, VariableAddress)]
    shared = call[4] if len(call) > 4 else Number(0)
    return launch(call.machine, call[0], [call[1], call[2], shared], arguments)


def _launch_kernel_hip(call: LibraryCall) -> Value:
    """`hipLaunchKernelGGL(kernel, grid, block, shared, stream, arguments...)`."""
    return launch(call.machine, call[0], [call[1], call[2], call[3]], call.values()[5:])


def _no_effect(call: LibraryCall) -> Value:
    return _SUCCESS


# Each model, with the names of the functions that it imitates. A HIP function is looked up with
# "cuda" in place of its "hip".
_MODELS: dict[Model, str] = {
    _malloc: " ".join(_SPACES),
    _malloc_pitch: "cudaMallocPitch",
    _memcpy: "cudaMemcpy cudaMemcpyAsync",
    _memcpy_2d: "cudaMemcpy2D cudaMemcpy2DAsync",
    _memcpy_symbol: "cudaMemcpyToSymbol cudaMemcpyFromSymbol",
    _symbol_address: "cudaGetSymbolAddress",
    _mapped_pointer: "cudaHostGetDevicePointer",
    _memset: "cudaMemset cudaMemsetAsync",
    _free: "cudaFree cudaFreeAsync cudaFreeHost cudaHostFree",
    _synchronise: """cudaDeviceSynchronize cudaThreadSynchronize cudaStreamSynchronize
        cudaEventSynchronize""",
    _set_attribute: "cudaFuncSetAttribute",
    _device_properties: "cudaGetDeviceProperties",
    _device_number: "cudaGetDevice cudaGetDeviceCount",
    _elapsed_time: "cudaEventElapsedTime",
    _launch_kernel: "cudaLaunchKernel",
    _launch_kernel_hip: "cudaLaunchKernelGGL",
    _no_effect: """cudaMemPrefetchAsync cudaMemAdvise cudaHostRegister cudaHostUnregister
        cudaGetLastError cudaPeekAtLastError cudaEventRecord""",
}
FUNCTIONS = {name: model for model, names in _MODELS.items() for name in names.split()}
