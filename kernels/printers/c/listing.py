"""A whole launch as CUDA C: its constants, its functions, and the host's call."""

import re
from dataclasses import dataclass
from pathlib import Path

from tilescope.kernels.printers.c.names import spelled, type_name
from tilescope.kernels.printers.c.scopes import targets_of
from tilescope.kernels.printers.c.signatures import Signature, signatures
from tilescope.kernels.printers.c.statements import FunctionPrinter, Line, comment, indented
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.margins import Margins
from tilescope.kernels.tree.nodes import Variable, walk
from tilescope.kernels.tree.types import INT64, NOTHING, ElementType

_FLOAT4 = "#define FLOAT4(first) (*(float4 *)&(first))  // four floats in one access"
_FLOAT2 = "#define FLOAT2(first) (*(float2 *)&(first))"
_ADD4 = """__device__ void add4(float *at, float4 four) {
#if __CUDA_ARCH__ >= 900
  atomicAdd((float4 *)at, four);
#else
  for (int n = 0; n < 4; n++) atomicAdd(at + n, ((float *)&four)[n]);
#endif
}"""
_LAUNCH = ("BLOCK", "GRID")
_BLANK = Line("")


@dataclass(frozen=True)
class Listing:
    lines: tuple[Line, ...]
    body: tuple[int, int]  # the kernel's first and last line inside its braces, from 1
    settings: tuple[str, ...]  # the constants that are plain numbers

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


def listing(launch: Launch, margins: Margins) -> Listing:
    """With constants in `margins`, M, N and K are among them. Otherwise they are parameters."""
    are_fixed, functions, calls = bool(margins.constants), list[Line](), list[str]()
    sizes, parameters = _size_names(launch, are_fixed), dict[str, str]()
    is_huge = max(rows * cols for rows, cols in map(launch.shape.of, "ABC")) >= 1 << 31
    for one in (*launch.earlier, launch):
        every = signatures(one, sizes, are_fixed)
        *helpers, kernel = (FunctionPrinter(own, every, is_huge, margins) for own in every.values())
        functions += (line for helper in helpers for line in [*_helper(helper, margins), _BLANK])
        names = [parameter.name for parameter in one.kernel.parameters]
        added = [size.name for size in sizes.values() if size.name not in names and not are_fixed]
        declared, names = [*kernel.parameters(), *(f"int {name}" for name in added)], names + added
        bounds = ", ".join(margins.bounds or map(str, one.bounds)) * bool(one.bounds)
        head = "__global__ void " + f"__launch_bounds__({bounds})\n" * bool(bounds)
        inside = kernel.block(one.kernel.body, set(names))
        functions += [*_function(kernel, head, declared, inside, margins), _BLANK]
        parameters = dict(zip(names, declared, strict=True)) | parameters
        calls += _call(
            one, names, are_fixed, "" if one is launch else f"{one.kernel.name.upper()}_"
        )
    host = _host(launch, list(parameters.values()), calls, are_fixed)
    constants = _constants(launch, margins, kernel, _text([*functions, *host]))
    parts = [
        [Line(said) for said in comment(margins.title)],
        _preamble(_text([*constants, *functions])),
        constants,
    ]
    lines = [*(line for part in parts if part for line in [*part, _BLANK]), *functions]
    plain = (re.fullmatch(r"constexpr int ((\w+ = \d+(, )?)+);", line.text) for line in constants)
    return Listing(
        (*lines, *host),
        (len(lines) - len(inside) - 1, len(lines) - 2),
        tuple(found[1] for found in plain if found),
    )


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text.partition("//")[0] for line in lines)


def _preamble(code: str) -> list[Line]:
    wanted = {"std::": "#include <algorithm>", "assert(": "#include <cassert>", "FLOAT4(": _FLOAT4}
    wanted |= {"FLOAT2(": _FLOAT2, "add4(&": _ADD4}
    wanted["bf16"] = Path(__file__).with_name("cores.cuh").read_text(encoding="utf-8")
    return [Line(line) for use, text in wanted.items() if use in code for line in text.splitlines()]


def _size_names(launch: Launch, are_fixed: bool) -> dict[str, Variable]:
    """M, N and K, unless a pasted text has those names for something else."""
    taken = {node.name for node in launch.nodes() if isinstance(node, Variable | nodes.Constant)}
    names = {"M": "M", "N": "N", "K": "K"}
    if not are_fixed and taken & set(names) - _plain_sizes(launch):
        names = {axis: f"size_{axis}" for axis in names}
    return {axis: Variable(0, INT64, name) for axis, name in names.items()}


