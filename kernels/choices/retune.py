"""A choice's launch without parsing its text again, for when hundreds are to be sampled.

Choices that differ only in sizes have the same tree but for its constants, which keep their names.
"""

from dataclasses import replace

from tilescope.kernels.choices.catalog import SETTINGS, defaults
from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.choices.rules import Constants
from tilescope.kernels.shape import cube
from tilescope.kernels.tree.binding import Launch


def retuned(choice: Choice) -> tuple[Launch, Constants]:
    """Only the sampler can run this launch, since it needs the constants that come with it."""
    choice.check()
    if choice != choice.in_plain_order():  # the front end works an order into the tree
        return choice.launch(), {}
    sizes = {
        k: v for k, v in defaults(choice.kernel).items() if type(SETTINGS[k].offered[0]) is int
    }
    usual, (M, N, K) = choice.changed(**sizes).at(cube(64)).launch(), choice.shape
    sides = {"A": (M, K), "B": (K, N), "C": (M, N)}
    binding = replace(
        usual.binding,
        shape=choice.shape,
        matrices={
            role: replace(m, shape=sides[role]) for role, m in usual.binding.matrices.items()
        },
        block=choice.sizes.block,
        grid=choice.sizes.grid,
        dynamic_shared_bytes=choice.sizes.dynamic_bytes,
    )
    return replace(usual, binding=binding, bounds=choice.derived["bounds"]), choice.derived
