"""Thread-safe access to Python's parser, and helpers for reading its syntax trees.

All of Tilescope parses Python through `syntax_tree`, because the web server runs many threads.
"""

import ast
import threading
from functools import lru_cache

# In some releases of Python 3.11 and 3.12, `ast.parse` keeps one recursion counter for all threads,
# and raises SystemError if two threads parse at once.
_parser_lock = threading.Lock()


def syntax_tree(text: str | bytes) -> ast.Module:
    """Calls `ast.parse`, from one thread at a time."""
    with _parser_lock:
        return ast.parse(text)  # noqa: TID251 (the linter bans `ast.parse` everywhere else)


@lru_cache(maxsize=256)
def nodes_in_scope(owner: ast.AST) -> list[ast.AST]:
    """Returns the descendants of a module or a function, in the order of the text.

    A function that is defined inside `owner` is listed, but its contents are not.
    """
    descendants = []
    stack = list(ast.iter_child_nodes(owner))[::-1]  # reversed, so the first child is popped first
    while stack:
        node = stack.pop()
        descendants.append(node)
        # A name or a constant is not entered either, as it has no expression inside it.
        if not isinstance(node, ast.FunctionDef | ast.Name | ast.Constant):
            stack += list(ast.iter_child_nodes(node))[::-1]
    return descendants


@lru_cache(maxsize=32)
def global_statements(module: ast.Module) -> list[ast.Global]:
    """Returns the `global` statements in all the functions of a module."""
    return [node for node in ast.walk(module) if isinstance(node, ast.Global)]


def parameter_names(function: ast.FunctionDef) -> list[str]:
    """Returns the names of the parameters that may be passed by position or by keyword."""
    return [parameter.arg for parameter in function.args.args]


def argument_for(function: ast.FunctionDef, name: str, call: ast.Call | None) -> ast.expr | None:
    """Returns the expression that `call` passes for the parameter `name`.

    If `call` is None or leaves the parameter out, the result is the parameter's default, or None.
    """
    signature = function.args
    positional = parameter_names(function)
    keyword_only = [parameter.arg for parameter in signature.kwonlyargs]
    arguments: dict[str | None, ast.expr | None] = {}
    # `defaults` belongs to the last positional parameters, so the two are matched from the end.
    arguments.update(zip(reversed(positional), reversed(signature.defaults), strict=False))
    arguments.update(zip(keyword_only, signature.kw_defaults, strict=True))
    if call:
        arguments.update(zip(positional, call.args, strict=False))
        arguments.update((keyword.arg, keyword.value) for keyword in call.keywords)
    return arguments.get(name)


def tuple_items(node: ast.expr) -> list[ast.expr]:
    """Returns the items of a tuple. Any other expression counts as a single item."""
    return node.elts if isinstance(node, ast.Tuple) else [node]
