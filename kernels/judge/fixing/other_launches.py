"""Varies a kernel's grid, block and arguments directly, without editing any text.

If one variation makes the kernel right, the search for a fix suspects the host code first.

A `Setup` is one launch: its shape, arguments, block and grid. Its `operands` say which of A, B and
C each array parameter is.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ...tree.binding import MAX_SHARED_BYTES, Dim
from ..blocks import likely_blocks
from ..program import Program
from ..setup import Setup

MAX_SIZES = 4  # the most size arguments that are varied


def other_launches(program: Program, setup: Setup) -> Iterator[Setup]:
    """Yields `setup` with one thing changed at a time, in an order that is alike at any shape."""
    kernel = program.kernel
    yield replace(setup, grid=program.covering_grid(setup.shape))  # a grid that covers C
    if kernel.uses_dynamic_shared_memory:
        yield replace(setup, shared_bytes=MAX_SHARED_BYTES)
    if kernel.may_read_its_output:  # try it as if the host had filled C with zeros
        zeroed = {
            name: replace(operand, starts_blank=False) for name, operand in setup.operands.items()
        }
        yield replace(setup, operands=zeroed)
    for block in likely_blocks(kernel, program.block_cover, kernel.constants)[:1]:
        yield replace(setup, block=block)
    yield replace(setup, block=Dim(setup.block.y, setup.block.x))
    # A and B passed in each other's place.
    exchanged = program.reading.operands.exchanging_inputs().by_parameter
    inputs = {name: operand for name, operand in exchanged.items() if operand.role != "C"}
    yield replace(setup, operands={**setup.operands, **inputs})

    # Each size argument set to M, N or K, and then each pair of them exchanged.
    # The host's run at its own size shows which arguments are computed from a size.
    passed = program.experiment.call.launch.arguments
    sizes = [name for name in setup.arguments if program.depends_on_shape(passed.get(name))]
    sizes = sizes[:MAX_SIZES]
    for name, side in itertools.product(sizes, setup.shape):
        yield replace(setup, arguments={**setup.arguments, name: side})
    for first, second in itertools.combinations(sizes, 2):
        values = {first: setup.arguments[second], second: setup.arguments[first]}
        yield replace(setup, arguments={**setup.arguments, **values})
