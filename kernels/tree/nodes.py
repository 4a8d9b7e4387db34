"""The nodes of the typed tree, which is Tilescope's IR for a kernel.

A front end has already applied its language's rules, so every expression has a type and every
conversion is a Cast. Both Numba and CUDA C are lowered to these nodes, whose semantics are close to
Python's. The tracer interprets the nodes and the printers turn them back into text.

Nodes are immutable and are compared by identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

from .operations import Operation, operation_named
from .types import LITERAL_TYPES, Group, Type

T = TypeVar("T")


@dataclass_transform(frozen_default=True, eq_default=False)
def _node(node_class: type[T]) -> type[T]:
    """Makes a class a frozen dataclass that is compared by identity."""
    return dataclass(frozen=True, eq=False)(node_class)


@_node
class Node:
    """The base of all nodes. `line` is the line of the source text, counted from 1."""

    line: int


@_node
class Expression(Node):
    """The base of the nodes that have a value."""

    type: Type


@_node
class Constant(Expression):
    """A value that is known before the kernel runs."""

    value: bool | int | float | None  # None if the constant is a type, such as `float32`
    name: str = ""  # such as `TILE`, if the author wrote the constant by its name
    formula: Expression | None = None  # what the constant was folded from, such as `TILE + 4`


@_node
class Variable(Expression):
    """A variable, identified by name and type: one name with two types is two variables."""

    name: str


@_node
class Cast(Expression):
    """A conversion of `value` to this node's type."""

    value: Expression
    implicit: bool = True  # the language's rules inserted the cast, and not the author


@_node
class Call(Expression):
    """An operator or a library function, from the table in operations.py, with its operands."""

    operation: Operation
    arguments: tuple[Expression, ...]


@_node
class Invoke(Expression):
    """A call of a device function, which was specialised for the types of these arguments."""

    function: str  # the name of the specialised function, a key of `Launch.device_functions`
    arguments: tuple[Expression, ...]


@_node
class Select(Expression):
    """A conditional expression. Each thread evaluates only the side that it takes."""

    test: Expression
    if_true: Expression
    if_false: Expression


@_node
class Logical(Expression):
    """`and` or `or`. A thread evaluates `right` only if `left` does not decide the result."""

    is_and: bool
    left: Expression
    right: Expression


@_node
class NamedValue(Expression):
    """`variable := value`. It lets a lowering use a value twice without repeating its loads."""

    variable: Variable
    value: Expression


@_node
class Pack(Expression):
    """A tuple, `(a, b)`."""

    items: tuple[Expression, ...]


@_node
class Item(Expression):
    """One item of a tuple, `group[index]`."""

    group: Expression  # the tuple
    index: Expression


@_node
class Allocate(Expression):
    """A new array in shared or local memory. The node's `type` says which memory."""

    name: str
    # The array's shape: an integer or a tuple of integers. As in Numba, a shared array of size 0
    # stands for the whole of dynamic shared memory.
    shape: Expression
    alignment: int | None  # in bytes
    # For an array that is carved out of dynamic shared memory, its offset there in bytes.
    start: Expression | None = None


@_node
class Slice(Node):
    """The subscript `start:stop`."""

    start: Expression | None
    stop: Expression | None


@_node
class Index(Expression):
    """`array[indices]`: an element or a view. A store converts its value to the element's type."""

    array: Expression
    indices: tuple[Expression | Slice, ...]
    wraps_negative: bool  # whether -1 is the last element, rather than out of bounds
    label: str  # the array as its author wrote it, for messages


@_node
class Statement(Node):
    """The base of the nodes that are run for their effect."""


Block = tuple[Statement, ...]  # a sequence of statements, and not a block of threads


@_node
class Assign(Statement):
    """`target = value`, or `first = second = value` if there are several targets."""

    targets: tuple[Expression, ...]  # each a Variable, an Index or a Pack of them
    value: Expression
    is_compound: bool = False  # written as `x += y`


@_node
class Update(Statement):
    """A compound assignment to an element of an array, such as `C[i, j] += operand`.

    The indices are evaluated once, and the arithmetic is done in the operand's type.
    """

    target: Index  # the element that is updated
    operation: Operation
    operand: Expression


@_node
class Widen(Statement):
    """Copies a variable to the one with the same name and a wider type.

    The front end inserts a Widen before paths join, much like a phi node. If `x` is a float32 after
    one arm of an `if` and a float64 after the other, the first arm ends by widening `x` to float64.
    """

    source: Variable
    target: Variable


@_node
class Evaluate(Statement):
    """An expression that is evaluated for its effect, such as a barrier."""

    value: Expression


@_node
class If(Statement):
    test: Expression
    body: Block
    otherwise: Block = ()


@_node
class For(Statement):
    """`for variable in range(start, stop, step)`.

    The bounds are evaluated once, and assigning the variable does not change the iterations.
    """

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
    """Leaves the innermost loop."""


@_node
class Continue(Statement):
    """Goes on to the innermost loop's next iteration."""


@_node
class Return(Statement):
    value: Expression | None


@_node
class Assert(Statement):
    """An assertion. A thread that fails the test ends there, even inside a device function."""

    test: Expression


@_node
class Invalid(Statement):
    """A statement that the front end could not type.

    The error is deferred: `reason` is shown to the user only if a thread runs the statement, or a
    printer has to print it.
    """

    reason: str
    wont_compile: bool = False  # the real compiler would reject it too, and not only Tilescope


@_node
class Function(Node):
    """A kernel or a device function."""

    name: str
    parameters: tuple[Variable, ...]
    result: Type  # the type that it returns
    body: Block
    last_line: int  # the last line of the function's source, whose first is `line`


def walk(*nodes: Node) -> Iterator[Node]:
    """Yields the nodes and their descendants in preorder.

    The walk does not enter the bodies of called functions, or the formulas of constants.
    """
    stack = list(reversed(nodes))
    while stack:
        node = stack.pop()
        yield node
        if type(node) is Constant:
            continue
        for attribute in reversed(vars(node).values()):
            if isinstance(attribute, Node):
                stack.append(attribute)
            elif type(attribute) is tuple:
                stack += reversed(attribute)


def literal(value: bool | int | float, line: int) -> Constant:
    """Builds a constant with the type that Numba gives such a literal."""
    return Constant(line, LITERAL_TYPES[type(value)], value)


def pack(line: int, *items: Expression) -> Pack:
    """Builds a tuple of the items."""
    return Pack(line, Group(tuple(item.type for item in items)), items)


def call(name: str, line: int, *arguments: Expression) -> Call:
    """Builds a call of the operation with this name, such as "add", without inserting casts."""
    operation = operation_named(name)
    result_type = operation.gives(*(argument.type for argument in arguments))
    return Call(line, result_type, operation, arguments)


def without_implicit_casts(value: Expression) -> Expression:
    """Returns an expression as its author wrote it, with its outer implicit casts removed."""
    while isinstance(value, Cast) and value.implicit:
        value = value.value
    return value
