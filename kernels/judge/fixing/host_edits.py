"""Edits that add a forgotten step to host code, such as a copy, or remove a step too many."""

import re
from collections.abc import Iterator

from ...host.steps import Copy, Read, Release
from ...host.values import Buffer, Memory
from ..code import Code
from ..history import State
from ..program import Program
from ..results import LineEdit
from .edit import Edit, closing_bracket, inserting_before, replacement, replacing, split_at
from .names import NameGroups

_SIZED_CALL = re.compile(r"\b(cudaMalloc\w*|malloc|cudaMemcpy\w*|cudaMemset\w*|memset|memcpy)\s*\(")


def line_edits(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    """Yields the edits that only make sense on a line of host code."""
    text = code.line(line)
    if code.is_python:
        yield from _zeroed_arrays(code, line)
        if match := re.match(r"\s*()\w+\.copy_to_host\(()\)$", text):  # its result is thrown away
            for buffer in names.others[0]:
                yield replacement(code, line, match.span(2), buffer, 0.5)
        return
    element = _element_type(code)
    if "sizeof" not in text:
        for _, end in _byte_counts(text):
            yield replacement(code, line, (end, end), f" * sizeof({element})", 0.5)
    for match in re.finditer(r"sizeof\s*\(([^()]*)\)", text):
        if match[1].strip() != element:
            yield replacement(code, line, match.span(1), element, 0.0)
    if match := re.search(r"cudaMalloc\w*\s*\(\s*(?:\([^()]*\)\s*)?()\w", text):
        yield replacement(code, line, match.span(1), "&", 0.5)
    if "cudaMemcpyHostToDevice" in text or "cudaMemcpyDeviceToHost" in text:
        yield from _reversed_copy(code, line)


def _element_type(code: Code) -> str:
    """Returns the type that most of a C text's pointers point to."""
    types = re.findall(r"\b(float|double|int)\s*\*", code.text)
    return max(types, key=types.count, default="float")


def _byte_counts(text: str) -> Iterator[tuple[int, int]]:
    """Yields the spans on a line that may be counts of bytes."""
    for call in _SIZED_CALL.finditer(text):
        closing = closing_bracket(text, call.end() - 1)
        arguments = split_at(text, (call.end(), closing or len(text)), ",")
        position = 0 if call[1] == "malloc" else 1 if "Malloc" in call[1] else 2
        yield from arguments[position : position + 1]
    if configuration := re.search(r"<<<(.*)>>>", text):
        yield from split_at(text, configuration.span(1), ",")[2:3]
    for match in re.finditer(r"\w+\s*=\s*([\w\s.*]*\*[\w\s.*]*)[;,]", text):
        yield match.span(1)


def _reversed_copy(code: Code, line: int) -> Iterator[Edit]:
    """Exchanges a copy's target and source, and its direction with them."""
    text = code.line(line)
    call = _SIZED_CALL.search(text)
    direction = re.search(r"(Host|Device)To(Host|Device)", text)
    if call and direction and (closing := closing_bracket(text, call.end() - 1)):
        target, source, *_ = [*split_at(text, (call.end(), closing), ","), (0, 0)]
        pieces = {
            target: text[slice(*source)],
            source: text[slice(*target)],
            direction.span(): f"{direction[2]}To{direction[1]}",
        }
        yield Edit((replacing(code, line, pieces),), 2.0)


def _zeroed_arrays(code: Code, line: int) -> Iterator[Edit]:
    text = code.line(line)
    for match in re.finditer(r"cuda\.device_array(_like)?\(", text):
        if closing := closing_bracket(text, match.end() - 1):
            zeros = f"np.zeros{match[1] or ''}({text[match.end() : closing]})"
            yield replacement(
                code, line, (match.start(), closing + 1), f"cuda.to_device({zeros})", 2.0
            )


def missing_steps(program: Program, code: Code) -> Iterator[Edit]:
    """Yields edits that add a copy, a zeroing or a wait round a launch, or remove a launch."""
    experiment = program.experiment
    history, call = experiment.history, experiment.call
    launch_lines = sorted({launch.line for launch in history.run.launches})
    buffers = [buffer for buffer in (*history.run.parameters, *history.contents) if buffer.name]
    on_host = [buffer for buffer in buffers if buffer.memory is not Memory.DEVICE]
    output = call.pointers[experiment.output].buffer
    copies = [step.line for step in history.run.steps if isinstance(step, Copy)]

    def before(line: int, statement: str, cost: float, like: int | None = None) -> Iterator[Edit]:
        if 0 < line <= len(code.as_written):
            yield Edit((inserting_before(code, line, code.indent(like or line) + statement),), cost)

    for name, pointer in call.pointers.items():
        if name != experiment.output and call.contents[name].state is State.GARBAGE:
            earlier = [line for line in copies if line < call.launch.line]
            # Next to the other input's copy, in the order A, B.
            is_first = experiment.operands.by_parameter[name].role == "A"
            line = call.launch.line if not earlier else earlier[0] if is_first else earlier[0] + 1
            for source in _likeliest_first(on_host, pointer.buffer):
                statement = _copy(code, pointer.buffer, source, "HostToDevice")
                yield from before(line, statement, -1.0, like=earlier[0] if earlier else None)
    for line in launch_lines:
        after = code.statement_at(line)[-1] + 1
        wait = "cuda.synchronize()" if code.is_python else "cudaDeviceSynchronize();"
        zeroing = f"cudaMemset({output.name}, 0, {_size_of(code, output)});"
        yield from before(line, f"{output.name}[:] = 0" if code.is_python else zeroing, 3.0)
        if output.memory is Memory.EITHER:
            yield from before(_after_error_checks(code, after), wait, -1.0, like=line)
        if len(launch_lines) > 1:
            yield Edit(tuple(LineEdit(number, "") for number in code.statement_at(line)), 1.5)
    if output.memory is Memory.DEVICE and not any(result.copies_out for result in history.results):
        # Just before the result is first wanted, or else straight after the last launch.
        later = history.run.steps[history.results[-1].position + 1 :]
        wanted = [step.line for step in later if isinstance(step, Read | Release)]
        after = _after_error_checks(code, code.statement_at(launch_lines[-1])[-1] + 1)
        for line in dict.fromkeys([*wanted[:1], after]):
            like = line if code.line(line).strip("} ") else line - 1
            for target in _likeliest_first(on_host, output):
                yield from before(line, _copy(code, target, output, "DeviceToHost"), -1.0, like)


def _after_error_checks(code: Code, line: int) -> int:
    while "GetLastError" in code.line(line):
        line += 1
    return line


def _likeliest_first(buffers: list[Buffer], twin: Buffer) -> list[Buffer]:
    """Returns the few host buffers whose names are most like a device buffer's, as `h_A` is."""

    def stem(name: str) -> str:
        return re.sub(
            r"(?i)^(d|h|dev|device|host|gpu)_?(?=\w)|_(d|h|dev|device|host|gpu)$", "", name
        ).lower()

    return sorted(buffers, key=lambda buffer: stem(buffer.name) != stem(twin.name))[:3]


def _size_of(code: Code, buffer: Buffer) -> str:
    """Returns a buffer's count of bytes, as the line that allocates it writes that."""
    text = code.line(buffer.line)
    for call in _SIZED_CALL.finditer(text):
        closing = closing_bracket(text, call.end() - 1)
        arguments = [
            text[slice(*span)] for span in split_at(text, (call.end(), closing or len(text)), ",")
        ]
        if len(arguments) > 1 and re.search(rf"\b{re.escape(buffer.name)}\b", arguments[0]):
            return arguments[1]
    return "0"


def _copy(code: Code, target: Buffer, source: Buffer, direction: str) -> str:
    is_upload = direction == "HostToDevice"
    device, host = (target, source) if is_upload else (source, target)
    if code.is_python:
        return f"{device.name}.copy_to_{'device' if is_upload else 'host'}({host.name})"
    is_vector = re.search(r"vector\s*<", code.line(host.line))
    pointer = f"{host.name}.data()" if is_vector else host.name
    pair = f"{device.name}, {pointer}" if is_upload else f"{pointer}, {device.name}"
    return f"cudaMemcpy({pair}, {_size_of(code, device)}, cudaMemcpy{direction});"
