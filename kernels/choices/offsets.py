"""How a kernel spells a thread's place in its block's tile, read from the tree."""

from collections.abc import Iterator

from tilescope.kernels.printers.python import expression
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.nodes import Expression, as_written, walk
from tilescope.kernels.tree.operations import ADD


def offsets_in(kernel: nodes.Function) -> tuple[str, str]:
    """The terms of `row` and of `col` that differ between threads, such as `t // 32`."""
    definitions: dict[str, Expression] = {}
    for node in walk(kernel):
        if isinstance(node, nodes.Assign):
            targets, values = _parts(node.targets[0]), _parts(node.value)
            for n, target in enumerate(targets):
                if isinstance(target, nodes.Variable):  # divmod gives two from one expression
                    definitions.setdefault(target.name, values[n % len(values)])

    def varies(value: Expression) -> bool:
        return any(
            (isinstance(node, nodes.Call) and node.operation.name.startswith("threadIdx"))
            or (isinstance(node, nodes.Variable) and varies(definitions.get(node.name, _FIXED)))
            for node in walk(value)
        )

    row, col = (filter(varies, _terms(definitions[name])) for name in ("row", "col"))
    return " + ".join(map(expression, row)), " + ".join(map(expression, col))


_FIXED = nodes.literal(0, 0)


def _parts(value: Expression) -> tuple[Expression, ...]:
    return value.items if isinstance(value, nodes.Pack) else (value,)


def _terms(value: Expression) -> Iterator[Expression]:
    if isinstance(value := as_written(value), nodes.Call) and value.operation is ADD:
        for argument in value.arguments:
            yield from _terms(argument)
    else:
        yield value
