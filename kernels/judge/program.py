"""A user's program under one reading, which can say what it would launch at any shape.

A *reading* settles all that the text leaves open: which array is which matrix, which integer is
which size, and the block if the text has none. A grid that Tilescope makes is called *ours*. It has
one block for each tile of C.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..host.steps import Ending
from ..host.values import Pointer, Scalar, Unknown
from ..refusal import Refusal
from ..shape import Shape, ceil_div, cube
from ..source.job import launch_problem
from ..trace.findings import Facts, Finding, FindingKind, Stated
from ..tree.binding import MAX_SHARED_BYTES, Dim
from ..tree.problem import Operand
from . import faults
from .blocks import usual_block
from .cover import SIDE, Cover, cover_of
from .experiment import Experiment, ending_fault
from .history import Call, History, Result, State
from .host_checks import HostChecks, is_window
from .hosts import given_values
from .kernel import Kernel
from .operands import Operands
from .setup import Setup, Value, Window
from .sizes import SizeReading, definitions_in

USUAL_SIZE = 4096  # at which the host is asked for its arguments, to find a block's cover
MAX_SEQUENCES = 4  # different results that are checked at one shape
MAX_SWEPT_THREADS = 1 << 13  # beyond this, the blocks of a grid that lie far outside C are left out


@dataclass(frozen=True)
class Reading:
    operands: Operands
    sizes: SizeReading
    block: Dim | None = None  # ours, for a text that does not say
    # The kernel writes a size as a bare number, such as 1024, which must then follow the shape.
    follows_literals: bool = False


@dataclass
class Execution:
    """What the program does at one shape."""

    # Each sequence is the launches that together fill one C. There is none if the program does not
    # take this shape.
    sequences: list[tuple[Setup, ...]] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)  # in the host code

    @property
    def is_accepted(self) -> bool:
        return bool(self.sequences or self.faults)


class _NotMeantForThisShape(Exception):
    """The host has a size of its own, and its launch cannot be stretched to this shape."""


class Program:
    def __init__(
        self, experiment: Experiment, reading: Reading, kernel: Kernel | None = None
    ) -> None:
        """`kernel` replaces the experiment's own, to try an edit."""
        self.experiment = experiment
        self.reading = reading
        self.kernel = kernel or experiment.kernel
        self.job = experiment.job
        self.fitted = reading.sizes.fitted
        self._executions: dict[Shape, Execution] = {}

    # The shapes that the host has of its own

    @cached_property
    def own_shapes(self) -> list[Shape]:
        """The shapes at which the text itself runs the kernel. A text with open sizes has none."""
        shapes = [self._own_shape(result.calls[-1]) for result in self.experiment.history.results]
        return list(dict.fromkeys(shape for shape in shapes if shape))

    def _own_shape(self, call: Call) -> Shape | None:
        sizes = self.reading.sizes
        values: list[object] = [*call.launch.arguments.values(), *call.launch.constants.values()]
        for name, pointer in call.pointers.items():
            values += [*pointer.sides, *(buffer.bytes for buffer in call.contents[name].chain)]
        definitions = definitions_in(values)
        if not self.experiment.is_alone and not sizes.axes.keys() & {d.key for d in definitions}:
            return None
        sides: dict[str, int] = {}
        for definition in (*sorted(definitions, key=str), *self.experiment.history.run.definitions):
            for axis in sizes.axes.get(definition.key, ""):
                if definition.is_open:
                    return None
                sides.setdefault(axis, definition.value * sizes.unit)
        for name, pointer in call.pointers.items():  # such as arrays that are written out in full
            axes = self.reading.operands.by_parameter[name].axes
            for axis, side in zip(axes, pointer.sides, strict=False):
                if len(pointer.sides) == 2 and not side.definitions:
                    sides.setdefault(axis, int(side.value))
        return Shape(**sides) if len(sides) == 3 and min(sides.values()) > 0 else None

    def follows_shape(self, *values: object) -> bool:
        """Returns whether any of these numbers is computed from a size."""
        return any(one.key in self.reading.sizes.axes for one in definitions_in(values))

    # What is launched at a shape

    def at(self, shape: Shape) -> Execution:
        """Interprets the host at this shape, and returns its launches and its faults."""
        if shape not in self._executions:
            try:
                self._executions[shape] = self._execute(shape)
            except _NotMeantForThisShape:
                self._executions[shape] = Execution()
        return self._executions[shape]

    def _history(self, shape: Shape) -> History:
        return self.experiment.history_at(self.reading.sizes.values_at(shape), shape)

    def _execute(self, shape: Shape) -> Execution:
        if self.fitted(shape) != shape or any(side % self.reading.sizes.unit for side in shape):
            return Execution()
        history = self._history(shape)
        if history.run.ending is Ending.TOO_LONG and not self._is_complete(history):
            return Execution()
        execution = Execution()
        is_own = not self.own_shapes or shape in self.own_shapes
        # A result that nothing uses comes from a warm-up or a timing loop.
        used = [result for result in history.results if self._is_used(result)]
        for result in used or history.results[-1:]:
            checks = self._host_checks(history, result, shape, is_own)
            if self._is_padded(checks):
                return Execution()
            execution.faults += checks.findings()
            sequence = self._sequence(result, shape, is_own, execution.faults)
            if sequence not in execution.sequences:
                execution.sequences.append(sequence)
            if len(execution.sequences) == MAX_SEQUENCES:
                break
        if crash := ending_fault(history.run):
            # Away from its own size, a host may stumble on a literal that was meant for that size.
            if is_own:
                execution.faults.append(crash)
            elif not history.results:
                return Execution()
        return execution

    def _is_complete(self, history: History) -> bool:
        """Returns whether a run that was cut off had a result that the host had already used."""
        return any(result.is_used for result in history.results)

    def _is_used(self, result: Result) -> bool:
        output = result.calls[0].pointers[self.experiment.output].buffer
        return result.is_used or output.is_callers

    def _host_checks(
        self, history: History, result: Result, shape: Shape, is_own: bool
    ) -> HostChecks:
        def counts(size: Scalar | None) -> bool:
            return is_own or self.follows_shape(size)

        return HostChecks(self.kernel, history, result, self.reading.operands, shape, counts)

    def _is_padded(self, checks: HostChecks) -> bool:
        """Returns whether the host rounds the matrices up, so that the kernel sees another shape."""
        spare = checks.spare_bytes()
        return bool(spare) and min(spare) >= 0 and max(spare) > 0 and self._allocates_exactly

    @cached_property
    def _allocates_exactly(self) -> bool:
        """Whether the buffers are exactly as large as the matrices on a shape of whole tiles."""
        shape = self.fitted(Shape(256, 512, 768))
        history = self._history(shape)
        if not history.results:
            return False
        return not any(self._host_checks(history, history.results[-1], shape, False).spare_bytes())

    def _sequence(
        self, result: Result, shape: Shape, is_own: bool, found: list[Finding]
    ) -> tuple[Setup, ...]:
        """Returns a result's launches, and adds any fault in their configuration to `found`."""
        operands = self._operands(result.calls[0])
        setups: list[Setup] = []
        for call in result.calls:
            setup = self._setup(call, shape, operands, is_own, found)
            # With a beta, each launch is a product of its own, on the last one's C.
            has_beta = self._beta(call) != 0
            repeats_matter = (
                self.kernel.may_read_its_output and self._is_used(result) and not has_beta
            )
            if (
                setups
                and setup.arguments == setups[0].arguments
                and setup.windows == setups[0].windows
            ):
                if has_beta or (setup in setups and not repeats_matter):
                    continue
            setups.append(setup)
        return tuple(setups)

    def _beta(self, call: Call) -> float | None:
        """Returns the beta that is passed: 0 if the kernel has none, and None if it is open."""
        parameter = self.kernel.draft.binding.factor("beta")
        if not parameter:
            return 0
        return getattr(call.launch.arguments.get(parameter.name), "value", None)

    def _operands(self, call: Call) -> dict[str, Operand]:
        """Returns the reading's operands, where C starts as garbage unless the host zeroes it."""
        operands = dict(self.reading.operands.by_parameter)
        output = self.experiment.output
        held = call.contents[output]
        size = call.pointers[output].buffer.bytes
        is_filled = held.filled is None or not size or held.filled >= size.value
        is_zeros = (held.state is State.ZEROS and is_filled) or (
            held.state is State.DATA and held.origin.is_callers
        )
        may_be_zeros = held.state is State.UNKNOWN and not held.is_derived
        has_beta = self.kernel.draft.binding.factor("beta")
        if not (is_zeros or may_be_zeros or has_beta or output in self.job.stated_operands):
            operands[output] = replace(operands[output], starts_blank=True)
        return operands

    def _setup(
        self,
        call: Call,
        shape: Shape,
        operands: Mapping[str, Operand],
        is_own: bool,
        found: list[Finding],
    ) -> Setup:
        launch = call.launch

        def fault(facts: Facts, kind: FindingKind = FindingKind.BAD_LAUNCH) -> None:
            if not is_own and kind is FindingKind.BAD_LAUNCH and self._outgrows_a_block(call):
                raise _NotMeantForThisShape
            found.append(Finding(kind, launch.line or self.kernel.draft.kernel.line, facts))

        host_block, host_grid = self._known(launch.block), self._known(launch.grid)
        if any(type(side) is float for side in (*host_block, *host_grid)):
            fault(faults.NotIntegers(host_grid, host_block))
        block = self._block(call)
        is_host_block = not host_block or block == Dim(*map(int, host_block))
        grid, is_our_grid = self._grid(call, shape, host_grid if is_host_block else (), is_own)
        shared_bytes = self.job.shared_bytes or int(getattr(launch.shared_bytes, "value", 0))
        shared_limit = launch.shared_limit or MAX_SHARED_BYTES
        max_threads = self.kernel.draft.max_threads
        if min(*block, *grid) < 1:
            fault(faults.EmptyLaunch(grid, block), FindingKind.UNWRITTEN_OUTPUT)
        elif problem := launch_problem(block, grid):
            fault(Stated(problem))
        elif max_threads and block.size > max_threads and launch.line:
            fault(faults.OverLaunchBounds(block, max_threads))
        elif shared_bytes > shared_limit and launch.line:
            fault(faults.WrongSharedBytes(shared_bytes, shared_limit))
        elif self._lacks_shared_bytes(call, shared_bytes):
            fault(faults.WrongSharedBytes(0, shared_limit))
        arguments, constants = self._values(call, shape)
        windows = {
            name: self._window(name, pointer, shape)
            for name, pointer in call.pointers.items()
            if is_window(pointer)
        }
        return Setup(
            shape,
            operands,
            arguments,
            constants,
            block,
            grid,
            shared_bytes,
            launch.line,
            is_our_grid,
            windows,
            self._literals(shape),
        )

    def _outgrows_a_block(self, call: Call) -> bool:
        """Returns whether the block or its shared memory grows with the shape."""
        return self.follows_shape(*call.launch.block, call.launch.shared_bytes)

    def _lacks_shared_bytes(self, call: Call, shared_bytes: int) -> bool:
        is_stated = bool(call.launch.line) and isinstance(call.launch.shared_bytes, Scalar)
        return is_stated and not shared_bytes and self.kernel.uses_dynamic_shared_memory

    def _values(self, call: Call, shape: Shape) -> tuple[dict[str, Value], dict[str, Value]]:
        """Returns the kernel's arguments, and the constants that its own text does not settle."""
        kernel = self.kernel
        arguments: dict[str, Value] = {
            name: value.value
            for name, value in call.launch.arguments.items()
            if isinstance(value, Scalar)
        }
        constants: dict[str, Value] = {}
        for name, value in call.launch.constants.items():
            is_needed = name in kernel.unknown or name in kernel.outline.template_parameters
            if isinstance(value, str):
                constants[name] = value
            elif isinstance(value, Scalar) and name not in kernel.scalars:
                if is_needed or self.follows_shape(value) or (kernel.is_python and name in "MNK"):
                    constants[name] = value.value
        for name, given in given_values(self.job, shape).items():
            (arguments if name in kernel.scalars else constants)[name] = given  # type: ignore[assignment]
        return arguments, constants

    def _literals(self, shape: Shape) -> dict[int, int]:
        if not self.reading.follows_literals:
            return {}
        return dict(zip(self.own_shapes[0], shape, strict=True))

    def _window(self, name: str, pointer: Pointer, shape: Shape) -> Window:
        matrices = self.kernel.draft.binding.matrices.values()
        width = next(matrix.element.bytes for matrix in matrices if matrix.name == name)
        if pointer.sides:
            width = np.dtype(pointer.element or "float32").itemsize
        offset = (pointer.offset or 0) // width
        cells = math.prod(shape.of(self.reading.operands.by_parameter[name].role))
        sides = tuple(int(side.value) for side in pointer.sides)
        return offset, sides or (max(cells - offset, 0),)

    # The block and the grid

    def _known(self, sides: tuple[Scalar | Unknown, ...]) -> tuple[int | float, ...]:
        """Returns a block's or a grid's sides, or () if they depend on anything but the sizes."""
        if not all(isinstance(side, Scalar) for side in sides):
            return ()
        settled = {*self.reading.sizes.axes, *(one.key for one in self.experiment.open_tiles)}
        for definition in definitions_in(sides):
            is_set = definition.key in settled or definition.name in self.job.constants
            if definition.is_open and not is_set:
                return ()
        return tuple(side.value for side in sides if isinstance(side, Scalar))

    @property
    def has_host_block(self) -> bool:
        return bool(self._known(self.experiment.call.launch.block))

    def _block(self, call: Call) -> Dim:
        if self.job.block:
            return Dim(*self.job.block)
        if sides := self._known(call.launch.block):
            return Dim(*map(int, sides))
        return self.reading.block or usual_block(self.kernel)

    def _grid(
        self, call: Call, shape: Shape, host_sides: tuple[int | float, ...], is_own: bool
    ) -> tuple[Dim, bool]:
        """Returns the grid, and whether it is ours."""
        if self.job.grid and shape == self.job.shape:
            return Dim(*self.job.grid), False
        if not host_sides:
            return self.our_grid(shape), True
        theirs = Dim(*map(int, host_sides))
        if is_own or self.follows_shape(*call.launch.grid, *call.launch.block):
            return theirs, False
        if any(self.kernel.strides) or not self.cover.is_one_tile and theirs.size > 1:
            return theirs, False  # its blocks walk over C, whatever its size
        # The grid is a literal for the host's own shape. It is cut down for a smaller shape.
        ours = self.cover.grid(shape)
        if ours.x > theirs.x or ours.y > theirs.y:
            raise _NotMeantForThisShape
        return Dim(ours.x, ours.y, theirs.z), theirs.size > 1

    def our_grid(self, shape: Shape) -> Dim:
        x, y, _ = self.cover.grid(shape)
        if "blockIdx.y" not in self.kernel.positions:
            y = 1  # more rows of blocks would only repeat the first
        return Dim(x, y, self._grid_depth(shape))

    def _grid_depth(self, shape: Shape) -> int:
        """Returns our grid's z, which is more than 1 only where several blocks may share K."""
        kernel = self.kernel
        for name in sorted(kernel.z_strides):
            if share := int(name) if name.isdigit() else kernel.constants.get(name):
                return ceil_div(shape.K, share)
        if self.job.grid and len(self.job.grid) == 3:
            return self.job.grid[2]
        return 3 if {"gridDim.z", "blockIdx.z"} <= kernel.positions else 1

    def for_sweep(self, setup: Setup) -> Setup:
        """Returns the setup with a grid that is quick to trace, and that shows as much."""
        grid, strides = setup.grid, self.kernel.strides
        is_large = grid.size * setup.block.size > MAX_SWEPT_THREADS
        is_given = self.job.grid and setup.shape == self.job.shape
        if any(strides) and (setup.is_our_grid or is_large) and not is_given:
            fewest = (1, 2) if setup.shape.K % 2 else (2, 1)  # so few that each stride is taken
            x, y = (
                min(side, few) if steps_on else side
                for side, few, steps_on in zip(grid, fewest, strides, strict=False)
            )
            return replace(setup, grid=Dim(x, y, grid.z), is_our_grid=True)
        if is_large and self.cover.is_one_tile and not self.kernel.reads_grid_size:
            needed = self.cover.grid(setup.shape)
            reach = max(needed) + 1  # one block past the edge stands for all that lie past it
            return replace(setup, grid=Dim(min(grid.x, reach), min(grid.y, reach), grid.z))
        return setup

    @cached_property
    def cover(self) -> Cover:
        """The part of C that one block stores."""
        history = self._history(cube(USUAL_SIZE))
        sides = {USUAL_SIZE}
        call = self.experiment.call
        if history.results:
            call = history.results[-1].calls[0]
        else:  # the host declines that size, so its own arguments stand in
            sides = {
                one.value * self.reading.sizes.unit for one in self.experiment.candidates.primary
            }
        block = self._block(call)
        if block.size > 1024 or min(block) < 1:
            block = self._block(self.experiment.call)
        if block.size > 1024 or min(block) < 1:
            block = usual_block(self.kernel)
        arguments, constants = self._values(call, cube(USUAL_SIZE))

        def enlarged(values: dict[str, Value], passed: Mapping[str, object]) -> dict[str, Value]:
            larger = {side: SIDE for side in sides} | {side * side: SIDE * SIDE for side in sides}
            return {
                name: larger.get(value, value)  # type: ignore[arg-type]
                if self.follows_shape(passed.get(name)) or name in self.job.constants
                else value
                for name, value in values.items()
            }

        grid = Dim(SIDE, SIDE) if "blockIdx.y" in self.kernel.positions else Dim(SIDE * SIDE)
        shared_bytes = self.job.shared_bytes or int(getattr(call.launch.shared_bytes, "value", 0))
        setup = Setup(
            cube(SIDE),
            self.reading.operands.by_parameter,
            enlarged(arguments, call.launch.arguments),
            enlarged(constants, call.launch.constants),
            block,
            grid,
            min(shared_bytes, MAX_SHARED_BYTES),
            literals=self._literals(cube(SIDE)),
        )
        # A shared array may be as long as K, so a second try leaves K as the job has it.
        shallow = Shape(SIDE, SIDE, self.job.shape.K)
        for attempt in (setup, self._with_depth(setup, call, shallow)):
            with suppress(Refusal):
                return cover_of(self.kernel.trees.launch((attempt,)))
        return Cover(block.y, block.x)

    def _with_depth(self, setup: Setup, call: Call, shape: Shape) -> Setup:
        """Returns the setup with every number that stands only for K set to the shape's K."""

        def changed(values: Mapping[str, Value], passed: Mapping[str, object]) -> dict[str, Value]:
            axes = self.reading.sizes.axes
            return {
                name: shape.K
                if {axes.get(one.key) for one in definitions_in([passed.get(name)])} - {None}
                == {"K"}
                else value
                for name, value in values.items()
            }

        arguments = changed(setup.arguments, call.launch.arguments)
        constants = changed(setup.constants, call.launch.constants)
        return replace(setup, shape=shape, arguments=arguments, constants=constants)
