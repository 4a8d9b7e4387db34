"""Takes a user's code out of the Markdown or the notebook commands that it was copied with.

The front ends and the reader of files call these functions before they parse a text. Unwanted lines
are emptied and not removed, so line numbers in messages match what the user pasted.
"""

import re

from ..refusal import Refusal
from .parsing import MAX_SOURCE_CHARACTERS, normalise_whitespace, parse

# A text that has one of these probably has a kernel, in either language.
KERNEL_WORDS = re.compile(r"__global__|cuda\.jit|cuda\.grid|threadIdx|blockIdx")
# The start of a definition or a directive. Markdown has such a line only in a ``` block, so one
# outside every block shows that the text is a source file.
_STARTS_CODE = re.compile(
    r"^[ \t]*(def \w+\(|@[\w.]*jit\b|#[ \t]*include\b|__global__ +void\b|template *<)", re.M
)
# A line that looks like CUDA C: a directive, or one that ends with `;` or `{`.
_LINE_OF_C = re.compile(r"^[ \t]*#(include|define)\b|[;{][ \t]*(//.*)?$", re.M)
# A line that a Colab notebook runs itself, such as `%%writefile mm.cu` or `!nvcc mm.cu`.
_COLAB_COMMAND = re.compile(r"^(%%\w|%(re)?load_ext |! ?(nvcc|nvidia-smi|pip|\./)).*", re.M)


def without_markdown(text: str) -> str:
    """Returns a Markdown text with every line emptied but the code in its ``` or ~~~ blocks.

    Any other text is returned as it is, even a source file with such a block in a comment.
    """
    has_fence = "```" in text or "~~~" in text
    if len(text) > MAX_SOURCE_CHARACTERS or not has_fence:
        return text
    blocks, prose_lines = _split_fenced_blocks(text)
    kernel_blocks = [block for block in blocks.values() if KERNEL_WORDS.search(block)]
    if not kernel_blocks or _STARTS_CODE.search("\n".join(prose_lines)):
        return text
    # Only blocks in the kernel's language are kept. Others hold a shell command or its output.
    kernel_is_python = any(is_python(block) for block in kernel_blocks)
    is_in_kernels_language = is_python if kernel_is_python else _looks_like_c
    lines = [""] * len(prose_lines)
    for start, block in blocks.items():
        if block in kernel_blocks or is_in_kernels_language(block):
            block_lines = block.removesuffix("\n").split("\n")
            lines[start : start + len(block_lines)] = block_lines
    return "\n".join(lines)


def _looks_like_c(code: str) -> bool:
    return bool(_LINE_OF_C.search(code))


def _split_fenced_blocks(text: str) -> tuple[dict[int, str], list[str]]:
    """Separates a Markdown text's code blocks from its prose.

    Returns each block's code by the index of its first line, and the text's lines with the blocks
    and their fences emptied.
    """
    from markdown_it import MarkdownIt  # slow to import, and few texts need it

    # Inline markup is not needed, and an HTML block would hide a fence that is inside it.
    parser = MarkdownIt().disable(["inline", "html_block"])
    blocks = {}
    prose_lines = text.split("\n")
    for token in parser.parse(text):
        if token.type == "fence" and token.map:
            opening_fence, end = token.map  # the block's range of lines
            blocks[opening_fence + 1] = token.content
            prose_lines[opening_fence:end] = [""] * (end - opening_fence)
    return blocks, prose_lines


def without_colab_commands(code: str) -> str:
    """Blanks the notebook commands in CUDA C, such as `%%writefile`, `%%cuda` and `!nvcc`."""
    return _COLAB_COMMAND.sub("", code)


def is_python(code: str) -> bool:
    """Returns whether the code parses as Python, and has at least one statement."""
    try:
        return bool(parse(normalise_whitespace(code)).body)
    except Refusal:
        return False
