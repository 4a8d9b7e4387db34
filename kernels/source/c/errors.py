"""Turns clang's errors, and C that the tracer does not support, into refusals for the user.

`WontCompile` is the refusal of a mistake that nvcc would reject too, and `NotConstant` that of a
name which the user must give a value. `MAIN` is the path under which clang sees the user's text.
"""

import math
import re

from ...message import HowToSetValues, Message
from ...refusal import MAX_QUOTED_CHARACTERS, Refusal, WontCompile
from ..scope import NotConstant
from .clang import MAIN, ClangError, Syntax, TranslationUnit

# The subject of the sentence "... is not supported in a kernel.", by clang's kind of node.
_CONSTRUCT_NAMES = {
    "LAMBDA_EXPR": "A lambda",
    "ASM_STMT": "Inline PTX",
    "SWITCH_STMT": "`switch`",
    "GOTO_STMT": "`goto`",
    "CXX_FOR_RANGE_STMT": "A `for` over a range",
    "CXX_THIS_EXPR": "A member function",
}
# Valid CUDA that clang would report as an error, because prelude.h, which stands in for CUDA's
# headers, does not declare it.
_UNSUPPORTED_NAME = re.compile(
    r"\b(wmma|mma_sync|asm|__asm__|__half2?|half2?|(__)?nv_bfloat16\w*|__shfl\w*|tiled_partition"
    r"|this_grid|cuda::\w+|__pipeline\w*|memcpy_async|tex[12]D\w*|u?int[23]|make_u?int4"
    r"|double[24]|float3|cu(Float|Double)?Complex)\b"
)
# libclang gives an error no stable code, so errors are told apart by clang's own wording.
_UNDEFINED_NAME = re.compile(
    r"(use of undeclared identifier|unknown type name|no \w+ named) '(?P<name>\w+)'"
)
_MISSPELLED_BARRIER = re.compile(r"_*sync_?threads?_*")
_LINES_OF_LOOKAHEAD = 5  # how far a call's template arguments may run on after its name


def unsupported(node: Syntax) -> Refusal:
    """Returns the refusal for a statement or an expression that cannot be lowered."""
    excerpt = " ".join(node.text.split())[:MAX_QUOTED_CHARACTERS] or node.name
    construct = _CONSTRUCT_NAMES.get(node.kind, f"`{excerpt}`")
    return Refusal(f"{construct} is not supported in a kernel.")


def check_supported(code: str, first_line: int) -> None:
    """Refuses code that names a CUDA feature which the tracer lacks.

    `first_line` is the line of the user's text on which `code` starts.
    """
    match = _UNSUPPORTED_NAME.search(code)
    if match:
        feature = "Inline PTX" if "asm" in match[0] else f"`{match[0]}`"
        line = first_line + code.count("\n", 0, match.start())
        raise Refusal(f"{feature} is not supported in a kernel.", line)


def check_whole_text(unit: TranslationUnit) -> None:
    """Raises the first error in the user's text, apart from headers that are missing."""
    for error in unit.errors:
        if error.file == MAIN and "file not found" not in error.message:
            raise WontCompile(f"The compiler says: {error.message}.", error.line)


def check_function(function: Syntax, unit: TranslationUnit) -> None:
    """Raises the first error that `unit` has in a function.

    Errors elsewhere do no harm. Host code usually has some, because its headers are missing.
    """
    if function.file == MAIN:
        check_supported(function.text, function.lines.start)
    last_line = function.lines[-1]
    starts = (other.lines.start for _, other in unit.functions())
    next_start = min((line for line in starts if line > last_line), default=math.inf)
    for error in unit.errors:
        if error.file != function.file:
            continue
        if "extraneous closing brace" in error.message and last_line <= error.line < next_start:
            raise WontCompile(
                f"A `}}` too many ends `{function.name}` on this line.",
                last_line if error.file == MAIN else None,
            )
        if error.line in function.lines:
            raise _refusal_for(error, unit)


def _refusal_for(error: ClangError, unit: TranslationUnit) -> Refusal:
    """Decides whether an error is the author's mistake, or comes from something that is missing."""
    line = error.line if error.file == MAIN else None
    mistake = WontCompile(f"The compiler says: {error.message}.", line)
    undefined = _UNDEFINED_NAME.match(error.message)
    if not undefined or _MISSPELLED_BARRIER.fullmatch(undefined["name"]):
        return mistake
    name = undefined["name"]
    if _is_used_as_variable(name, error, unit):
        if not name.isupper():
            return mistake
        # A name in capitals is probably a macro that the author's build sets with -D.
        # HowToSetValues ends the sentence, for example as "with --set BM=VALUE".
        reason = Message(f"`{name}` is not defined here: give it ", HowToSetValues((name,)), ".")
        return NotConstant(reason, line, name)
    is_struct_member = "member" in error.message and "namespace" not in error.message
    if is_struct_member:
        return mistake
    return Refusal(
        f"`{name}` is not defined here. The tracer does not support it, or it is in a "
        "header: put that beside the file, or paste it above the kernel.",
        line,
    )


def _is_used_as_variable(name: str, error: ClangError, unit: TranslationUnit) -> bool:
    """Returns whether an undefined name stands for a value, not a function, a type or a scope."""
    if "identifier" not in error.message:
        return False
    lines = unit.files[error.file].decode().split("\n")
    context = " ".join(lines[error.line - 1 : error.line + _LINES_OF_LOOKAHEAD])
    # After any template arguments, a function is followed by `(`, a scope by `::`, and a type by
    # the name that it declares.
    return not re.search(rf"\b{name}\s*(<[^;]*>\s*)?(\(|::|\w)", context)
