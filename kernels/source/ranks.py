"""Infers each kernel parameter's rank from its uses, since a Numba kernel declares no types.

The rank is the number of axes: `A[i, k]` gives A the rank 2, `A[i]` gives it 1, and a parameter
that is never used as an array has the rank 0. The Numba front end uses the ranks to tell the
matrices from the scalars.
"""

import ast

from .api import OPERATION_BY_FUNCTION, LibraryName
from .fold import number_of, value_of
from .syntax import nodes_in_scope, parameter_names, tuple_items

# A call such as `cuda.atomic.add(C, (i, j), x)` begins with pairs of an array and an index.
# This gives the number of such pairs for each library function that accesses memory.
_ARRAY_INDEX_PAIRS = {
    LibraryName(name): operation.places
    for name, operation in OPERATION_BY_FUNCTION.items()
    if operation.access
}
# The (function name, variable name) pairs whose uses are being followed. The search stops when it
# meets one again, as it would for `a = b; b = a`.
_Visiting = frozenset[tuple[str, str]]


def parameter_ranks(
    kernel: ast.FunctionDef, functions: dict[str, ast.FunctionDef]
) -> dict[str, int]:
    """Returns the rank of each of the kernel's parameters, in their order.

    `functions` holds the kernel and its device functions by name. Their constants must have been
    inlined, so that a library function such as `cuda.atomic.add` is a `LibraryName` constant.
    """
    inference = _RankInference(functions)
    return {
        name: inference.rank_of_variable(name, kernel, visiting=frozenset())
        for name in parameter_names(kernel)
    }


class _RankInference:
    """Follows a variable through subscripts, aliases and calls of device functions."""

    def __init__(self, functions: dict[str, ast.FunctionDef]) -> None:
        self.functions = functions
        # The parent of each node, for the kinds of parent that can reveal a rank.
        self.parents: dict[ast.AST, ast.AST] = {}
        for function in functions.values():
            for node in nodes_in_scope(function):
                if isinstance(node, ast.Subscript | ast.Assign | ast.Call | ast.Attribute):
                    for child in ast.iter_child_nodes(node):
                        self.parents[child] = node

    def rank_of_variable(self, name: str, function: ast.FunctionDef, visiting: _Visiting) -> int:
        """Returns the highest rank that any use of the variable needs."""
        if (function.name, name) in visiting:
            return 0
        visiting |= {(function.name, name)}
        uses = [
            node
            for node in nodes_in_scope(function)
            if isinstance(node, ast.Name) and node.id == name
        ]
        return max((self._rank_of_use(use, function, visiting) for use in uses), default=0)

    def _rank_of_use(self, use: ast.expr, function: ast.FunctionDef, visiting: _Visiting) -> int:
        """Returns the rank that an expression must have, judging by the node that contains it."""
        parent = self.parents.get(use)
        match parent:
            case ast.Subscript(base, index) if base is use:
                indices = tuple_items(index)
                # An integer index removes an axis, and a slice keeps it.
                axes_removed = len([part for part in indices if not isinstance(part, ast.Slice)])
                # The result may be indexed in turn, as in A[i][k].
                result_rank = self._rank_of_use(parent, function, visiting)
                return max(len(indices), axes_removed + result_rank)
            case ast.Assign([ast.Name(alias)], value) if value is use:  # alias = A
                return self.rank_of_variable(alias, function, visiting)
            case ast.Call(ast.Name(callee_name), arguments) if use in arguments:  # f(A)
                callee = self.functions[callee_name]
                parameter = parameter_names(callee)[arguments.index(use)]
                return self.rank_of_variable(parameter, callee, visiting)
            case ast.Call(args=arguments) if use in _array_arguments(parent):  # load4(A, (i, k))
                index = arguments[arguments.index(use) + 1]
                return len(tuple_items(index))
            case ast.Attribute(attr="T"):  # the transpose, A.T
                return 2
            case ast.Attribute(attr="shape"):
                match self.parents.get(parent):
                    case ast.Subscript(slice=axis) if number_of(axis) == 1:  # A.shape[1]
                        return 2
                    case ast.Assign([ast.Tuple(sizes)]):  # rows, columns = A.shape
                        return len(sizes)
        return 0


def _array_arguments(call: ast.Call) -> list[ast.expr]:
    """Returns the arrays that a library call accesses. The argument after each is its index."""
    callee = value_of(call.func)
    if not isinstance(callee, LibraryName):
        return []
    pair_count = _ARRAY_INDEX_PAIRS.get(callee, 0)
    arrays_and_indices = call.args[: 2 * pair_count]
    return arrays_and_indices[::2]
