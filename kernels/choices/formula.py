"""Evaluates the constant expressions of a built-in kernel's file, such as `ceil(N / BN)`.

The arithmetic is done by the Numba front end's constant evaluator, which also reads the text that
is traced and compiled, so the two cannot disagree. That evaluator is too slow to run on every
constant for each of 100,000 combinations of settings, so each expression remembers its results.
"""

import ast
from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any

from ..source.fold import value_of
from ..source.scope import Scope, named_constant

# A kernel file's constants, by name: numbers, booleans, strings, tuples such as BLOCK, and the
# element type that INPUTS names.
Constants = Mapping[str, Any]
REMEMBERED_RESULTS = 1024  # for each formula


class Formula:
    """An expression whose value depends only on a file's constants."""

    def __init__(self, expression: ast.expr, imports: Scope) -> None:
        """`imports` is a scope with the file's imports alone, to tell `ceil` from a constant."""
        self._expression = expression
        self._library_names: dict[str, Any] = {}  # the imported names that it uses, with values
        self._input_names: list[str] = []  # the file's constants that it reads
        for name in sorted(names_used(expression)):
            library_name = named_constant(imports, name)
            if library_name is None:
                self._input_names.append(name)
            else:
                self._library_names[name] = library_name
        self._cached_evaluate = lru_cache(REMEMBERED_RESULTS)(self._evaluate)
        # `itemgetter` is the quickest way to make the cache's key, but it needs at least one name.
        self._inputs_in = itemgetter(*self._input_names) if self._input_names else lambda _: ()

    def value(self, constants: Constants) -> Any:
        """Returns the expression's value, with each name that it reads taken from `constants`."""
        return self._cached_evaluate(self._inputs_in(constants))

    def _evaluate(self, input_values: Any) -> Any:
        if len(self._input_names) == 1:  # for one name, `itemgetter` gives no tuple
            input_values = (input_values,)
        inputs = dict(zip(self._input_names, input_values, strict=True))
        return value_of(Scope(self._library_names | inputs).evaluate(self._expression))


def names_used(tree: ast.AST) -> set[str]:
    """Returns every variable name that appears in a piece of Python syntax."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
