"""What the interpreter can tell about a kernel before it runs."""

from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.nodes import walk
from tilescope.kernels.tree.operations import BARRIER
from tilescope.kernels.tree.types import Array


def followed_helpers(launch: Launch) -> set[str]:
    """The player follows a call into a helper only if the kernel's real work is there."""
    kernel_loops = _has_loop(launch.kernel)
    return {
        name
        for name, helper in launch.helpers.items()
        if any(map(_is_barrier, walk(helper))) or (not kernel_loops and _has_loop(helper))
    }


def register_work(launch: Launch) -> set[nodes.Node]:
    """The loops that only work on local floats. A run that only counts accesses skips them."""
    return {node for node in launch.nodes() if type(node) is nodes.For and _stays_local(node)}


def _stays_local(loop: nodes.For) -> bool:
    inside = list(walk(loop))
    arrays = [node.array.type for node in inside if isinstance(node, nodes.Index)]
    return (
        bool(arrays)
        and all(
            isinstance(a, Array) and (a.space, a.element.kind) == ("local", "float") for a in arrays
        )
        and not any(isinstance(n, nodes.Invoke | nodes.Return) or _is_barrier(n) for n in inside)
    )


def _has_loop(function: nodes.Function) -> bool:
    return any(isinstance(node, nodes.For | nodes.While) for node in walk(function))


def _is_barrier(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Call) and node.operation is BARRIER
