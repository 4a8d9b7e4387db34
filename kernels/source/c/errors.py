"""Turns clang's errors, and C that the tracer does not support, into refusals.

The C front end calls these checks before it lowers a function. A `Refusal` is an exception whose
message is shown to the user. Its subclass `WontCompile` is for a mistake that nvcc would reject
too, and `NotConstant` is for a name that the user must give a value.

A `Syntax` is a node of clang's tree, and a `TranslationUnit` is a parsed text with its errors.
`MAIN` is the path of the user's text. Only that file's line numbers are reported, not a header's.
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
# How many lines after an undefined name are searched for the end of its template arguments.
_LINES_OF_LOOKAHEAD = 5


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
    """Raises a refusal for the first error that clang found in a function.

    Errors elsewhere in `unit` are ignored. Host code usually has some, because clang is not given
    the system's headers.
    """
    if function.file == MAIN:
        check_supported(function.text, function.lines.start)
    last_line = function.lines[-1]
    first_lines = (other.lines.start for _, other in unit.functions())
    next_function_line = min((line for line in first_lines if line > last_line), default=math.inf)
    for error in unit.errors:
        if error.file != function.file:
            continue
        # A spare `}` ends the function early, and clang reports it only at the intended end.
        is_after_function = last_line <= error.line < next_function_line
        if "extraneous closing brace" in error.message and is_after_function:
            raise WontCompile(
                f"A `}}` too many ends `{function.name}` on this line.",
                last_line if error.file == MAIN else None,
            )
        if error.line in function.lines:
            raise _refusal_for(error, unit)


def _refusal_for(error: ClangError, unit: TranslationUnit) -> Refusal:
    """Returns the refusal for a clang error.

    The error may be the author's mistake, a macro that needs a value, or a name from a header that
    Tilescope was not given.
    """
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
    if "identifier" not in error.message:  # clang already knows that it is a type or a member
        return False
    lines = unit.files[error.file].decode().split("\n")
    context = " ".join(lines[error.line - 1 : error.line + _LINES_OF_LOOKAHEAD])
    # After any template arguments, a function is followed by `(`, a scope by `::`, and a type by
    # the name that it declares.
    is_function_scope_or_type = re.search(rf"\b{name}\s*(<[^;]*>\s*)?(\(|::|\w)", context)
    return not is_function_scope_or_type
