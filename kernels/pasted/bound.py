"""Gives every parameter of a pasted kernel a value, for any shape.

All of it is read from the text. Nothing is chosen by whether it makes the result right.
"""

from contextlib import suppress
from dataclasses import replace

from ..message import (
    HowToSetValues,
    Line,
    Message,
)
from ..refusal import Refusal, WontCompile, quoted
from ..shape import Shape, cube
from ..source.job import Job
from ..source.launch import prepare
from ..source.terms import Term
from ..tree import nodes
from ..tree.binding import Dim
from ..tree.problem import Operand
from .cover import SIDE, Cover, cover_of
from .draft import draft_of, with_its_kernel
from .matrices import bind_matrices
from .passed import Passed, as_written
from .sizes import Sizes, bind_sizes


class Bound:
    """A pasted kernel whose arrays are matched to A, B and C, and whose sizes to M, N and K."""

    passed: Passed
    matrices: dict[str, tuple[Operand, str]]  # each array's operand, and why
    sizes: Sizes

    def __init__(self, job: Job) -> None:
        # Even a built-in text is judged as if pasted, with a launch that is worked out here.
        self.job = job = with_its_kernel(replace(job, is_built_in=False))
        self.draft = draft = draft_of(job)
        self.uses, self.given = draft.uses, dict(job.values)
        most = -1
        for passed in draft.launches:  # a warm-up or a square may come before the telling one
            if (sides := self._unequal_sides(passed)) > most:
                most, best = sides, (passed, self.matrices, self.sizes)
            if most == 3:
                break
        self.passed, self.matrices, self.sizes = best
        self._settle_the_rest()
        self.host = self.passed.launch

    @property
    def operands(self) -> dict[str, Operand]:
        return {name: operand for name, (operand, _) in self.matrices.items()}

    def _unequal_sides(self, passed: Passed) -> int:
        """Binds the kernel to this launch, and returns how many different sides its shape has.

        A launch with more of them tells M, N and K apart better. One with a fixed grid scores 0.
        """
        self.passed = passed
        self._bind()
        return len(set(passed.own_shape or "MNK")) * passed.follows_shape(*passed.launch.grid)

    def _bind(self) -> None:
        launch = self.draft.launch
        self.matrices = bind_matrices(launch, self.uses, self.passed, self.job.stated_operands)
        self.passed.learn(self.operands, self.uses.tiles)
        self.sizes = bind_sizes(
            launch, self.uses, self.passed, self.operands, self.given, self._follows
        )

    def _follows(self, name: str, sizes: Sizes) -> bool:
        """Whether the constant `name` changes with the shape, given the sizes bound so far."""
        bound = {n: n for n in sizes.values if n in Shape._fields}  # until their use is settled
        bound |= {n: v for n, (v, _) in sizes.values.items() if v and isinstance(v, str)}
        job = replace(self.job, block=(1,), values=tuple((self.draft.values | bound).items()))
        held = set()
        for shape in (cube(64), cube(128), cube(4096)):
            with suppress(Refusal):
                tree = prepare(replace(job, shape=shape)).nodes()
                held |= {n.value for n in tree if isinstance(n, nodes.Constant) and n.name == name}
        return len(held) > 1

    def _settle_the_rest(self) -> None:
        """Gives each other name the host's value, or refuses with a list of all that lack one."""
        values, passed, missing = self.sizes.values, self.passed, []
        numbers = {number.name: number for number in self.draft.launch.binding.numbers}
        kernel = self.draft.launch.kernel.name
        for name in self.given:
            if name in Shape._fields and self.given[name].isdigit() and name not in self.uses.tiles:
                raise Refusal(f"{name} comes from the shape; change the shape instead.")
            if name not in {*numbers, *self.matrices, *self.draft.looked_up, *passed.launch.names}:
                raise Refusal(f"`{kernel}` has no parameter or constant called {quoted(name)}.")
        for name in dict.fromkeys([*numbers, *self.draft.unknown]):
            if name in {*values, *self.given} or (name in numbers and numbers[name].is_factor):
                continue
            held = passed.arguments.get(name) if name in numbers else passed.launch.names.get(name)
            if isinstance(number := as_written(held), int | float | tuple):
                values[name] = (
                    str(number),
                    Message("as the host has it at ", Line(passed.launch.line)),
                )
            elif name in numbers and name not in self.uses.mentioned:
                values[name] = "0", "not used"
            elif name in self.draft.unknown:
                missing.append(self.draft.unknown[name])
        # A kernel that is pasted alone may lack its constants, but a text that launches it may not.
        unknown = self.draft.unknown.values()
        self.undefined = [
            u for u in unknown if not u.is_defined and u.name not in passed.launch.names
        ]
        if (undefined := self.undefined) and passed.launch.arguments:
            raise WontCompile(f"`{undefined[0].name}` is not defined.", undefined[0].line)
        if len(missing) == 1 and missing[0].name not in numbers:
            raise missing[0]
        if missing and passed.launch.fault:
            raise WontCompile(passed.launch.fault, passed.launch.line)
        if missing:
            listed = ", ".join(f"`{one.name}`" for one in missing)
            is_set = any(one.is_defined and one.name not in numbers for one in missing)
            lack = "Only running the text would give" if is_set else "Nothing in the text gives"
            raise Refusal(
                Message(
                    f"{lack} a value to {listed}. Give a number, or arithmetic on M, N and K, ",
                    HowToSetValues(tuple(one.name for one in missing)),
                    ".",
                ),
                missing[0].line,
            )

    def fitted(self, shape: Shape) -> Shape:
        """Returns the shape, enlarged so that sides which share one size name are equal."""
        for axes in [*self.sizes.ties.values()] * 2:
            shape = shape._replace(**dict.fromkeys(axes, max(getattr(shape, a) for a in axes)))
        return shape

    def bound(self, shape: Shape, block: Dim, grid: Dim) -> Job:
        """Returns the job for one launch, with every value, the block and the grid filled in."""
        values = {}
        for name, (value, _) in self.sizes.values.items():
            values[name] = (
                str((self.passed.at(shape, value) or [0])[0]) if isinstance(value, Term) else value
            )
        shared, asked = self.job.shared_bytes, self.passed.launch.shared_bytes
        if not shared and asked and (passed := self.passed.at(shape, asked)):
            shared = int(passed[0])
        return replace(
            self.job,
            shape=shape,
            block=block,
            grid=grid,
            shared_bytes=shared,
            values=tuple((values | self.given).items()),
            inferred_operands=tuple(self.operands.items()),
        )

    def cover_for(self, block: Dim) -> Cover:
        """Finds the part of C that one block of this size stores."""
        is_2d = "blockIdx.y" in self.uses.positions
        grid = Dim(SIDE, SIDE) if is_2d else Dim(SIDE * SIDE)
        for depth in (4096, self.job.shape.K):  # a shared array may be as long as K
            with suppress(Refusal):
                shape = self.fitted(Shape(SIDE, SIDE, depth))
                return cover_of(prepare(self.bound(shape, block, grid)))
        return Cover(block.y, block.x)
