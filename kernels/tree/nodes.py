"""The typed tree. A front end has settled its language's rules, so all of them show here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from tilescope.kernels.tree.operations import Operation, named
from tilescope.kernels.tree.types import LITERALS, Group, Type

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def _node(kind: type[T]) -> type[T]:
    return dataclass(frozen=True, eq=False)(kind)


@_node
class Node:
    line: int


@_node
class Expression(Node):
    type: Type


@_node
class Constant(Expression):
    value: bool | int | float | None  # None for a TypeName
    name: str = ""  # `BM`, if that is how it was written
    formula: Expression | None = None  # `BM + 4`, if it was worked out from that


@_node
class Variable(Expression):
    """A name and a type together: one name with two types is two variables."""

    name: str


@_node
class Cast(Expression):
    value: Expression
    implicit: bool = True  # the author did not write it


@_node
class Call(Expression):
    operation: Operation
    arguments: tuple[Expression, ...]


@_node
class Invoke(Expression):
    """A call of a device function, which is typed for exactly these arguments."""

    function: str
    arguments: tuple[Expression, ...]


@_node
class Select(Expression):
    """Each thread works out only the side that it takes."""

    test: Expression
    if_true: Expression
    if_false: Expression


@_node
class Logical(Expression):
    """`and` or `or`. Only the threads that `left` leaves undecided work out `right`."""

    is_and: bool
    left: Expression
    right: Expression


@_node
class Keep(Expression):
    """Gives `value` and keeps it in a variable, so that using it twice loads nothing twice."""

    variable: Variable
    value: Expression


@_node
class Pack(Expression):
    items: tuple[Expression, ...]


@_node
class Item(Expression):
    group: Expression
    index: Expression


@_node
class Allocate(Expression):
    name: str
    sides: Expression  # an integer or a group of them; the constant 0 is dynamic shared memory
    alignment: int | None
    start: Expression | None = None  # in bytes, for an array that is a part of dynamic memory


@_node
class Slice(Node):
    start: Expression | None
    stop: Expression | None


@_node
class Index(Expression):
    """An element, or a smaller array. Storing converts a number to the element's type."""

    array: Expression
    indices: tuple[Expression | Slice, ...]
    wraps: bool  # whether -1 is the last element, rather than out of bounds
    label: str  # the array as its author wrote it, for messages


@_node
class Statement(Node):
    pass


Block = tuple[Statement, ...]


@_node
class Assign(Statement):
    targets: tuple[Expression, ...]  # each a Variable, an Index or a Pack of them
    value: Expression
    compound: bool = False  # written as `x += y`


@_node
class Update(Statement):
    """`place += operand`, worked out in the operand's type. The place is found only once."""

    place: Index
    operation: Operation
    operand: Expression


@_node
class Widen(Statement):
    """Hands a name's value on to its wider type, where paths that typed it differently meet."""

    source: Variable
    target: Variable


@_node
class Evaluate(Statement):
    value: Expression


@_node
class If(Statement):
    test: Expression
    body: Block
    otherwise: Block = ()


@_node
class For(Statement):
    """The bounds are worked out once, and writing to the variable does not change the count."""

    variable: Variable
    start: Expression
    stop: Expression
    step: Expression
    body: Block


@_node
class While(Statement):
    test: Expression
    body: Block


@_node
class Break(Statement):
    pass


@_node
class Continue(Statement):
    pass


@_node
class Return(Statement):
    value: Expression | None


@_node
class Assert(Statement):
    """A thread for which the test fails ends there, even inside a device function."""

    test: Expression


@_node
class Invalid(Statement):
    """A statement whose types do not fit. It is refused if a thread reaches it, or if printed."""

    reason: str
    wont_compile: bool = False  # and is not just beyond the tracer


@_node
class Function(Node):
    name: str
    parameters: tuple[Variable, ...]
    result: Type
    body: Block
    last_line: int


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all that they hold, but not the functions that they invoke."""
    waiting = list(reversed(nodes))
    while waiting:
        yield (node := waiting.pop())
        for held in () if type(node) is Constant else reversed(vars(node).values()):
            if isinstance(held, Node):
                waiting.append(held)
            elif type(held) is tuple:
                waiting += reversed(held)


def literal(value: bool | int | float, line: int) -> Constant:
    return Constant(line, LITERALS[type(value)], value)


def pack(line: int, *items: Expression) -> Pack:
    return Pack(line, Group(tuple(item.type for item in items)), items)


def call(name: str, line: int, *arguments: Expression) -> Call:
    operation = named(name)
    return Call(line, operation.gives(*(a.type for a in arguments)), operation, arguments)


def as_written(value: Expression) -> Expression:
    """Without the casts that its author did not write."""
    return as_written(value.value) if isinstance(value, Cast) and value.implicit else value
