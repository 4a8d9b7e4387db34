"""Parses Python text as people save or paste it, with stray whitespace and notebook commands.

Callers pass a user's text through `normalise_whitespace` and then `parse`. Every line keeps its
number. A text that cannot be parsed raises `Refusal`, whose message is shown to the user.
"""

import ast
import re
import textwrap
import warnings
from functools import lru_cache

from ..message import Line, Message
from ..refusal import Refusal
from .syntax import syntax_tree

MAX_SOURCE_CHARACTERS = 100_000
MAX_NESTING = 100  # keeps the recursive passes over the syntax tree within Python's stack limit
# A line that only IPython understands, such as `!pip list`, `x = %pwd` or `np.size?`.
_NOTEBOOK_COMMAND = re.compile(r"^( *)((\w+ *= *)?(%%?|!)[a-z].*|! .*|[\w.]+\?+ *$)", re.MULTILINE)
# `%time` or `%timeit` with its options. Only this prefix is removed, because the statement that it
# times is often the kernel's launch. Group 1 is the indent and any `x =` before the prefix.
_TIMING_PREFIX = re.compile(r"^( *(\w+ *= *)?)%time(it)? +(-[qo] +|-[nr] *\d+ +)*", re.MULTILINE)


def normalise_whitespace(text: str) -> str:
    """Normalises a text's whitespace, and keeps its line numbers.

    The result has no byte order mark, carriage return, tab, non-breaking space or common indent.
    """
    if len(text) > MAX_SOURCE_CHARACTERS:
        raise Refusal(f"The text is longer than the limit of {MAX_SOURCE_CHARACTERS:,} characters.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return textwrap.dedent(text.replace("\u00a0", " ").expandtabs(4))


@lru_cache(maxsize=32)
def parse(text: str) -> ast.Module:
    """Returns the text's syntax tree, or refuses the text. The tree is cached: do not modify it."""
    too_deep = Refusal(f"The code is nested more than {MAX_NESTING} levels deep.")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = syntax_tree(_without_notebook_commands(text))
    except (SyntaxError, ValueError) as error:
        advice = "Mend it, or delete it if it is host code."
        reason = Message("This is not valid Python: ", _parser_message(error), f". {advice}")
        raise Refusal(reason, getattr(error, "lineno", None)) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    if _is_nested_too_deeply(module):
        raise too_deep
    return module


def _without_notebook_commands(text: str) -> str:
    """Replaces each IPython command by `pass`, so that Python can parse the text."""
    text = _TIMING_PREFIX.sub(r"\1", text)
    return _NOTEBOOK_COMMAND.sub(r"\1pass", text)


def _is_nested_too_deeply(module: ast.Module) -> bool:
    """Returns whether any node lies MAX_NESTING levels down. The search does not recurse."""
    nodes_at_depth: list[ast.AST] = [module]
    for _ in range(MAX_NESTING):
        children: list[ast.AST] = []
        for node in nodes_at_depth:
            children += ast.iter_child_nodes(node)
        nodes_at_depth = children
    return bool(nodes_at_depth)


def _parser_message(error: Exception) -> Message:
    """Returns Python's error message, with a mention such as "line 5" turned into a `Line`.

    A `Message` is a string with typed parts. If the text came from a notebook, its `Line` parts are
    shown as "cell 3, line 2".
    """
    text = str(getattr(error, "msg", error)).rstrip(".?")
    mention = re.search(r"\bline (\d+)", text)
    if not mention:
        return Message(text)
    return Message(text[: mention.start()], Line(int(mention[1])), text[mention.end() :])
