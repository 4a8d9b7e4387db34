"""Finds the C in a text, and readies it for the parser. Every line keeps its number."""

import ast
import re
from functools import lru_cache

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.find import parse
from tilescope.kernels.source.scope import Scope
from tilescope.kernels.source.wrapping import without_colab_commands, without_markdown

TEMPLATE, CONFIGURATION, ARGUMENT = range(3)  # the parts of a launch
_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?(?:\*/|\Z)""", re.S
)
_LAUNCH = re.compile(
    r"\b(?:\w+::){0,8}(\w+)\s*(?:<([^;{}<>]{0,500})>)?\s*<<\s*<([^;{}]{0,999}?)>\s*>>\s*\("
)
_PYTHON = re.compile(r"^[ \t]*(def \w+\(.*|import \w.*|from [\w.]+ import .*)$", re.M)


@lru_cache(maxsize=8)
def c_in(text: str) -> str:
    """The text if it is CUDA C, or the C in a Python text's strings; else nothing."""
    if not re.search(r"__global__|#include|(thread|block)Idx[^\n]*;", text):
        return ""
    try:
        tree = parse(text := without_markdown(text))
    except Refusal:
        return "" if _PYTHON.search(_COMMENT.sub(r"\1", text)) else without_colab_commands(text)
    if re.search(r"^[ \t]*@[\w.]*cuda\.jit", text, re.M):
        return ""
    scope, lines = Scope({}).read(tree.body), [""] * (text.count("\n") + 1)
    for node in _strings(tree):
        if re.search(r"__(global|device)__|#\s*define", code := _filled_in(node, scope)):
            own, room = code.split("\n"), (node.end_lineno or 0) - node.lineno + 1
            lines[node.lineno - 1 : node.lineno - 1 + room] = (
                own + [""] * (room - len(own))
                if len(own) <= room
                else [*own[: room - 1], _one_line(own[room - 1 :])]
            )
    return code if "__global__" in (code := "\n".join(lines)) else ""


def _one_line(lines: list[str]) -> str:
    return " ".join(_COMMENT.sub(r"\1", line) for line in lines)


def _strings(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    ):
        return [node]
    return [found for child in ast.iter_child_nodes(node) for found in _strings(child)]


def _filled_in(node: ast.expr, scope: Scope) -> str:
    """A place for a Python value, as in {T} or %(T)s, gets that value, or else its name."""

    def spelled(part: ast.expr) -> str:
        value = scope.peek(part)
        return str(value) if isinstance(value, int | float | str) else ast.unparse(part)

    if isinstance(node, ast.JoinedStr):
        return "".join(
            spelled(p.value if isinstance(p, ast.FormattedValue) else p) for p in node.values
        )
    return re.sub(r"%\((\w+)\)[sd]", r"\1", str(getattr(node, "value", ""))).replace("%%", "%")


def without_comments(code: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), code)


def with_values(code: str, values: dict[str, object]) -> tuple[str, set[str]]:
    """Gives macros and constants other values. Also says which names it found."""
    found = set()
    for name, value in values.items():
        macro = rf"(?m)^([ \t]*#[ \t]*define[ \t]+{re.escape(name)})(?![\w(]).*$"
        constant = (
            rf"(\b(?:const|constexpr)\b[^;(){{}}<>]{{0,200}}?\b{re.escape(name)}\s*=)(?!=)[^;,\n]*"
        )
        for pattern in (macro, constant):
            code, count = re.subn(pattern, lambda match: f"{match[1]} {value}", code)  # noqa: B023
            found |= {name} if count else set()
    return code, found


def with_plain_launches(code: str) -> str:
    """Each part of a launch becomes a statement, so that a broken one spoils no other."""
    pieces, end = [], 0
    for found in _LAUNCH.finditer(code):
        if found.start() < end:
            continue
        arguments, stop = _split(code, found.end())
        parts = _split(f"{found[2] or ''})", 0)[0], _split(f"{found[3]})", 0)[0], arguments
        said = "".join(
            f"__part({kind}, {n}, ({' '.join(part.replace(chr(92), ' ').split())}));"
            for kind, several in enumerate(parts)
            for n, part in enumerate(several)
            if part.strip()
        )
        breaks = "".join(re.findall(r"\\?\n", code[found.start() : stop]))
        pieces += [
            code[end : found.start()],
            f'do {{ __launch("{found[1]}"); {said} {breaks}}} while (0)',
        ]
        end = stop
    return "".join([*pieces, code[end:]])


def _split(code: str, start: int) -> tuple[list[str], int]:
    """At the commas, up to the bracket that closes the list."""
    parts, depth = [], 0
    for sign in re.compile(r"[(\[{]|[)\]}]|[,;]").finditer(code, start):
        depth += (sign[0] in "([{") - (sign[0] in ")]}")
        if depth < 0 or (sign[0] in ",;" and not depth):
            parts.append(code[start : sign.start()])
            start = sign.end()
            if sign[0] != ",":
                break
    return parts, start
