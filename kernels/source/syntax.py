"""Python's parser, one thread at a time."""

import ast
import threading

# Some 3.11 and 3.12 releases share one depth counter among all threads, and fail when two overlap.
_parsing = threading.Lock()


def syntax_tree(text: str | bytes) -> ast.Module:
    with _parsing:
        return ast.parse(text)  # noqa: TID251
