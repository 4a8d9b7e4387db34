"""Edits of one or two tokens on a line: another name, axis, operator or number, or an exchange.

They apply alike to kernels and host code, in Python and in C.
"""

import itertools
import re
from collections.abc import Iterator

from ..code import Code
from .edit import (
    MEMBER_OR_NAME,
    NAME,
    REGISTER,
    Edit,
    Span,
    bracketed,
    in_brackets_if_needed,
    replacement,
    replacing,
    split_at,
)
from .names import NameGroups

_OPERATOR = re.compile(
    r"<<<|>>>|<<=?|>>=?|->|\+\+|--|\*\*|//|&&|\|\||[-+*/<>=!]=|[-+*/%<>=]|\b(and|or)\b"
)
# What each operator may have been typed for, the likelier first.
_OTHER_OPERATORS = {
    "<": ["<=", ">=", ">"],
    "<=": ["<"],
    ">": ["<", ">="],
    ">=": [">", "<"],
    "==": ["!=", "<"],
    "!=": ["==", "<"],
    "+": ["*", "-"],
    "-": ["+"],
    "*": ["+", "/"],
    "/": ["%", "*", "//"],
    "//": ["%", "*"],
    "%": ["/", "//"],
    "&&": ["||"],
    "||": ["&&"],
    "and": ["or"],
    "or": ["and"],
    "=": ["+="],
    "+=": ["="],
    "-=": ["+="],
    "*=": ["+="],
    "--": ["++"],
}
_NUMBER = re.compile(r"(?<![\w.])(\d+)(\.\d*f?)?(?![\w.])")
# Words that may have been typed for one another.
_SIMILAR_WORDS = [
    ["cudaMemcpyHostToDevice", "cudaMemcpyDeviceToHost"],
    ["float", "int", "double"],
    ["float32", "int32", "int64", "float16", "float64", "int"],
    ["zeros", "empty", "ones"],
    ["zeros_like", "empty_like", "ones_like"],
    ["ceil", "floor", "round"],
    ["shared", "local"],
    ["min", "max"],
    ["continue", "break", "return"],
]
_DECLARES = re.compile(r"\b(int|float|double|unsigned|size_t|uint|auto|for|define)\b[\s*&]*$")
_TERM = r"[\w.]+(?:\[\d\])?"  # a name, a number, a register or a side such as `A.shape[1]`