def _plain_sizes(launch: Launch) -> set[str]:
    """Those of M, N and K that the kernel only ever takes from the right side of a matrix."""
    plain = {axis: Variable(0, INT64, axis) for axis in "MNK"}
    every = signatures(launch, plain, are_fixed=False)
    printer = FunctionPrinter(every[launch.kernel.name], every, False, Margins())
    right, wrong = set[str](), set[str]()
    right.update(number.name for number in launch.binding.numbers if number.role == number.name)
    for node in walk(launch.kernel):
        if isinstance(node, nodes.Assign) and {t.name for t in targets_of(node)} & set(plain):
            is_one = isinstance(node.targets[0], Variable)
            values = [node.value] if is_one else printer.parts(node.value)
            for target, value in zip(targets_of(node), values, strict=False):
                (right if printer.text(value) == target.name else wrong).add(target.name)
    return right - wrong


def _helper(printer: FunctionPrinter, margins: Margins) -> list[Line]:
    own: Signature = printer.own
    function = own.function
    is_void = function.result == NOTHING or own.results
    result = "void" if is_void else type_name(function.result, function.line)
    declared = {v.name for v in (*function.parameters, *own.results) if isinstance(v, Variable)}
    inside = printer.block(function.body, declared)
    return _function(printer, f"__device__ {result} ", printer.parameters(), inside, margins)


def _function(
    printer: FunctionPrinter, head: str, parameters: list[str], inside: list[Line], margins: Margins
) -> list[Line]:
    function = printer.own.function
    opening = f"{head}{spelled(function.name)}({', '.join(parameters)}) {{".split("\n")
    above = [*comment(margins.remarks.get(function.line, "")), *opening]
    return [*(Line(text, function.line) for text in above), *indented(inside), Line("}")]


def _constants(launch: Launch, margins: Margins, printer: FunctionPrinter, code: str) -> list[Line]:
    """Those that `code` needs, and those that they need in turn."""
    lines: list[Line] = []
    for node in reversed(margins.constants or _named_values(launch)):
        targets, used = targets_of(node), f"{code}\n{_text(lines)}"
        if not any(re.search(rf"\b{re.escape(spelled(t.name))}\b", used) for t in targets):
            continue
        if targets[0].name.rpartition("_")[2] in _LAUNCH and isinstance(node.value, nodes.Pack):
            text = f"const dim3 {targets[0].name}({printer.listed(printer.parts(node.value))})"
        else:
            values = printer.parts(node.value) if targets[1:] else [node.value]
            both = zip(targets, values, strict=True)
            pairs = (f"{printer.text(name)} = {printer.text(value)}" for name, value in both)
            text = f"constexpr {type_name(targets[0].type, node.line)} {', '.join(pairs)}"
        remark = "".join(f"  {said}" for said in comment(margins.remarks.get(node.line, "")))
        lines.insert(0, Line(re.sub(r"\b(min|max)\(", r"std::\1(", text) + f";{remark}", node.line))
    return lines


def _named_values(launch: Launch) -> list[nodes.Assign]:
    """For a pasted text, whose constants may come from anywhere."""
    found: dict[str, nodes.Constant] = {}
    waiting = list(launch.nodes())
    for node in waiting:
        if isinstance(node, nodes.Constant) and node.name and isinstance(node.type, ElementType):
            found.setdefault(node.name, node)
        elif isinstance(node, nodes.Constant) and node.formula:
            waiting += walk(node.formula)
    return [
        nodes.Assign(0, (Variable(0, one.type, name),), nodes.Constant(0, one.type, one.value))
        for name, one in found.items()
    ]


def _call(launch: Launch, names: list[str], are_fixed: bool, prefix: str) -> list[str]:
    name, shared = spelled(launch.kernel.name), launch.binding.dynamic_shared_bytes
    launched, size = f"{prefix}GRID, {prefix}BLOCK", "SHARED_BYTES"
    if not are_fixed:
        block = launch.block if launch.block.z > 1 else launch.block[:2]
        launched, size = f"{_grid_name(launch)}, dim3{tuple(block)}", str(shared)
    asking = f"cudaFuncSetAttribute({name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {size});"
    call = f"{name}<<<{launched}{f', {size}' * bool(shared)}>>>({', '.join(map(spelled, names))});"
    return [asking, call] if launch.inputs.needs_matrix_cores else [call]


def _grid_name(launch: Launch) -> str:
    return "grid" + "_" * any(parameter.name == "grid" for parameter in launch.kernel.parameters)


def _host(launch: Launch, parameters: list[str], calls: list[str], are_fixed: bool) -> list[Line]:
    """A pasted text's host code is not in the tree, so its grid is left to the caller."""
    parameters = [f"dim3 {_grid_name(launch)}"] * (not are_fixed) + parameters
    name = "multiply" + "_on_gpu" * (launch.kernel.name == "multiply")
    head = f"void {name}({', '.join(parameters)}) {{"
    return [Line(head), *indented(list(map(Line, calls))), Line("}")]
