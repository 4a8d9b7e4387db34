"""Reads C calls that take a count of bytes, such as `cudaMalloc`, for the edits of host code."""

import re

from .edit import Span, closing_bracket, split_at

# A match ends just after the call's opening bracket.
MEMORY_CALL = re.compile(
    r"\b(?P<function>cudaMalloc\w*|malloc|cudaMemcpy\w*|cudaMemset\w*|memset|memcpy)\s*\("
)


def argument_spans(text: str, call: re.Match[str]) -> list[Span]:
    """Returns the spans of a call's arguments, as far as they are on the line `text`."""
    closing = closing_bracket(text, call.end() - 1)
    return split_at(text, (call.end(), closing or len(text)), ",")


def byte_count_position(function: str) -> int:
    """Returns which of a function's arguments, counted from 0, is the count of bytes."""
    if function == "malloc":
        return 0
    if function.startswith("cudaMalloc"):
        return 1
    return 2