def token_edits(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    yield from _other_names(code, line, names)
    yield from _other_axes(code, line)
    yield from _other_operators(code, line)
    yield from _other_numbers(code, line, names)
    yield from _other_words(code, line)
    yield from _exchanged_items(code, line, names)
    yield from _exchanged_names(code, line, names)
    yield from _rounded_up(code, line)
    yield from _terms_removed(code, line)
    yield from _terms_added(code, line, names)


def _uses(text: str, names: NameGroups) -> list[re.Match[str]]:
    """Returns the known names on a line, apart from any that the line declares."""
    uses = []
    for match in (*MEMBER_OR_NAME.finditer(text), *NAME.finditer(text)):
        is_declared = _DECLARES.search(text[: match.start()])
        is_new = all(match.start() != use.start() for use in uses)
        if names.group_of(match[0]) and is_new and not is_declared:
            uses.append(match)
    return sorted(uses, key=re.Match.start)


def _other_names(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    text = code.line(line)
    for use in _uses(text, names):
        old = use[0]
        group = names.group_of(old)
        is_assigned = bool(re.match(r"\s*[-+*]?=[^=]", text[use.end() :]))
        costs = dict.fromkeys(group, 4.0 if is_assigned else 1.0)
        if group is names.sizes:
            costs |= dict.fromkeys(names.indices, 5.0)
        elif group is names.indices:
            costs |= dict.fromkeys(names.sizes, 5.0)
        for new, cost in costs.items():
            if new != old and names.is_set_by(new, line):
                # Names of one family, such as `tx` and `ty`, are the most often confused.
                unlikeness = 0.0 if _are_akin(old, new) else 0.8
                yield replacement(code, line, use.span(), new, cost + unlikeness, token=old)


def _are_akin(first: str, second: str) -> bool:
    if len(first) == len(second) and sum(a != b for a, b in zip(first, second, strict=True)) == 1:
        return True
    without_axes = (
        re.sub(r"(?i)rows?|col(umn)?s?|width|height|inner|depth", "", name)
        for name in (first, second)
    )
    return len(set(without_axes)) == 1


def _other_axes(code: Code, line: int) -> Iterator[Edit]:
    text = code.line(line)
    for match in REGISTER.finditer(text):
        register, axis = match.groups()
        for other_axis in sorted({"x", "y"} - {axis}):
            yield replacement(code, line, match.span(), f"{register}.{other_axis}", 0.5, match[0])
        for other in ("threadIdx", "blockIdx", "blockDim", "gridDim"):
            if other != register:
                yield replacement(code, line, match.span(), f"{other}.{axis}", 1.5, match[0])
    axes = list(re.finditer(r"(?<=\.)[xy]\b", text))
    for match in axes:
        if not REGISTER.search(text[: match.end()].split(" ")[-1]):  # such as a host's `block.x`
            yield replacement(code, line, match.span(), _other_axis(match[0]), 1.0)
    if len(axes) > 1:
        flipped = {match.span(): _other_axis(match[0]) for match in axes}
        yield Edit((replacing(code, line, flipped),), 1.5)
    # A side of an array, or of a block that is a tuple.
    for match in re.finditer(r"(?<=\w\[)[01](?=\])|(?<=size\()[01](?=\))", text):
        yield replacement(code, line, match.span(), str(1 - int(match[0])), 0.5)


def _other_axis(axis: str) -> str:
    return "y" if axis == "x" else "x"


def _other_operators(code: Code, line: int) -> Iterator[Edit]:
    text = code.line(line)
    for match in _OPERATOR.finditer(text):
        old, before = match[0], text[: match.start()]
        is_declaration = re.search(
            r"\b(int|float|double|unsigned|size_t|void|auto|const)\b[\w\s*&]*$", before
        )
        if old in ("=", "*") and is_declaration and not code.is_python:
            continue
        if old == "=" and not re.search(r"[*]|\w\s*\]\s*$", text):
            continue  # only a product, or a store, is likely to be meant as a sum
        for rank, new in enumerate(_OTHER_OPERATORS.get(old, [])):
            is_foreign = new == "//" and not code.is_python
            if not is_foreign:
                is_usual_slip = old in (
                    "<=",
                    ">",
                    "||",
                    "or",
                    "=",
                    "+=",
                    "-",
                    "-=",
                    "*=",
                    "/",
                    "//",
                    "%",
                )
                cost = (0.5 if is_usual_slip else 2.0) + rank
                yield replacement(code, line, match.span(), new, cost, token=old)


def _other_numbers(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    text = code.line(line)
    for match in _NUMBER.finditer(text):
        number, fraction = int(match[1]), match[2]
        if re.search(r"shape\[$|grid(size)?\($", text[: match.start()]):
            continue
        if number == 1 and re.search(r"[-+]\s*$", text[: match.start()]):
            continue  # removing the term is neater than adding 0
        costs = {"0": 0.5} if number == 1 else {"1": 2.0} if number == 0 else {}
        if number > 1 and not fraction:
            others = (number - 1, number + 1, number * 2, number // 2)
            costs = dict.fromkeys(map(str, others), 3.0)
        if not fraction and number:
            costs |= dict.fromkeys(names.sizes, 3.0 if number > 1 else 4.5)
        for new, cost in costs.items():
            if names.is_set_by(new, line):
                yield replacement(code, line, match.span(1), new, cost)
    # One number that is written twice, as in a block of (8, 8).
    matches = [match for match in _NUMBER.finditer(text) if int(match[1]) > 1 and not match[2]]
    if len(matches) > 1 and len({match[1] for match in matches}) == 1:
        for size in names.sizes:
            yield Edit((replacing(code, line, {match.span(): size for match in matches}),), 2.0)


def _other_words(code: Code, line: int) -> Iterator[Edit]:
    for match in re.finditer(r"\w+", code.line(line)):
        for words in _SIMILAR_WORDS:
            is_in_double = words[0] == "float" and code.text.count("double") > code.text.count(
                "float"
            )
            usual = "double" if is_in_double else words[0]
            if (
                match[0] in words
                and match[0] != usual
                and len(words) > 2
                and not _declares_an_index(code.line(line), match)
            ):
                yield replacement(code, line, match.span(), usual, 0.5)
            elif match[0] in words and len(words) == 2:
                other = words[1 - words.index(match[0])]
                yield replacement(code, line, match.span(), other, 1.0)


def _declares_an_index(text: str, word: re.Match[str]) -> bool:
    """Returns whether an `int` is a loop's or an index's, and not a sum's, a tile's or a size's."""
    may_hold_values = re.match(r"\s*\)|\s+\w+\s*(=\s*0[.f0]*\s*;|\[|;)", text[word.end() :])
    return word[0] == "int" and (not may_hold_values or "for" in text[: word.start()])


def _exchange(code: Code, line: int, first: Span, second: Span, cost: float) -> Iterator[Edit]:
    text = code.line(line)
    one, other = text[slice(*first)], text[slice(*second)]
    if one and other and one != other:
        are_names = one.isidentifier() and other.isidentifier()
        tokens = ((one, other), (other, one)) if are_names else ()
        yield Edit((replacing(code, line, {first: other, second: one}),), cost, tokens)


def _exchanged_items(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    """Exchanges two subscripts, arguments, sides of a grid, or targets of an assignment."""
    text = code.line(line)
    lists = list(bracketed(text))
    if not re.search(r"[(\[]", text) or code.is_python:  # a tuple, or the rest of a long call
        lists += split_at(text, (0, len(text.rstrip(");"))), "=")
    for span in lists:
        items = split_at(text, span, ",")
        for first, second in itertools.combinations(items[:10], 2):
            are_sizes = [text[slice(*item)] in names.sizes for item in (first, second)]
            cost = 0.7 if len(items) == 2 else 1.2
            if are_sizes[0] != are_sizes[1]:  # a size and a pointer are seldom confused
                cost += 1.5
            yield from _exchange(code, line, first, second, cost)
    for match in re.finditer(r"\[([^\[\]]+)\]\s*\[([^\[\]]+)\]", text):
        yield from _exchange(code, line, match.span(1), match.span(2), 0.7)


def _exchanged_names(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    """Exchanges two names of one group, as `row` and `k` in `A[k * n + row]`."""
    text = code.line(line)
    for first, second in itertools.combinations(_uses(text, names), 2):
        if names.group_of(first[0]) is names.group_of(second[0]):
            is_one_index = not re.search(r"[\[\]?;]", text[first.end() : second.start()])
            yield from _exchange(
                code, line, first.span(), second.span(), 1.5 if is_one_index else 3.5
            )
    # `B[col * K + k]` for `B[k * N + col]` takes an exchange and another stride.
    for match in re.finditer(r"\[\s*(\w+|\([^()]*\))\s*\*\s*(\w+)\s*\+\s*([^\[\]]+?)\s*\]", text):
        major, stride, minor = match.groups()
        for size in names.sizes:
            pieces = {
                match.span(1): in_brackets_if_needed(minor.removeprefix("(").removesuffix(")")),
                match.span(2): size,
                match.span(3): major.removeprefix("(").removesuffix(")"),
            }
            yield Edit((replacing(code, line, pieces),), 2.0 if size == stride else 2.5)


def round_ups(code: Code, line: int) -> dict[Span, str]:
    """Returns each division on a line, with the division that rounds up in its place."""
    text = code.line(line)
    operator = "//" if code.is_python else "/"
    pieces = {}
    for match in re.finditer(rf"({_TERM}|\([^()]*\))\s*(//?)\s*({_TERM})", text):
        dividend, _, divisor = match.groups()
        is_rounded = re.search(r"ceil\w*\($", text[: match.start()]) and code.is_python
        if re.match(r"\d+\.", divisor):
            continue  # a float
        if divisor not in dividend and not (is_rounded and match[2] == "/"):
            spare = str(int(divisor) - 1) if divisor.isdigit() else f"{divisor} - 1"
            if not dividend.endswith(f"+ {spare})"):
                pieces[match.span()] = f"({dividend} + {spare}) {operator} {divisor}"
    return pieces


def _rounded_up(code: Code, line: int) -> Iterator[Edit]:
    pieces = round_ups(code, line)
    for span, new in pieces.items():
        yield replacement(code, line, span, new, 0.4)
    if len(pieces) > 1:
        yield Edit((replacing(code, line, pieces),), 0.5)
    text = code.line(line)
    if code.is_python:  # NumPy's ceil gives a float
        floats = {m.span(): "math.ceil" for m in re.finditer(r"\b(np|numpy)\.ceil", text)}
        if floats and re.search(r"^\s*import math", code.text, re.M):
            yield Edit((replacing(code, line, floats),), 0.5)
        calls = re.finditer(r"\b(np|numpy)\.ceil\([^()]*\)", text)
        if as_integers := {call.span(): f"int({call[0]})" for call in calls}:
            yield Edit((replacing(code, line, as_integers),), 0.6)


def _terms_removed(code: Code, line: int) -> Iterator[Edit]:
    for match in re.finditer(rf"\s*[-+*/]\s*{_TERM}(?![\w\[(.])", code.line(line)):
        is_off_by_one = re.fullmatch(r"\s*[-+]\s*1", match[0])
        yield replacement(code, line, match.span(), "", 0.7 if is_off_by_one else 4.0)


def _terms_added(code: Code, line: int, names: NameGroups) -> Iterator[Edit]:
    """Restores a forgotten factor, such as a stride, or a forgotten term of an index."""
    text = code.line(line)
    prefix = "cuda." if code.is_python else ""
    for match in REGISTER.finditer(text):
        register, axis = match.groups()
        end = (match.end(), match.end())
        if register == "blockIdx" and "*" not in text:
            for size in (f"{prefix}blockDim.{axis}", *names.sizes):
                yield replacement(code, line, end, f" * {size}", 1.5)
        if register == "threadIdx" and "blockIdx" not in text:
            offset = f" + {prefix}blockIdx.{axis} * {prefix}blockDim.{axis}"
            yield replacement(code, line, end, offset, 3.0)
    statement_end = len(text.rstrip(";"))
    if "blockIdx" in text and "threadIdx" not in text:
        for axis in "xy":
            offset = f" + {prefix}threadIdx.{axis}"
            yield replacement(code, line, (statement_end, statement_end), offset, 2.0)
    for use in _uses(text, names):
        is_factor = re.search(r"[*/%]\s*$", text[: use.start()]) or re.match(
            r"\s*[*/%=<>]", text[use.end() :]
        )
        if use[0] in names.indices and not is_factor:
            for size in names.sizes:
                yield replacement(code, line, (use.end(), use.end()), f" * {size}", 4.5)
            for index in names.indices:
                if index != use[0] and names.is_set_by(index, line - 1):
                    yield replacement(code, line, use.span(), f"{index} + {use[0]}", 5.5)
