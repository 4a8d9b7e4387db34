"""What the interpreter can tell about a kernel before it runs."""

from enum import Flag, auto
from threading import Lock

from cachetools import LRUCache, cached

from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Launch
from tilescope.kernels.tree.operations import BARRIER, AccessKind
from tilescope.kernels.tree.types import Array


class Effect(Flag):
    """What a statement does, or anything inside it, or any function that it calls."""

    NOTHING = 0
    LOOPS = auto()
    WAITS = auto()  # at a barrier
    LEAVES = auto()  # by break or return
    RETURNS = auto()
    USES_MEMORY = auto()  # global or shared
    STORES = auto()  # to global memory
    USES_FLOATS = auto()  # of a local array
    USES_INTEGERS = auto()  # of a local array


@cached(LRUCache(16), key=lambda launch: launch.kernel, lock=Lock())
def effects_in(launch: Launch) -> dict[nodes.Node, Effect]:
    """Of each function and each loop."""
    found: dict[nodes.Node, Effect] = {}

    def of_block(body: nodes.Block) -> Effect:
        effects = Effect.NOTHING
        for node in body:
            if isinstance(node, nodes.If):
                effects |= of_parts(node.test) | of_block(node.body + node.otherwise)
            elif isinstance(node, nodes.For | nodes.While):
                found[node] = of_block(node.body)
                is_own = Effect.RETURNS not in found[node]  # a break leaves only its own loop
                effects |= (found[node] & ~Effect.LEAVES if is_own else found[node]) | Effect.LOOPS
            else:
                effects |= of_parts(node)
        return effects

    def of_parts(whole: nodes.Node) -> Effect:
        effects = Effect.LEAVES if isinstance(whole, nodes.Break | nodes.Return) else Effect.NOTHING
        effects |= Effect.RETURNS if isinstance(whole, nodes.Return) else Effect.NOTHING
        for node in nodes.walk(whole):
            if type(node) is nodes.Invoke:
                effects |= found[launch.helpers[node.function]] & ~(Effect.LEAVES | Effect.RETURNS)
            elif type(node) is nodes.Index and isinstance(array := node.array.type, Array):
                local = (
                    Effect.USES_FLOATS if array.element.kind == "float" else Effect.USES_INTEGERS
                )
                effects |= local if array.space == "local" else Effect.USES_MEMORY
            elif type(node) is nodes.Call and node.operation is BARRIER:
                effects |= Effect.WAITS
            elif any(map(_is_global, _places_written(node))):
                effects |= Effect.STORES
        return effects

    for function in (*launch.helpers.values(), launch.kernel):
        found[function] = of_block(function.body)
    return found


def followed_helpers(launch: Launch, effects: dict[nodes.Node, Effect]) -> set[str]:
    """The player follows a call into a helper only if the kernel's real work is there."""
    has_loop = any(isinstance(n, nodes.For | nodes.While) for n in nodes.walk(launch.kernel))
    real_work = Effect.WAITS if has_loop else Effect.WAITS | Effect.LOOPS
    return {name for name, helper in launch.helpers.items() if effects[helper] & real_work}


def register_work(effects: dict[nodes.Node, Effect]) -> set[nodes.Node]:
    """The loops that only work on local floats. A run that only counts accesses skips them."""
    loops = (node for node in effects if type(node) is nodes.For)
    return {loop for loop in loops if effects[loop] & ~Effect.LOOPS == Effect.USES_FLOATS}


def _places_written(node: nodes.Node) -> tuple[nodes.Expression, ...]:
    if type(node) is nodes.Call and node.operation.access not in (None, AccessKind.LOAD):
        return node.arguments[:1]
    return (node.place,) if type(node) is nodes.Update else getattr(node, "targets", ())


def _is_global(place: nodes.Expression) -> bool:
    array = isinstance(place, nodes.Index) and place.array.type
    return isinstance(array, Array) and array.space == "global"
