"""The mechanical pass between the text that is shown and the text that is compiled.

Plain Numba runs the good mapping four times slower than CUDA C does, which hides the lesson.
This pass changes no index and no access. It makes the shape and the launch constants, writes
each `for` as a `while`, unrolls short constant loops and aligns shared arrays to 16 bytes.
Every kernel takes it, built in or pasted.
"""

import ast
import copy
import textwrap

from kernels.source.api import ALLOCATORS, Api
from kernels.source.fold import number_of, value_of
from kernels.source.launch import Launch

MAX_UNROLLED_TRIPS = 32
_SHARED = Api("cuda.shared.array")
_NOT_REPEATED = [Api(name) for name in ("cuda.syncthreads", *ALLOCATORS)]
IMPORTS = """\
import math
from numba import cuda
from numba import boolean, float32, float64, int8, int16, int32, int64
from numba import uint8, uint16, uint32, uint64
"""


def lower(launch: Launch) -> str:
    """Source for the device functions and the kernel, which takes (A, B, C, alpha, beta)."""
    *helpers, kernel = launch.functions.values()
    parts = [f"@cuda.jit(device=True)\n{_without_for(helper, [])}" for helper in helpers]
    factors = [name if name in launch.factors else f"unused_{name}" for name in ("alpha", "beta")]
    entry = copy.copy(kernel)
    entry.args = copy.copy(kernel.args)
    entry.args.args = [ast.arg(name) for name in [*launch.arrays, *factors]]
    return "\n\n\n".join([*parts, _without_for(entry, _facts(launch))]) + "\n"


def _facts(launch: Launch) -> list[str]:
    facts = []
    for axis, threads, blocks in zip("xyz", launch.block, launch.grid, strict=True):
        facts += [
            f"assume(cuda.threadIdx.{axis}, {threads})",
            f"assume(cuda.blockIdx.{axis}, {blocks})",
        ]
    facts += [f"{name} = with_shape({name}, {sides})" for name, sides in launch.arrays.items()]
    return facts + [f"{name} = {value}" for name, value in launch.scalars.items()]


def _without_for(function: ast.FunctionDef, first: list[str]) -> str:
    parameters = ", ".join(parameter.arg for parameter in function.args.args)
    return _indented(f"def {function.name}({parameters}):", first + _block(function.body))


def _indented(head: str, body: list[str]) -> str:
    return head + "\n" + textwrap.indent("\n".join(body), "    ")


def _block(body: list[ast.stmt], unrolled: bool = False) -> list[str]:
    lines = []
    for node in body:
        match node:
            case ast.For(ast.Name(name), ast.Call(args=bounds)):
                if not unrolled and (trips := _trips_to_unroll(node, bounds)):
                    once = _block(node.body, unrolled=True)
                    lines += [line for value in trips for line in [f"{name} = {value}", *once]]
                else:
                    lines += _as_while(node, name, bounds, unrolled)
            case ast.While(test, inside):
                lines.append(_indented(f"while {ast.unparse(test)}:", _block(inside, unrolled)))
            case ast.If(test, inside, otherwise):
                lines.append(_indented(f"if {ast.unparse(test)}:", _block(inside, unrolled)))
                lines += [_indented("else:", _block(otherwise, unrolled))] if otherwise else []
            case ast.Assign(value=ast.Call(func, [_, _])) if value_of(func) == _SHARED:
                # As in CUDA C, where it lets the compiler merge neighbouring shared loads.
                lines.append(ast.unparse(node).removesuffix(")") + ", 16)")
            case _:
                lines.append(ast.unparse(node))
    return lines


def _as_while(loop: ast.For, name: str, bounds: list[ast.expr], unrolled: bool) -> list[str]:
    """Counts in a variable of its own, so that `continue` and writes to `name` work as before."""
    counter = f"{name}_next"
    taken = {node.id for node in ast.walk(loop) if isinstance(node, ast.Name)}
    nested = sum(isinstance(n, ast.For) and ast.unparse(n.target) == name for n in ast.walk(loop))
    counter += "_" * (nested - 1 + (counter in taken))
    setup = [f"{counter} = int64({ast.unparse(bounds[0])})"]
    stop, step = (ast.unparse(bound) for bound in bounds[1:])
    if not isinstance(number_of(bounds[1]), int):
        setup.append(f"{counter}_stop = int64({stop})")
        stop = f"{counter}_stop"
    if isinstance(number_of(bounds[2]), int):
        finished = f"{counter} {'>=' if number_of(bounds[2]) > 0 else '<='} {stop}"
    else:
        setup.append(f"{counter}_step = int64({step})")
        step = f"{counter}_step"
        finished = f"({counter} >= {stop} if {step} > 0 else {counter} <= {stop})"
    head = [f"if {finished}:\n    break", f"{name} = {counter}", f"{counter} += {step}"]
    return [*setup, _indented("while True:", head + _block(loop.body, unrolled))]


def _trips_to_unroll(loop: ast.For, bounds: list[ast.expr]) -> range | None:
    """Innermost loops are left to the compiler; it is the loop around them that it gives up on."""
    numbers = [number_of(bound) for bound in bounds]
    if not all(isinstance(number, int) for number in numbers) or numbers[2] == 0:
        return None
    inside = [node for statement in loop.body for node in ast.walk(statement)]
    if any(
        isinstance(node, ast.Break | ast.Continue) or value_of(node) in _NOT_REPEATED
        for node in inside
    ):
        return None
    has_loop = any(isinstance(node, ast.For) for node in inside)
    calls_helper = any(isinstance(n, ast.Call) and isinstance(n.func, ast.Name) for n in inside)
    trips = range(*numbers)
    return trips if (has_loop or calls_helper) and not trips[MAX_UNROLLED_TRIPS:] else None
