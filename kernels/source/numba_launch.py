"""The Numba front end: turns a text and a shape into a typed kernel and its binding."""

import ast
from dataclasses import replace
from typing import Any

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.api import Api
from tilescope.kernels.source.find import (
    find_kernel,
    jit_options,
    kernels_in,
    parse,
    passed_on,
    tidy,
)
from tilescope.kernels.source.flaws import flaws_in, signature_flaws
from tilescope.kernels.source.fold import number_of
from tilescope.kernels.source.host import launches_of
from tilescope.kernels.source.job import Job, binding_of, value_at
from tilescope.kernels.source.ranks import ranks
from tilescope.kernels.source.resolve import resolve
from tilescope.kernels.source.scope import (
    Definition,
    NotConstant,
    Scope,
    argument,
    named_constant,
    own_nodes,
)
from tilescope.kernels.source.statements import typed
from tilescope.kernels.source.terms import Outline
from tilescope.kernels.source.wrapping import without_markdown
from tilescope.kernels.tree.binding import (
    MAX_DYNAMIC_BYTES,
    Binding,
    Dim,
    Launch,
    Number,
)
from tilescope.kernels.tree.types import ELEMENT_TYPES, FLOAT32, LITERALS, ElementType, Type
from tilescope.kernels.tree.vocabulary import Vocabulary


def outermost(job: Job) -> tuple[ast.Module, Scope]:
    """The text's tree, and its constants as the job has them."""
    tree, given = parse(without_markdown(tidy(job.text))), job.shape._asdict()
    given |= {name: value_at(name, text, job.shape) for name, text in job.constants.items()}
    return tree, Scope(given).read(tree.body)


def parameter_counts(job: Job) -> dict[str, int]:
    """Returns the number of parameters of each kernel in the text, by the kernel's name."""
    kernels = kernels_in(*outermost(job))
    return {name: len(kernel.node.args.args) for name, kernel in kernels.items()}


def outline(job: Job) -> Outline:
    """Reads the kernel's names and its launches, which needs no value for any constant."""
    tree, top = outermost(job)
    kernel = find_kernel(tree, top, job.function).node
    parameters = [parameter.arg for parameter in kernel.args.args]
    names = {getattr(node, "id", "") for node in own_nodes(kernel)}
    return Outline(parameters, names, launches_of(tree, kernel))


def prepare(job: Job, vocabulary: Vocabulary) -> Launch:
    assert job.block or job.is_built_in, "only a built-in text declares its own block"
    tree, top = outermost(job)
    found = find_kernel(tree, top, job.function)
    resolved = resolve(found)
    functions = {function.name: function for function in resolved.values()}
    *_, source = functions.values()
    rank = ranks(source, functions)
    arrays = {name: (rank[name], FLOAT32) for name in rank if rank[name]}
    numbers = tuple(_number(name, found) for name in rank if name not in arrays)
    if job.is_built_in:
        block, grid = (named_constant(found.scope, name) for name in ("BLOCK", "GRID"))
        job = replace(job, block=block, grid=job.grid or grid)
    binding = binding_of(job, source.name, source.lineno, arrays, numbers)
    declared = named_constant(found.scope, "INPUTS")
    for element in ELEMENT_TYPES:
        if element.needs_matrix_cores and declared == Api(element.name):
            binding = _with_inputs(binding, element, named_constant(found.scope, "SHARED_BYTES"))
    others = [other for other in kernels_in(tree, top).values() if other.node is not found.node]
    earlier = tuple(
        _earlier(job, other, binding, vocabulary) for other in others if job.is_built_in
    )
    factors = (n for launch in earlier for n in launch.binding.numbers if n not in numbers)
    binding = replace(binding, numbers=(*numbers, *factors))
    types = {m.name: m.type for m in binding.matrices.values()} | {n.name: n.type for n in numbers}
    kernel, helpers = typed(functions, [types[name] for name in rank])
    options = jit_options(found)  # nothing else of the decorator is used
    flaws = (*flaws_in(resolved, passed_on(tree)), *signature_flaws(found.node, rank))
    return Launch(
        tidy(job.text),
        kernel,
        helpers,
        binding,
        vocabulary=vocabulary,
        fastmath=options.get("fastmath") is True,
        bounds=_bounds(options.get("launch_bounds"), binding.block),
        earlier=earlier,
        flaws=flaws,
    )


def _with_inputs(binding: Binding, element: ElementType, shared_bytes: object) -> Binding:
    if type(shared_bytes) is not int or not 0 <= shared_bytes <= MAX_DYNAMIC_BYTES:
        raise Refusal(f"SHARED_BYTES must be a constant from 0 to {MAX_DYNAMIC_BYTES:,}.")
    matrices = {
        role: matrix if role == "C" else replace(matrix, element=element)
        for role, matrix in binding.matrices.items()
    }
    return replace(binding, matrices=matrices, dynamic_shared_bytes=shared_bytes)


def _earlier(job: Job, kernel: Definition, later: Binding, vocabulary: Vocabulary) -> Launch:
    """A built-in text's other kernel takes some of the matrices, and has NAME_BLOCK and _GRID."""
    functions = {function.name: function for function in resolve(kernel).values()}
    types: dict[str, Type] = {matrix.name: matrix.type for matrix in later.matrices.values()}
    names, title = [parameter.arg for parameter in kernel.node.args.args], kernel.node.name.upper()
    numbers = tuple(_number(name, kernel) for name in names if name not in types)
    types |= {number.name: number.type for number in numbers}
    block, grid = (Dim(*named_constant(kernel.scope, f"{title}_{a}")) for a in ("BLOCK", "GRID"))
    binding = Binding(job.shape, later.matrices, numbers, block, grid)
    return Launch(
        tidy(job.text),
        *typed(functions, [types[name] for name in names]),
        binding,
        vocabulary=vocabulary,
    )


def _number(name: Any, kernel: Definition) -> Number:
    value = kernel.scope.given.get(name)
    if (role := name.lower()) in ("alpha", "beta"):
        return Number(name, role, FLOAT32, value)
    if value is None and (default := argument(kernel.node, name, None)):
        value = number_of(kernel.scope.evaluate(default))
    if not isinstance(value, int | float):
        raise NotConstant(f"The parameter `{name}` needs a value.", kernel.node.lineno, name)
    return Number(name, name if name in Shape._fields else "other", LITERALS[type(value)], value)


def _bounds(written: object, block: Dim) -> tuple[int, ...]:
    match written:
        case (int(), int(blocks), *_):
            return block.size, blocks
        case int() | (int(),):
            return (block.size,)
    return ()
