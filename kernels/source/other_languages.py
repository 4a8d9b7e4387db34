"""Recognises GPU languages that Tilescope does not read, so that a refusal can name the language.

Both front ends call `refuse_other_language` on a text in which they find no kernel.
"""

import re

from ..refusal import Refusal

# A pattern for each language, which only that language's kernels are likely to contain.
_SIGNS = {
    "Triton": r"@triton\.(jit|autotune)|\btl\.program_id\b",
    "OpenCL": r"\b__kernel\s+void\b|\bget_(global|local|group)_id\s*\(\s*\d",
    "SYCL": r"\bsycl::",
    "Metal": r"\bthread_position_in_grid\b|<metal_stdlib>",
    "WGSL": r"@workgroup_size\b",
    "GLSL": r"\bgl_(Global|Local)InvocationID\b",
    "HLSL": r"\bSV_DispatchThreadID\b",
    "CUDA Fortran": r"(?i)\battributes\s*\(\s*global\s*\)\s*subroutine\b",
    "Julia": r"\bthreadIdx\(\)\.[xyz]",
}


def refuse_other_language(text: str) -> None:
    """Raises a refusal, which is shown to the user, if the text is in one of these languages."""
    for language, sign in _SIGNS.items():
        if re.search(sign, text):
            raise Refusal(
                f"This is {language}, which Tilescope does not read. It reads CUDA C and Numba."
            )
