"""Evaluates the constant expressions of a built-in kernel's file, such as `ceil(N / BN)`.

kernel_file.py makes a `Formula` of each. The arithmetic is left to `Scope`, the constant evaluator
of Tilescope's Numba front end, so the values always agree with those in the compiled kernel. That
evaluator is too slow for a search over 100,000 combinations of settings, so each formula caches its
results.
"""

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any

from ..source.fold import value_of
from ..source.scope import Scope, named_constant

# A kernel file's constants, by name. A value is a number, a boolean, a string, a tuple such as the
# block's size, or an element type such as bf16.
Constants = Mapping[str, Any]
CACHE_SIZE = 1024  # the results that each formula keeps


class Formula:
    """An expression whose value depends only on a file's constants."""

    def __init__(self, expression: ast.expr, imports: Scope) -> None:
        """`imports` holds the names that the file imports. Any other name is a constant's."""
        self._expression = expression
        self._imported_values: dict[str, Any] = {}  # such as the function `ceil`, by name
        self._input_names: list[str] = []  # the file's constants that the expression reads
        for name in sorted(names_used(expression)):
            imported_value = named_constant(imports, name)
            if imported_value is None:
                self._input_names.append(name)
            else:
                self._imported_values[name] = imported_value
        self._cached_evaluate = lru_cache(CACHE_SIZE)(self._evaluate)
        # Picks this formula's inputs out of all the constants. Their values are the cache's key.
        self._pick_inputs: Callable[[Constants], Any]
        if self._input_names:
            self._pick_inputs = itemgetter(*self._input_names)
        else:
            self._pick_inputs = lambda constants: ()

    def value(self, constants: Constants) -> Any:
        """Returns the expression's value, with each name that it reads taken from `constants`."""
        return self._cached_evaluate(self._pick_inputs(constants))

    def _evaluate(self, input_values: Any) -> Any:
        if len(self._input_names) == 1:  # for one name, `itemgetter` gives no tuple
            input_values = (input_values,)
        inputs = dict(zip(self._input_names, input_values, strict=True))
        scope = Scope(self._imported_values | inputs)
        return value_of(scope.evaluate(self._expression))  # as an ordinary Python value


def names_used(tree: ast.AST) -> set[str]:
    """Returns every variable name that appears in a piece of Python syntax."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
